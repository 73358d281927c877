package adaptation

import (
	"errors"
	"fmt"
	"strings"

	"insitu/adaptation/status"
	"insitu/optimizer"
	"insitu/schemas/ledger"
	"insitu/schemas/plan"
)

// readPolicy gives the rules the configuration's policy. Only whoever brings in a pseudonym needs its key:
// a process that cannot read the keys goes on with those of the live version, if there is one.
func (c *Controller) readPolicy(rules *Rules, live *plan.Plan) error {
	rules.residency = c.deployment.Config.Policy()
	replacer, err := c.deployment.Config.Pseudonyms()
	if err == nil {
		rules.residency.Pseudonyms = replacer.Policy().Pseudonyms
		return nil
	}
	for i, own := range rules.residency.Pseudonyms {
		if live == nil || live.Residency.PseudonymOf(own.Field) == nil {
			return err
		}
		rules.residency.Pseudonyms[i] = *live.Residency.PseudonymOf(own.Field)
	}
	return nil
}

func residencyChange(old, p *plan.Plan) string {
	if old.Residency.Lacks(p.Residency) != nil || p.Residency.Lacks(old.Residency) != nil {
		return "residency changed"
	}
	return p.Residency.PseudonymChange(old.Residency)
}

// checkSurvivors refuses a drop after which no plan would comply, while it can still be called off.
func (c *Controller) checkSurvivors(l *ledger.Ledger, lost plan.Lost) error {
	request := c.again(&status.Report{Ledger: l}, nil)
	if request.Residency.Stays == nil {
		return nil
	}
	request.Without = lost
	if lost.Has(l.Control) {
		request.Control = c.deployment.Config.Control
	}
	if request.Control == "" || lost.Has(request.Control) {
		return errors.New("some values must stay at their sites, so name the site that is to have the detections: set control in the configuration")
	}
	if _, err := optimizer.Plan(request); err != nil {
		return fmt.Errorf("nothing was dropped, since the rules could not run without %s:\n%w", strings.Join(lost, " and "), err)
	}
	return nil
}
