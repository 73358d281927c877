package engine

import (
	"math"

	"insitu/internal/event"
	"insitu/internal/exact"
	"insitu/internal/ir"
)

type tallyHead struct {
	rows     int64
	hash     uint32 // 0 if the record is free
	changing bool
}

// wholeTotal is a wholeSum in a record.
type wholeTotal struct{ count, sum int64 }

// fractionTotal is a sum or an average of moments in a record.
type fractionTotal struct {
	count int64
	sum   exact.Pair
}

// outgrown is the count of a fractionTotal that two doubles could not hold. An aggregator has taken over.
const outgrown = math.MinInt64

func (t *tally) head(group uint32) *tallyHead { return partOf[tallyHead](t.groups.at(group), 0) }

func (t *tally) aggregates() []*aggregatePlan { return t.selector.plan.grouping.aggregates }

// groupWith returns the group of a key, and makes it if need be.
func (t *tally) groupWith(key string) uint32 {
	hash := hashOf(key)
	if found := t.byKey.find(hash, func(group uint32) bool { return t.groups.text(group, t.plan.key) == key }); found != nil {
		return *found
	}
	group := t.newGroup()
	t.groups.put(group, t.plan.key, event.String(key), &t.plan.entries.text)
	t.index(group, hash)
	t.part.grow(1)
	return group
}

func (t *tally) index(group, hash uint32) {
	t.head(group).hash = hash
	t.byKey.add(hash, group)
}

func (t *tally) newGroup() uint32 {
	group := t.groups.take()
	for i, sum := range t.plan.sums {
		if sum.form == otherForm {
			*t.other(group, i) = t.aggregates()[i].newState()
		}
	}
	return group
}

func (t *tally) other(group uint32, aggregate int) *aggregator {
	return grownTo(grownTo(&t.others, group), uint32(aggregate))
}

// apply adds the frame's row to the group of an entry if sign is 1, and takes it out if sign is -1.
func (t *tally) apply(entry uint32, f *frame, sign int64) {
	group := t.groupOf(entry)
	if group == noGroup {
		return
	}
	record := t.groups.at(group)
	partOf[tallyHead](record, 0).rows += sign
	for i, aggregate := range t.aggregates() {
		v, counts := aggregate.term(f)
		switch sum := t.plan.sums[i]; {
		case !counts:
		case sum.form == countForm:
			*partOf[int64](record, sum.offset) += sign
		case sum.form == wholeForm:
			total := partOf[wholeTotal](record, sum.offset)
			total.count, total.sum = total.count+sign, total.sum+sign*v.Long()
		case sum.form == fractionForm:
			if total := partOf[fractionTotal](record, sum.offset); total.count != outgrown && total.sum.Add(v.Double()*float64(sign)) {
				total.count += sign
				continue
			} else if total.count != outgrown {
				*t.other(group, i), total.count = &moments{plan: aggregate, count: total.count, sum: total.sum.Sum()}, outgrown
			}
			fallthrough
		default:
			t.applyOther(t.others[group][i], v, f, sign)
		}
	}
}

func (t *tally) applyOther(state aggregator, v event.Value, f *frame, sign int64) {
	before := state.size()
	if sign > 0 {
		state.add(v, f)
	} else {
		state.remove(v, f)
	}
	t.part.grow(state.size() - before)
}

// settle ends a change of a group, and frees it if it is empty and may go.
func (t *tally) settle(group uint32) {
	head := t.head(group)
	if head.changing = false; head.rows > 0 || t.selector.plan.keepsEmpty {
		return
	}
	size := 1
	if int(group) < len(t.others) {
		for _, state := range t.others[group] {
			if state != nil {
				size += state.size()
			}
		}
		clear(t.others[group])
	}
	t.part.grow(-size)
	t.byKey.remove(head.hash, group)
	t.groups.giveBack(group)
}

// focus makes a group the one whose aggregates expressions read.
func (t *tally) focus(group uint32) {
	t.plan.current, t.plan.group, t.plan.record = t, group, t.groups.at(group)
}

// result compiles the value of an aggregate in the group at hand.
func (p *tallyPlan) result(index int, a *ir.Aggregate) eval {
	offset := p.sums[index].offset
	other := func(f *frame) event.Value { return p.current.others[p.group][index].result(f) }
	switch p.sums[index].form {
	case countForm:
		return func(*frame) event.Value { return event.Long(max(*partOf[int64](p.record, offset), 0)) }
	case wholeForm:
		return func(f *frame) event.Value {
			total := partOf[wholeTotal](p.record, offset)
			return (&wholeSum{total.count, total.sum, a.Type.Kind}).result(f)
		}
	case fractionForm:
		return func(f *frame) event.Value {
			if total := partOf[fractionTotal](p.record, offset); total.count != outgrown {
				return sumOrAverage(a, total.sum.Value(), total.count)
			}
			return other(f)
		}
	}
	return other
}

// transferGroups stores the groups without the gaps between them. After writing, it returns the stored number of each.
func (t *tally) transferGroups(c *event.Codec) (stored []uint32) {
	count := c.Len(t.groups.taken)
	if c.Loading() {
		for range count {
			group := t.newGroup()
			t.transferGroup(c, group)
			t.index(group, hashOf(t.groups.text(group, t.plan.key)))
		}
		return nil
	}
	stored = make([]uint32, t.groups.len())
	var next uint32
	for group := range uint32(len(stored)) {
		if t.head(group).hash != 0 {
			t.transferGroup(c, group)
			stored[group], next = next, next+1
		}
	}
	return stored
}

func (t *tally) transferGroup(c *event.Codec, group uint32) {
	record := t.groups.at(group)
	t.groups.transferText(c, group, t.plan.key, &t.plan.entries.text)
	event.Int(c, &t.head(group).rows)
	for i, sum := range t.plan.sums {
		switch sum.form {
		case countForm:
			event.Int(c, partOf[int64](record, sum.offset))
		case wholeForm:
			total := partOf[wholeTotal](record, sum.offset)
			event.Int(c, &total.count)
			event.Int(c, &total.sum)
		case fractionForm:
			total := partOf[fractionTotal](record, sum.offset)
			if event.Int(c, &total.count); total.count != outgrown {
				total.sum.Transfer(c)
				continue
			}
			if c.Loading() {
				*t.other(group, i) = t.aggregates()[i].newState()
			}
			fallthrough
		default:
			t.others[group][i].transfer(c)
		}
	}
}
