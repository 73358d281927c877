package ledger

import "insitu/internal/wire"

// Step is a kind of entry.
type Step string

// The steps.
const (
	Propose Step = "propose" // a plan, which the sites start beside the live one
	Hold    Step = "hold"    // each sequencer is to hold its mark, and report it
	Release Step = "release" // that round has failed, and the sequencers go on
	Commit  Step = "commit"  // the version takes over at Time
	Abort   Step = "abort"   // it never will
	Retire  Step = "retire"  // it has nothing more to give, and may be deleted
	Lead    Step = "lead"    // Author is the controller from here on
	Drop    Step = "drop"    // Site is lost for good, and no task is to wait for it
)

// Entry is a record of the plans topic.
type Entry struct {
	Step    Step    `json:"step"`
	Version int     `json:"version"`
	Round   int     `json:"round"`
	Time    int64   `json:"time"`
	Wall    int64   `json:"wall"`
	Author  string  `json:"author"`
	Reason  string  `json:"reason"`
	Site    string  `json:"site"`
	Plan    []byte  `json:"plan"`
	Tallies []Tally `json:"tallies"`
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
