package place

import (
	"fmt"
	"slices"
	"strings"

	"insitu/internal/base/diag"
	"insitu/internal/base/ir"
	"insitu/internal/base/site/part"
	"insitu/schemas/plan"
)

// Placement knows nothing of fields. Under a residency policy it is tried, its plan is audited as a site would,
// and each breach takes a choice from the unit that causes it. That goes on until none is left, or no choice.

// Confines are what the breaches of earlier tries have ruled out, by unit.
type Confines map[int]*confine

type confine struct {
	// gathered are breaches on the way to the unit's coordinator, which must be where each of their stays allows.
	gathered []plan.Breach
	barred   map[plan.Strategy]string // with the reasons
	// replicates is set once no coordinator is left. Copies need only the writes, so they may still comply.
	replicates bool
	earlier    []plan.Breach // gathered, before that
}

func (c *confine) allows(site string) bool {
	return c == nil || !slices.ContainsFunc(c.gathered, func(b plan.Breach) bool { return !b.Stay.Has(site) })
}

func (c *confine) bars(strategy plan.Strategy) string {
	if c == nil {
		return ""
	}
	return c.barred[strategy]
}

// Tighten reports whether another try could do without one of a plan's breaches.
func (cs Confines) Tighten(p *plan.Plan, breaches []plan.Breach) (isTighter bool) {
	seen := map[*ir.Unit]bool{} // a unit that changes may lose its other breaches too
	for _, b := range breaches {
		for _, unit := range b.Units {
			if cs[unit.ID] == nil {
				cs[unit.ID] = &confine{barred: map[plan.Strategy]string{}}
			}
			seen[unit] = seen[unit] || cs[unit.ID].tighten(&p.Statements[unit.Statements[0].Rank], b)
			isTighter = isTighter || seen[unit]
		}
	}
	return isTighter
}

func (c *confine) tighten(planned *plan.Statement, b plan.Breach) bool {
	strategy := planned.Strategy
	if strategy.HasHomes() {
		strategy = plan.Home
	}
	reachesCoordinator := b.To == part.Site(planned.Coordinator) && strategy != plan.Home && b.Cargo != plan.Requests
	switch {
	case b.Cargo == plan.Consumed || b.Cargo == plan.Detections && strategy != plan.Home:
		return false
	case reachesCoordinator && c.allows(b.To):
		c.gathered = append(c.gathered, b)
		return true
	case reachesCoordinator && !c.replicates:
		c.replicates = true
		c.earlier = c.gathered
		c.gathered = nil
		return true
	case !reachesCoordinator && sendsLess(strategy) && c.barred[strategy] == "":
		c.barred[strategy] = b.By("it")
		return true
	}
	return false
}

// mayCoordinate allows a unit every site if its confine allows none, so that the breach shows again.
func (pl *placer) mayCoordinate(unit *ir.Unit) func(site string) bool {
	c := pl.Confines[unit.ID]
	if slices.ContainsFunc(pl.plan.Sites, func(s plan.Site) bool { return !s.Leaves && c.allows(s.Name) }) {
		return c.allows
	}
	return anySite
}

func anySite(string) bool { return true }

// mayGather is mayCoordinate for the centre of a central plan, to which every field goes.
func (pl *placer) mayGather(site string) bool {
	return pl.Centre == nil || slices.Contains(pl.Centre, part.Site(site))
}

// Refusal names each rule that no placement lets comply, with what would allow it.
func (cs Confines) Refusal(p *plan.Plan, breaches []plan.Breach) error {
	var problems diag.List
	told := map[*ir.Unit]bool{}
	for _, b := range breaches {
		if len(b.Units) == 0 {
			return fmt.Errorf("%w: %s; choose another strategy", plan.ErrBreach, &b)
		}
		for _, unit := range b.Units {
			if !told[unit] {
				told[unit] = true
				b.Units = []*ir.Unit{unit}
				problems = append(problems, diag.Errorf(plan.Face(unit).Pos, "%s. %s", &b, cs[unit.ID].advise(p, &b)))
			}
		}
	}
	slices.SortStableFunc(problems, func(a, b *diag.Error) int { return a.Pos.Offset - b.Pos.Offset })
	return problems
}

func (c *confine) advise(p *plan.Plan, b *plan.Breach) string {
	inside := strings.Join(b.Stay.Sites, " or ")
	pseudonyms := fmt.Sprintf("give %s pseudonyms instead", b.Stay.Field)
	hinted := slices.IndexFunc(b.Units[0].Statements, func(s *ir.Statement) bool { return part.Site(s.Hints.Coordinator) == b.To })
	switch {
	case b.Cargo == plan.Detections:
		return fmt.Sprintf("To allow it, leave that out of its rows, make %s the control site, or %s", inside, pseudonyms)
	case b.Cargo == plan.Consumed:
		return fmt.Sprintf("To allow it, leave that out of its rows, move the consumers of %s to %s, or %s", b.To, inside, pseudonyms)
	case hinted >= 0:
		return fmt.Sprintf("To allow it, take out its @coordinator or name %s there, or %s", inside, pseudonyms)
	case b.Cargo == plan.HandedOver:
		return fmt.Sprintf("To allow it, keep %s in the deployment and the rule there, or rename the rule and its tables so that they start anew", b.From)
	case p.Strategy == plan.Central:
		return "To allow it, choose another strategy"
	}
	advice := fmt.Sprintf("To allow it, key it by @site so that each site judges its own events, or %s", pseudonyms)
	others := slices.Concat(c.gathered, c.earlier)
	if i := slices.IndexFunc(others, func(other plan.Breach) bool { return !other.Stay.Has(b.From) }); i >= 0 {
		return fmt.Sprintf("It cannot run at %s either, since %s. %s", b.From, others[i].Stay, advice)
	}
	return advice
}
