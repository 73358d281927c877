package wire

// Tasks correct the past beside their live work, so a mark does not say that the corrections for its late events have been made.

// Arrears are the corrections that a task owes, or waits for.
type Arrears struct {
	// Within is a mark. The task's rows are corrected for all the late events that were logged within it.
	Within int64 `json:"within"`
	// Held is set if the task's lanes get a mark that is one millisecond short, so that it can still write amendments at its own.
	Held bool `json:"held"`
	// Its state is corrected for Applied. So are its rows, but that those within the mark Amended are for Target.
	Applied Extent `json:"applied"`
	Target  Extent `json:"target"`
	Amended int64  `json:"amended"`
}

// An Extent is the amendments whose carriers lie within a mark, and the first so many codicils that a task has taken.
type Extent struct {
	Mark     int64 `json:"mark"`
	Codicils int64 `json:"codicils"`
}

// CorrectedBy returns the mark within which all late events have been corrected for, given one and the arrears at it.
func CorrectedBy(mark int64, arrears []Arrears) int64 {
	for _, own := range arrears {
		mark = min(mark, own.Within)
	}
	return mark
}

// CodicilFormat is the format of what amends a bequest.
var CodicilFormat = NewFormat[Codicil]("codicil")

// A Codicil is what late events have changed of a bequest. One with no clause only says how far its writer has got.
type Codicil struct {
	// Corrected is a mark. No codicil will follow for the late events that were logged within it.
	Corrected int64 `json:"corrected"`
	// Mark covers the late events that have caused this one.
	Mark    int64    `json:"mark"`
	Clauses []Clause `json:"clauses"`
}

// A Clause replaces some of the state that a new unit has inherited from an old one.
type Clause struct {
	Donor int `json:"donor"`
	Heir  int `json:"heir"`
	// The donor is a task at a site, and a shard of its fragment.
	Site  string `json:"site"`
	Task  int    `json:"task"`
	Shard int    `json:"shard"`
	// Split is a place among the heir's, and the state is that of the Keys. With NoSplit it is all that the task gives.
	Split int      `json:"split"`
	Keys  [][]byte `json:"keys"`
	State []byte   `json:"state"` // nil if the change cannot be handed over
}

// NoSplit is the Split of a clause that is not about some keys.
const NoSplit = -1

// A Recall is a batch of late events that an earlier version may not have seen.
type Recall struct {
	Time int64 `json:"time"` // of its oldest
	Mark int64 `json:"mark"` // at which it was logged
}

// AddToCodicil takes the next record of a partition of codicils. It returns the one that this ends, or nil.
func (r *SnapshotReader) AddToCodicil(record []byte) (*Codicil, error) {
	if err := r.Add(record); err != nil || !r.Whole() {
		return nil, err
	}
	data, err := r.Last()
	if *r = (SnapshotReader{}); err != nil {
		return nil, err
	}
	return CodicilFormat.Decode(data)
}
