package status

import (
	"fmt"
	"slices"

	"insitu/internal/base/event"
	"insitu/schemas/ledger"
	"insitu/schemas/wire"
)

// correctedBy returns the mark within which the task's rows are corrected for all late events.
func (t *Task) correctedBy() int64 { return slices.Min(append([]int64{int64(t.Mark)}, t.Corrected...)) }

// CorrectedBy returns the mark within which a version that has a successor is corrected, and its heirs know that.
// It also returns the task that holds that back.
func (r *Report) CorrectedBy(v *ledger.Version) (mark int64, slowest *Task) {
	mark = event.Forever
	note := func(task *Task, own int64) {
		if own < mark {
			mark, slowest = own, task
		}
	}
	for _, task := range r.Tasks(v.Version) {
		note(task, task.correctedBy())
	}
	for _, task := range r.Tasks(r.Ledger.Successor(v).Version) {
		for _, heard := range task.Heard {
			note(task, heard)
		}
	}
	return mark, slowest
}

// LastAmended returns the mark that a version which has a successor must be corrected by, as far as is known.
func (r *Report) LastAmended(v *ledger.Version) int64 {
	mark := max(r.Ledger.Successor(v).Cutover, v.Reopened+1)
	for _, task := range r.Tasks(v.Version) {
		for _, own := range task.AmendsAt {
			mark = max(mark, own)
		}
	}
	return mark
}

// uncorrected says what the corrections of a version that has a successor wait for, or returns "".
func (r *Report) uncorrected(v *ledger.Version) string {
	mark, slowest := r.CorrectedBy(v)
	switch {
	case v.CorrectWithin == 0 || mark >= r.LastAmended(v):
		return ""
	case slowest.Version == v.Version && slowest.correctedBy() == int64(slowest.Mark):
		return r.Trace(slowest)
	}
	return fmt.Sprintf("%s is correcting for late events", r.path(slowest))
}

// MayDiscard reports whether no late event can concern a version that is kept.
func (r *Report) MayDiscard(v *ledger.Version) bool {
	return !slices.ContainsFunc(r.Tasks(0), func(sequencer *Task) bool {
		concerns := func(recall wire.Recall) bool { return recall.Time <= v.Drained && recall.Mark >= v.Corrected }
		return slices.ContainsFunc(sequencer.Recalls, concerns) || !r.Ledger.IsBeyond(v, sequencer.site, max(int64(sequencer.Mark), event.MinTime))
	})
}
