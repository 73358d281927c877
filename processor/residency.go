package processor

import (
	"fmt"

	"insitu/schemas/ledger"
	"insitu/schemas/plan"
	"insitu/topics/kafka"
)

// A site holds each version against its own configuration, whatever policy the plan says that it has.

// checkResidency says why the site must not run a version.
func (s *Site) checkResidency(v *ledger.Version) error {
	isOnItsWayOut := v.Committed() && (v.State != ledger.Live || s.pseudonyms.AreNew)
	if err := s.pseudonyms.Check(v.Plan); err != nil && !isOnItsWayOut {
		return fmt.Errorf("%w; give it the same residency and keys, or to change them, start every site with --new-pseudonyms and then apply", err)
	}
	err := s.checkStays(v.Plan)
	if err != nil && v.Committed() {
		return fmt.Errorf("%w; to bring in a stay, apply it while the sites run without it, and restart them once the version before is retired", err)
	}
	return err
}

func (s *Site) checkStays(p *plan.Plan) error {
	config := s.deployment.Config
	if config.Policy().Stays == nil {
		return nil
	}
	bound, err := s.bind(p)
	var base *plan.Bound
	if before := s.host.Ledger().Version(p.Base); err == nil && before != nil {
		base, err = s.bind(before.Plan)
	}
	if err != nil {
		return err
	}
	consumers := config.ConsumerSites()
	if s.options.Consumes {
		consumers = append(consumers, s.name)
	}
	return bound.Audit(config.Policy(), base, consumers).Check()
}

// bindAfter binds other versions for the tasks of one. They hand no state to a later version that does not comply.
func (s *Site) bindAfter(version int) func(*plan.Plan) (*plan.Bound, error) {
	return func(p *plan.Plan) (*plan.Bound, error) {
		if p.Version > version {
			if err := s.checkStays(p); err != nil {
				return nil, kafka.Finalf("%w", err)
			}
		}
		return s.bind(p)
	}
}
