package wire

import (
	"cmp"
	"slices"
)

// Place is where an event lies in an input partition.
type Place struct {
	Offset int64 `json:"offset"`
	Item   int   `json:"item,omitempty"` // from 1 if the record is a document of several, and otherwise 0
}

// Compare orders places as they are read.
func (p Place) Compare(other Place) int {
	return cmp.Or(cmp.Compare(p.Offset, other.Offset), cmp.Compare(p.Item, other.Item))
}

// next returns the first place that may follow.
func (p Place) next() Place {
	if p.Item == 0 {
		return Place{Offset: p.Offset + 1}
	}
	return Place{p.Offset, p.Item + 1}
}

// Offsets is a run of places, from one on and before another.
type Offsets struct {
	From     int64 `json:"from"`
	To       int64 `json:"to"`
	FromItem int   `json:"from_item"`
	ToItem   int   `json:"to_item"`
}

// RunOf returns the run that has only the place.
func RunOf(p Place) Offsets {
	run := Offsets{From: p.Offset, FromItem: p.Item}
	run.Extend(p)
	return run
}

// End returns the first place after the run.
func (run Offsets) End() Place { return Place{run.To, run.ToItem} }

// Extend makes a later place the last of the run.
func (run *Offsets) Extend(last Place) {
	end := last.next()
	run.To = end.Offset
	run.ToItem = end.Item
}

// IsBelow reports whether all of the run lies in records before an offset.
func (run Offsets) IsBelow(offset int64) bool { return run.End().Compare(Place{Offset: offset}) <= 0 }

// AppendPlace adds a place to runs that have no later one.
func AppendPlace(runs []Offsets, p Place) []Offsets {
	last := len(runs) - 1
	if last < 0 || runs[last].End().Compare(p) < 0 {
		return append(runs, RunOf(p))
	}
	runs[last].Extend(p)
	return runs
}

// HasPlace searches runs that are in order.
func HasPlace(runs []Offsets, p Place) bool {
	i, _ := slices.BinarySearchFunc(runs, p, func(run Offsets, p Place) int {
		if run.End().Compare(p) <= 0 {
			return -1
		}
		return 1
	})
	return i < len(runs) && Place{runs[i].From, runs[i].FromItem}.Compare(p) <= 0
}
