package why

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/internal/format/eventjson"
	"insitu/internal/run"
)

// A trace knows the events that a row was computed from. Others may be needed for it to come when it did: one that began a
// batch, or an earlier write to a row of a table. So the rules are run over the known ones alone. If that does not give
// the row, more are added, and then taken away again for as long as it still comes.

// The limits of that search.
const (
	mostCandidateBytes = 256 << 20
	mostTrials         = 500
	mostTrialLines     = 5_000_000 // in all trials together
)

// A proof looks for the fewest lines over which the rules give a target.
type proof struct {
	*target
	original *replay
	wanted   string // the target's fingerprint
	// start is when time must begin, or event.NoMark if it may with the first line.
	start int64

	trials, lines int
}

// prove explains a target that a replay has given.
func prove(ctx context.Context, t *target, r *replay, seen *sighting) (*Explanation, error) {
	p := &proof{target: t, original: r, wanted: fingerprint(seen.grounds)}
	s, known, err := tellAll(ctx, p.original, seen)
	if err != nil {
		return nil, err
	}
	again, _ := p.tryStarts(ctx, known)
	var extra []line
	if (again == nil || s.isCut) && r.parcels == nil {
		if s, known, extra, again, err = p.widen(ctx, s, known); err != nil {
			return nil, err
		}
	}
	if err := p.castExtras(s, seen.by, extra); err != nil {
		return nil, err
	}
	rule := author(seen, p.original)
	p.caution(s, again != nil, rule)
	x := s.explanation(rule)
	x.Rule = p.rule
	x.Detection = p.record
	x.IsFromStart = p.original.from == event.MinTime
	x.Suffices = again != nil && !rule.Unit.Combines && !readsSite(p.original.units)
	x.Lines = p.printed(merged(known, extra))
	return x, ctx.Err()
}

// tellAll returns the story of a row, and its input lines.
func tellAll(ctx context.Context, r *replay, seen *sighting) (*story, []line, error) {
	s := newStory(r)
	s.tell(seen.derived)
	if err := s.fetch(ctx); err != nil {
		return nil, nil, err
	}
	var lines []line
	loaded := map[event.Stamp][]*engine.Fact{}
	for _, stamp := range s.stamps() {
		switch a := s.events[stamp]; {
		case a.Record != nil && stamp.Depth == 0:
			lines = append(lines, line{stamp, a.Record})
		case a.isLoad:
			loaded[stamp] = append(loaded[stamp], a.rows...)
		case a.Record == nil: // it is from before the replay
			loaded[firstRows] = append(loaded[firstRows], a.rows...)
		}
	}
	for stamp, rows := range loaded {
		lines = merged(lines, loadsOf(stamp, rows))
	}
	return s, lines, nil
}

var firstRows = event.Stamp{Time: ir.BeforeStart}

// loadsOf returns loads that have only the rows which were read.
func loadsOf(stamp event.Stamp, reads []*engine.Fact) (lines []line) {
	var stores []*ir.Store
	rows := map[*ir.Store][][]byte{}
	for _, f := range reads {
		row := rowText(f.Row)
		if rows[f.Store] == nil {
			stores = append(stores, f.Store)
		}
		if !slices.ContainsFunc(rows[f.Store], func(other []byte) bool { return bytes.Equal(other, row) }) {
			rows[f.Store] = append(rows[f.Store], row)
		}
	}
	for _, store := range stores {
		const format = `{"@type":%s,"@time":%d,"load":"why","part":1,"parts":1,"rows":[%s]}`
		lines = append(lines, line{stamp, fmt.Appendf(nil, format, eventjson.AppendString(nil, store.Load.Name), stamp.Time, bytes.Join(rows[store], []byte(",")))})
	}
	return lines
}

// author returns the statement that has computed a row. In a Proton network, another only publishes it.
func author(seen *sighting, r *replay) *ir.Statement {
	if facts, _ := seen.grounds.Facts(); seen.by.Written == "" && len(facts) > 0 {
		if d, ok := r.derivedAt(facts[0].Event); ok {
			return d.by
		}
	}
	return seen.by
}

// try runs the rules over some lines, and returns the target if it comes for the same reasons.
func (p *proof) try(ctx context.Context, lines []line) (seen *sighting, r *replay) {
	p.trials++
	p.lines += len(lines)
	start := p.start
	if first := slices.IndexFunc(lines, func(l line) bool { return l.stamp.Time != ir.BeforeStart }); start == event.NoMark && first >= 0 {
		start = lines[first].stamp.Time
	} else if start == event.NoMark {
		start = p.time
	}
	h := &History{Program: p.original.Program, StateLimit: p.original.StateLimit, Memory: p.original.Memory}
	h.Read = func(_ context.Context, _, _ int64, visit run.Visitor) error {
		return cmp.Or(visit(clockAt(start), nil), decodeAll(h.Program, lines, visit), ctx.Err())
	}
	r = h.newReplay(p.statements)
	r.beat = p.time
	r.watchFor(p.target, func(candidate *sighting) {
		if (seen == nil || candidate.isSame) && fingerprint(candidate.grounds) == p.wanted {
			seen = candidate
		}
	})
	if cmp.Or(r.play(ctx, event.MinTime, p.time, nil), r.runOn(p.time)) != nil {
		return nil, r
	}
	return seen, r
}

// tryStarts is try, with time beginning at the first line or else as it first did.
func (p *proof) tryStarts(ctx context.Context, lines []line) (seen *sighting, r *replay) {
	for _, p.start = range []int64{event.NoMark, p.original.began} {
		if seen, r = p.try(ctx, lines); seen != nil {
			return seen, r
		}
	}
	p.start = event.NoMark
	return nil, r
}

// widen adds the events of the same keys, or else all, and keeps those that are needed. Again is nil if none of that helps.
func (p *proof) widen(ctx context.Context, s *story, known []line) (_ *story, _, extra []line, again *sighting, _ error) {
	sameKey, err := p.sharesKey(known)
	if err != nil {
		return nil, nil, nil, nil, err
	}
	for _, wanted := range []func(*event.Event) bool{sameKey, func(*event.Event) bool { return true }} {
		all, err := p.candidates(ctx, wanted)
		if err != nil {
			return nil, nil, nil, nil, err
		}
		again, r := p.tryStarts(ctx, merged(known, all))
		if again == nil {
			continue
		}
		if s.isCut {
			if s, known, err = tellAll(ctx, r, again); err != nil {
				return nil, nil, nil, nil, err
			}
		}
		others := slices.DeleteFunc(all, func(l line) bool { return s.events[l.stamp] != nil })
		return s, known, p.fewest(ctx, known, others), again, nil
	}
	return s, known, nil, nil, nil
}

// sharesKey returns a test of whether an event has the value that one of some lines has in a field by which a rule is split.
func (p *proof) sharesKey(lines []line) (func(*event.Event) bool, error) {
	var names []string
	for _, u := range p.original.units {
		for _, split := range u.Splits {
			names = append(names, split.Name)
		}
	}
	keysOf := func(ev *event.Event) (keys []string) {
		for _, name := range names {
			if slot, ok := ev.Schema.Slot(name); ok {
				keys = append(keys, name+"="+ev.Fields[slot].String())
			}
		}
		return keys
	}
	known := map[string]bool{}
	err := decodeAll(p.original.Program, lines, func(ev *event.Event, _ []byte) error {
		for _, key := range keysOf(ev) {
			known[key] = true
		}
		return nil
	})
	return func(ev *event.Event) bool {
		return slices.ContainsFunc(keysOf(ev), func(key string) bool { return known[key] })
	}, err
}

// candidates returns the wanted lines that the rules read, or none if those are too many.
func (p *proof) candidates(ctx context.Context, wanted func(*event.Event) bool) (lines []line, err error) {
	isRead := map[*event.Schema]bool{}
	for _, u := range p.original.units {
		for _, input := range u.Inputs {
			isRead[input] = true
		}
	}
	size := 0
	err = p.original.revisit(ctx, p.original.from, p.time, func(ev *event.Event, data []byte) error {
		if size <= mostCandidateBytes && isRead[ev.Schema] && wanted(ev) {
			lines = append(lines, line{ev.Stamp, eventjson.AppendLine(nil, data, ev.Stamp.Time)})
			size += len(data)
		}
		return nil
	})
	if size > mostCandidateBytes {
		return nil, err
	}
	return lines, err
}

// merged returns the lines of both in order. Of two with one stamp, it keeps the other.
func merged(lines, others []line) []line {
	isOther := map[event.Stamp]bool{}
	for _, l := range others {
		isOther[l.stamp] = true
	}
	all := append(slices.DeleteFunc(slices.Clone(lines), func(l line) bool { return isOther[l.stamp] }), others...)
	slices.SortStableFunc(all, func(a, b line) int { return a.stamp.Compare(&b.stamp) })
	return all
}

// fewest takes ever shorter runs of the extra lines away, for as long as the target still comes.
func (p *proof) fewest(ctx context.Context, known, extra []line) []line {
	for length := len(extra); length > 0; length = min(length/2, len(extra)) {
		for end := len(extra); end > 0; end -= length {
			if p.trials >= mostTrials || p.lines >= mostTrialLines {
				return extra
			}
			rest := slices.Concat(extra[:max(end-length, 0)], extra[end:])
			if seen, _ := p.try(ctx, merged(known, rest)); seen != nil {
				extra = rest
			}
		}
	}
	return extra
}

func (p *proof) castExtras(s *story, by *ir.Statement, extra []line) error {
	return decodeAll(p.original.Program, extra, func(ev *event.Event, data []byte) error {
		a, _ := s.actor(ev.Stamp)
		a.describe(ev, data)
		a.play(by, "not in the row, but needed for it to come as it did", nil)
		return nil
	})
}

// caution says why the events alone may not give the detection again.
func (p *proof) caution(s *story, cameAgain bool, rule *ir.Statement) {
	switch {
	case s.isCut:
		s.notef("it rests on more events than an explanation keeps, so some are missing")
	case !cameAgain && p.original.parcels != nil:
		s.notef("these events alone do not give it again, since those behind the rows' aggregates are missing")
	case !cameAgain:
		s.notef("these events alone do not give it again, and no others were found with which they do")
	case rule.Unit.Combines:
		s.notef("the rule reports at times that follow from its first event, so over these events alone it reports at others")
	case readsSite(p.original.units):
		s.notef("the rule reads @site, so to give it again, run needs each site's events in a file of their own")
	}
	if p.trials >= mostTrials || p.lines >= mostTrialLines {
		s.notef("the search for the events that are needed was cut short, so some of these may not be")
	}
}

func readsSite(units []*ir.Unit) (reads bool) {
	for _, u := range units {
		for _, s := range u.Statements {
			s.Walk(ir.Visitor{Expr: func(e *ir.Expr) { reads = reads || e.HasOp(ir.OpSite) }})
		}
	}
	return reads
}

// printed adds the clock lines with which time begins and ends as it must.
func (p *proof) printed(lines []line) (all [][]byte) {
	clock := func(time int64) []byte { return fmt.Appendf(nil, `{"@time":%d}`, time) }
	if p.start != event.NoMark {
		all = append(all, clock(p.start))
	}
	for _, l := range lines {
		all = append(all, l.data)
	}
	if len(lines) == 0 || lines[len(lines)-1].stamp.Time < p.time {
		all = append(all, clock(p.time))
	}
	return all
}
