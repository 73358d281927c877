package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"insitu/adaptation"
	"insitu/internal/connector"
	"insitu/internal/deployment"
	"insitu/internal/ir"
)

// registerRules adds -q, and the flags that override what the configuration says of the plan.
func registerRules(cmd *cobra.Command, query *queryFlags) {
	query.register(cmd)
	registerNetwork(cmd, new(string))
	registerShards(cmd, new(int))
}

func (a *app) rules(d *deployment.Deployment, query *queryFlags) (rules adaptation.Rules, program *ir.Program, err error) {
	query.timezone, rules.Plugins = d.Config.Timezone, a.plugins
	if program, rules.Queries, err = a.compile(query); err != nil {
		return rules, nil, err
	}
	rules.Network, err = readNetwork(d.Config.Network)
	return rules, program, err
}

func (a *app) applyCommand() *cobra.Command {
	var query queryFlags
	cmd := &cobra.Command{
		Use:   "apply -c CONFIG -q QUERY",
		Short: "Give a deployment its rules",
		Long: `Plan the rules, and give the plan to the deployment. The sites may be started before
or after. Applying the same rules again does nothing; other rules are refused.`,
		Example: `  insitu apply -c insitu.yaml -q rules.epl --dry-run
  insitu apply -c insitu.yaml -q rules.epl --wait
  insitu apply -c insitu.yaml -q rules.epl --sample north=north.jsonl --sample south=south.jsonl`,
		Args: cobra.NoArgs,
	}
	registerRules(cmd, &query)
	dryRun := cmd.Flags().Bool("dry-run", false, "print the plan, and change nothing")
	files := cmd.Flags().StringArray("sample", nil, "try the strategies on events like those to come, as `SITE=FILE`; repeat it for each site")
	wait := cmd.Flags().Bool("wait", false, "return once every site runs the plan")
	timeout := registerTimeout(cmd, time.Minute)
	return configured(cmd, commandLog(a.stderr, slog.LevelInfo, slog.LevelWarn), func(ctx context.Context, d *deployment.Deployment, _ []string) (err error) {
		rules, program, err := a.rules(d, &query)
		if err != nil {
			return err
		}
		sample, err := a.openSample(ctx, *files, program, connector.Options{})
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, sample.close()) }()
		for _, site := range sample.sites {
			if err := d.CheckSite(site); err != nil {
				return err
			}
		}
		rules.Sample = sample.records()
		if *dryRun {
			p, err := adaptation.Draft(d, rules)
			if err != nil {
				return err
			}
			return a.show(p.Summary(), false)
		}
		bounded, cancel := context.WithTimeout(ctx, *timeout)
		defer cancel()
		p, fresh, err := adaptation.Apply(bounded, d, rules)
		switch {
		case err != nil:
			return err
		case fresh:
			fmt.Fprintf(a.stderr, "insitu: applied version %d; detections go to %s at %s\n", p.Version, d.Names.Detections(), d.Cluster(p.Control))
		default:
			fmt.Fprintf(a.stderr, "insitu: version %d has these rules already\n", p.Version)
		}
		if !*wait {
			return nil
		}
		return adaptation.Wait(ctx, d, p)
	})
}

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status -c CONFIG",
		Short:   "Show a deployment's marks, counts and links, and what holds time back",
		Example: `  insitu status -c insitu.yaml --json`,
		Args:    cobra.NoArgs,
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	timeout := registerTimeout(cmd, 5*time.Second)
	return configured(cmd, commandLog(a.stderr), func(ctx context.Context, d *deployment.Deployment, _ []string) error {
		ctx, cancel := context.WithTimeout(ctx, *timeout)
		defer cancel()
		report, err := adaptation.Status(ctx, d)
		if err != nil {
			return err
		}
		return a.show(report, *asJSON)
	})
}
