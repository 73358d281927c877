package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"insitu/internal/demo"
	"insitu/internal/progress"
)

// The calls are sorted in memory, and take about 370 bytes each on disk.
const (
	defaultDemoCalls = 50_000
	maxDemoCalls     = 10_000_000
)

func (a *app) demoCommand() *cobra.Command {
	var options demo.Options
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Detect mobile fraud across five sites, on embedded brokers",
		Long: `Run five fraud rules over made-up calls at five sites, each with an embedded Kafka
broker. It shows alerts and the bytes on each link, and checks the alerts against
one engine. It needs no file and leaves none behind.`,
		Example: `  insitu demo
  insitu demo --calls 1000000 --seed 7`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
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
	return cmd
}
