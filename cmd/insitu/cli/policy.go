package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"insitu/internal/analysis/lineage"
	"insitu/internal/base/ir"
	"insitu/internal/base/residency"
	"insitu/internal/base/site/part"
	"insitu/internal/config"
	"insitu/internal/run/load"
	"insitu/optimizer/planning"
)

// policyFlag is the -c of a command that works on files, and does what a deployment with that configuration would.
type policyFlag struct {
	path string
	cmd  *cobra.Command
}

func (p *policyFlag) register(cmd *cobra.Command) {
	p.cmd = cmd
	cmd.Flags().StringVarP(&p.path, "config", "c", "", "take the residency policy, and the settings that it depends on, from this configuration `FILE`")
}

// load returns the defaults, with no sites, if no file is named. It gives the rules the configuration's time zone.
func (p *policyFlag) load(query *queryFlags) (*config.Config, error) {
	if p.path == "" {
		return config.Default(), nil
	}
	c, err := config.Load(p.path, p.cmd.Flags())
	if err != nil {
		return nil, err
	}
	query.timezone = cmp.Or(query.timezone, c.Timezone)
	return c, nil
}

// planFor gives a request what a configuration says of where values may go. Each site stays whole.
func planFor(r *planning.Request, c *config.Config) {
	r.Residency = c.Policy()
	r.Control = part.Site(c.Control)
	r.Types = c.Types()
	r.Consumers = c.ConsumerSites()
	r.Sites = append(r.Sites, c.WholeSites()...)
}

func registerHere(cmd *cobra.Command) {
	cmd.Flags().String("here", "", "`NAME` of the site at which this runs, and whose values it may read under a residency policy")
}

// checkPseudonyms refuses what a plan or a load would. One engine is at no site, so it has no use for a stay.
func checkPseudonyms(programs []*ir.Program, loads []*load.Load, pseudonyms []residency.Pseudonym) (err error) {
	if pseudonyms == nil {
		return nil
	}
	policy := residency.Policy{Pseudonyms: pseudonyms}
	for _, program := range programs {
		err = cmp.Or(err, lineage.Of(program).CheckPolicy(policy))
	}
	for _, rows := range loads {
		err = cmp.Or(err, lineage.Of(programs[0]).CheckLoad(rows.Store, policy))
	}
	return err
}
