package processor

import (
	"fmt"

	"insitu/schemas/ledger"
	"insitu/schemas/plan"
)

// checkResidency holds a version against the site's own configuration, whatever policy the plan says that it has.
func (s *Site) checkResidency(v *ledger.Version, _ *plan.Bound) error {
	if v.Committed() && (v.State != ledger.Live || s.pseudonyms.AreNew) {
		return nil // it is on its way out
	}
	if err := s.pseudonyms.Check(v.Plan); err != nil {
		return fmt.Errorf("%w; give it the same residency and keys, or to change them, start every site with --new-pseudonyms and then apply", err)
	}
	return nil
}
