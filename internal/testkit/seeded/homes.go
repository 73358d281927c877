package seeded

import (
	"math/rand/v2"
	"slices"
	"time"

	"insitu/internal/base/diag"
	"insitu/internal/testkit/querygen"
	"insitu/schemas/plan"
)

// AddHomedRules adds to every version a rule that can mostly have homes, and one that can mostly be combined. Some versions edit them.
func (w *Workload) AddHomedRules(random *rand.Rand, edited bool) {
	w.addEverywhere(random, diag.Source{Name: "homed.epl", Text: querygen.DividedRule(random, 90) + "\n" + querygen.ReportingRule(random, 91)}, edited)
}

// AddUncommonRule is AddHomedRules for a rule with one of the rarer features of EPL.
func (w *Workload) AddUncommonRule(random *rand.Rand, edited bool) {
	w.addEverywhere(random, diag.Source{Name: "uncommon.epl", Text: querygen.UncommonRule(random, 92)}, edited)
}

func (w *Workload) addEverywhere(random *rand.Rand, rules diag.Source, edited bool) {
	w.Queries = append(slices.Clone(w.Queries), rules)
	for i, change := range w.Changes {
		if edited && random.IntN(3) == 0 {
			rules.Text = edits[random.IntN(len(edits))].Replace(rules.Text)
		}
		w.Changes[i].Queries = append(slices.Clone(change.Queries), rules)
	}
}

// MergesHomes reports whether a fragment of a plan inherits one unit from several sites.
func MergesHomes(p *plan.Plan) bool {
	return slices.ContainsFunc(p.Fragments, func(f plan.Fragment) bool {
		return len(f.Donors) > 1 && f.Donors[0].Unit == f.Donors[1].Unit && f.Donors[0].Heir == f.Donors[1].Heir &&
			f.Donors[0].Share == plan.NoShare && f.Donors[1].Share == plan.NoShare
	})
}

// Lodges reports whether a plan gives homes to state that cannot be rebuilt.
func Lodges(p *plan.Plan) bool {
	return slices.ContainsFunc(p.Domains, func(d plan.Domain) bool { return d.Lodges })
}

// JoinsDomains reports whether a plan makes one domain of several.
func JoinsDomains(p *plan.Plan) bool {
	return slices.ContainsFunc(p.Domains, func(d plan.Domain) bool { return d.Past.Joins != nil })
}

// ShortenLeases has the keys of a plan lapse within the seconds that a workload lasts.
func ShortenLeases(p *plan.Plan) {
	for i := range p.Domains {
		p.Domains[i].Lease = 100
		p.Domains[i].Keep = p.CorrectWithin
		if p.BaseCorrects { // a codicil may be under way for all of a workload's time
			p.Domains[i].Keep += time.Minute.Milliseconds()
		}
	}
}
