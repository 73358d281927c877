package sequencer

import (
	"slices"

	"insitu/internal/base/event"
)

// With an automatic lateness, a partition waits for as long as its records have often been behind its progress of late.
// So a producer that is always slow causes waiting, and a single straggler or a backlog causes a correction.

const (
	// UsualLateness is its floor, in milliseconds, while nothing can be corrected.
	UsualLateness               = 2_000
	leastLateness, mostLateness = 1_000, 15_000

	// It remembers the longest delay in each of so many slots of wall time, and covers that of all but the worst few.
	slotMillis, slots, worstSlots = 5_000, 12, 2
	// Waiting holds every alert up. So a slot's delays count only if waiting would spare so many events for each that it cannot.
	leastSpared = 4
)

// delays are those of one partition.
type delays struct {
	longest [slots]int64 // newest first
	// The events of this slot that more than the least lateness would wait for, and those that none would.
	spared, hopeless int
}

// turn ends a slot, and returns the delay to wait for.
func (d *delays) turn() int64 {
	if d.spared < leastSpared*d.hopeless {
		d.longest[0] = 0
	}
	usual := slices.Sorted(slices.Values(d.longest[:]))[slots-1-worstSlots]
	copy(d.longest[1:], d.longest[:])
	d.longest[0] = 0
	d.spared = 0
	d.hopeless = 0
	return usual
}

// noteDelay comes before an event moves its partition.
func (s *Sequencer) noteDelay(p *partition, time, now int64) {
	if !p.Auto || p.Progress == event.NoMark || now < s.graceUntil {
		return
	}
	d, delay := &p.delays, p.Progress-time
	if delay > mostLateness {
		d.hopeless++
		return
	}
	d.longest[0] = max(d.longest[0], delay)
	if delay > leastLateness {
		d.spared++
	}
}

// followDelays sets each automatic lateness anew, once in a slot.
func (s *Sequencer) followDelays(now int64) {
	if now < s.slotEnd {
		return
	}
	s.slotEnd = now + slotMillis
	floor := int64(leastLateness)
	if s.mark == event.NoMark || s.checkAge(s.mark-mostLateness, s.mark) != nil {
		floor = UsualLateness
	}
	for _, p := range s.partitions {
		if !p.Auto {
			continue
		}
		usual := p.delays.turn()
		p.Lateness = min(max(usual+usual/4, floor), mostLateness)
	}
}

// Grace returns for how many milliseconds the mark is to wait after an outage of so many. Producers
// come back one by one, each after a pause that has grown with the outage, and bring what they had buffered.
func Grace(outage int64) int64 { return min(outage+UsualLateness, mostLateness) }

// AwaitRetries holds the mark until a wall time, if some lateness is automatic.
func (s *Sequencer) AwaitRetries(until int64) { s.graceUntil = until }

// Lateness returns the longest that any partition has now.
func (s *Sequencer) Lateness() (longest int64) {
	for _, p := range s.partitions {
		longest = max(longest, p.Lateness)
	}
	return longest
}
