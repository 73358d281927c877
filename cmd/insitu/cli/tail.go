package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"insitu/internal/base/event"
	"insitu/topics/client"
)

func (a *app) tailCommand() *cobra.Command {
	var until timeFlag
	cmd := &cobra.Command{
		Use:   "tail -c CONFIG",
		Short: "Print a deployment's detections, or its dead letters",
		Long: `Print a deployment's detections as JSON Lines, as they are committed. Those of
different sites and shards are not merged by time.

A late event can add detections, which have "@late":true, and withdraw others.
With --settled, tail reads up to --until, or else all there is, and then prints
the detections that stand, in order.`,
		Example: `  insitu tail -c insitu.yaml
  insitu tail -c insitu.yaml --from-start --until 2015-01-02T00:00:00Z
  insitu tail -c insitu.yaml --settled
  insitu tail -c insitu.yaml --from-start --dead`,
		Args: cobra.NoArgs,
	}
	fromStart := cmd.Flags().Bool("from-start", false, "begin with the oldest that the topic has, not the next")
	dead := cmd.Flags().Bool("dead", false, "print the rejected records of all sites instead")
	settled := cmd.Flags().Bool("settled", false, "print only the detections that stand, from the oldest, and exit")
	cmd.Flags().Var(&until, "until", "exit once all from events before, and timers due by, TIME are printed, and corrected")
	cmd.MarkFlagsMutuallyExclusive("settled", "dead")
	registerHere(cmd)
	return configured(cmd, commandLog(a.stderr, slog.LevelInfo, slog.LevelWarn), func(ctx context.Context, d *client.Deployment, _ []string) error {
		if *dead {
			return a.tailDead(ctx, d, *fromStart, until)
		}
		if *settled {
			return a.tailSettled(ctx, d, until)
		}
		return followDetections(ctx, d, *fromStart, until, a.printDetections)
	})
}

func (a *app) printDetections(detections []client.Detection) error {
	var text []byte
	for _, detection := range detections {
		text = append(append(text, detection.JSON...), '\n')
	}
	_, err := a.stdout.Write(text)
	return err
}

func (a *app) tailSettled(ctx context.Context, d *client.Deployment, until timeFlag) error {
	if !until.set {
		until = timeFlag{set: true, millis: present}
	}
	standing := client.Standing{}
	err := followDetections(ctx, d, true, until, func(detections []client.Detection) error {
		for _, detection := range detections {
			standing.Add(detection)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return a.printDetections(standing.InOrder())
}

// present stands for the mark that the detections have when they are first read.
const present = event.Forever

func followDetections(ctx context.Context, d *client.Deployment, fromStart bool, until timeFlag, take func([]client.Detection) error) error {
	l, err := d.FindLedger(ctx)
	if l == nil && err == nil {
		fromStart = true // whatever comes is new
		l, err = d.AwaitLedger(ctx)
	}
	if err != nil {
		return err
	}
	isBeyond := func(detection client.Detection) bool { return until.set && detection.Time > until.millis }
	tail := client.Tail{FromStart: fromStart, Detected: func(detections []client.Detection) error {
		return take(slices.DeleteFunc(detections, isBeyond))
	}}
	if !until.set {
		return d.Tail(ctx, l.Control, tail)
	}
	if until.millis != present {
		tail.Awaited = until.millis
	}
	correctedBy := sync.OnceValue(func() int64 { return d.CorrectedBy(ctx, l) })
	tail.Complete = func(mark, corrected int64) (bool, error) {
		return (until.millis == present || mark >= until.millis) && corrected >= correctedBy(), nil
	}
	return d.Tail(ctx, l.Control, tail)
}

func (a *app) tailDead(ctx context.Context, d *client.Deployment, fromStart bool, until timeFlag) error {
	show := func(letter []byte) error {
		_, err := fmt.Fprintf(a.stdout, "%s\n", letter)
		return err
	}
	sites, refusals, err := d.SitesThatPass(d.CheckOriginals)
	if err != nil {
		return err
	}
	for _, refusal := range refusals {
		fmt.Fprintln(a.stderr, "insitu:", refusal)
	}
	if !until.set {
		return d.TailDead(ctx, sites, fromStart, show)
	}
	if !fromStart {
		return errors.New("dead letters have no time of their own, so --dead with --until needs --from-start")
	}
	for _, site := range sites {
		if err := d.AwaitDecoded(ctx, site, until.millis); err != nil {
			return err
		}
		if err := d.ReadDead(ctx, site, show); err != nil {
			return err
		}
	}
	return nil
}
