package sequencer

import (
	"bytes"
	"slices"

	"insitu/internal/base/event"
	"insitu/schemas/wire"
)

// A stray is a record this many milliseconds ahead of its partition. A checkpoint holds
// some itself, since otherwise recovery would read again all that came after them.
const (
	strayLead     = 60_000
	maxStrays     = 256       // of one partition
	maxStrayBytes = 256 << 10 // of one partition
)

// Restore returns the sequencer of a checkpoint. Each partition must next be read from its Resume.
func Restore(options Options, state *wire.SequencerState, counts wire.Counts, now int64) *Sequencer {
	s := New(options)
	s.Adopt(state, now)
	s.log.Cutovers = state.Cutovers
	s.counts = counts
	s.amendments = state.Amendments
	s.amendedAt = state.AmendedAt
	s.recalls = slices.Clone(state.Recalls)
	if s.mark >= s.earliest {
		s.logged = s.mark
		s.restates = options.Forgives
	}
	s.changed = s.restates
	return s
}

// Adopt has a sequencer with no partitions go on from the checkpoint of another, which has given those up.
func (s *Sequencer) Adopt(state *wire.SequencerState, now int64) {
	s.mark = state.Mark
	s.earliest = state.Earliest
	s.clock = state.Clock
	s.changed = true
	s.log.Notices = slices.Clone(state.Notices)
	for _, saved := range state.Partitions {
		p := &partition{PartitionState: saved, next: saved.Resume, heard: now, Timing: s.options.Timing(saved.Input.Topic)}
		s.partitions = append(s.partitions, p)
		if saved.Lost {
			s.lose(p)
		}
		for _, stray := range saved.Strays {
			s.hold(p, wire.Place{Offset: stray.Offset, Item: stray.Item}, stray.Time, content{data: stray.Data, jsonBytes: len(stray.Data)})
		}
	}
}

// AddPartition adds an input, to be read from an offset. Its index is the number of those before it.
func (s *Sequencer) AddPartition(input wire.Input, topicID []byte, offset, now int64) {
	state := wire.PartitionState{Input: input, TopicID: topicID, Read: offset, Progress: event.NoMark, Previous: event.NoMark}
	s.partitions = append(s.partitions, &partition{PartitionState: state, next: offset, heard: now, Timing: s.options.Timing(input.Topic)})
	s.changed = true         // or a restart would choose the offset again
	s.barrier = event.NoMark // a clock line must wait for this partition too
}

// Output is what one transaction must hold.
type Output struct {
	Log, Letters [][]byte
	IDPages      []wire.IDPage
	State        wire.SequencerState
	Counts       wire.Counts
}

// Changed reports whether there is anything to commit.
func (s *Sequencer) Changed() bool { return s.changed }

// Pending estimates the bytes that Take would return.
func (s *Sequencer) Pending() int {
	return s.log.Size() + s.pending + s.ids.unwrittenBytes + s.ids.openBytes()
}

// Take returns the output since the last call. If that is not committed, discard s.
func (s *Sequencer) Take() Output {
	out := Output{Letters: s.letters, State: wire.SequencerState{Mark: s.mark, Earliest: s.earliest, Clock: s.clock}}
	out.State.Amendments = s.amendments
	out.State.AmendedAt = s.amendedAt
	out.State.Recalls = slices.Clone(s.recalls)
	if s.mark >= s.earliest && (s.mark > s.logged || s.log.Cutovers != nil || s.log.Size() > 0 || s.restates) {
		s.restates = false
		s.log.Start = s.earliest
		out.Log = s.log.Flush(s.mark)
		s.logged = s.mark
	}
	if !s.gapOpen {
		s.log.Notices = s.log.Notices.After(s.logged)
	}
	out.State.Notices = slices.Clone(s.log.Notices)
	out.State.Cutovers = slices.Clone(s.log.Cutovers)
	for _, p := range s.partitions {
		if p.held.len() > 2*s.waiting.len() { // behind a record that pins the offset, released ones pile up
			p.held.dropBefore(s.mark)
		}
		out.State.Partitions = append(out.State.Partitions, p.checkpoint(s.mark, &s.stock))
	}
	s.takePages(&out)
	out.Counts = s.counts
	s.letters = nil
	s.pending = 0
	s.changed = false
	return out
}

func (p *partition) checkpoint(mark int64, stock *stock) wire.PartitionState {
	p.dropHeld(mark, stock)
	p.Resume = p.next
	if p.held.len() > 0 {
		p.Resume = p.held.first().place.Offset
	}
	if len(p.Late) > 0 {
		p.Resume = min(p.Resume, p.Late[0].From)
	}
	if p.next >= p.Read { // otherwise some that wait have yet to be read again
		p.Waiting = p.digest
	}
	p.Refused = slices.DeleteFunc(p.Refused, func(run wire.Offsets) bool { return run.IsBelow(p.Resume) })
	if p.next >= p.screened {
		p.dropped = nil
	}
	if p.Resume >= p.Judged {
		p.Logged = nil
	}
	saved := p.PartitionState
	saved.Refused = slices.Clone(p.Refused)
	saved.Late = slices.Clone(p.Late)
	return saved
}

// dropHeld lets go of the first held records, for as long as each has been released or can be kept as a stray.
func (p *partition) dropHeld(mark int64, stock *stock) {
	p.Strays = slices.DeleteFunc(slices.Clone(p.Strays), func(stray wire.Stray) bool { return stray.Time < mark })
	room := maxStrayBytes
	for _, stray := range p.Strays {
		room -= len(stray.Data)
	}
	for ; p.held.len() > 0; p.held.pop() {
		r := p.held.first()
		if r.time < mark {
			continue
		}
		strays := p.Progress != event.NoMark && r.time >= max(p.Progress, mark)+strayLead
		if !strays || len(p.Strays) == maxStrays || r.jsonBytes > room {
			return
		}
		stock.replace(r, bytes.Clone(r.data)) // or it would keep its neighbours in memory
		p.Strays = append(p.Strays, wire.Stray{Offset: r.place.Offset, Item: r.place.Item, Time: r.time, Data: r.json()})
		room -= r.jsonBytes
	}
}
