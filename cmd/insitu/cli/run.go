package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"insitu/internal/base/ir"
	"insitu/internal/format/eventfile"
	"insitu/internal/memory"
	"insitu/internal/run"
	"insitu/internal/term/progress"
)

func (a *app) runCommand() *cobra.Command {
	var query queryFlags
	var policy policyFlag
	var until timeFlag
	var adapters adaptersFlag
	var changes changeFlags
	var form outputFlag
	var loads loadFlags
	options := run.Options{ExplainSilence: true, Memory: memory.ForRun().Share()}
	cmd := &cobra.Command{
		Use:   "run -q QUERY [SITE=]EVENTS...",
		Short: "Run rules over event files in one engine, without Kafka",
		Long: `Run rules over event files in one engine, and print the detections.

EVENTS are files or folders of JSON Lines, JSON arrays, CSV, TSV, Avro, Parquet,
XML or Proton's formats, plain or gzip. Files may be in any order. Standard input (-)
and pipes are read as their lines arrive, and one that comes out of order corrects
the detections. Time starts at the earliest line and ends at the latest.`,
		Example: `  insitu run -q rules.epl events.jsonl
  insitu run -q rules.epl --type Call --time-field start north=north.csv.gz south=south.csv.gz
  insitu run -q rules.epl --time-field at --time-format day-first --timezone Europe/Paris --format table exports/
  insitu run -q rules.epl --load Blocked=blocked.csv payments.jsonl
  insitu run -q unpaid.epl --drain orders.jsonl
  insitu run -q rules.epl --apply 2015-01-01T12:00:00Z=stricter.epl events.jsonl
  insitu run -q network.json --adapters --drain
  tail -f events.jsonl | insitu run -q rules.epl -`,
		RunE: func(cmd *cobra.Command, args []string) error {
			options.Until = until.optional()
			c, err := policy.load(&query)
			if err != nil {
				return err
			}
			if options.Pseudonyms, err = c.Pseudonyms(); err != nil {
				return err
			}
			return a.runFiles(cmd.Context(), &query, &changes, &adapters, &loads, form, args, options)
		},
	}
	query.register(cmd)
	policy.register(cmd)
	changes.register(cmd)
	cmd.Flags().Var(&changes.retention, "retention", "with --apply, warm no rule from more history than this, as in a deployment with that retention")
	adapters.register(cmd)
	loads.register(cmd)
	registerFormat(cmd, &options.Input)
	registerUntil(cmd, &until)
	cmd.Flags().Var(&form, "format", "print the detections as jsonl, csv or table (default jsonl)")
	cmd.Flags().BoolVar(&options.Drain, "drain", false, "after the last line, run the clock until only recurring timers are left")
	cmd.Flags().IntVar(&options.StateLimit, "state-limit", ir.DefaultStateLimit, "the most events and partial matches that one statement may keep, as a number `N`")
	return cmd
}

func (a *app) runFiles(ctx context.Context, query *queryFlags, changes *changeFlags, adapters *adaptersFlag, loads *loadFlags, form outputFlag, args []string, options run.Options) error {
	if options.StateLimit < 1 {
		return fmt.Errorf("--state-limit is %d, but must be at least 1", options.StateLimit)
	}
	if adapters.on && len(changes.files) > 0 {
		return errors.New("--adapters cannot go with --apply, since producers and consumers belong to one rule set; name the event files instead")
	}
	program, _, err := a.compile(query)
	if err != nil {
		return err
	}
	applied, err := a.changes(changes, query.timezone)
	if err != nil {
		return err
	}
	options.DrainLimit = changes.drainMillis()
	programs := []*ir.Program{program}
	for _, next := range applied {
		if next.Program != nil { // one engine has no use for a network
			options.Changes = append(options.Changes, run.Change{At: next.At, Program: next.Program, Warm: changes.warm, Lacks: changes.lacks})
			programs = append(programs, next.Program)
		}
	}
	inputs, err := eventfile.ParseInputs(args)
	if err != nil {
		return err
	}
	options.Loads, err = a.readLoads(ctx, loads, program, options.Input, options.StateLimit)
	if err != nil {
		return err
	}
	if err := checkPseudonyms(programs, options.Loads, options.Pseudonyms.Policy().Pseudonyms); err != nil {
		return err
	}
	bar := progress.New(a.stderr, "running")
	rejected := rejections{out: bar.Above(a.stderr)}
	options.Warn = func(message string) { fmt.Fprintln(rejected.out, message) }
	options.Input.Stdin, options.Input.Reject, options.Input.Note, options.Input.Progress = a.stdin, rejected.add, rejected.note, bar.Set
	options.Corrects = eventfile.Live(inputs) && !adapters.on
	detections, finish := form.writer(bar.Above(a.stdout), programs, eventfile.Live(inputs))
	summary := &run.Summary{}
	err = adapters.run(program, inputs, detections, rejected.out, func(inputs []eventfile.Input, output io.Writer) (err error) {
		options.Output = output
		summary, err = run.Run(ctx, program, inputs, options)
		return err
	})
	if err == nil || summary.Detections > 0 {
		err = cmp.Or(err, finish())
	}
	summary.Unwritten += adapters.unwritten
	bar.Clear()
	if err == nil || summary.Lines > 0 {
		for _, note := range summary.Notes() {
			fmt.Fprintln(a.stderr, "insitu:", note)
		}
	}
	if err != nil {
		return err
	}
	if silence := summary.Silence(); silence != "" {
		rejected.note(silence)
	}
	return rejected.finish(summary.Unwritten)
}
