package wire

import (
	"maps"
	"strings"
)

// The formats of a task's state.
var (
	ProgressFormat       = NewFormat[Progress]("progress")
	ShardStateFormat     = NewFormat[ShardState]("shard_state")
	SequencerStateFormat = NewFormat[SequencerState]("sequencer_state")
)

// Progress says that all of a task's output within Mark is committed.
type Progress struct {
	Commit int64 `json:"commit"`
	Mark   int64 `json:"mark"`
	// Settled is set once the task needs nothing more of the version before.
	Settled bool `json:"settled"`
	// Drained is the mark at which it had nothing more to publish, or event.NoMark.
	Drained  int64     `json:"drained"`
	Closed   []Closure `json:"closed"`
	Counts   Counts    `json:"counts"`
	Stops    []Stop    `json:"stops"`
	Notices  Notices   `json:"notices"`  // that it passes on
	Overlaps []Overlap `json:"overlaps"` // at most one
	// Delivered is empty, or has a mark within which a sequencer knows all detections to be at the control site.
	Delivered []int64   `json:"delivered"`
	Arrears   []Arrears `json:"arrears"` // at most one
	// Heard is empty, or has the mark within which the task has all codicils of the version before.
	Heard []int64 `json:"heard"`
	// AmendsAt is empty, or has the last mark at which the task has finished a correction.
	AmendsAt []int64 `json:"amends_at"`
}

// Closure is an input lane whose writer was lost, and a mark that covers all that was taken from it.
type Closure struct {
	Fragment int   `json:"fragment"`
	Mark     int64 `json:"mark"`
}

// Counts are a task's totals since it first ran. A replay adds nothing to them.
type Counts struct {
	Events      int64            `json:"events"`
	Skipped     int64            `json:"skipped"`     // of a type that no query declares
	Rejected    int64            `json:"rejected"`    // dead letters
	Late        int64            `json:"amended"`     // events that came after the mark, and count all the same
	TooOld      int64            `json:"late"`        // dead letters that came too long after it
	Hurried     int64            `json:"hurried"`     // events that a full buffer has let go before the lateness was over
	Repeated    int64            `json:"repeated"`    // records that were dropped for their id
	Forgotten   int64            `json:"forgotten"`   // ids that the limit has pushed out before their time
	Corrections int64            `json:"corrections"` // detections that came late, and withdrawals
	Pushed      int64            `json:"pushed"`      // events sent to another site
	Reports     int64            `json:"reports"`     // triggers, and changes of a safe zone
	Violations  int64            `json:"violations"`  // those of them that are changes
	Pulls       int64            `json:"pulls"`       // requests
	Detections  int64            `json:"detections"`
	Faults      int64            `json:"faults"`
	Types       map[string]int64 `json:"types"` // input events, by declared type
	// Undeclared has those of the Skipped that have one of the first few types.
	Undeclared map[string]int64 `json:"undeclared,omitempty"`
}

// So many undeclared types are counted by name, and a name is cut after so many bytes.
const maxUndeclared, maxTypeBytes = 20, 64

// undeclaredFormat is the write format from which they are.
const undeclaredFormat = 2

// Skip counts an event of a type that no query declares.
func (c *Counts) Skip(name string) {
	c.Skipped++
	if len(name) > maxTypeBytes {
		name = strings.ToValidUTF8(name[:maxTypeBytes], "") + "…"
	}
	if name == "" || c.Undeclared[name] == 0 && len(c.Undeclared) >= maxUndeclared {
		return
	}
	if c.Undeclared == nil {
		c.Undeclared = map[string]int64{}
	}
	c.Undeclared[strings.Clone(name)]++ // the name must not keep its record alive
}

// Within returns the counts without those that a write format has no room for.
func (c Counts) Within(format int) Counts {
	if format < undeclaredFormat {
		c.Undeclared = nil
	}
	return c
}

// Clone returns a copy that shares nothing with c.
func (c Counts) Clone() Counts {
	c.Types = maps.Clone(c.Types)
	c.Undeclared = maps.Clone(c.Undeclared)
	return c
}

// ShardState is where a shard stood. It begins the head of a checkpoint.
type ShardState struct {
	Start    int64     `json:"start"`
	Mark     int64     `json:"mark"`
	Cutovers []Cutover `json:"cutovers"`
	Phase    int       `json:"phase"`
	Drained  int64     `json:"drained"`
	Cursors  []Cursor  `json:"cursors"`
	Past     []byte    `json:"past"` // what corrections need
}

// Cursor is a place in a lane.
type Cursor struct {
	TopicID []byte `json:"topic_id"` // empty until the lane has been read
	Offset  int64  `json:"offset"`
	Mark    int64  `json:"mark"` // of the last block before Offset
	// Reached is the lowest mark that covers all that has been taken from the lane.
	Reached int64 `json:"reached"`
	// Partial is the mark beyond which the lane lacks a lost site, or event.Forever.
	Partial int64 `json:"partial"`
}

// SequencerState is a sequencer's checkpoint.
type SequencerState struct {
	Mark     int64     `json:"mark"`
	Earliest int64     `json:"earliest"`
	Clock    int64     `json:"clock"`
	Cutovers []Cutover `json:"cutovers"`
	// Parts is among how many the site's partitions are dealt, or 0 until this part has been handed its own.
	Parts       int              `json:"parts"`
	PlansID     []byte           `json:"plans_id"`
	PlansOffset int64            `json:"plans_offset"`
	Partitions  []PartitionState `json:"partitions"`
	Notices     Notices          `json:"notices"`
	// So many late events are in the log, and the last came at this mark.
	Amendments int64    `json:"amendments"`
	AmendedAt  int64    `json:"amended_at"`
	Recalls    []Recall `json:"recalls"`
	// The pages of ids that it needs lie from one offset on, and their topic reaches at least to the other.
	IDsFrom  int64 `json:"ids_from"`
	IDsUntil int64 `json:"ids_until"`
}

// PartitionState is a sequencer's place in one input partition.
type PartitionState struct {
	Input    Input   `json:"input"`
	TopicID  []byte  `json:"topic_id"`
	Resume   int64   `json:"resume"`
	Read     int64   `json:"read"`
	Progress int64   `json:"progress"`
	Previous int64   `json:"previous"`
	Strays   []Stray `json:"strays"`
	// Waiting is a digest of the offsets of the records that wait, and Refused has those from Resume on that are no events.
	Waiting int64     `json:"waiting"`
	Refused []Offsets `json:"refused"`
	// Late are the records that came after the mark, and are not yet in the log.
	Late []Offsets `json:"late"`
	// Lost is set from a loss of its records until it is known how far in time that reaches.
	Lost bool `json:"lost"`
	// Judged is an offset below which a record may have been logged by a sequencer whose checkpoint is gone.
	Judged int64 `json:"judged"`
	// Of those from Unsure on, only the Logged were, or have been refused.
	Unsure int64     `json:"unsure"`
	Logged []Offsets `json:"logged"`
}

// Stray is a waiting record that a checkpoint holds itself.
type Stray struct {
	Offset int64  `json:"offset"`
	Item   int    `json:"item"`
	Time   int64  `json:"time"`
	Data   []byte `json:"data"`
}
