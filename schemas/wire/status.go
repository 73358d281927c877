package wire

// StatusFormat is the format of a site's status topic.
var StatusFormat = NewFormat[Status]("status")

// Status is what one site process is doing.
type Status struct {
	Site  string       `json:"site"`
	Time  int64        `json:"time"` // wall time
	Tasks []TaskStatus `json:"tasks"`
	Links []Link       `json:"links"`
	// Only a digest has statistics, and it has those since the one before.
	Epochs    []Epoch          `json:"epochs"`
	Latencies map[string]int64 `json:"latencies"` // to each other site, in microseconds
	// Reads is the newest write format that the process can read. It travels in ReadsHeader.
	Reads int `json:"-"`
}

// DigestFormat is the write format from which every process writes digests: a few of its statuses, on a topic of their own.
const DigestFormat = 2

// ReadsHeader is the header of a status that has its Reads. The first release neither writes it nor minds it.
const ReadsHeader = "insitu-reads"

// Encode leaves out what a write format has no room for.
func (s Status) Encode(format int) []byte {
	s.Reads = 0
	return StatusFormat.Append(nil, StatusFormat.Within(format, &s))
}

// State is where a task is in its life.
type State string

// The states.
const (
	Starting State = "starting" // recovering, or about to try again
	Running  State = "running"
	Stopped  State = "stopped"  // by a fault that needs a person
	Released State = "released" // by this process
)

// TaskStatus is a task's committed progress, and what it waits for.
type TaskStatus struct {
	Name    string `json:"name"`
	Version int    `json:"version"` // 0 for the sequencer
	State   State  `json:"state"`
	Mark    int64  `json:"mark"`
	Counts  Counts `json:"counts"`
	// Settled, Drained and Closed are those of its Progress.
	Settled bool      `json:"settled"`
	Drained int64     `json:"drained"`
	Closed  []Closure `json:"closed"`
	// A sequencer holds its mark for a round of a version, unless that is 0.
	Holds     int    `json:"holds"`
	Round     int    `json:"round"`
	Commits   int64  `json:"commits"`    // transactions since it first ran
	Lag       int64  `json:"lag"`        // offsets not yet fetched
	StateSize int64  `json:"state_size"` // items that the rules keep, or records that wait for the mark
	Waiting   string `json:"waiting"`    // the slowest input, or the fault
	// A sequencer has a Lateness, and its last batch of late events had a Reach into the past. Both are milliseconds.
	Lateness int64 `json:"lateness,omitempty"`
	Reach    int64 `json:"reach,omitempty"`
	// TooOldAt is the wall time at which it last refused an event as too old, or 0.
	TooOldAt int64 `json:"too_old_at,omitempty"`
	// Wants is a mark that the task has asked for and lacks, or 0.
	Wants int64 `json:"wants,omitempty"`
	// Loss, unless it is 0, numbers a fault that the task can go past if an operator accepts what is lost.
	Loss int64 `json:"loss,omitempty"`
	// Stops, Gaps and Delivered are those of its Progress. Limit is its process's, and is given only with a stop.
	Stops     []Stop  `json:"stops,omitempty"`
	Gaps      Notices `json:"gaps,omitempty"`
	Limit     Limit   `json:"limit,omitzero"`
	Delivered []int64 `json:"delivered,omitempty"`
	// Corrected is empty, or has the Within of its arrears. Heard and AmendsAt are those of its Progress.
	Corrected []int64 `json:"corrected,omitempty"`
	Heard     []int64 `json:"heard,omitempty"`
	AmendsAt  []int64 `json:"amends_at,omitempty"`
	// Recalls are a sequencer's.
	Recalls []Recall `json:"recalls,omitempty"`
}

// Link counts the bytes, both ways, on the connections by which site To reads from site From.
type Link struct {
	From  string `json:"from"`
	To    string `json:"to"`
	Bytes int64  `json:"bytes"`
}

// SequencerTask is the name of a site's one task of version 0.
const SequencerTask = "sequencer"
