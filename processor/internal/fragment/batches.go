package fragment

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/schemas/wire"
)

// Amendments lie far from the entries that they are about. A journal knows where, so that a correction need not read all between.

// A batch is some blocks of a lane that have carriers.
type batch struct {
	first, last      int64 // offsets
	earliest, latest int64 // the marks before the entries that they are about
	carried          int64 // the lowest mark that covers the carriers
}

// mostBatches is how many a journal tells apart in one lane. Beyond that it joins old ones.
const mostBatches = 64

// carriedBy returns the lowest mark that covers an amendment's carrier.
func carriedBy(a *wire.Amendment) int64 { return wire.MarkBefore(&a.Carrier) + 1 }

// noteCarrier takes the amendment at the head of a lane.
func (j *journal) noteCarrier(l *lane, a *wire.Amendment) {
	j.cachesAll = true
	offset, mark := l.blocks[0].offset, wire.MarkBefore(&a.Stamp)
	next := batch{offset, offset, mark, mark, carriedBy(a)}
	all := j.batches[l.index]
	if last := len(all) - 1; last >= 0 && (all[last].carried == next.carried || all[last].last == offset) {
		all[last] = all[last].with(next)
		return
	}
	all = append(all, next)
	if len(all) > mostBatches {
		i := closestPair(all)
		all = slices.Replace(all, i, i+2, all[i].with(all[i+1]))
	}
	j.batches[l.index] = all
}

func (b batch) with(later batch) batch {
	return batch{b.first, later.last, min(b.earliest, later.earliest), max(b.latest, later.latest), later.carried}
}

// closestPair returns the first of the two neighbours that span the fewest offsets for their age.
func closestPair(all []batch) (first int) {
	end := all[len(all)-1].last
	span := func(i int) float64 { return float64(all[i+1].last-all[i].first) / float64(1+end-all[i+1].last) }
	for i := range len(all) - 1 {
		if span(i) < span(first) {
			first = i
		}
	}
	return first
}

func (b *batch) transfer(c *event.Codec) {
	event.Int(c, &b.first)
	transferAfter(c, &b.last, b.first)
	event.Int(c, &b.carried)
	transferAfter(c, &b.earliest, b.carried)
	transferAfter(c, &b.latest, b.earliest)
}

// A carrierScan visits the amendments in some batches, lane by lane. It can be interrupted at any entry.
type carrierScan struct {
	journal *journal
	places  []*oldLane // one for each batch that is left
}

func (j *journal) scan(lanes []*lane, wanted func(batch) bool) *carrierScan {
	s := &carrierScan{journal: j}
	for _, l := range lanes {
		for _, b := range j.batches[l.index] {
			if wanted(b) {
				s.places = append(s.places, &oldLane{lane: l, journal: j, from: event.NoMark, offset: b.first, end: b.last + 1})
			}
		}
	}
	return s
}

// each goes on where it was interrupted. An amendment lasts for as long as its visit.
func (s *carrierScan) each(visit func(*lane, *wire.Amendment) error) (err error) {
	for len(s.places) > 0 && err == nil {
		switch at := s.places[0]; {
		case at.hasEntry():
			err = s.visitHead(at, visit)
		case at.offset >= at.end:
			s.places[0] = nil
			s.places = s.places[1:]
		default:
			err = at.nextBlock()
		}
	}
	return err
}

func (s *carrierScan) visitHead(l *oldLane, visit func(*lane, *wire.Amendment) error) error {
	if err := s.journal.spend(); err != nil {
		return err
	}
	defer l.block.Next()
	if !l.block.Entry.IsCarrier() {
		return nil
	}
	a, err := l.block.Entry.Amendment()
	if err != nil {
		return err
	}
	return visit(l.lane, a)
}
