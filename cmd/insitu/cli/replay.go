package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"insitu/cmd/insitu/internal/replay"
	"insitu/internal/base/ir"
	"insitu/internal/format/eventjson"
	"insitu/internal/memory"
	"insitu/internal/run"
	"insitu/internal/term/progress"
	"insitu/topics/client"
)

// replayFlags choose the events of a replay.
type replayFlags struct {
	from, to timeFlag
	site     string
	timeout  *time.Duration
}

func (a *app) replayCommand() *cobra.Command {
	var flags replayFlags
	var query queryFlags
	cmd := &cobra.Command{
		Use:   "replay -c CONFIG --from TIME --to TIME",
		Short: "Print the events that the sites accepted in a span of time, or try rules on them",
		Long: `Print the accepted events with --from <= time < --to from the sites' logs, merged in
the order in which rules see them, as JSON Lines that insitu run can read.

With -q, run those rules over the events in one engine instead, and print the
detections. The clock starts at --from, or at the first line if that is later, and
runs to --to, but never outside the part of the span that every site's log has.

Nothing is written to Kafka, and the deployment is not disturbed.`,
		Example: `  insitu replay -c insitu.yaml --from 2015-01-01T00:00:00Z --to 2015-01-02T00:00:00Z
  insitu replay -c insitu.yaml --from 2015-01-01 --to 2015-01-02 --site north > north.jsonl
  insitu replay -c insitu.yaml --from 2015-01-01 --to 2015-01-02 -q candidate.epl`,
		Args: cobra.NoArgs,
	}
	cmd.Flags().Var(&flags.from, "from", "begin with the events at TIME (epoch milliseconds or RFC 3339)")
	cmd.Flags().Var(&flags.to, "to", "end before the events at TIME")
	cmd.Flags().StringVar(&flags.site, "site", "", "read only the site with this `NAME`")
	cmd.Flags().Int("state-limit", ir.DefaultStateLimit, "with -q, the most events and partial matches that one statement may keep, as a number `N`")
	query.register(cmd)
	flags.timeout = registerTimeout(cmd, 10*time.Second)
	registerHere(cmd)
	return configured(cmd, commandLog(a.stderr, slog.LevelWarn), func(ctx context.Context, d *client.Deployment, _ []string) error {
		return a.replay(ctx, d, &flags, &query)
	})
}

func (f *replayFlags) options(d *client.Deployment) (replay.Options, error) {
	options := replay.Options{Sites: d.Config.SiteNames(), From: f.from.millis, To: f.to.millis, Timeout: *f.timeout}
	switch {
	case !f.from.set || !f.to.set:
		return options, errors.New("no span of time: give both --from TIME and --to TIME, as epoch milliseconds or RFC 3339")
	case options.From >= options.To:
		return options, fmt.Errorf("--to, %s, must be after --from, %s", eventjson.FormatTime(options.To), eventjson.FormatTime(options.From))
	case options.Timeout <= 0:
		return options, fmt.Errorf("--timeout is %s, but must be above zero", options.Timeout)
	case f.site == "":
		return options, nil
	}
	options.Sites = []string{f.site}
	return options, d.CheckSite(f.site)
}

func (a *app) replay(ctx context.Context, d *client.Deployment, flags *replayFlags, query *queryFlags) error {
	options, err := flags.options(d)
	if err != nil {
		return err
	}
	var program *ir.Program
	if query.timezone = d.Config.Timezone; len(query.paths) > 0 {
		if program, _, err = a.compile(query); err != nil {
			return err
		}
	}
	bar := progress.New(a.stderr, "replaying")
	defer bar.Clear()
	messages := &rejections{out: bar.Above(a.stderr)}
	options.Progress, options.Note = bar.Set, func(note string) { messages.say("insitu: " + note) }
	logs, err := replay.Open(ctx, d, options)
	if err != nil {
		return err
	}
	if program == nil {
		return logs.Print(ctx, bar.Above(a.stdout))
	}
	return replayRules(ctx, logs, program, d.Config.StateLimit, bar.Above(a.stdout), messages)
}

func replayRules(ctx context.Context, logs *replay.Replay, program *ir.Program, stateLimit int, output io.Writer, messages *rejections) error {
	options := run.Options{Output: output, StateLimit: stateLimit, Memory: memory.ForRun().Share(), Warn: messages.say}
	options.Input.Reject = messages.add
	summary, err := logs.Run(ctx, program, options)
	pending := summary.Pending
	if summary.Pending = 0; summary.Lines > 0 { // run's advice on timers names flags that replay lacks
		for _, note := range summary.Notes() {
			messages.say("insitu: " + note)
		}
	}
	if err != nil {
		return err
	}
	if pending > 0 {
		messages.say(fmt.Sprintf("insitu: timers still pending when the replay ended, at %s: %d", eventjson.FormatTime(summary.End), pending))
	}
	return messages.finish(summary.Unwritten)
}
