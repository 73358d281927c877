package wire

import (
	"iter"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/format/eventjson"
)

// BlockReader decodes a block's entries one at a time, so a block that waits takes no more memory than its record.
type BlockReader struct {
	BlockHead
	// Entry is the one at hand, unless Len is 0. Next overwrites it. Its Data aliases the record.
	Entry Entry

	left      int
	rest      columns // after Entry
	shapes    []*eventjson.Shape
	dataTaken int64
	lastTime  int64
}

// ReadBlock checks all of a block, and returns a reader at its first entry.
func ReadBlock(record []byte) (_ *BlockReader, err error) {
	r := &BlockReader{}
	c := &r.rest
	r.lastTime, err = c.decode(record)
	if err != nil {
		return nil, err
	}
	partial := slices.Min(append(c.partial, event.Forever))
	r.BlockHead = BlockHead{
		Start: c.start, Mark: c.mark, Cutovers: c.cutovers, Partial: partial, Inputs: c.inputs, Notices: c.notices,
		Arrears: c.arrears, Drained: c.drained,
	}
	r.shapes = []*eventjson.Shape{nil} // the number 0 is that of an entry which is whole
	for _, text := range c.shapes {
		r.shapes = append(r.shapes, eventjson.NewShape(text))
	}
	r.Entry.Stamp.Time = c.mark
	r.left = c.sizes.count + 1
	r.Next()
	return r, nil
}

// Len counts the entry at hand and those after it.
func (r *BlockReader) Len() int { return r.left }

// Next moves on by one entry.
func (r *BlockReader) Next() {
	r.left--
	if r.left == 0 {
		return
	}
	c := &r.rest
	e := &r.Entry
	e.Stamp.Time += c.times.take()
	e.Stamp.Site = c.siteNames[c.sites.take()]
	e.Stamp.Rank = uint32(c.ranks.take())
	e.Stamp.Depth = uint32(c.depths.take())
	if c.pathSizes.count > 0 {
		r.takePath()
	}
	e.Route = int(c.routes.take())
	e.Offset += c.offsets.take()
	e.Item = int(c.items.take())
	e.Shape = r.shapes[c.shapeNumbers.take()]
	size := c.sizes.take()
	e.Data = c.data[r.dataTaken:][:size:size]
	r.dataTaken += size
}

func (r *BlockReader) takePath() {
	c := &r.rest
	size := c.pathSizes.take()
	if r.Entry.Stamp.Path != string(c.paths[:size]) {
		r.Entry.Stamp.Path = string(c.paths[:size])
	}
	c.paths = c.paths[size:]
}

// Rest visits the entry at hand and those after it, and does not move. Each lasts until the next.
func (r *BlockReader) Rest() iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		ahead := *r
		for ahead.Len() > 0 && yield(&ahead.Entry) {
			ahead.Next()
		}
	}
}

// Reach returns the lowest mark that covers the entries that are left, of which there must be one.
func (r *BlockReader) Reach() int64 {
	last := event.Stamp{Time: r.lastTime, Site: r.Entry.Stamp.Site}
	sites := r.rest.sites
	for sites.taken < len(sites.items) {
		last.Site = r.rest.siteNames[sites.take()]
	}
	return MarkBefore(&last) + 1
}

// HasCarriers reports whether any entry that is left holds an amendment.
func (r *BlockReader) HasCarriers() bool {
	found := r.Len() > 0 && r.Entry.IsCarrier()
	for ranks := r.rest.ranks; !found && ranks.taken < len(ranks.items); {
		found = uint32(ranks.take()) == carrierRank
	}
	return found
}
