package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"insitu/topics/client"
)

func (a *app) tailCommand() *cobra.Command {
	var until timeFlag
	cmd := &cobra.Command{
		Use:   "tail -c CONFIG",
		Short: "Print a deployment's detections, or its dead letters",
		Long: `Print a deployment's detections as JSON Lines, as they are committed. Those of
different sites and shards are not merged by time.`,
		Example: `  insitu tail -c insitu.yaml
  insitu tail -c insitu.yaml --from-start --until 2015-01-02T00:00:00Z
  insitu tail -c insitu.yaml --from-start --dead`,
		Args: cobra.NoArgs,
	}
	fromStart := cmd.Flags().Bool("from-start", false, "begin with the oldest that the topic has, not the next")
	dead := cmd.Flags().Bool("dead", false, "print the rejected records of all sites instead")
	cmd.Flags().Var(&until, "until", "exit once all from events before, and timers due by, TIME are printed")
	return configured(cmd, commandLog(a.stderr, slog.LevelInfo, slog.LevelWarn), func(ctx context.Context, d *client.Deployment, _ []string) error {
		if *dead {
			return a.tailDead(ctx, d, *fromStart, until)
		}
		return a.tailDetections(ctx, d, *fromStart, until)
	})
}

func (a *app) tailDetections(ctx context.Context, d *client.Deployment, fromStart bool, until timeFlag) error {
	l, err := d.FindLedger(ctx)
	if l == nil && err == nil {
		fromStart = true // whatever comes is new
		l, err = d.AwaitLedger(ctx)
	}
	if err != nil {
		return err
	}
	tail := client.Tail{FromStart: fromStart, Detected: func(detections []client.Detection) error {
		var text []byte
		for _, detection := range detections {
			if !until.set || detection.Time <= until.millis {
				text = append(append(text, detection.JSON...), '\n')
			}
		}
		_, err := a.stdout.Write(text)
		return err
	}}
	if until.set {
		tail.Awaited = until.millis
		tail.Complete = func(mark int64) (bool, error) { return mark >= until.millis, nil }
	}
	return d.Tail(ctx, l.Control, tail)
}

func (a *app) tailDead(ctx context.Context, d *client.Deployment, fromStart bool, until timeFlag) error {
	show := func(letter []byte) error {
		_, err := fmt.Fprintf(a.stdout, "%s\n", letter)
		return err
	}
	if !until.set {
		return d.TailDead(ctx, fromStart, show)
	}
	if !fromStart {
		return errors.New("dead letters have no time of their own, so --dead with --until needs --from-start")
	}
	for _, site := range d.Config.SiteNames() {
		if err := d.AwaitDecoded(ctx, site, until.millis); err != nil {
			return err
		}
		if err := d.ReadDead(ctx, site, show); err != nil {
			return err
		}
	}
	return nil
}
