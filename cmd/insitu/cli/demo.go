package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"insitu/adaptation"
	"insitu/internal/term/progress"
	"insitu/internal/trial/demo"
	"insitu/topics/client"
)

// The calls are sorted in memory, and take about 370 bytes each on disk.
const (
	defaultDemoCalls = 50_000
	maxDemoCalls     = 10_000_000
)

func (a *app) demoCommand() *cobra.Command {
	var options demo.Options
	var live bool
	var address string
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Detect mobile fraud across five sites, on embedded brokers",
		Long: `Run five fraud rules over made-up calls at five sites, each with an embedded Kafka
broker, and then a security team's twelve. It shows alerts and the bytes between the
sites, and checks the alerts against one engine.
It needs no file and leaves none behind.

With --console, the sites run on the wall clock with calls flowing, to be watched and changed
in the web console, until the demo is stopped or two hours have passed.`,
		Example: `  insitu demo
  insitu demo --console
  insitu demo --calls 1000000 --seed 7`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if live {
				return a.liveDemo(cmd.Context(), address, options.Seed)
			} else if address != "" {
				return errors.New("--listen needs --console")
			}
			if options.Calls < 0 || options.Calls > maxDemoCalls {
				return fmt.Errorf("--calls is %d, but must be from 0 to %d", options.Calls, maxDemoCalls)
			}
			bar := progress.New(a.stderr, "simulating")
			options.Output, options.Progress = bar.Above(a.stdout), bar.Set
			err := demo.Run(cmd.Context(), options)
			if bar.Clear(); errors.Is(err, demo.ErrDiffers) {
				fmt.Fprintln(a.stderr, "CHECK FAILED:", err)
				return errIncomplete
			}
			return err
		},
	}
	cmd.Flags().IntVar(&options.Calls, "calls", defaultDemoCalls, "the number `N` of ordinary calls; the fraudsters' come on top")
	cmd.Flags().Uint64Var(&options.Seed, "seed", 1, "the number `N` that the calls are made up from")
	cmd.Flags().BoolVar(&live, "console", false, "keep the sites running with calls flowing, and serve the web console")
	cmd.Flags().StringVar(&address, "listen", "", "with --console, serve it at `HOST:PORT` (default "+consoleAddress+"); beyond loopback, set "+tokenVariable)
	cmd.MarkFlagsMutuallyExclusive("console", "calls")
	return cmd
}

func (a *app) liveDemo(ctx context.Context, address string, seed uint64) error {
	live, err := demo.StartLive()
	if err != nil {
		return err
	}
	defer live.Close()
	live.Config.Listen, a.service.command = address, "demo"
	a.service.announce = func(url string) {
		fmt.Fprintf(a.stdout, "Mobile fraud: made-up calls are flowing at %d sites. Ctrl-C stops them.\nThe console is at %s\n", len(live.Config.Sites), url)
	}
	d := client.Open(live.Config, commandLog(a.stderr, slog.LevelWarn, slog.LevelError), nil)
	defer d.Close()
	controller := adaptation.NewController(d, adaptation.Options{Plugins: a.plugins})
	defer controller.Close()
	adapters, err := a.devAdapters(d, &queryFlags{}, false, false)
	if err != nil {
		return err
	}
	if err := prepare(ctx, d, controller, &live.Rules); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var flowing errgroup.Group
	flowing.Go(func() error {
		defer stop()
		callers := client.Open(live.Config, d.Log, nil) // so that their bytes are not counted as the controller's
		defer callers.Close()
		if err := demo.Flow(ctx, callers, seed); ctx.Err() == nil {
			return err
		}
		return nil
	})
	err = a.runDev(ctx, d, adapters, controller, nil)
	stop()
	return errors.Join(err, flowing.Wait())
}
