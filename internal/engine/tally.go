package engine

import (
	"encoding/binary"
	"math"

	"insitu/internal/event"
	"insitu/internal/ir"
)

// tally runs a tallyPlan in one partition. It behaves as a stream, its window and its selector would together,
// but an event costs no allocation, and one lookup of its group. The window workload of `make bench` shows why.
type tally struct {
	windowBase
	plan     *tallyPlan
	selector *selector
	waiter   waiter
	timer    timer

	entries fifo
	groups  pool
	byKey   hashIndex[uint32]
	others  [][]aggregator // by group and aggregate: those that are not in the group's record
}

// An entry begins with the number of its group.
const (
	entryGroupSize = 4
	nullKey        = 1 << 31       // is added if the field that the key gives is null
	noGroup        = math.MaxInt32 // for an event that fails the where clause
)

// tallyChange is a group that is changing, and the first entry that has changed it.
type tallyChange struct{ group, entry uint32 }

func newTally(plan *tallyPlan, s *selector) *tally {
	stream := s.part.statement.streams[0]
	t := &tally{windowBase: stream.windows.list[0].base(s.part, nil), plan: plan, selector: s}
	t.waiter, t.timer = waiter{filter: stream.filter, owner: t, part: s.part}, newTimer(s.part, windowTimer, t)
	t.empty()
	return t
}

func (t *tally) empty() {
	t.entries, t.groups = fifo{records: records{size: t.plan.entrySize}}, pool{records: records{size: t.plan.groupSize}}
	t.byKey, t.others = hashIndex[uint32]{}, nil
}

func (t *tally) start() { t.waiter.wait() }

func (t *tally) stop() {
	t.waiter.cancel()
	t.timer.cancel()
}

func (t *tally) idle() bool { return t.entries.count == 0 }

func (t *tally) groupOf(entry uint32) uint32 {
	return binary.LittleEndian.Uint32(t.entries.at(entry)) &^ nullKey
}

// hear takes an event that the caller may own.
func (t *tally) hear(ev *event.Event) {
	p, query := t.plan, t.selector.plan
	var leaving uint32
	if t.windowBase.plan.Kind == ir.WindowLength && int(t.entries.count) == t.size {
		leaving = 1
	} else if t.part.grow(1); t.windowBase.plan.Kind == ir.WindowTime && !t.timer.isSet() {
		t.setTimer(t.now())
	}
	f, group := t.frameOver(ev, false), uint32(noGroup)
	if query.where.passes(f) {
		group = t.groupWith(query.grouping.key(f))
	}
	if p.keySlot >= 0 && p.entries.valueIn(ev, p.keySlot).IsNull() {
		group |= nullKey
	}
	entry := t.entries.push()
	binary.LittleEndian.PutUint32(t.entries.at(entry), group)
	p.entries.pack(&t.entries.records, entry, ev)
	t.change(ev, leaving)
}

// setTimer waits for the events of a time to expire. Their stamps, not the timer's origin, order the rows.
func (t *tally) setTimer(arrival int64) {
	t.timer.set(arrival+t.period, false)
	t.timer.origin = nil
}

func (t *tally) fire() {
	var leaving uint32
	for cutOff := t.now() - t.period; leaving < t.entries.count; leaving++ {
		if arrival := t.plan.entries.time(&t.entries.records, t.entries.nth(leaving)); arrival > cutOff {
			t.setTimer(arrival)
			break
		}
	}
	t.part.grow(-int(leaving))
	t.change(nil, leaving)
}

// change is selector.update for the oldest entries, which leave, and for the newest if that has arrived.
func (t *tally) change(arrived *event.Event, leaving uint32) {
	p, query, newest := t.plan, t.selector.plan, t.entries.nth(t.entries.count-1)
	if p.changed = p.changed[:0]; arrived != nil {
		t.noteChange(newest)
	}
	for n := range leaving {
		t.noteChange(t.entries.nth(n))
	}
	entered, left := query.entered[:0], query.left[:0]
	for i := 0; i < len(p.changed) && query.perGroup && query.wantsLeft; i++ {
		left = t.appendRow(left, p.changed[i].entry, true)
	}
	t.applyChanges(arrived, leaving)
	if query.perGroup {
		for _, c := range p.changed {
			entered = t.appendRow(entered, c.entry, false)
		}
	} else if arrived != nil {
		entered = t.appendRow(entered, newest, false)
	}
	for n := uint32(0); n < leaving && !query.perGroup && query.wantsLeft; n++ {
		left = t.appendRow(left, t.entries.nth(n), true)
	}
	for _, c := range p.changed {
		t.settle(c.group)
	}
	if len(entered)+len(left) > 0 {
		t.release(entered, left, arrived == nil)
	}
	if leaving > 0 {
		t.drop(leaving)
	}
}

func (t *tally) noteChange(entry uint32) {
	if group := t.groupOf(entry); group != noGroup {
		if head := t.head(group); !head.changing {
			head.changing, t.plan.changed = true, append(t.plan.changed, tallyChange{group, entry})
		}
	}
}

func (t *tally) applyChanges(arrived *event.Event, leaving uint32) {
	p := t.plan
	if arrived != nil {
		t.apply(t.entries.nth(t.entries.count-1), t.frameOver(arrived, false), 1)
	}
	for n := range leaving {
		entry := t.entries.nth(n)
		if p.aggregatesRead {
			p.entries.unpack(&t.entries.records, entry, p.scratch)
		}
		t.apply(entry, t.frameOver(p.scratch, true), -1)
	}
}

func (t *tally) release(entered, left []row, expiring bool) {
	if expiring {
		step := &t.part.statement.engine.step
		step.origin = &event.Stamp{}
		t.plan.entries.unpackStamp(&t.entries.records, t.entries.first, step.origin)
	}
	t.selector.plan.entered, t.selector.plan.left = entered, left
	t.selector.release(entered, left)
}

func (t *tally) drop(leaving uint32) {
	// Repacking takes as long as the window is, so it waits until there are as many free groups.
	if t.entries.drop(leaving); t.groups.sparse() && len(t.groups.free) > int(t.entries.count) {
		t.part.statement.engine.repack(t.transferRecords)
	}
}

func (t *tally) frameOver(ev *event.Event, leaving bool) *frame {
	f := t.selector.plan.frame.over(ev)
	f.part, f.leaving = t.part, leaving
	return f
}

// appendRow adds the row of an entry and its group, if it has one and they pass the having clause.
func (t *tally) appendRow(rows []row, entry uint32, leaving bool) []row {
	p, group := t.plan, t.groupOf(entry)
	if group == noGroup {
		return rows
	}
	if t.focus(group); p.havingReads {
		t.unpack(entry, p.scratch)
	}
	if !t.selector.plan.having.passes(t.frameOver(p.scratch, leaving)) {
		return rows
	}
	return append(rows, t.selector.buildRow(t.frameOver(t.unpack(entry, event.New(p.entries.schema)), leaving)))
}

func (t *tally) unpack(entry uint32, into *event.Event) *event.Event {
	p := t.plan
	if tagged := binary.LittleEndian.Uint32(t.entries.at(entry)); p.keySlot >= 0 && tagged&nullKey == 0 {
		into.Fields[p.keySlot] = t.groups.get(tagged, p.key, &p.entries.text)
	} else if p.keySlot >= 0 {
		into.Fields[p.keySlot] = event.Null
	}
	return p.entries.unpack(&t.entries.records, entry, into)
}

// current is selector.current.
func (t *tally) current() (rows []row) {
	query := t.selector.plan
	if query.perGroup && query.GroupBy == nil {
		return t.totalRow()
	}
	listed := map[uint32]bool{}
	for n := range t.entries.count {
		if entry := t.entries.nth(n); !query.perGroup || !listed[t.groupOf(entry)] {
			listed[t.groupOf(entry)], rows = true, t.appendRow(rows, entry, false)
		}
	}
	return rows
}

// totalRow returns the row of a query with no group by, which has one even before its first event.
func (t *tally) totalRow() []row {
	if t.groups.taken == 0 {
		t = &tally{windowBase: t.windowBase, plan: t.plan, selector: t.selector}
		t.empty()
		t.newGroup()
	}
	t.focus(0)
	return t.selector.appendRow(nil, t.selector.plan.noRow, nil, false)
}

func (t *tally) transfer(c *event.Codec) {
	t.waiter.transfer(c)
	t.transferLimits(c)
	t.timer.transfer(c)
	t.transferRecords(c)
}

func (t *tally) transferRecords(c *event.Codec) {
	if c.Loading() {
		t.empty()
	}
	stored := t.transferGroups(c)
	count := uint32(c.Len(int(t.entries.count)))
	if c.Loading() {
		t.entries.resize(count)
		t.entries.count = count
	}
	for n := range count {
		entry := t.entries.nth(n)
		tagged := binary.LittleEndian.Uint32(t.entries.at(entry))
		// The stored number is 0 for no group, and its last bit is for the null key.
		number := tagged >> 31
		if group := tagged &^ nullKey; group != noGroup && !c.Loading() {
			number += 2 * (stored[group] + 1)
		}
		if event.Int(c, &number); c.Loading() {
			binary.LittleEndian.PutUint32(t.entries.at(entry), number<<31|(number/2-1)&noGroup)
		}
		if number/2 > uint32(t.groups.taken) {
			c.Fail()
		}
		t.plan.entries.transfer(c, &t.entries.records, entry)
	}
}
