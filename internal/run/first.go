package run

import (
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// The loads from before the start do not start time. So they wait for the first line that does, and are decoded by the rules of its time.

// holdsBack takes such a load's record, if time has not started.
func (f *feeder) holdsBack(record *event.Record) bool {
	if f.start != event.NoMark || record.Time != ir.BeforeStart || !ir.IsLoad(record.Type) {
		return false
	}
	f.firstRows = append(f.firstRows, *record)
	return true
}

// startAt notes the time of the first line, and feeds what has waited for that.
func (f *feeder) startAt(time int64) {
	f.start = time
	f.decodeFrom(time)
	for i := range f.firstRows {
		if f.pseudonymise(&f.firstRows[i]) {
			f.add(&f.firstRows[i])
		}
		f.handOverIfFull()
		f.firstRows[i] = event.Record{}
	}
	f.firstRows = nil
}
