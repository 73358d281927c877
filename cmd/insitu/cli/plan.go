package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"insitu/internal/base/ir"
	"insitu/internal/config"
	"insitu/internal/format/eventfile"
	"insitu/optimizer"
	"insitu/optimizer/planning"
	"insitu/schemas/plan"
)

// planFlags are what a plan depends on, for the commands that run no deployment.
type planFlags struct {
	query    queryFlags
	policy   policyFlag
	config   *config.Config // once request has read it
	network  string
	shards   int
	strategy string
}

func (p *planFlags) register(cmd *cobra.Command) {
	p.query.register(cmd)
	p.policy.register(cmd)
	registerNetwork(cmd, &p.network)
	registerShards(cmd, &p.shards)
	cmd.Flags().StringVar(&p.strategy, "strategy", "auto", "`NAME` of the strategy: auto, push, pull (or monitor or replicate, wherever one is sound), home (or combine, likewise) or central")
}

func registerNetwork(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "network", "", "network `FILE`, in FERARI's format or YAML")
}

func registerShards(cmd *cobra.Command, shards *int) {
	cmd.Flags().IntVar(shards, "shards", 1, "split the rules that keep state into `N` shards")
}

func (a *app) request(p *planFlags) (r planning.Request, program *ir.Program, err error) {
	if p.shards < 1 || p.shards > ir.MaxShards {
		return r, nil, fmt.Errorf("--shards is %d, but must be from 1 to %d", p.shards, ir.MaxShards)
	}
	if p.config, err = p.policy.load(&p.query); err != nil {
		return r, nil, err
	}
	r = planning.Request{Timezone: p.query.timezone, Plugins: a.plugins, Shards: max(p.shards, p.config.Shards), Strategy: p.strategy}
	planFor(&r, p.config)
	if program, r.Queries, err = a.compile(&p.query); err != nil {
		return r, nil, err
	}
	r.Network, err = readNetwork(cmp.Or(p.network, p.config.Network))
	return r, program, err
}

func (a *app) planCommand() *cobra.Command {
	var flags planFlags
	var format eventfile.Options
	var asJSON bool
	var draw string
	cmd := &cobra.Command{
		Use:   "plan -q QUERY --network FILE [SITE=EVENTS...]",
		Short: "Show where rules would run, why, and what would cross each link",
		Long: `Show the plan of a live deployment: each statement's strategy, what it would send, why no
cheaper one was chosen, and the fields on each link.

With event files, each strategy is tried on their first records. Without, selectivities are assumed.`,
		Example: `  insitu plan -q rules.epl --network network.csv
  insitu plan -q rules.epl north=north.jsonl south=south.jsonl --json
  insitu plan -q rules.epl --network network.yaml --draw dot | dot -Tsvg > plan.svg`,
		RunE: func(cmd *cobra.Command, args []string) error {
			p, err := a.plan(cmd.Context(), &flags, args, format)
			if err != nil {
				return err
			}
			if draw == "" {
				return a.showPlan(p, nil, flags.config, asJSON)
			}
			picture, err := p.Summary().Draw(draw)
			if err == nil {
				_, err = io.WriteString(a.stdout, picture)
			}
			return err
		},
	}
	flags.register(cmd)
	registerFormat(cmd, &format)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().StringVar(&draw, "draw", "", "print a diagram in `LANGUAGE`: dot (Graphviz) or mermaid")
	cmd.MarkFlagsMutuallyExclusive("json", "draw")
	return cmd
}

// showPlan prints a plan with all that can cross its links. The base is nil for a first version.
func (a *app) showPlan(p, base *plan.Plan, c *config.Config, asJSON bool) error {
	if p.Residency.IsEmpty() && !asJSON { // the summary has the fields of events
		return a.show(p.Summary(), false)
	}
	audit, err := p.Audit(p.Residency, base, c.ConsumerSites(), a.plugins)
	if err != nil {
		return err
	}
	return a.show(audit.Summary(), asJSON)
}

func (a *app) plan(ctx context.Context, flags *planFlags, files []string, format eventfile.Options) (*plan.Plan, error) {
	request, program, err := a.request(flags)
	if err != nil {
		return nil, err
	}
	if flags.network == "" && len(files) == 0 && request.Sites == nil {
		return nil, errors.New("no network: name its file with --network, give each site's events as SITE=FILE, or plan for a configuration with -c")
	}
	sample, err := a.openSample(ctx, files, program, format)
	if err != nil {
		return nil, err
	}
	request.Sites = append(request.Sites, sample.sites...)
	request.Sample = sample.records()
	p, err := optimizer.Plan(request)
	return p, errors.Join(err, sample.close())
}
