package engine

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/engine/rows"
)

// dropWhatIsHeard has each event that reaches the statement's body go no further.
func (s *statement) dropWhatIsHeard() {
	for _, f := range s.filters {
		if hear := f.hear; hear != nil && f.level == len(s.Context) {
			f.hear = func(p place) {
				p.step.dropped = true
				hear(p)
			}
		}
	}
}

// afterDrop returns the filters that get a dropped event all the same: those that open and close partitions.
func (e *Engine) afterDrop(matched []*filter) []*filter {
	e.step.dropped = false
	return slices.DeleteFunc(matched, func(f *filter) bool { return f.level == len(f.statement.Context) })
}

// rewriter is `update istream`. All that reads its events is in its unit.
type rewriter struct {
	statement *statement
	where     test
	judge     judge
	assign    []assignment
}

func (c *compiler) rewriter() *rewriter {
	s := c.statement
	source, branch := s.Streams[0].Filter, s.Branches[0]
	r := &rewriter{statement: s, judge: c.judge(Tested, branch.When), assign: c.assignments(branch.Actions[0].Assign)}
	r.where = c.watched(c.Test(branch.When), r.judge, r.subject)
	if source.Window != nil {
		st := c.store(source.Window)
		st.rewriters = append(st.rewriters, r)
	} else {
		c.filter(source, 0, streamPriority).rewriter = r
	}
	return r
}

// rewrite takes the filters that the arriving event may pass, and returns those for the event that takes its place.
func (e *Engine) rewrite(sifted []*filter) []*filter {
	original := e.step.event
	ev := original
	for _, f := range sifted {
		if f.rewriter != nil && ev != nil {
			ev = f.rewriter.apply(e.units[f.unit], ev)
		}
	}
	switch ev {
	case original:
		return sifted
	case nil:
		return nil
	}
	e.arrive(ev, inserted)
	return e.program.filters.sift(ev)
}

// apply returns the event as it is, a changed copy, or nil if it is dropped.
func (r *rewriter) apply(u *unit, ev *event.Event) *event.Event {
	if u.dormant {
		return ev
	}
	if ev != u.step.event {
		u.engine.arrive(ev, inserted)
	}
	u.origin = rows.Arriving
	u.kept = rows.None
	p := u.top(r.statement)
	switch {
	case !r.where.Passes(p.over(rows.Arriving)):
		return ev
	case r.statement.Drops:
		return nil
	}
	changed := ev.Clone()
	for _, a := range r.assign {
		slot, _ := ev.Schema.Slot(r.statement.Schema.Fields[a.slot].Name)
		changed.Fields[slot] = a.value(p.over(rows.Arriving)).Clone()
	}
	if r.statement.isHeard(u.engine) {
		r.statement.deliver(p, r.resultOf(p, changed), r.resultOf(p, ev))
	}
	u.finish(r.statement)
	return changed
}

func (r *rewriter) resultOf(p place, ev *event.Event) []result {
	own := result{Event: ev.Clone()}
	if f := p.over(rows.Arriving); p.trace != nil {
		own.grounds = p.trace.gather(func() *Grounds { return together(r.subject(f), r.judge.grounds(f)) })
	}
	return []result{own}
}

func (r *rewriter) subject(f *frame) *Grounds {
	return f.took(r.statement, r.statement.Streams[0].Filter, rows.Arriving)
}
