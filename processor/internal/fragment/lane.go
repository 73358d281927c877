package fragment

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"insitu/internal/base/event"
	"insitu/schemas/wire"
)

// maxLaneBytes is how much a lane that is ahead may hold before it stops being fetched.
const maxLaneBytes = 1 << 20

// A lane holds the blocks of one input that are not yet wholly consumed.
type lane struct {
	Inlet
	index     int
	cursor    wire.Cursor // at the first of blocks, or after all that has been fetched
	blocks    []heldBlock
	bytes     int
	next      int64 // the offset after all that has been fetched
	afterLast int64 // that after the last block, which markers may follow
	start     int64 // event.NoMark until a block has come
	mark      int64
	lastEntry int64 // the lowest mark that covers every entry so far
	closed    bool
	// These are of the last block that has been consumed, but that a lane stays drained.
	arrears int64 // their Within
	drained bool

	hole *hole // from Skip until the next block

	confirmed int  // how many cutovers of the block at hand have had their verdict
	void      bool // it has told of a cutover that does not stand
}

type heldBlock struct {
	*wire.BlockReader // at the first entry that is not consumed
	offset            int64
	bytes             int
	reach             int64 // covers all of it
	// corrected is the mark within which the lane has brought all amendments, while the block waits.
	corrected int64
	preview   *preview
}

// head returns the first entry, which lasts until it is consumed.
func (l *lane) head() *wire.Entry { return &l.blocks[0].Entry }

// unreadable says where the first entry is, for a fault in it.
func (l *lane) unreadable(cause error) error {
	if len(l.blocks) == 0 { // it is being read again
		return fmt.Errorf("input %d: %w", l.index, cause)
	}
	return fmt.Errorf("offset %d of input %d: %w", l.blocks[0].offset, l.index, cause)
}

// settle drops the consumed blocks, and moves the cursor past them.
func (l *lane) settle() {
	for len(l.blocks) > 0 && l.blocks[0].Len() == 0 {
		consumed := l.blocks[0]
		l.cursor.Mark = consumed.Mark
		l.arrears = wire.CorrectedBy(event.Forever, consumed.Arrears)
		l.drained = l.drained || consumed.Drained
		l.cursor.Reached = max(l.cursor.Reached, consumed.reach)
		l.bytes -= consumed.bytes
		l.blocks[0] = heldBlock{}
		l.blocks = l.blocks[1:]
	}
	l.cursor.Offset = l.next
	if len(l.blocks) > 0 {
		l.cursor.Offset = l.blocks[0].offset
	}
}

// confirm asks for a verdict on each cutover that a block brings from another site, until one does not stand.
func (l *lane) confirm(cutovers []wire.Cutover) error {
	if l.confirmed == len(cutovers) || l.void || l.Origin != FromTask || !l.Remote() {
		l.confirmed = 0
		return nil
	}
	return ask(NeedVerdict{From: l.From, Cutover: cutovers[l.confirmed]}, func(verdict Verdict) error {
		l.confirmed++
		l.void = !verdict.Stands
		return nil
	})
}

// passesOver reports whether a block comes after the lane's end, or after a hole and before the lane's mark.
func (l *lane) passesOver(block *wire.BlockReader) bool {
	return l.void || l.mark == event.Forever || l.hole != nil && block.Mark < l.mark
}

func (l *lane) goesBack(block *wire.BlockReader) bool {
	return block.Mark < l.mark || block.Len() > 0 && block.Entry.Stamp.Within(l.mark)
}

// hold keeps a block, without its entries that are within the mark already reached.
func (l *lane) hold(block *wire.BlockReader, from Block, reached int64) {
	const readerBytes = 768
	for block.Len() > 0 && block.Entry.Stamp.Within(reached) {
		block.Next()
	}
	held := heldBlock{BlockReader: block, offset: from.Offset, bytes: len(from.Record) + readerBytes, reach: block.Mark}
	held.corrected = wire.CorrectedBy(event.Forever, block.Arrears)
	if l.Origin == FromTask && block.HasCarriers() { // its writer may have begun and ended a correction since the block before
		held.corrected = min(held.corrected, max(l.mark, event.MinTime))
	}
	if block.Len() > 0 {
		l.lastEntry = block.Reach()
		held.reach = max(held.reach, l.lastEntry)
	}
	l.blocks = append(l.blocks, held)
	l.bytes += held.bytes
	l.next = from.Offset + 1
	l.afterLast = l.next
	l.start = block.Start
	l.mark = block.Mark
	l.cursor.Partial = min(l.cursor.Partial, block.Partial)
}

// takeHole returns the hole, if any, that lies before a block which has just been received.
func (l *lane) takeHole(block *wire.BlockReader) *hole {
	h := l.hole
	if h != nil {
		h.until = min(block.Mark+1, event.Forever)
		l.hole = nil
	}
	return h
}

// inputs are a task's input lanes.
type inputs struct {
	lanes     []*lane
	testators []*testator
	// recalled covers the latest event that is known to have come for a time before the version.
	recalled int64
	moved    bool // since the last snapshot
	// inheritedPartial is the mark beyond which the task lacks what a lost site would have handed over, or event.Forever.
	inheritedPartial int64
}

func newInputs(inlets []Inlet, cursors []wire.Cursor, testators []Testator) *inputs {
	in := &inputs{inheritedPartial: event.Forever, recalled: event.NoMark}
	for _, own := range testators {
		in.testators = append(in.testators, &testator{Testator: own, heard: event.NoMark})
	}
	for i, cursor := range cursors {
		l := &lane{Inlet: inlets[i], index: i, cursor: cursor, next: cursor.Offset, afterLast: cursor.Offset, start: event.NoMark, mark: cursor.Mark, arrears: event.Forever}
		in.lanes = append(in.lanes, l)
	}
	return in
}

// storedCursors returns the cursors for a snapshot. That has no field for inheritedPartial, so the first cursor holds it.
// After a restart it counts as that lane's, which gives the same partial.
func (in *inputs) storedCursors() []wire.Cursor {
	cursors := make([]wire.Cursor, len(in.lanes))
	for i, l := range in.lanes {
		cursors[i] = l.cursor
	}
	cursors[0].Partial = min(cursors[0].Partial, in.inheritedPartial)
	return cursors
}

// admit adds a block to its lane, without the entries that are within the mark already reached.
// It returns nil for one that is passed over.
func (in *inputs) admit(next Block, reached int64) (*wire.BlockReader, error) {
	block, err := wire.ReadBlock(next.Record)
	if err != nil {
		return nil, fmt.Errorf("offset %d: %w", next.Offset, err)
	}
	l := in.lanes[next.Lane]
	if err := l.confirm(block.Cutovers); err != nil {
		return nil, err
	}
	switch {
	case l.passesOver(block):
		return nil, nil
	case l.hole != nil:
		reached = max(reached, l.mark)
	case l.goesBack(block):
		return nil, fmt.Errorf("offset %d: %w: it goes back in time", next.Offset, wire.ErrDamaged)
	}
	l.hold(block, next, reached)
	in.moved = true
	return block, nil
}

func (in *inputs) noteFetched(fetched Fetched) {
	l := in.lanes[fetched.Lane]
	if l.hole == nil && !l.void { // otherwise a snapshot would pass blocks that were not taken
		in.moved = in.moved || fetched.Next != l.next
		l.cursor.TopicID = fetched.TopicID
		l.next = fetched.Next
	}
	l.settle()
}

func (in *inputs) skip(skip Skip) {
	l := in.lanes[skip.Lane]
	if l.hole == nil {
		l.hole = &hole{from: l.mark, recreated: skip.Recreated}
	}
}

// close drops what has not been consumed, since it could not be read again after a crash.
func (in *inputs) close(index int) {
	l := in.lanes[index]
	if len(l.blocks) > 0 && l.blocks[0].Len() > 0 {
		l.cursor.Reached = max(l.cursor.Reached, wire.MarkBefore(&l.head().Stamp))
	}
	if l.start == event.NoMark {
		l.start = event.Forever
	}
	l.cursor.Partial = min(l.cursor.Partial, l.cursor.Reached)
	l.cursor.Mark = event.Forever
	l.mark = event.Forever
	l.blocks = nil
	l.bytes = 0
	l.closed = true
	in.moved = true
}

// closures lists the lanes from tasks that have been closed.
func (in *inputs) closures() (closed []wire.Closure) {
	for _, l := range in.lanes {
		if l.closed && l.Origin == FromTask {
			closed = append(closed, wire.Closure{Fragment: l.Writer.Fragment, Mark: l.cursor.Reached})
		}
	}
	return closed
}

// partial returns the mark beyond which the task lacks a lost site, or event.Forever.
func (in *inputs) partial() int64 {
	partial := in.inheritedPartial
	for _, l := range in.lanes {
		partial = min(partial, l.cursor.Partial)
	}
	return partial
}

// lowest returns the first lane with the lowest mark.
func (in *inputs) lowest() *lane {
	return slices.MinFunc(in.lanes, func(a, b *lane) int { return cmp.Compare(a.mark, b.mark) })
}

// earliestStart returns the earliest start of the lanes, or event.NoMark until each has one.
func (in *inputs) earliestStart() int64 {
	start := int64(math.MaxInt64)
	for _, l := range in.lanes {
		start = min(start, l.start)
	}
	return start
}
