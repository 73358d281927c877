package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"insitu/adaptation"
	"insitu/schemas/wire"
	"insitu/topics/client"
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
	registerHere(cmd)
	return configured(cmd, a.serviceLog(), func(ctx context.Context, d *client.Deployment, _ []string) error {
		if query.paths != nil && !watch.on {
			return errors.New("control takes -q only with --watch; to give rules once, use insitu apply")
		}
		d.IsController = true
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
