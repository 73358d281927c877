package why

import (
	"fmt"
	"math"
	"slices"

	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/internal/expr"
)

// A scale follows the conditions on a rule's aggregates, which are tested too often to tell of each time.
type scale struct {
	first *ir.Expr // of its conditions, which names it
	// The tests in which all have held, and the first of those.
	passes int
	passed weighing
	// nearest has, for each condition, the test that came nearest without all holding.
	nearest []weighing
	tests   int
}

type weighing struct {
	*engine.Fact
	grounds *engine.Grounds
}

func (in *inquiry) putOnScales(f *engine.Fact, g *engine.Grounds) {
	i := slices.IndexFunc(in.scales, func(s *scale) bool { return s.first == f.Verdicts[0].Condition })
	if i < 0 {
		i = len(in.scales)
		in.scales = append(in.scales, &scale{first: f.Verdicts[0].Condition, nearest: make([]weighing, len(f.Verdicts))})
	}
	s, own := in.scales[i], weighing{f, g}
	s.tests++
	if failures(f) == 0 {
		if s.passes++; s.passes == 1 {
			s.passed = own
		}
		return
	}
	for k, v := range f.Verdicts {
		if best := s.nearest[k]; !v.Holds && (best.Fact == nil || isNearer(f, best.Fact, k)) {
			s.nearest[k] = own
		}
	}
}

func failures(f *engine.Fact) (count int) {
	for _, v := range f.Verdicts {
		if !v.Holds {
			count++
		}
	}
	return count
}

// isNearer compares two tests in which one condition has failed. One in which fewer others have failed is nearer.
func isNearer(a, b *engine.Fact, condition int) bool {
	if failures(a) != failures(b) {
		return failures(a) < failures(b)
	}
	own, other := a.Verdicts[condition].Gap, b.Verdicts[condition].Gap
	return own < other || math.IsNaN(other)
}

func (in *inquiry) weigh() {
	for _, s := range in.scales {
		if s.passes > 0 {
			in.tellPassing(s)
			continue
		}
		for k, w := range s.nearest {
			if w.Fact != nil {
				in.tellNearest(s, w, w.Verdicts[k])
			}
		}
	}
}

func (in *inquiry) tellNearest(s *scale, w weighing, v expr.Verdict) {
	text := verdictText(v)
	if !math.IsNaN(v.Gap) {
		text = fmt.Sprintf("this was the nearest of %s, and %s", counted(s.tests, "test"), text)
	}
	in.find(Threshold, w.Fact, &v.Condition.Written, text, in.castAll(w.grounds)...)
}

func (in *inquiry) tellPassing(s *scale) {
	w, rule := s.passed, s.passed.Statement
	for _, v := range w.Verdicts {
		text := fmt.Sprintf("this was the first of %s to pass, and %s", counted(s.passes, "test"), verdictText(v))
		in.find(Threshold, w.Fact, &v.Condition.Written, text, in.castAll(w.grounds)...)
	}
	if q := rule.Select; q != nil && q.Output != nil && in.rows[rule] < s.passes {
		in.find(Wait, w.Fact, &q.Output.Written, fmt.Sprintf("%s has let %s through", quote(q.Output.Written.Text), counted(in.rows[rule], "row")))
	}
}

func counted(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
