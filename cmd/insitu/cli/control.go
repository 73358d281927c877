package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"insitu/adaptation"
	"insitu/internal/deployment"
	"insitu/internal/lang"
	"insitu/internal/wire"
)

func (a *app) controlCommand() *cobra.Command {
	var query queryFlags
	cmd := &cobra.Command{
		Use:   "control -c CONFIG",
		Short: "Run the controller: cut over to new versions, retire old ones, and plan anew as the load drifts",
		Long: `Run the controller until it is stopped. It takes each version through its cutover, retires
it once it has drained, and plans anew when the sites' rates or latencies drift. It logs what
holds time back, and serves the console, its API and all sites' metrics.

It keeps nothing outside Kafka. A second one stands by, and sites run without any.`,
		Example: `  insitu control -c insitu.yaml
  insitu control -c insitu.yaml --listen :7470 --token-file token --log-format json
  insitu control -c insitu.yaml -q rules.epl --watch`,
		Args: cobra.NoArgs,
	}
	registerRules(cmd, &query)
	a.registerService(cmd)
	watch := registerWatch(cmd, &query)
	return configured(cmd, a.serviceLog(), func(ctx context.Context, d *deployment.Deployment, _ []string) error {
		if query.paths != nil && !watch.on {
			return errors.New("control takes -q only with --watch; to give rules once, use insitu apply")
		}
		controller := adaptation.NewController(d, adaptation.Options{Plugins: a.plugins})
		defer controller.Close()
		stop, err := a.listen(d, controller, func() []wire.Status { return controller.Report().Statuses() }, controller.Ready)
		if err != nil {
			return err
		}
		defer stop()
		return controller.Run(ctx, watch.chore(d, controller))
	})
}

// watchFlags have a controller apply the query and network files whenever they change.
type watchFlags struct {
	query           *queryFlags
	on, warm, prune bool
}

func registerWatch(cmd *cobra.Command, query *queryFlags) *watchFlags {
	w := &watchFlags{query: query}
	cmd.Flags().BoolVar(&w.on, "watch", false, "apply the files of -q, and the network file, whenever they change")
	cmd.Flags().BoolVar(&w.warm, "warm", false, "with --watch, fill the windows of changed and added rules from history")
	cmd.Flags().BoolVar(&w.prune, "prune", false, "with --watch, allow rules to be removed")
	return w
}

// chore returns the look at the files, or nil. It applies them once they are the same twice running, so never half written.
func (w *watchFlags) chore(d *deployment.Deployment, controller *adaptation.Controller) func(context.Context) {
	if !w.on {
		return nil
	}
	var seen, tried string
	return func(ctx context.Context) {
		sources, err := lang.ReadSources(w.query.paths)
		network, failure := readNetwork(d.Config.Network)
		previous := seen
		if seen = fmt.Sprint(sources, network, err, failure); seen != previous || seen == tried {
			return
		}
		rules := adaptation.Rules{Network: network, Warm: w.warm, Prune: w.prune, Origin: "watched files"}
		if w.query.paths != nil {
			rules.Queries = sources
		}
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		if err = errors.Join(err, failure); err == nil {
			_, err = controller.Apply(ctx, rules)
		}
		if err != nil {
			d.Log.Error("the watched files cannot be applied; the live version goes on", "cause", err)
		}
		if !errors.Is(err, adaptation.ErrUnknown) && ctx.Err() == nil {
			tried = seen
		}
	}
}
