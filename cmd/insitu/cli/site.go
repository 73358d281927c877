package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"insitu/adaptation"
	"insitu/internal/deployment"
	"insitu/internal/status"
	"insitu/internal/wire"
	"insitu/processor"
)

func registerListen(cmd *cobra.Command) {
	cmd.Flags().String("listen", "", "serve /metrics, /healthz and /readyz at `HOST:PORT`")
}

// listen serves the metrics and the probes, if the configuration asks for that, until stop is called.
func listen(d *deployment.Deployment, statuses func() []wire.Status, ready func() error) (stop func(), err error) {
	if d.Config.Listen == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", d.Config.Listen)
	if err != nil {
		return nil, fmt.Errorf("cannot serve the metrics: %w", err)
	}
	server := &http.Server{Handler: status.Handler(statuses, ready), ReadHeaderTimeout: 10 * time.Second}
	d.Log.Info("serving /metrics, /healthz and /readyz", "address", listener.Addr().String())
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			d.Log.Error("cannot serve the metrics", "cause", err)
		}
	}()
	return func() { server.Close() }, nil
}

func (a *app) siteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "site -c CONFIG --site NAME",
		Short: "Run a site's processor; start more of them to scale",
		Long: `Run a site's processor until it is stopped. It orders the site's input, and runs
the site's part of the plan once rules have been applied. Processes that are
given the same site share its tasks, and take over from one that dies.`,
		Example: `  insitu site -c insitu.yaml --site north --listen 127.0.0.1:9100`,
		Args:    cobra.NoArgs,
	}
	name := cmd.Flags().String("site", "", "`NAME` of the site")
	registerListen(cmd)
	return configured(cmd, a.serviceLog(), func(ctx context.Context, d *deployment.Deployment, _ []string) error {
		if err := checkSiteFlag(d, *name); err != nil {
			return err
		}
		site, err := processor.New(d, *name, processor.Options{Plugins: a.plugins})
		if err != nil {
			return err
		}
		stop, err := listen(d, func() []wire.Status { return []wire.Status{site.Status()} }, site.Ready)
		if err != nil {
			return err
		}
		defer stop()
		d.Log.Info("starting", "site", *name, "input", d.Inputs(*name), "clock", d.Config.Clock)
		return site.Run(ctx)
	})
}

func (a *app) controlCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "control -c CONFIG",
		Short: "Watch a deployment: log what holds time back, and serve all sites' metrics",
		Long: `Follow a deployment's plan and its sites' reports until stopped. It logs what holds
time back, and serves the metrics of all sites. Sites run without it.`,
		Example: `  insitu control -c insitu.yaml --listen 127.0.0.1:9100`,
		Args:    cobra.NoArgs,
	}
	registerListen(cmd)
	return configured(cmd, a.serviceLog(), func(ctx context.Context, d *deployment.Deployment, _ []string) error {
		controller := adaptation.NewController(d)
		stop, err := listen(d, func() []wire.Status { return controller.Report().Statuses() }, controller.Ready)
		if err != nil {
			return err
		}
		defer stop()
		return controller.Run(ctx)
	})
}
