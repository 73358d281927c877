package ledger

import "insitu/schemas/wire"

// Step is a kind of entry.
type Step string

// The steps.
const (
	Propose Step = "propose" // a plan, which the sites start beside the live one
	Hold    Step = "hold"    // each sequencer is to hold its mark, and report it
	Release Step = "release" // that round has failed, and the sequencers go on
	Commit  Step = "commit"  // the version takes over at Time
	Abort   Step = "abort"   // it never will
	Retire  Step = "retire"  // it has nothing more to give, unless late events come
	Reopen  Step = "reopen"  // some have, at the mark Time, so it runs again, and so do all later ones
	Discard Step = "discard" // none can any more, and it may be deleted
	Lead    Step = "lead"    // Author is the controller from here on
	Drop    Step = "drop"    // Site is lost for good, and no task is to wait for it
	Move    Step = "move"    // Site takes the place of a control site that is lost
	Raise   Step = "raise"   // Format is the write format from here on, unless a version after Version has been proposed
)

// The steps that are written to one site's copy, and concern that site alone.
const (
	Accept  Step = "accept"  // the task that Reason names may go past its loss of the number Time
	Appeal  Step = "appeal"  // the site is to read the plans at Site from now on, even if it had been told Reason
	Abstain Step = "abstain" // its sequencer has done so, and the copy gets nothing more from anywhere else
)

// Entry is a record of the plans topic.
type Entry struct {
	Step    Step  `json:"step"`
	Version int   `json:"version"`
	Round   int   `json:"round"`
	Time    int64 `json:"time"`
	// Corrected is the mark within which a version that retires has corrected for all late events.
	Corrected int64   `json:"corrected"`
	Wall      int64   `json:"wall"`
	Author    string  `json:"author"`
	Reason    string  `json:"reason"`
	Site      string  `json:"site"`
	Plan      []byte  `json:"plan"`
	Tallies   []Tally `json:"tallies"`
	// Term is the ledger's, as the writer knew it. So one who has not heard that the control site has moved changes nothing.
	Term int `json:"term"`
	// Place is 0, or the number of the entry that this is a copy of, from 1.
	Place int `json:"place"`
	// A move has the last commits of the lost deliveries. Of any other, only the detections within Time are known to have come.
	Deliveries []Delivery `json:"deliveries"`
	// Format is the write format that a raise sets, that a proposal was planned for, or that a copy was made in. 0 is the first.
	Format int `json:"format"`
}

// Delivery is the last commit of a version's delivery.
type Delivery struct {
	Version  int      `json:"version"`
	Snapshot []byte   `json:"snapshot"` // its head
	Pages    [][]byte `json:"pages"`
	Progress []byte   `json:"progress"`
}

// Tally is what a version has counted at a site.
type Tally struct {
	Site       string           `json:"site"`
	Events     map[string]int64 `json:"events"`
	Rejected   int64            `json:"rejected"`
	Detections int64            `json:"detections"`
}

// Format is that of an entry.
var Format = wire.NewFormat[Entry]("entry")
