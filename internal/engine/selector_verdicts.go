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
	ownsRows := s.width == 1 && only.window != nil && only.Windows.Summary == nil && only.Windows.Reclaim == nil && only.recognizer == nil && only.store == nil
	decides := s.where != nil || !s.grouping.groups.Single()
	changes := s.Where.Changeable() || slices.ContainsFunc(s.GroupBy, (*ir.Expr).Changeable)
	if !ownsRows || !decides || changes || s.IntoTable != nil || s.resets || s.Reclaim != nil {
		return nil
	}
	v := &verdicts{s, arena.Reserve[ref](&only.shelf.Layout)}
	if groups := s.grouping.groups; !groups.Single() {
		only.shelf.Layout.Leads(int(v.verdict), groups.Layout)
	}
	return v
}

func (v *verdicts) of(u *unit, r row) *ref { return v.verdict.Of(&u.Arena, ref(r)) }

func (v *verdicts) passes(f *frame) bool {
	verdict := v.of(f.unit, f.rows[0])
	if *verdict == undecided && !v.selector.where(f) {
		*verdict = rejected
	}
	return *verdict != rejected
}

// groupOf returns the group of the frame's row, as that enters or leaves.
func (v *verdicts) groupOf(p place, f *frame) record {
	g, verdict := v.selector.grouping, v.of(p.unit, f.rows[0])
	if *verdict == undecided {
		group := g.of(p, f)
		if !f.leaving {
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
	for group := range t.sieve.members(s.grouping.groups, p, s.grouping.isText) {
		numbers[group.Ref] = arena.Reserved + len(groups)
		groups = append(groups, group)
	}
	contents := t.sieve.windowRows(s, p)
	if t.merger != nil {
		groups = t.merger.groups
		contents = contents[t.merger.earlierRows:]
	}
	for _, r := range contents {
		var number int
		if v != nil {
			number = numbers[*v.of(p.unit, r)]
		}
		event.Int(t.Codec, &number)
		switch {
		case !t.Loading() || v == nil:
		case number < arena.Reserved:
			*v.of(p.unit, r) = ref(max(number, 0))
		default:
			v.pin(groups[number-arena.Reserved], v.of(p.unit, r))
		}
	}
}
