package sequencer

import (
	"cmp"
	"fmt"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/site/part"
	"insitu/internal/format/eventjson"
	"insitu/schemas/wire"
)

// An event that comes after the mark has passed it goes into the log as an amendment. The rules that it concerns
// run again for each batch of those, so all sites end their batches at the same round marks.

const (
	// LongestBatch is how many milliseconds a batch lasts if one of its events is more than longAgo late. Others last shortBatch.
	LongestBatch        = 16_000
	shortBatch, longAgo = 2_000, 60_000
	// A batch ends early once it has so many bytes, or runs of offsets. A source takes it in one step, so it must be small.
	batchBytes, batchRuns = 2 << 20, 4096
)

// A Horizon says from which time on a late event can still count, if it is logged at a mark, and why no earlier one can.
type Horizon func(mark int64) (oldest int64, why string)

// lateRecords are those that wait for the end of their batch.
type lateRecords struct {
	records []*record
	bytes   int
	runs    int
	oldest  int64
}

// addLate takes an event that is before the mark.
func (s *Sequencer) addLate(p *partition, r *Record, body content, time int64) {
	err := s.checkAge(time, s.mark)
	if r.Offset < p.Judged && (r.Offset < p.Unsure || wire.HasPlace(p.Logged, r.place())) { // it is in the log, or was refused
		return
	}
	if err != nil {
		s.rejectAsTooOld(p, r, err)
		return
	}
	runs := len(p.Late)
	p.Late = wire.AppendPlace(p.Late, r.place())
	s.late.runs += len(p.Late) - runs
	s.holdLate(p, r.place(), time, body)
	s.counts.Late++
}

func (s *Sequencer) checkAge(time, mark int64) error {
	oldest, why := mark, "it takes no late events"
	if s.options.Horizon != nil {
		oldest, why = s.options.Horizon(mark)
	}
	if time >= oldest {
		return nil
	}
	return fmt.Errorf("late: its time is %s, but the site had reached %s, and %s", eventjson.FormatTime(time), eventjson.FormatTime(mark), why)
}

func (s *Sequencer) rejectAsTooOld(p *partition, r *Record, reason error) {
	s.reject(p, r, reason)
	s.counts.TooOld++
}

func (s *Sequencer) holdLate(p *partition, at wire.Place, time int64, body content) {
	r := &record{time: time, from: p, place: at, content: body}
	r.content = content{data: slices.Clone(r.json()), jsonBytes: body.jsonBytes}
	if s.late.records == nil || time < s.late.oldest {
		s.late.oldest = time
	}
	s.late.records = append(s.late.records, r)
	s.late.bytes += r.size()
}

// batchEnd returns the next time at which the late records are to be logged, or never.
func (s *Sequencer) batchEnd() int64 {
	if s.late.records == nil {
		return never
	}
	period := int64(shortBatch)
	if s.mark-s.late.oldest > longAgo {
		period = LongestBatch
	}
	return s.mark + period - 1 - ((s.mark-1)%period+period)%period
}

// isBatchDue reports whether the late records are to be logged though the mark has not moved.
// Under an event clock nothing says that it ever will, so they go once the input is read to its end.
func (s *Sequencer) isBatchDue() bool {
	if s.late.records == nil {
		return false
	}
	_, lag := s.Backlog()
	return !s.options.Wall && lag == 0 || s.late.bytes >= batchBytes || s.late.runs >= batchRuns
}

// EndBatch logs the late records ahead of the events that wait.
func (s *Sequencer) EndBatch() {
	isRecovering := slices.ContainsFunc(s.partitions, func(p *partition) bool { return p.next < p.Read })
	if s.late.records == nil || isRecovering || s.mark < s.earliest {
		return
	}
	slices.SortStableFunc(s.late.records, func(a, b *record) int { return cmp.Compare(a.time, b.time) })
	carrier := wire.BeforeEvents(s.mark)
	s.log.Start = s.earliest
	s.lastReach = s.mark - s.late.oldest
	var data []byte
	for _, r := range s.late.records {
		if err := s.checkAge(r.time, s.mark); err != nil {
			s.rejectAsTooOld(r.from, &Record{Offset: r.place.Offset, Item: r.place.Item, Original: r.data}, err)
			continue
		}
		stamp := event.Stamp{Time: r.time, Site: s.first.Site, Rank: part.LateRank(s.options.Site, s.amendments)}
		data = wire.AppendAmendment(data[:0], wire.Added, &carrier, &stamp, r.data)
		s.log.AddRaw(&carrier, r.from.Input, r.place, nil, data)
		s.noteRecall(wire.Recall{Time: r.time, Mark: s.mark})
		s.amendments++
		s.amendedAt = s.mark
		s.counts.Events++
	}
	for _, p := range s.partitions {
		p.Late = nil
	}
	s.late = lateRecords{}
	s.changed = true
}

// mostRecalls is how many batches a sequencer tells apart. Beyond that it joins the oldest, which at worst reopens a version in vain.
const mostRecalls = 8

// noteRecall keeps only batches that no later one reaches back as far as.
func (s *Sequencer) noteRecall(next wire.Recall) {
	if last := len(s.recalls) - 1; last >= 0 && s.recalls[last].Mark == next.Mark && s.recalls[last].Time <= next.Time {
		return
	}
	s.recalls = append(slices.DeleteFunc(s.recalls, func(r wire.Recall) bool { return r.Time >= next.Time }), next)
	if len(s.recalls) > mostRecalls {
		s.recalls[1].Time = s.recalls[0].Time
		s.recalls = s.recalls[1:]
	}
}

// Recalls returns the batches that an earlier version may not have seen.
func (s *Sequencer) Recalls() []wire.Recall { return slices.Clone(s.recalls) }

// ForgetRecalls drops those that all versions have seen.
func (s *Sequencer) ForgetRecalls(isServed func(wire.Recall) bool) {
	s.recalls = slices.DeleteFunc(s.recalls, isServed)
}

// LastReach returns how many milliseconds the last batch reached back.
func (s *Sequencer) LastReach() int64 { return s.lastReach }

// Reached returns the lowest mark that covers all that the log has, or event.NoMark.
func (s *Sequencer) Reached() int64 {
	if s.amendments > 0 && s.logged != event.NoMark {
		return max(s.logged, s.amendedAt+1)
	}
	return s.logged
}
