package fragment

import (
	"cmp"
	"math"
	"slices"

	"insitu/internal/base/event"
)

// A journal lets a task read its input lanes again. They stay in Kafka, so it only has to know where they stood at some marks.
type journal struct {
	bookmarks []bookmark
	batches   [][]batch // by lane
	wholeFrom int64     // no lane has a hole beyond this mark
	// The latest blocks, by lane and in order. Those of the site's own lanes are worth it only once an amendment has come.
	cache     [][]cachedBlock
	bytes     int
	budget    int
	cachesAll bool
	editBytes int
	// So many entries have been read again, and so many may be before the live work has its turn.
	spent, allowed int64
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

func newJournal(lanes int, options Options) *journal {
	j := &journal{
		bookmarks: []bookmark{{event.NoMark, make([]int64, lanes)}}, batches: make([][]batch, lanes), wholeFrom: event.NoMark,
		cache: make([][]cachedBlock, lanes), budget: options.CacheBytes, editBytes: editBytes, allowed: math.MaxInt64,
	}
	if options.Strained {
		j.editBytes = 1 << 10
	}
	return j
}

func (j *journal) spend() error {
	if j.spent >= j.allowed {
		return errYield
	}
	j.spent++
	return nil
}

// noteHole has a lane begin anew at an offset, with all its entries from a mark on.
func (j *journal) noteHole(lane int, offset, mark int64) {
	j.wholeFrom = max(j.wholeFrom, mark)
	for _, b := range j.bookmarks {
		b.offsets[lane] = offset
	}
	for _, block := range j.cache[lane] {
		j.bytes -= block.size()
	}
	j.cache[lane] = nil
	j.batches[lane] = nil
}

func (b *cachedBlock) size() int {
	const overhead = 64
	return len(b.record) + overhead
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

// offsetAfter returns where a lane stood at the first bookmark from a mark on, or else an offset that it never reaches.
func (j *journal) offsetAfter(mark int64, lane int) int64 {
	i := slices.IndexFunc(j.bookmarks, func(b bookmark) bool { return b.mark >= mark })
	if i < 0 {
		return math.MaxInt64
	}
	return j.bookmarks[i].offsets[lane]
}

func (j *journal) search(lane int, offset int64) (place int, found bool) {
	blocks := j.cache[lane]
	place, _ = slices.BinarySearchFunc(blocks, offset, func(b cachedBlock, offset int64) int { return cmp.Compare(b.offset, offset) })
	return place, place < len(blocks) && blocks[place].from <= offset
}

// remember lets the oldest blocks go if they take too much.
func (j *journal) remember(lane int, block cachedBlock) {
	place, known := j.search(lane, block.offset)
	if known {
		j.cache[lane][place].from = min(block.from, j.cache[lane][place].from)
		return
	}
	block.record = slices.Clone(block.record) // or it would keep all that was fetched with it
	j.cache[lane] = slices.Insert(j.cache[lane], place, block)
	j.bytes += block.size()
	for j.bytes > j.budget {
		oldest := -1
		for i, blocks := range j.cache {
			if len(blocks) > 0 && (oldest < 0 || blocks[0].mark < j.cache[oldest][0].mark) {
				oldest = i
			}
		}
		j.bytes -= j.cache[oldest][0].size()
		j.cache[oldest][0] = cachedBlock{}
		j.cache[oldest] = j.cache[oldest][1:]
	}
}

func (j *journal) transfer(c *event.Codec) {
	event.Int(c, &j.wholeFrom)
	for i := range j.batches {
		event.Slice(c, &j.batches[i], func(b *batch) { b.transfer(c) })
	}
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
