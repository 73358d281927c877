package optimizer

import (
	"cmp"
	"errors"
	"fmt"

	"insitu/internal/analysis/lineage"
	"insitu/internal/base/ir"
	"insitu/optimizer/internal/place"
	"insitu/schemas/plan"
)

// place fills in a plan that has its sites, under the request's policy.
func (r *request) place(outline *plan.Plan, program *ir.Program, options place.Options) (*plan.Plan, error) {
	if r.Residency.IsEmpty() {
		return outline, place.Place(outline, program, options)
	}
	declared := lineage.Of(program)
	err := cmp.Or(declared.CheckPolicy(r.Residency), r.checkDraining(outline, options.Base))
	if err != nil {
		return nil, err
	}
	if outline.Strategy == plan.Central {
		options.Centre = r.centres(outline, declared)
	}
	p, first := r.comply(*outline, program, options)
	if first == nil || r.Control != "" {
		return p, first
	}
	// Nobody has named the control site, so it may go where the detections must stay.
	for _, site := range outline.Sites {
		outline.Control = site.Whole()
		if r.Residency.StayBetween(site.Name, "") == nil {
			continue
		}
		if p, err = r.comply(*outline, program, options); err == nil {
			return p, nil
		}
	}
	return nil, first
}

// comply places the rules again until the plan has no breach.
func (r *request) comply(outline plan.Plan, program *ir.Program, options place.Options) (*plan.Plan, error) {
	options.Confines = place.Confines{}
	for {
		p := new(outline)
		if err := place.Place(p, program, options); err != nil {
			return nil, err
		}
		bound, err := p.BindTo(program, r.Plugins)
		if err != nil {
			return nil, err
		}
		var base *plan.Bound
		if options.Base != nil {
			base = options.Base.Bound
		}
		audit := bound.Audit(r.Residency, base, r.Consumers)
		breaches := audit.Breaches()
		if breaches == nil {
			p.Traces = audit.Traces()
			return p, nil
		}
		if !options.Confines.Tighten(p, breaches) {
			return nil, options.Confines.Refusal(p, breaches)
		}
	}
}

// centres returns the sites to which every field may go, or nil if there is none.
func (r *request) centres(p *plan.Plan, declared *lineage.Lineage) (sites []string) {
	for _, site := range p.Sites {
		isClosed := false
		for _, stay := range r.Residency.Stays {
			isClosed = isClosed || declared.Named(stay.Field) != nil && !stay.Has(site.Name)
		}
		if !isClosed && !site.Leaves {
			sites = append(sites, site.Whole())
		}
	}
	return sites
}

// checkDraining refuses a new stay while older rules, which do not mind it, would go on getting events.
func (r *request) checkDraining(p *plan.Plan, base *place.Base) error {
	if base == nil {
		return nil
	}
	added := base.Residency.Lacks(r.Residency)
	if added == nil {
		return nil
	}
	const advice = "bring it in by a change of its own, once insitu versions shows nothing draining"
	if r.Succession.Draining {
		return errors.New(added[0].String() + " only from this version on, but an earlier one is still finishing what was open: " + advice)
	}
	breaches := base.Audit(r.Residency, nil, nil).Breaches()
	if p.Drains && breaches != nil {
		return fmt.Errorf("changed rules would finish what was open in version %d, where %s: %s", base.Version, &breaches[0], advice)
	}
	return nil
}
