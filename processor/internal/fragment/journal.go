package fragment

import (
	"cmp"
	"errors"
	"slices"

	"insitu/internal/base/event"
	"insitu/schemas/wire"
)

// A journal lets a task read its input lanes again. They stay in Kafka, so it only has to know where they stood at some marks.
type journal struct {
	start     int64 // of time, which a late event may have made earlier than the task's own
	bookmarks []bookmark
	// The latest blocks, by lane and in order. Those of the site's own lanes are worth it only once an amendment has come.
	cache     [][]cachedBlock
	bytes     int
	budget    int
	cachesAll bool
}

// A bookmark says that no entry beyond a mark lies before an offset, for each lane.
type bookmark struct {
	mark    int64
	offsets []int64
}

// A cachedBlock is the first of its lane from an offset on.
type cachedBlock struct {
	from, offset int64
	mark         int64
	record       []byte
}

// Bookmarks are at least leastSpacing milliseconds apart, and grow sparser with age: a replay reads about a quarter too much.
const leastSpacing, spacingsInAge = 250, 4

func newJournal(lanes, budget int) *journal {
	return &journal{
		bookmarks: []bookmark{{event.NoMark, make([]int64, lanes)}},
		cache:     make([][]cachedBlock, lanes), budget: budget,
	}
}

// noteMark comes while the lanes stand at a mark.
func (j *journal) noteMark(mark int64, lanes []*lane) {
	if mark < j.bookmarks[len(j.bookmarks)-1].mark+leastSpacing {
		return
	}
	next := bookmark{mark: mark}
	for _, l := range lanes {
		next.offsets = append(next.offsets, l.cursor.Offset)
	}
	j.bookmarks = append(j.bookmarks, next)
	for i := len(j.bookmarks) - 2; i > 1; i-- {
		earlier, later := j.bookmarks[i-1].mark, j.bookmarks[i+1].mark
		if later-earlier <= (mark-later)/spacingsInAge {
			j.bookmarks = slices.Delete(j.bookmarks, i, i+1)
		}
	}
}

func (j *journal) offsetsAt(mark int64) []int64 {
	i, isThere := slices.BinarySearchFunc(j.bookmarks, mark, func(b bookmark, mark int64) int { return cmp.Compare(b.mark, mark) })
	if !isThere {
		i--
	}
	return j.bookmarks[i].offsets
}

func (j *journal) search(lane int, offset int64) (place int, found bool) {
	blocks := j.cache[lane]
	place, _ = slices.BinarySearchFunc(blocks, offset, func(b cachedBlock, offset int64) int { return cmp.Compare(b.offset, offset) })
	return place, place < len(blocks) && blocks[place].from <= offset
}

// remember lets the oldest blocks go if they take too much.
func (j *journal) remember(lane int, block cachedBlock) {
	const overhead = 64
	place, known := j.search(lane, block.offset)
	if known {
		j.cache[lane][place].from = min(block.from, j.cache[lane][place].from)
		return
	}
	block.record = slices.Clone(block.record) // or it would keep all that was fetched with it
	j.cache[lane] = slices.Insert(j.cache[lane], place, block)
	j.bytes += len(block.record) + overhead
	for j.bytes > j.budget {
		oldest := -1
		for i, blocks := range j.cache {
			if len(blocks) > 0 && (oldest < 0 || blocks[0].mark < j.cache[oldest][0].mark) {
				oldest = i
			}
		}
		j.bytes -= len(j.cache[oldest][0].record) + overhead
		j.cache[oldest][0] = cachedBlock{}
		j.cache[oldest] = j.cache[oldest][1:]
	}
}

func (j *journal) transfer(c *event.Codec) {
	event.Int(c, &j.start)
	previous := bookmark{offsets: make([]int64, len(j.cache))}
	event.Slice(c, &j.bookmarks, func(b *bookmark) {
		if c.Loading() {
			b.offsets = make([]int64, len(j.cache))
		}
		transferAfter(c, &b.mark, previous.mark)
		for i := range b.offsets {
			transferAfter(c, &b.offsets[i], previous.offsets[i])
		}
		previous = *b
	})
	if len(j.bookmarks) == 0 {
		c.Fail()
	}
}

// transferAfter stores a number as its distance from another, which takes fewer bytes.
func transferAfter(c *event.Codec, number *int64, previous int64) {
	distance := *number - previous
	event.Int(c, &distance)
	*number = previous + distance
}

// errPastGone says that some of what a correction has to read is no longer there.
var errPastGone = errors.New("the events that it needs are gone")

// A rereading merges what some lanes have between two marks. It can be interrupted by a need at any entry.
type rereading struct {
	journal     *journal
	from, until int64
	lanes       []*oldLane
	last        *oldLane // whose head has been given out
}

type oldLane struct {
	*lane
	offset  int64         // of the next block
	fetched []cachedBlock // from there on
	block   *wire.BlockReader
	isOver  bool
}

func (j *journal) reread(lanes []*lane, from, until int64) *rereading {
	r := &rereading{journal: j, from: from, until: until}
	offsets := j.offsetsAt(from)
	for _, l := range lanes {
		r.lanes = append(r.lanes, &oldLane{lane: l, offset: offsets[l.index]})
	}
	return r
}

// next returns an entry that lasts until the next call, or nil after the last.
func (r *rereading) next() (*lane, *wire.Entry, error) {
	if r.last != nil {
		r.last.block.Next()
		r.last = nil
	}
	var first *oldLane
	for _, l := range r.lanes {
		if err := r.fill(l); err != nil {
			return nil, nil, err
		}
		if !l.isOver && (first == nil || l.block.Entry.Stamp.Compare(&first.block.Entry.Stamp) < 0) {
			first = l
		}
	}
	if first == nil {
		return nil, nil, nil
	}
	r.last = first
	return first.lane, &first.block.Entry, nil
}

// fill brings a lane to its next entry, or to its end.
func (r *rereading) fill(l *oldLane) (err error) {
	for !l.isOver && err == nil {
		switch {
		case l.block == nil || l.block.Len() == 0:
			err = r.nextBlock(l)
		case l.block.Entry.Stamp.Within(r.from):
			l.block.Next()
		default:
			l.isOver = !l.block.Entry.Stamp.Within(r.until)
			return nil
		}
	}
	return err
}

func (r *rereading) nextBlock(l *oldLane) (err error) {
	if l.offset >= l.next || l.block != nil && l.block.Mark >= r.until {
		l.isOver = true
		return nil
	}
	if l.closed {
		return errPastGone
	}
	var next cachedBlock
	place, isCached := r.journal.search(l.index, l.offset)
	switch {
	case len(l.fetched) > 0:
		next, l.fetched = l.fetched[0], l.fetched[1:]
	case isCached:
		next = r.journal.cache[l.index][place]
	default:
		return ask(NeedBlocks{Lane: l.index, Offset: l.offset}, func(old OldBlocks) error { return r.take(l, old) })
	}
	l.offset = next.offset + 1
	l.block, err = wire.ReadBlock(next.record)
	return err
}

func (r *rereading) take(l *oldLane, old OldBlocks) error {
	from := l.offset
	for i, block := range old.Blocks {
		head, err := wire.ReadBlock(block.Record)
		if err != nil {
			return err
		}
		if i == 0 && old.Skipped && head.Mark < r.from { // all that is gone lies before what is needed
			old.Skipped = false
		}
		if old.Skipped {
			break
		}
		l.fetched = append(l.fetched, cachedBlock{from, block.Offset, head.Mark, block.Record})
		r.journal.remember(l.index, l.fetched[len(l.fetched)-1])
		from = block.Offset + 1
	}
	if old.Skipped {
		l.lane = new(*l.lane)
		l.closed = true
	} else if len(old.Blocks) == 0 {
		l.offset = old.Next
	}
	return nil
}
