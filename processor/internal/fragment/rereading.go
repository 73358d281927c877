package fragment

import (
	"errors"

	"insitu/internal/base/event"
	"insitu/schemas/wire"
)

var (
	// errPastGone says that some of what a correction has to read is no longer there.
	errPastGone = errors.New("the events that it needs are gone")
	// errYield says that a correction has had its share of a step. Like a lack, it leaves all ready for another try.
	errYield = errors.New("the live work comes first")
)

// An oldLane is a place in a lane that the task has passed.
type oldLane struct {
	*lane
	journal *journal
	from    int64         // a mark within which nothing is needed
	offset  int64         // of the next block
	end     int64         // an offset from which on little or nothing is needed
	fetched []cachedBlock // from there on
	block   *wire.BlockReader
	isGone  bool
}

func (l *oldLane) hasEntry() bool { return l.block != nil && l.block.Len() > 0 }

// nextBlock may find that there is none before the end of what has been fetched. It then only moves the offset.
func (l *oldLane) nextBlock() (err error) {
	if l.isGone || l.isLost() {
		return errPastGone
	}
	var next cachedBlock
	place, isCached := l.journal.search(l.index, l.offset)
	switch {
	case len(l.fetched) > 0:
		next, l.fetched = l.fetched[0], l.fetched[1:]
	case isCached:
		next = l.journal.cache[l.index][place]
	default:
		need := NeedBlocks{Lane: l.index, Offset: l.offset, Until: min(l.end, l.afterLast)}
		if cached := l.journal.cache[l.index]; place < len(cached) {
			need.Until = min(need.Until, cached[place].from)
		}
		return ask(need, l.take)
	}
	l.offset = next.offset + 1
	l.block, err = wire.ReadBlock(next.record)
	return err
}

func (l *oldLane) take(old OldBlocks) error {
	l.isGone = old.Skipped
	from := l.offset
	for i, block := range old.Blocks {
		head, err := wire.ReadBlock(block.Record)
		if err != nil {
			return err
		}
		if i == 0 && head.Mark < l.from { // all that is gone lies before what is needed
			l.isGone = false
		}
		if l.isGone {
			return nil
		}
		l.fetched = append(l.fetched, cachedBlock{from, block.Offset, head.Mark, block.Record})
		l.journal.remember(l.index, l.fetched[i])
		from = block.Offset + 1
	}
	if len(old.Blocks) == 0 && !l.isGone {
		l.offset = old.Next
	}
	return nil
}

// A rereading merges what some lanes have between two marks. It can be interrupted at any entry, and its end can be put off.
type rereading struct {
	journal *journal
	until   int64
	lanes   []*oldLane
	last    *oldLane // whose head has been given out
	isGone  bool
}

func (j *journal) reread(lanes []*lane, from, until int64) *rereading {
	r := &rereading{journal: j, until: until, isGone: from < j.wholeFrom}
	offsets := j.offsetsAt(from)
	for _, l := range lanes {
		if !l.isLost() || from < l.cursor.Reached {
			r.lanes = append(r.lanes, &oldLane{lane: l, journal: j, from: from, offset: offsets[l.index], end: j.offsetAfter(until, l.index)})
		}
	}
	return r
}

// next returns an entry that lasts until the next call, or nil after the last.
func (r *rereading) next() (*lane, *wire.Entry, error) {
	if r.isGone {
		return nil, nil, errPastGone
	}
	if r.last != nil {
		r.last.block.Next()
		r.last = nil
	}
	if err := r.journal.spend(); err != nil {
		return nil, nil, err
	}
	var first *oldLane
	var earliest *event.Stamp
	for _, l := range r.lanes {
		if err := r.fill(l); err != nil {
			return nil, nil, err
		}
		if l.hasEntry() && (first == nil || l.block.Entry.Stamp.Compare(earliest) < 0) {
			first, earliest = l, &l.block.Entry.Stamp
		}
	}
	if first == nil || !earliest.Within(r.until) {
		return nil, nil, nil
	}
	r.last = first
	return first.lane, &first.block.Entry, nil
}

// fill brings a lane to its next entry, unless it has none within the end.
func (r *rereading) fill(l *oldLane) (err error) {
	for err == nil {
		switch {
		case l.hasEntry() && l.block.Entry.Stamp.Within(l.from):
			l.block.Next()
			err = r.journal.spend()
		case l.hasEntry() || l.offset >= l.afterLast || l.block != nil && l.block.Mark >= r.until:
			return nil
		default:
			err = l.nextBlock()
		}
	}
	return err
}
