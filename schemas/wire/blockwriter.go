package wire

import (
	"encoding/binary"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/format/eventjson"
)

// columnBytes is about what an entry takes in all columns.
const columnBytes = 12

// BlockWriter gathers entries, in stamp order, into blocks.
type BlockWriter struct {
	Start int64 // must be set before the first entry
	// Cutovers go with the next block that ends.
	Cutovers []Cutover
	// Partial, if set, and the following go with every block.
	Partial *int64
	Notices Notices
	Arrears []Arrears
	Drained bool

	open         columns
	time, offset int64 // of the last entry in open
	shapeNumbers map[*eventjson.Shape]int64
	shapeBytes   int

	closed      [][]byte
	closedBytes int
}

// Add copies an entry.
func (w *BlockWriter) Add(stamp *event.Stamp, route int, data []byte) {
	w.makeRoom(stamp)
	w.add(stamp, route, data)
}

// AddRaw copies a raw event, with its origin. The data is its JSON, or its values if it has a shape.
func (w *BlockWriter) AddRaw(stamp *event.Stamp, input Input, at Place, shape *eventjson.Shape, data []byte) {
	w.makeRoom(stamp)
	row := w.open.sizes.count
	w.open.offsets.put(row, at.Offset-w.offset)
	w.offset = at.Offset
	w.open.items.put(row, int64(at.Item))
	w.open.shapeNumbers.put(row, w.numberOf(shape))
	w.add(stamp, w.routeOf(input), data)
}

func (w *BlockWriter) routeOf(input Input) int {
	for i, known := range w.open.inputs {
		if known.Partition == input.Partition && known.Topic == input.Topic {
			return i
		}
	}
	w.open.inputs = append(w.open.inputs, input)
	return len(w.open.inputs) - 1
}

// numberOf counts the block's shapes from 1.
func (w *BlockWriter) numberOf(shape *eventjson.Shape) int64 {
	number := w.shapeNumbers[shape]
	if number > 0 || shape == nil {
		return number
	}
	if w.shapeNumbers == nil {
		w.shapeNumbers = map[*eventjson.Shape]int64{}
	}
	w.open.shapes = append(w.open.shapes, shape.String())
	w.shapeBytes += len(shape.String())
	number = int64(len(w.open.shapes))
	w.shapeNumbers[shape] = number
	return number
}

func (w *BlockWriter) makeRoom(next *event.Stamp) {
	if w.contentBytes() >= blockBytes || w.open.sizes.count == blockEntries {
		w.close(MarkBefore(next))
	}
}

func (w *BlockWriter) add(stamp *event.Stamp, route int, data []byte) {
	c := &w.open
	row := c.sizes.count
	c.times.add(stamp.Time - w.time)
	w.time = stamp.Time
	c.sites.put(row, w.siteOf(stamp))
	c.ranks.put(row, int64(stamp.Rank))
	c.depths.put(row, int64(stamp.Depth))
	c.pathSizes.put(row, int64(len(stamp.Path)))
	c.paths = append(c.paths, stamp.Path...)
	c.routes.put(row, int64(route))
	c.sizes.add(int64(len(data)))
	c.data = append(c.data, data...)
}

func (w *BlockWriter) siteOf(stamp *event.Stamp) int64 {
	for i, name := range w.open.siteNames {
		if name == stamp.Site {
			return int64(i)
		}
	}
	w.open.siteNames = append(w.open.siteNames, stamp.Site)
	return int64(len(w.open.siteNames) - 1)
}

func (w *BlockWriter) close(mark int64) {
	c := &w.open
	c.start = w.Start
	c.mark = mark
	c.cutovers = w.Cutovers
	c.notices = w.Notices
	c.arrears = w.Arrears
	c.drained = w.Drained
	c.partial = nil
	if w.Partial != nil {
		c.partial = []int64{*w.Partial}
	}
	if c.times.count > 0 { // the first is stored as the difference from the mark, which is known only now
		first, size := binary.Varint(c.times.items)
		c.times.items = slices.Replace(c.times.items, 0, size, binary.AppendVarint(nil, first-mark)...)
	}
	record := c.encode()
	w.closed = append(w.closed, record)
	w.closedBytes += len(record)
	w.Cutovers = nil
	w.reopen()
}

// reopen empties the open block, and keeps its memory.
func (w *BlockWriter) reopen() {
	c := &w.open
	for _, column := range c.all() {
		column.reset()
	}
	c.siteNames = nil
	c.inputs = nil
	c.shapes = nil
	c.paths = c.paths[:0]
	c.data = c.data[:0]
	w.time = 0
	w.offset = 0
	w.shapeBytes = 0
	clear(w.shapeNumbers)
}

func (w *BlockWriter) contentBytes() int { return len(w.open.data) + len(w.open.paths) + w.shapeBytes }

// Size estimates the bytes that Flush would return. It is zero only if there is no entry.
func (w *BlockWriter) Size() int {
	return w.closedBytes + w.contentBytes() + columnBytes*w.open.sizes.count
}

// Flush returns the blocks, the last of which has the mark. With no entries, that is a bare mark.
func (w *BlockWriter) Flush(mark int64) [][]byte {
	w.close(mark)
	records := w.closed
	w.closed = nil
	w.closedBytes = 0
	return records
}
