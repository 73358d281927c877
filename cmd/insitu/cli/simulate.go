package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"insitu/internal/base/ir"
	"insitu/internal/format/eventfile"
	"insitu/internal/term/progress"
	"insitu/internal/trial/simulate"
	"insitu/schemas/plan"
)

func (a *app) simulateCommand() *cobra.Command {
	var flags planFlags
	var until timeFlag
	var adapters adaptersFlag
	var changes changeFlags
	var loads loadFlags
	var reportPath string
	var options simulate.Options
	cmd := &cobra.Command{
		Use:   "simulate -q QUERY [--network FILE] SITE=EVENTS...",
		Short: "Run a whole deployment over event files, and print what run prints",
		Long: `Run a whole deployment over event files: a Kafka broker and a processor for each
site, with real transactions and sockets. It prints what run prints.

Without --network, the sites of the files are a full mesh.`,
		Example: `  insitu simulate -q rules.epl north=north.jsonl south=south.jsonl
  insitu simulate -q rules.epl --network network.csv --shards 4 --report report.json site1=a.csv site2=b.csv
  insitu simulate -q old.epl --apply 2015-01-02=new.epl north=north.jsonl south=south.jsonl`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			options.Until = until.optional()
			if options.Request, options.Input.Program, err = a.request(&flags); err != nil {
				return err
			}
			options.Policy = flags.config.Residency
			applied, err := a.changes(&changes, flags.query.timezone)
			if err != nil {
				return err
			}
			for _, change := range applied {
				options.Changes = append(options.Changes, simulate.Change{At: change.At, Queries: change.Queries, Network: change.Network})
			}
			if applied != nil && adapters.on {
				return errors.New("--adapters cannot go with --apply, since producers and consumers belong to one rule set; name the event files instead")
			}
			options.Warm, options.DrainLimit = changes.warm, changes.drainMillis()
			options.Loads, err = a.readLoads(cmd.Context(), &loads, options.Input.Program, options.Input, max(0, options.StateLimit))
			if err != nil {
				return err
			}
			if err := checkPseudonyms([]*ir.Program{options.Input.Program}, options.Loads, options.Residency.Pseudonyms); err != nil {
				return err
			}
			return a.simulateFiles(cmd.Context(), &adapters, args, options, reportPath)
		},
	}
	flags.register(cmd)
	adapters.register(cmd)
	loads.register(cmd)
	changes.register(cmd)
	cmd.Flags().BoolVar(&options.Adapt, "adapt", false, "let the controller change the plan as the rates in the files drift")
	registerFormat(cmd, &options.Input)
	registerUntil(cmd, &until)
	cmd.Flags().StringSliceVar(&options.Brokers, "brokers", nil, "use the Kafka cluster at `HOST:PORT` for all sites; what is created there is deleted again")
	cmd.Flags().StringVar(&reportPath, "report", "", "write the counts, the bytes on each link and the plan to `FILE`, as JSON")
	cmd.Flags().IntVar(&options.StateLimit, "state-limit", ir.DefaultStateLimit, "the most that one statement may keep in one shard, as a number `N`")
	return cmd
}

func (a *app) simulateFiles(ctx context.Context, adapters *adaptersFlag, args []string, options simulate.Options, reportPath string) error {
	if options.StateLimit < 1 {
		return fmt.Errorf("--state-limit is %d, but must be at least 1", options.StateLimit)
	}
	if len(args) == 0 && len(options.Input.Program.Producers) == 0 {
		return errors.New("no events: name one or more files, each as SITE=FILE")
	}
	inputs, err := eventfile.ParseInputs(args)
	if err != nil {
		return err
	}
	if info, err := os.Stat(filepath.Dir(reportPath)); err != nil || !info.IsDir() {
		return fmt.Errorf("cannot write the report: there is no folder %s", filepath.Dir(reportPath))
	}
	bar := progress.New(a.stderr, "simulating")
	rejected := rejections{out: bar.Above(a.stderr)}
	options.Log = commandLog(rejected.out, slog.LevelWarn)
	options.Warn = func(message string) { fmt.Fprintln(rejected.out, message) }
	options.Input.Stdin, options.Input.Reject, options.Input.Progress = a.stdin, rejected.add, bar.Set
	var report *simulate.Report
	err = adapters.run(options.Input.Program, inputs, bar.Above(a.stdout), rejected.out, func(inputs []eventfile.Input, output io.Writer) (err error) {
		options.Output = output
		report, err = simulate.Run(ctx, inputs, options)
		return err
	})
	if bar.Clear(); err != nil {
		return err
	}
	report.Unwritten += adapters.unwritten
	if err := writeReport(reportPath, report); err != nil {
		return fmt.Errorf("cannot write the report: %w", err)
	}
	if report.WANBytes > 0 && options.Strategy != string(plan.Central) {
		fmt.Fprintf(a.stderr, "insitu: %s crossed the WAN; --strategy central would send about %s, by an estimate\n",
			plan.Size(float64(report.WANBytes)), plan.Size(float64(report.CentralBytes)))
	}
	for _, name := range slices.Sorted(maps.Keys(report.Faults)) {
		fmt.Fprintf(a.stderr, "insitu: faults in statement %q: %d\n", name, report.Faults[name])
	}
	if report.Skipped > 0 {
		fmt.Fprintf(a.stderr, "insitu: skipped %s of types that no query declares; insitu run names them\n", counted(report.Skipped, "event"))
	}
	return rejected.finish(report.Unwritten)
}

func writeReport(path string, report *simulate.Report) error {
	if path == "" {
		return nil
	}
	var text bytes.Buffer
	if err := writeJSON(&text, report); err != nil {
		return err
	}
	return os.WriteFile(path, text.Bytes(), 0o666)
}
