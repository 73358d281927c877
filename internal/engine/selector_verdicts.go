package engine

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
)

// verdicts has each row of a window remember what became of it as it entered: the record of its group, or that the
// where clause rejected it. As it leaves, nothing is then evaluated or looked up again.
type verdicts struct {
	selector *selector
	verdict  arena.Part[ref] // of a row
}

// The verdicts that name no group.
const (
	undecided ref = 0
	rejected  ref = arena.Reserved - 1
)

// newVerdicts returns nil unless a verdict is of use, and cannot change.
func newVerdicts(s *selector) *verdicts {
	only := s.statement.streams[0]
	ownsRows := s.width == 1 && only.window != nil && only.recognizer == nil && only.store == nil
	decides := s.where != nil || !s.grouping.groups.Single()
	changes := s.Where.Changeable() || slices.ContainsFunc(s.GroupBy, (*ir.Expr).Changeable)
	if !ownsRows || !decides || changes || s.IntoTable != nil || s.resets {
		return nil
	}
	return &verdicts{s, arena.Reserve[ref](&only.shelf.Layout)}
}

func (v *verdicts) of(p place, r row) *ref { return v.verdict.Of(&p.Arena, ref(r)) }

func (v *verdicts) passing(p place, all tuples, space *[]row, leaving bool) tuples {
	*space = (*space)[:0]
	for _, r := range all.rows {
		if v.passes(p, r, leaving) {
			*space = append(*space, r)
		}
	}
	return tuples{*space, 1}
}

func (v *verdicts) passes(p place, r row, leaving bool) bool {
	verdict := v.of(p, r)
	if *verdict == undecided && !v.selector.where(p.atSingle(r, leaving)) {
		*verdict = rejected
	}
	return *verdict != rejected
}

// groupOf returns the group of a row that enters with the sign 1, or leaves with -1.
func (v *verdicts) groupOf(p place, r row, sign int64) record {
	g, verdict := v.selector.grouping, v.of(p, r)
	if *verdict == undecided {
		f := p.over(r)
		f.leaving = sign < 0
		group := g.of(p, f)
		if sign > 0 {
			v.pin(group, verdict)
		}
		return group
	}
	group := p.At(*verdict)
	g.head.In(group).pins -= 2
	*verdict = undecided
	return group
}

func (v *verdicts) pin(group record, verdict *ref) {
	*verdict = group.Ref
	v.selector.grouping.head.In(group).pins += 2
}

// transferVerdicts stores, for each row of the window, a verdict or the number of its group plus arena.Reserved.
// They only save work, unless the rows lack the fields to decide again.
func (s *selector) transferVerdicts(t *transfer, p place) {
	v := s.verdicts
	if !t.Flag(v != nil) {
		return
	}
	var groups []record
	numbers := map[ref]int{undecided: int(undecided), rejected: int(rejected)}
	for group := range s.grouping.groups.All(&p.Arena, p.at) {
		numbers[group.Ref] = arena.Reserved + len(groups)
		groups = append(groups, group)
	}
	for _, r := range s.statement.streams[0].contents(p) {
		var number int
		if v != nil {
			number = numbers[*v.of(p, r)]
		}
		event.Int(t.Codec, &number)
		switch {
		case !t.Loading() || v == nil:
		case number < arena.Reserved:
			*v.of(p, r) = ref(max(number, 0))
		default:
			v.pin(groups[number-arena.Reserved], v.of(p, r))
		}
	}
}
