package cli

import (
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
