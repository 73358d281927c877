package engine

import (
	"slices"

	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// windowTotals are aggregates of a window's rows. They lie in the window's own record.
type windowTotals struct {
	aggregates []*aggregate
	groups     *arena.Family // as in windowSetting
	frame      frame
}

// totals also returns a compiler for the expressions that read them.
func (c *compiler) totals(sources []*ir.Aggregate, setting windowSetting) (*windowTotals, *compiler) {
	t := &windowTotals{groups: setting.groups, frame: newFrame(ir.NewestStream + 1)}
	t.frame.width = 1
	for _, source := range sources {
		state := c.aggregator(source, []*rows.Shelf{setting.shelf})
		t.aggregates = append(t.aggregates, c.aggregate(source, state, reserveState(setting.layout, state)))
	}
	return t, c.with(func(c *compiler) { c.groups = &grouping{results: t.aggregates} })
}

// over returns the frame of a row of the window.
func (t *windowTotals) over(p place, r row) *frame {
	f := t.frame.in(p)
	if t.groups != nil {
		f.part = t.groups.Parent(&p.Arena, p.at).Ref
	}
	f.group = p.at
	f.rows[0] = r
	return f
}

func (t *windowTotals) apply(p place, r row, sign int64) {
	for _, a := range t.aggregates {
		a.apply(p.at, t.over(p, r), sign)
	}
}

func (t *windowTotals) areEmpty(p place) bool {
	return !slices.ContainsFunc(t.aggregates, func(a *aggregate) bool { return !a.state.isEmpty(p.inner(a.offset)) })
}

func (t *windowTotals) free(p place) {
	for _, a := range t.aggregates {
		a.state.free(p.inner(a.offset))
	}
}

func (t *windowTotals) transfer(tr *transfer, p place) {
	for _, a := range t.aggregates {
		a.state.transfer(tr, p.inner(a.offset))
	}
}
