package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"insitu/internal/engine"
	"insitu/internal/ir"
	"insitu/optimizer"
)

// planFlags are what a plan depends on, for the commands that have no configuration.
type planFlags struct {
	query    queryFlags
	network  string
	shards   int
	strategy string
}

func (p *planFlags) register(cmd *cobra.Command) {
	p.query.register(cmd)
	registerNetwork(cmd, &p.network)
	registerShards(cmd, &p.shards)
	cmd.Flags().StringVar(&p.strategy, "strategy", "auto", "`NAME` of the strategy: auto, push or central")
}

func registerNetwork(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "network", "", "network `FILE`, in FERARI's format or YAML")
}

func registerShards(cmd *cobra.Command, shards *int) {
	cmd.Flags().IntVar(shards, "shards", 1, "split the rules that keep state into `N` shards")
}

func (a *app) request(p *planFlags) (r optimizer.Request, program *ir.Program, err error) {
	if p.shards < 1 || p.shards > engine.MaxShards {
		return r, nil, fmt.Errorf("--shards is %d, but must be from 1 to %d", p.shards, engine.MaxShards)
	}
	r = optimizer.Request{Timezone: p.query.timezone, Plugins: a.plugins, Shards: p.shards, Strategy: p.strategy}
	if program, r.Queries, err = a.compile(&p.query); err != nil {
		return r, nil, err
	}
	r.Network, err = readNetwork(p.network)
	return r, program, err
}

func (a *app) planCommand() *cobra.Command {
	var flags planFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "plan -q QUERY --network FILE",
		Short: "Show where rules would run, why, and what would cross each link",
		Example: `  insitu plan -q rules.epl --network network.csv
  insitu plan -q rules.epl --network network.yaml --json`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			request, _, err := a.request(&flags)
			if err != nil {
				return err
			}
			if flags.network == "" {
				return errors.New("no network: name its file with --network, or plan for a configuration with apply --dry-run")
			}
			p, err := optimizer.Plan(request)
			if err != nil {
				return err
			}
			return a.show(p.Summary(), asJSON)
		},
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
