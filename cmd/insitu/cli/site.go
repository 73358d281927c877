package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"insitu/adaptation"
	"insitu/internal/deployment"
	"insitu/internal/status"
	"insitu/internal/wire"
	"insitu/processor"
)

func registerListen(cmd *cobra.Command) {
	cmd.Flags().String("listen", "", "serve /metrics, /healthz and /readyz at `HOST:PORT`")
}

// listen serves the metrics, the probes and any controller's API, if the configuration asks for that, until stop is called.
func listen(d *deployment.Deployment, controller *adaptation.Controller, statuses func() []wire.Status, ready func() error) (stop func(), err error) {
	if d.Config.Listen == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", d.Config.Listen)
	if err != nil {
		return nil, fmt.Errorf("cannot serve the metrics: %w", err)
	}
	routes := status.Handler(statuses, ready)
	if controller != nil {
		routes.Handle("/api/", controller.Handler())
	}
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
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
	var proton queryFlags
	cmd.Flags().StringArrayVar(&proton.paths, "adapters", nil, "also run the producers and consumers of this Proton `FILE`; give it at one site only")
	registerListen(cmd)
	return configured(cmd, a.serviceLog(), func(ctx context.Context, d *deployment.Deployment, _ []string) error {
		if err := checkSiteFlag(d, *name); err != nil {
			return err
		}
		site, err := processor.New(d, *name, processor.Options{Plugins: a.plugins})
		if err != nil {
			return err
		}
		adapters, err := a.liveAdapters(d, *name, &proton)
		if err != nil {
			return err
		}
		stop, err := listen(d, nil, func() []wire.Status { return []wire.Status{site.Status()} }, site.Ready)
		if err != nil {
			return err
		}
		defer stop()
		d.Log.Info("starting", "site", *name, "input", d.Names.Inputs(d.Config, *name), "clock", d.Config.Clock)
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return site.Run(ctx) })
		group.Go(func() error { return adapters.Run(ctx) })
		return group.Wait()
	})
}
