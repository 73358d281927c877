package optimizer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"insitu/internal/analysis/rulediff"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/base/site/part"
	"insitu/optimizer/internal/network"
	"insitu/optimizer/internal/place"
	"insitu/optimizer/planning"
	"insitu/schemas/plan"
)

// follow fills in what a plan takes from its base, and adds the sites that leave to it and to the network.
func (r *request) follow(p *plan.Plan, program *ir.Program, net *network.Network) (*place.Base, error) {
	s := r.Succession
	if s.Base.Timezone != p.Timezone {
		return nil, fmt.Errorf("the time zone cannot change from %q: the state of rules that are kept depends on it", cmp.Or(s.Base.Timezone, "UTC"))
	}
	bound, err := s.Base.Bind(r.Plugins)
	if err != nil {
		return nil, err
	}
	change := rulediff.Compare(bound.Program.After(ir.Dated(s.Base.Endings, s.Cutover)), program)
	base := &place.Base{Bound: bound, Cutover: s.Cutover, Change: change, LostUntil: s.LostUntil, Stopped: s.Stopped, Gaps: s.Gaps, Resume: s.Resume, MovesKeys: s.MovesKeys}
	anchor := s.Anchor
	if s.Cutover != event.MinTime {
		anchor = max(anchor, s.Cutover)
	}
	if s.Warm {
		change.Warm(base.Lacks(anchor, r.Retention))
	}
	p.Version = s.Version
	p.Base = s.Base.Version
	p.Succession = plan.Succession{
		Anchor:       anchor,
		Floor:        plan.Resolve(s.Base.Floor, s.Cutover),
		Warm:         s.Warm,
		Rates:        s.Rates,
		DrainLimit:   cmp.Or(s.DrainLimit, ir.DefaultDrainLimit),
		Drains:       change.Draining() != nil,
		Eras:         r.retainedEras(anchor),
		Endings:      change.Endings(),
		FinishesHeld: change.Holders() != nil, BaseCorrects: s.Base.CorrectWithin > 0,
	}
	for _, entry := range change.Entries() {
		p.Fates = append(p.Fates, plan.Fate{Name: entry.Name, Fate: string(entry.Fate), Reason: entry.Reason.String()})
	}
	if !rulediff.SameInputs(bound.Program, program) {
		p.Eras = append(p.Eras, plan.Era{Until: plan.AtCutover, Queries: s.Base.Queries})
	}
	err = admitSites(s, p)
	if err != nil {
		return nil, err
	}
	return base, dismissSites(s, p, net)
}

// retainedEras returns those of the base whose events may still be in the logs.
func (r *request) retainedEras(anchor int64) (eras []plan.Era) {
	nothingExpired := r.Retention <= 0 || anchor == event.NoMark
	for _, era := range r.Succession.Base.Eras {
		era.Until = plan.Resolve(era.Until, r.Succession.Cutover)
		if nothingExpired || era.Until > anchor-r.Retention.Milliseconds() {
			eras = append(eras, era)
		}
	}
	return eras
}

// admitSites sets from when the events of each of a plan's sites count.
func admitSites(s *planning.Succession, p *plan.Plan) error {
	joins := func(site string) bool { return s.Base.Site(site) == nil || s.Base.Site(site).Leaves }
	sorted := func(types []string) []string { return slices.Sorted(slices.Values(types)) }
	for i := range p.Sites {
		site := &p.Sites[i]
		old := s.Base.Site(site.Name)
		switch {
		case joins(site.Name) && (p.Drains || s.Draining):
			return fmt.Errorf("site %s cannot be added while changed rules finish what was open, since those would not see its events: "+
				"add it in a change of its own, once insitu versions shows nothing draining", site.Name)
		case joins(site.Name):
			site.Since = plan.AtCutover
		case !slices.Equal(sorted(old.Types), sorted(site.Types)):
			return fmt.Errorf("the types of site %s cannot change, since its log is replayed under them: remove the site, and add it again", site.Name)
		default:
			site.Since = plan.Resolve(old.Since, s.Cutover)
		}
	}
	if joins(p.Control) {
		return fmt.Errorf("site %s cannot become the control site as it joins: add it first, in a change of its own", p.Control)
	}
	return nil
}

// dismissSites deals with the sites of the base that a plan lacks. One that was dropped is a loss.
// Any other is added to the plan and the network, since its events count until the cutover.
func dismissSites(s *planning.Succession, p *plan.Plan, net *network.Network) error {
	parts := map[string]int{}
	for _, site := range p.Sites {
		parts[site.Whole()]++
	}
	for _, old := range s.Base.Sites {
		if s.Lost.Has(old.Name) && part.Index(old.Name) == 0 {
			p.Losses = append(p.Losses, plan.Loss{Site: old.Name, Position: s.Position})
		}
		if old.Leaves || s.Lost.Has(old.Name) {
			continue
		}
		whole := old.Whole()
		if parts[whole]%s.Base.Parts(whole) != 0 {
			return fmt.Errorf("site %s is split in %d, and can only be split further into a multiple of that, not into %d", whole, s.Base.Parts(whole), parts[whole])
		}
		if p.Site(old.Name) != nil {
			continue
		}
		if old.Name == p.Control {
			return errors.New("the control site holds the plans and the detections: name another as control in the configuration, and it can be removed")
		}
		old.Since = plan.Resolve(old.Since, s.Cutover)
		old.Leaves = true
		p.Sites = slices.Insert(p.Sites, net.Add(old.Name), old)
		p.Floor = plan.AtCutover
	}
	return nil
}
