package why

import (
	"cmp"
	"context"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/internal/format/eventjson"
	"insitu/internal/run"
)

// The limits of what a replay keeps.
const (
	mostMembers   = 500_000  // events in the aggregates of one unit
	mostDerived   = 500_000  // derived events; the older half goes when there are more
	mostKeptBytes = 64 << 20 // of lines, which are otherwise read again
)

// A line is an input event, or a part of a load.
type line struct {
	stamp event.Stamp
	data  []byte
}

// A derived event remembers what it rests on.
type derived struct {
	by      *ir.Statement
	row     *event.Event
	grounds *engine.Grounds
}

// A replay runs some statements, and all that feed them, over a stretch of a history.
type replay struct {
	*History
	statements []*ir.Statement
	units      []*ir.Unit
	options    engine.Options
	tracer     engine.Tracer
	// beat, unless it is event.NoMark, is a time at which a periodic report is to be due.
	beat int64
	// parcels, if set, have the state with which the first statement's unit begins.
	parcels [][]byte

	engine *engine.Engine
	unborn []*ir.Unit // oldest first
	// from is where it reads from, and began the time at which its engine has started.
	from, began int64
	// latest is the row that was made last, with its grounds. It is valid while that row is published.
	latest       derived
	older, newer map[event.Stamp]derived
	kept         []line
	keptBytes    int
}

func (h *History) newReplay(statements []*ir.Statement) *replay {
	r := &replay{History: h, statements: statements, units: involved(h.Program, statements), beat: event.NoMark, newer: map[event.Stamp]derived{}}
	r.tracer = engine.Tracer{Made: r.remember, MostMembers: mostMembers}
	r.options = engine.Options{Units: r.units, StateLimit: h.StateLimit, Spans: h.Spans, Tracer: &r.tracer}
	return r
}

func (r *replay) remember(s *ir.Statement, row *event.Event, g *engine.Grounds) {
	r.latest = derived{s, row, g}
	if s.Select != nil && s.Select.Into == nil {
		return
	}
	if len(r.newer) >= mostDerived/2 {
		r.older, r.newer = r.newer, map[event.Stamp]derived{}
	}
	r.newer[row.Stamp] = derived{s, row.Clone(), g}
}

func (r *replay) derivedAt(stamp event.Stamp) (d derived, ok bool) {
	if d, ok = r.newer[stamp]; !ok {
		d, ok = r.older[stamp]
	}
	return d, ok
}

// earlier returns the time from which to read for a reach.
func (h *History) earlier(time, reach int64) int64 {
	if time-reach <= h.Start {
		return event.MinTime
	}
	return time - reach
}

// play gives the rules the lines with from <= time <= to, and runs the clock on to the last.
// Each is first shown to before, which may be nil.
func (r *replay) play(ctx context.Context, from, to int64, before run.Visitor) error {
	r.from = from
	if r.Memory != nil {
		share := r.Memory.Share()
		defer share.Release()
		r.options.Memory = share
	}
	err := r.Read(ctx, from, to, func(ev *event.Event, data []byte) error {
		if before != nil {
			if err := before(ev, data); err != nil {
				return err
			}
		}
		r.keep(ev, data)
		return r.step(ev)
	})
	if err != nil || r.engine == nil {
		return err
	}
	return r.engine.Advance(r.engine.Now())
}

func (r *replay) keep(ev *event.Event, data []byte) {
	const overhead = 72
	if r.keptBytes += len(data) + overhead; r.keptBytes > mostKeptBytes {
		r.kept = nil
	} else if ev.Schema != nil {
		if len(r.kept) == cap(r.kept) { // append alone would copy them five times over
			r.kept = slices.Grow(r.kept, len(r.kept))
		}
		r.kept = append(r.kept, line{ev.Stamp, data})
	}
}

// revisit gives the events that were played again, or at least those with from <= time <= to.
func (r *replay) revisit(ctx context.Context, from, to int64, visit run.Visitor) error {
	if r.keptBytes <= mostKeptBytes {
		return decodeAll(r.Program, r.kept, visit)
	}
	return r.Read(ctx, from, to, func(ev *event.Event, data []byte) error {
		if ev.Schema == nil {
			return nil
		}
		return visit(ev, data)
	})
}

// revisitSome is revisit for at least the events with some stamps, which are in order.
func (r *replay) revisitSome(ctx context.Context, stamps []event.Stamp, visit run.Visitor) error {
	if r.keptBytes > mostKeptBytes {
		return r.revisit(ctx, stamps[0].Time, stamps[len(stamps)-1].Time, visit)
	}
	var lines []line
	for _, stamp := range stamps {
		if i, found := slices.BinarySearchFunc(r.kept, stamp, func(l line, s event.Stamp) int { return l.stamp.Compare(&s) }); found {
			lines = append(lines, r.kept[i])
		}
	}
	return decodeAll(r.Program, lines, visit)
}

// decodeAll takes lines that have been decoded before.
func decodeAll(program *ir.Program, lines []line, visit run.Visitor) error {
	decoder := eventjson.NewDecoder(program)
	var ev event.Event
	for _, l := range lines {
		ev.Stamp = l.stamp
		_, err := decoder.Decode(l.data, &ev)
		if err == nil {
			err = visit(&ev, l.data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *replay) step(ev *event.Event) error {
	if r.engine == nil {
		return r.start(ev.Stamp.Time)
	}
	for len(r.unborn) > 0 && r.Births[r.unborn[0].ID] <= ev.Stamp.Time {
		u := r.unborn[0]
		r.unborn = r.unborn[1:]
		if err := cmp.Or(r.engine.Advance(r.Births[u.ID]), r.engine.Wake(u)); err != nil {
			return err
		}
	}
	if ev.Schema == nil {
		return r.engine.Advance(ev.Stamp.Time)
	}
	return r.engine.Send(ev)
}

func (r *replay) start(time int64) error {
	isUnborn := func(u *ir.Unit) bool { return r.Births != nil && r.Births[u.ID] > time }
	r.unborn = slices.DeleteFunc(slices.Clone(r.units), func(u *ir.Unit) bool { return !isUnborn(u) })
	slices.SortStableFunc(r.unborn, func(a, b *ir.Unit) int { return cmp.Compare(r.Births[a.ID], r.Births[b.ID]) })
	rule := r.statements[0]
	r.options.Dormant = func(u *ir.Unit) bool { return isUnborn(u) || r.parcels != nil && u == rule.Unit }
	r.began = time
	r.engine = engine.New(r.Program, r.options)
	if r.parcels != nil {
		return cmp.Or(r.engine.Start(time), r.engine.Wake(rule.Unit, r.parcels...))
	}
	if r.beat == event.NoMark || !rule.Unit.Combines {
		return r.engine.Start(time)
	}
	// A report's period began with the rule's first event of any key, which this replay may not have.
	period := outputPeriod(rule)
	time = r.beat - ((r.beat-time)/period+1)*period
	return cmp.Or(r.engine.Start(time), r.engine.StartReports(rule.Unit, &event.Stamp{Time: time}))
}
