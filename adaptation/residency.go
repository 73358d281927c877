package adaptation

import "insitu/schemas/plan"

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
