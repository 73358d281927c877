package sequencer

import (
	"bytes"
	"slices"

	"insitu/internal/format/repeats"
	"insitu/schemas/wire"
)

// Ids are too many for a checkpoint. So each transaction adds a page with the new ones to a topic, and a restart reads those again.
// A page also lists the records that were dropped. When a record is read again its id is known either way, so only that list can tell.

// pageBytes is the size at which a page ends, with the record that is being read.
const pageBytes = 1 << 20

// runBytes is about what a run of repeats takes in a page.
const runBytes = 16

// ids is what a sequencer keeps to drop repeats.
type ids struct {
	memory repeats.Memory
	runs   int // of the repeats on the open page

	unwritten      []wire.IDPage
	unwrittenBytes int

	needed []neededPage // by a restart, oldest first
	passed int          // so many of those say nothing of the records that it would read again
	end    int64        // of their topic, at the least
}

type neededPage struct {
	offset   int64           // at the least
	verdicts []wire.Verdicts // nil once it is passed
}

// screening is what a partition keeps.
type screening struct {
	open *wire.Verdicts // nil if the open page has none
	// The records below this offset were checked before a restart, and these of them were dropped.
	screened int64
	dropped  []wire.Offsets
}

// isRepeat notes an event's id, unless it is known or the event is too old to count.
func (s *Sequencer) isRepeat(p *partition, r *Record, time int64) bool {
	if r.Offset < p.screened {
		return wire.HasPlace(p.dropped, r.place())
	}
	if r.ID == (repeats.ID{}) || r.Offset < p.Read {
		return false
	}
	if p.open == nil {
		p.open = &wire.Verdicts{Input: p.Input, TopicID: p.TopicID}
	}
	p.open.Through = r.Offset + 1
	if s.ids.memory.Has(r.ID, time) {
		p.open.Repeats = wire.AppendPlace(p.open.Repeats, r.place())
		s.ids.runs++
		s.counts.Repeated++
		return true
	}
	if time >= s.mark || s.checkAge(time, s.mark) == nil {
		s.ids.memory.Note(r.ID, time)
	}
	return false
}

func (d *ids) openBytes() int { return d.memory.OpenBytes() + runBytes*d.runs }

// closePage ends the open page, if that has anything.
func (s *Sequencer) closePage() {
	var verdicts []wire.Verdicts
	for _, p := range s.partitions {
		if p.open != nil {
			verdicts = append(verdicts, *p.open)
			p.open = nil
		}
	}
	if verdicts == nil {
		return
	}
	d := &s.ids
	d.unwrittenBytes += d.openBytes()
	d.runs = 0
	d.unwritten = append(d.unwritten, wire.IDPage{IDs: d.memory.Close(), Verdicts: verdicts})
	d.needed = append(d.needed, neededPage{d.end, verdicts})
	d.end++
}

// takePages adds the ids to an output that has the partitions' states.
func (s *Sequencer) takePages(out *Output) {
	d := &s.ids
	s.closePage()
	s.counts.Forgotten += d.memory.Forget(s.mark)
	s.dropNeedlessPages()
	out.IDPages = d.unwritten
	out.State.IDsUntil = d.end
	out.State.IDsFrom = d.end
	if len(d.needed) > 0 {
		out.State.IDsFrom = d.needed[0].offset
	}
	d.unwritten = nil
	d.unwrittenBytes = 0
}

func (s *Sequencer) dropNeedlessPages() {
	d := &s.ids
	isReadAgain := func(v wire.Verdicts) bool {
		p := s.partitionOf(&v)
		return p != nil && p.Resume < v.Through
	}
	for d.passed < len(d.needed) && !slices.ContainsFunc(d.needed[d.passed].verdicts, isReadAgain) {
		d.needed[d.passed].verdicts = nil
		d.passed++
	}
	needless := min(d.passed, len(d.needed)-d.memory.Pages())
	d.needed = d.needed[needless:]
	d.passed -= needless
}

// partitionOf returns nil for one that another part has, or whose topic has since been created again.
func (s *Sequencer) partitionOf(v *wire.Verdicts) *partition {
	for _, p := range s.partitions {
		isSameTopic := len(p.TopicID) == 0 || len(v.TopicID) == 0 || bytes.Equal(p.TopicID, v.TopicID)
		if p.Input == v.Input && isSameTopic && v.Through <= max(p.Read, p.Judged) {
			return p
		}
	}
	return nil
}

// RestorePage takes, in order, each page from the checkpoint's IDsFrom on, before any record.
func (s *Sequencer) RestorePage(offset int64, page *wire.IDPage) {
	s.ids.memory.Restore(page.IDs)
	s.ids.memory.Forget(s.mark) // what goes early was counted then
	s.ids.needed = append(s.ids.needed, neededPage{offset, page.Verdicts})
	for _, v := range page.Verdicts {
		p := s.partitionOf(&v)
		if p != nil && p.Resume < v.Through {
			p.screened = v.Through
			p.dropped = append(p.dropped, v.Repeats...)
		}
	}
	s.dropNeedlessPages()
}

// PagesEndAt says where the topic of the pages ends, after it has been read or written.
func (s *Sequencer) PagesEndAt(offset int64) { s.ids.end = offset }
