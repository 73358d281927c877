package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"insitu/adaptation"
	"insitu/internal/base/ir"
	"insitu/internal/format/eventfile"
	"insitu/schemas/plan"
	"insitu/topics/client"
)

// registerRules adds -q, and the flags that override what the configuration says of the plan.
func registerRules(cmd *cobra.Command, query *queryFlags) {
	query.register(cmd)
	registerNetwork(cmd, new(string))
	registerShards(cmd, new(int))
}

// rules reads the network, and any query files.
func (a *app) rules(d *client.Deployment, query *queryFlags) (rules adaptation.Rules, program *ir.Program, err error) {
	if query.timezone = d.Config.Timezone; query.paths != nil {
		if program, rules.Queries, err = a.compile(query); err != nil {
			return rules, nil, err
		}
	}
	rules.Network, err = readNetwork(d.Config.Network)
	return rules, program, err
}

// submitFlags say how rules are given to a deployment.
type submitFlags struct {
	dryRun, wait, warm bool
	base               int
	timeout            *time.Duration
}

func registerSubmit(cmd *cobra.Command) *submitFlags {
	f := &submitFlags{timeout: registerTimeout(cmd, time.Minute)}
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "print the plan, and which statements would be kept, warmed, reset, added or removed; change nothing")
	cmd.Flags().BoolVar(&f.wait, "wait", false, "return once every site runs the new version")
	cmd.Flags().BoolVar(&f.warm, "warm", true, "start changed and added rules with the state that they would have had; --warm=false starts them empty")
	cmd.Flags().IntVar(&f.base, "base", 0, "the `VERSION` that this change began from; it is refused if it would undo a later one (default: the live version)")
	return f
}

func (a *app) applyCommand() *cobra.Command {
	var query queryFlags
	cmd := &cobra.Command{
		Use:   "apply -c CONFIG [-q QUERY]",
		Short: "Give a deployment its rules, or change them, its network, its shards, its sites or its control site",
		Long: `Plan the whole rule set for the configuration's sites, network and shards, and propose that as the
next version. It starts beside the live one, and takes over at one event time, so no detection is
lost or doubled. Without -q, the rules stay. The sites may be started before or after a first version.

If the configuration's control names another site than before, the plans and the detections move there.`,
		Example: `  insitu apply -c insitu.yaml -q rules.epl --dry-run
  insitu apply -c insitu.yaml -q rules.epl --wait
  insitu apply -c insitu.yaml --network busy.csv --shards 8
  insitu apply -c insitu.yaml -q rules.epl --sample north=north.jsonl --sample south=south.jsonl`,
		Args: cobra.NoArgs,
	}
	registerRules(cmd, &query)
	flags := registerSubmit(cmd)
	prune := cmd.Flags().Bool("prune", false, "allow rules and sites to be removed")
	back := cmd.Flags().Bool("move-back", false, "allow the control site to move to a site that it has left")
	files := cmd.Flags().StringArray("sample", nil, "try the strategies on events like those to come, as `SITE=FILE`; repeat it for each site")
	return configured(cmd, commandLog(a.stderr, slog.LevelInfo, slog.LevelWarn), func(ctx context.Context, d *client.Deployment, _ []string) (err error) {
		rules, program, err := a.rules(d, &query)
		if err != nil {
			return err
		}
		sample, err := a.openSample(ctx, *files, program, eventfile.Options{})
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, sample.close()) }()
		for _, site := range sample.sites {
			if err := d.CheckSite(site); err != nil {
				return err
			}
		}
		rules.Sample, rules.Prune = sample.records(), *prune
		rules.MovesControl, rules.MovesBack = true, *back
		controller := adaptation.NewController(d, adaptation.Options{Plugins: a.plugins})
		defer controller.Close()
		return a.submit(ctx, d, controller, rules, flags)
	})
}

func (a *app) rollbackCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollback -c CONFIG VERSION",
		Short: "Apply an earlier version's rules, network and shard count again",
		Long: `Propose, as the next version, the rules, network and shard count of an earlier one. Statements that
have not changed since keep their state; those that were added since are removed.`,
		Example: `  insitu rollback -c insitu.yaml 3 --wait`,
		Args:    cobra.ExactArgs(1),
	}
	flags := registerSubmit(cmd)
	return configured(cmd, commandLog(a.stderr, slog.LevelInfo, slog.LevelWarn), func(ctx context.Context, d *client.Deployment, args []string) error {
		version, err := strconv.Atoi(args[0])
		if err != nil {
			return fmt.Errorf("%q is not the number of a version; insitu versions lists them", args[0])
		}
		controller := adaptation.NewController(d, adaptation.Options{Plugins: a.plugins})
		defer controller.Close()
		bounded, cancel := context.WithTimeout(ctx, *flags.timeout)
		defer cancel()
		rules, err := controller.Rollback(bounded, version)
		if err != nil {
			return err
		}
		return a.submit(ctx, d, controller, rules, flags)
	})
}

func (a *app) submit(ctx context.Context, d *client.Deployment, controller *adaptation.Controller, rules adaptation.Rules, flags *submitFlags) error {
	rules.Warm = flags.warm
	if flags.base != 0 {
		rules.Base = &flags.base
	}
	if flags.dryRun {
		return a.dryRun(ctx, d, controller, rules, *flags.timeout)
	}
	bounded, cancel := context.WithTimeout(ctx, *flags.timeout)
	defer cancel()
	outcome, err := controller.Apply(bounded, rules)
	switch {
	case err != nil:
		return err
	case !outcome.Fresh:
		fmt.Fprintf(a.stderr, "insitu: version %d has these rules already\n", outcome.Version)
	case outcome.Base == 0:
		fmt.Fprintf(a.stderr, "insitu: applied version 1; detections go to %s at %s\n", d.Names.Detections(), d.Cluster(outcome.Control))
	default:
		fmt.Fprintf(a.stderr, "insitu: proposed version %d: %s\n", outcome.Version, outcome.Reason)
	}
	if outcome.Fresh {
		for _, note := range outcome.Caveats() {
			fmt.Fprintln(a.stderr, "insitu:", note)
		}
	}
	if !flags.wait {
		if outcome.Fresh && outcome.Base > 0 {
			fmt.Fprintln(a.stderr, "insitu: a running insitu control cuts over to it, as --wait does; insitu versions shows when")
		}
		return nil
	}
	if err := controller.Wait(ctx, outcome.Version); err != nil || outcome.Base == 0 {
		return err
	}
	v := controller.Report().History()[outcome.Version-1]
	fmt.Fprintf(a.stderr, "insitu: version %d is live from %s\n", v.Version, strings.Replace(v.Cutover.String(), "none", "the start", 1))
	if before := controller.Report().Ledger.Version(outcome.Base); before.Control != outcome.Control {
		fmt.Fprintf(a.stderr, "insitu: detections from then on go to %s at %s\n", d.Names.Detections(), d.Cluster(outcome.Control))
	}
	return nil
}

// dryRunPatience is short, so that a plan can be looked at with no broker in reach.
const dryRunPatience = 5 * time.Second

func (a *app) dryRun(ctx context.Context, d *client.Deployment, controller *adaptation.Controller, rules adaptation.Rules, timeout time.Duration) error {
	bounded, cancel := context.WithTimeout(ctx, min(timeout, dryRunPatience))
	defer cancel()
	outcome, err := controller.Draft(bounded, rules)
	if errors.Is(err, adaptation.ErrUnknown) && rules.Queries != nil && ctx.Err() == nil {
		fmt.Fprintf(a.stderr, "insitu: this is the plan as a first version; %v\n", err)
		outcome.Plan, err = controller.First(rules)
		outcome.Fresh = true
	}
	if err != nil {
		return err
	}
	if !outcome.Fresh {
		fmt.Fprintf(a.stderr, "insitu: version %d has these rules already\n", outcome.Version)
	} else if outcome.Removals() != nil && !rules.Prune {
		fmt.Fprintln(a.stderr, "insitu: this removes rules or sites, so applying it needs --prune")
	}
	var base *plan.Plan
	if outcome.Fresh && outcome.Base > 0 {
		base = controller.Report().Ledger.Version(outcome.Base).Plan
		if base.Control != outcome.Control {
			fmt.Fprintf(a.stderr, "insitu: this moves the control site, and so the detections, from %s to %s\n", base.Control, outcome.Control)
		}
	}
	return a.showPlan(outcome.Plan, base, d.Config, false)
}
