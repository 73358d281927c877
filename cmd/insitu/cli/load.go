package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"insitu/cmd/insitu/internal/loading"
	"insitu/internal/base/ir"
	"insitu/internal/format/eventfile"
	"insitu/internal/format/eventjson"
	"insitu/internal/lang"
	"insitu/internal/run/load"
	"insitu/topics/client"
)

// A loadCall is one run of load.
type loadCall struct {
	into, site, timezone string
	at                   timeFlag
	timeout              *time.Duration
	file                 load.Options
}

func (a *app) loadCommand() *cobra.Command {
	var call loadCall
	cmd := &cobra.Command{
		Use:   "load -c CONFIG --into TABLE FILE",
		Short: "Replace the rows of a table or a named window with those of a file",
		Long: `Replace the rows of a table or a named window with those of a file, or of standard
input (-), in one step at one event time. That time is printed.

The file has no times, and any format that event files may have. If a line is bad,
nothing changes. The command returns when the rows are in force or, with
clock: event, when the site has taken them.`,
		Example: `  insitu load -c insitu.yaml --into Blocked blocked.csv
  insitu load -c insitu.yaml --into Rates --at 2031-01-01T00:00:00Z --skip-column comment rates.csv`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give one file with all the rows, or - for standard input")
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&call.into, "into", "", "`NAME` of the table or named window")
	flags.StringVar(&call.site, "site", "", "`NAME` of the site whose input takes the load (default the control site)")
	flags.Var(&call.at, "at", "event `TIME` at which the rows take effect (default as soon as they can)")
	flags.StringVar(&call.timezone, "timezone", "", "IANA `ZONE` of the file's dates that have no offset (default the deployment's)")
	registerSkip(cmd, &call.file.Skip)
	registerSpelling(cmd, &call.file.Input)
	call.timeout = flags.Duration("timeout", time.Minute, "how long to wait for the brokers, the site and the rules, each as a `DURATION`")
	registerHere(cmd)
	return configured(cmd, commandLog(a.stderr, slog.LevelWarn), func(ctx context.Context, d *client.Deployment, args []string) error {
		err := a.load(ctx, d, &call, args[0])
		if errors.Is(err, loading.ErrUnconfirmed) {
			fmt.Fprintln(a.stderr, "insitu:", err)
			return errIncomplete
		}
		return err
	})
}

func (a *app) load(ctx context.Context, d *client.Deployment, call *loadCall, path string) error {
	target, err := a.findTarget(ctx, d, call)
	if err != nil {
		return err
	}
	if call.timezone != "" {
		noRules, err := lang.Compile(nil, lang.Options{Timezone: call.timezone})
		if err != nil {
			return err
		}
		call.file.Input.Zone = noRules.Zone
	}
	call.file.Input.Stdin = a.stdin
	call.file.StateLimit = d.Config.StateLimit
	rows, err := load.Read(ctx, target.Program, target.Store, path, call.file)
	if err != nil {
		return fmt.Errorf("nothing was loaded: %w", err)
	}
	outcome, err := target.Write(ctx, rows, loading.Options{At: call.at.optional(), Patience: *call.timeout, Note: call.file.Input.Note})
	if err != nil {
		return err
	}
	count := counted(rows.Rows, "row")
	if outcome.InForce {
		fmt.Fprintf(a.stderr, "insitu: loaded %s into %s %s, through site %s\n", count, call.into, loading.When(outcome.Time), target.Site)
	} else {
		fmt.Fprintf(a.stderr, "insitu: site %s has taken %s for %s; the load takes effect %s, once events or clock lines have moved time past that\n",
			target.Site, count, call.into, loading.When(outcome.Time))
	}
	_, err = fmt.Fprintln(a.stdout, eventjson.FormatTime(outcome.Time))
	return err
}

func (a *app) findTarget(ctx context.Context, d *client.Deployment, call *loadCall) (*loading.Target, error) {
	if call.into == "" {
		return nil, errors.New("no table: name a table or a named window with --into")
	}
	if call.site != "" {
		err := d.CheckSite(call.site)
		if err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, *call.timeout)
	defer cancel()
	return loading.Find(ctx, d, a.plugins, call.into, call.site)
}

func registerSkip(cmd *cobra.Command, skip *[]string) {
	cmd.Flags().StringArrayVar(skip, "skip-column", nil, "`NAME` of a column to leave out of a load; repeat it for several")
}

// loadFlags are those by which run and simulate fill stores before the first event.
type loadFlags struct {
	args, skip []string
}

func (f *loadFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.args, "load", nil, "fill a table or named window before the first event, as `TABLE=FILE`; repeat it for several")
	registerSkip(cmd, &f.skip)
}

// readLoads reads the files with the settings of the event files, as far as those apply to rows.
func (a *app) readLoads(ctx context.Context, f *loadFlags, program *ir.Program, events eventfile.Options, stateLimit int) (loads []*load.Load, _ error) {
	input := eventfile.Options{Encoding: events.Encoding, Decimal: events.Decimal, Nulls: events.Nulls, Note: events.Note}
	input.Times = events.Times
	for _, arg := range f.args {
		name, path, _ := strings.Cut(arg, "=")
		if name == "" || path == "" {
			return nil, fmt.Errorf("--load %s: write TABLE=FILE", arg)
		}
		store, err := load.Find(program, name)
		if err != nil {
			return nil, fmt.Errorf("--load %s: %w", arg, err)
		}
		if store.Expires() {
			return nil, fmt.Errorf("--load %s: %s has a time window, and rows from before the first event would have no age: declare it with #keepall or #unique", arg, name)
		}
		if slices.ContainsFunc(loads, func(other *load.Load) bool { return other.Store == store }) {
			return nil, fmt.Errorf("--load names %s twice, and the second file would replace the first: put all rows in one file or folder", name)
		}
		rows, err := load.Read(ctx, program, store, path, load.Options{Input: input, Skip: f.skip, StateLimit: stateLimit})
		if err != nil {
			return nil, err
		}
		loads = append(loads, rows)
	}
	return loads, nil
}
