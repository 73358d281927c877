package status

import (
	"time"

	"insitu/internal/base/event"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// Pace is how far a healthy link lets its reader fall behind. It is zero if every mark is sent.
type Pace struct {
	Beat time.Duration // with a mark that has been asked for
	Rest time.Duration // with any other, on top of that
}

// of allows for the beats that a plan has lengthened under loose latency bounds.
func (p Pace) of(version *plan.Plan) Pace {
	if p.Rest == 0 {
		return p
	}
	for _, c := range version.Channels {
		mark := time.Duration(c.MarkMillis) * time.Millisecond
		p.Beat = max(p.Beat, mark*time.Duration(version.Marks(&c)))
	}
	return p
}

// stall is how long a task must stand still, behind the one that it waits for, before their link is blamed.
const stall = 5 * time.Second

// A standing is where a task was at some time.
type standing struct{ mark, wants int64 }

// isStarved reports whether a task has stood still for a while, although a writer at another site should have moved it.
func (r *Report) isStarved(task, writer *Task) bool {
	if task.aged.mark != int64(task.Mark) {
		return false
	}
	// Marks are ahead of event.NoMark by more than a Duration holds, so they are never subtracted from each other.
	sent := func(mark int64, delay time.Duration) bool { return writer.aged.mark > mark+delay.Milliseconds() }
	wants := task.aged.wants
	if wants != 0 && task.Wants != 0 && sent(wants, r.pace.Beat) {
		return true
	}
	return sent(int64(task.Mark), r.pace.Rest+r.pace.Beat)
}

// Unsent returns the mark that all sequencers have reached, if the detections trail that only because nobody has asked for it.
func (r *Report) Unsent() (mark int64, ok bool) {
	if r.pace.Rest == 0 || r.Trouble() != "" {
		return 0, false
	}
	mark = event.Forever
	for _, sequencer := range r.Tasks(0) {
		if sequencer.State == wire.Running {
			mark = min(mark, int64(sequencer.Mark))
		}
	}
	const reporting = time.Second // two statuses may be so far apart
	return mark, mark != event.Forever && mark > int64(r.Mark)+(r.pace.Beat+reporting).Milliseconds()
}
