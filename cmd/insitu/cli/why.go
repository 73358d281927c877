package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"insitu/cmd/insitu/internal/explain"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/format/eventfile"
	"insitu/internal/format/eventjson"
	"insitu/internal/memory"
	"insitu/internal/run"
	"insitu/internal/term/progress"
	"insitu/internal/why"
	"insitu/topics/client"
)

type whyFlags struct {
	id, rule string
	where    []string
	from, to timeFlag
	asJSON   bool

	query   queryFlags
	loads   loadFlags
	options run.Options
	timeout *time.Duration
}

func (a *app) whyCommand() *cobra.Command {
	f := &whyFlags{}
	cmd := &cobra.Command{
		Use:   "why (-c CONFIG | -q QUERY [SITE=]EVENTS...) (--id ID | --rule NAME --where FIELD=VALUE)",
		Short: "Explain a detection, or why a rule did not fire",
		Long: `With --id, print the events behind a detection, the part that each has played in the
rule, the values that were tested, the rows that were read and the waits that ran out.

With --rule and --where, print what the rule did with the events that have that value,
and how near it came to firing.

The rule is run again, over the sites' logs or over the files. Nothing is written to Kafka.`,
		Example: `  insitu why -c insitu.yaml --id 9f0c5e1b7a3d42e8b6c1d0a4f5e27318
  insitu why -c insitu.yaml --id 9f0c5e1b7a3d42e8b6c1d0a4f5e27318 --json > case.jsonl
  insitu why -q rules.epl events.jsonl --rule Velocity --where card=4711`,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.id, "id", "", "explain the detection whose @id is `ID`")
	flags.StringVar(&f.rule, "rule", "", "follow events through the rule with this `NAME`")
	flags.StringArrayVar(&f.where, "where", nil, "follow the events that have `FIELD=VALUE`; repeat it for several that must all hold")
	flags.Var(&f.from, "from", "follow the events from TIME on (default: all in files, and a deployment's last day)")
	flags.Var(&f.to, "to", "follow the events before TIME; with --id and files, run the clock on to it")
	flags.BoolVar(&f.asJSON, "json", false, "print only the input events, as lines that insitu run can read")
	flags.Int("state-limit", ir.DefaultStateLimit, "the most events and partial matches that one statement may keep, as a number `N`")
	f.query.register(cmd)
	f.loads.register(cmd)
	registerFormat(cmd, &f.options.Input)
	f.timeout = registerTimeout(cmd, 10*time.Second)
	registerHere(cmd)
	onDeployment := configured(cmd, commandLog(a.stderr, slog.LevelWarn), func(ctx context.Context, d *client.Deployment, _ []string) error {
		return a.answer(f, func(bar *progress.Bar) (*why.Explanation, error) { return a.askDeployment(ctx, f, d, bar) })
	}).RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch hasFiles := len(f.query.paths)+len(args) > 0; {
		case hasFiles == flags.Changed("config"):
			return errors.New("name either a deployment with -c, or rules with -q and their event files")
		case !hasFiles:
			return onDeployment(cmd, args)
		}
		f.options.StateLimit, _ = flags.GetInt("state-limit") // it is registered above
		return a.answer(f, func(bar *progress.Bar) (*why.Explanation, error) { return a.askFiles(cmd.Context(), f, args, bar) })
	}
	return cmd
}

func (f *whyFlags) check() error {
	switch {
	case (f.id == "") == (f.rule == ""):
		return errors.New("give either --id ID, or --rule NAME with --where FIELD=VALUE")
	case f.id != "" && (f.where != nil || f.from.set):
		return errors.New("--where and --from go with --rule, and not with --id")
	case f.rule != "" && f.where == nil:
		return errors.New("--rule needs --where FIELD=VALUE, to say which events you mean")
	case f.from.set && f.to.set && f.from.millis >= f.to.millis:
		return fmt.Errorf("--to, %s, must be after --from, %s", eventjson.FormatTime(f.to.millis), eventjson.FormatTime(f.from.millis))
	}
	return nil
}

func (a *app) answer(f *whyFlags, ask func(*progress.Bar) (*why.Explanation, error)) error {
	if err := f.check(); err != nil {
		return err
	}
	bar := progress.New(a.stderr, "replaying")
	x, err := ask(bar)
	bar.Clear()
	if err != nil {
		return err
	}
	text := []byte(x.String())
	if f.asJSON {
		text = bytes.Join(append(x.Lines, nil), []byte("\n"))
	}
	if _, err := a.stdout.Write(text); err != nil {
		return fmt.Errorf("cannot write the explanation: %w", err)
	}
	for _, note := range x.Notes {
		fmt.Fprintln(a.stderr, "insitu:", why.Printable(note))
	}
	return nil
}

func (a *app) askDeployment(ctx context.Context, f *whyFlags, d *client.Deployment, bar *progress.Bar) (*why.Explanation, error) {
	e := &explain.Explainer{Deployment: d, Plugins: a.plugins, Timeout: *f.timeout, Progress: bar.Set}
	if f.id != "" {
		return e.Detection(ctx, f.id)
	}
	where, err := why.ParseWhere(f.where)
	if err != nil {
		return nil, err
	}
	return e.Inquire(ctx, f.rule, where, f.from.optional(), f.to.optional())
}

func (a *app) askFiles(ctx context.Context, f *whyFlags, args []string, bar *progress.Bar) (*why.Explanation, error) {
	h, err := a.historyOfFiles(ctx, f, args, bar)
	if err != nil {
		return nil, err
	}
	if f.id == "" {
		q := &why.Question{Rule: f.rule, From: *cmp.Or(f.from.optional(), new(event.MinTime)), To: *cmp.Or(f.to.optional(), new(event.MaxTime)), Since: event.MinTime}
		if q.Where, err = why.ParseWhere(f.where); err != nil {
			return nil, err
		}
		return h.Inquire(ctx, q)
	}
	record, err := h.Find(ctx, f.id, *cmp.Or(f.to.optional(), new(event.MinTime)))
	if err != nil {
		return nil, err
	}
	if record == nil {
		return nil, fmt.Errorf("no detection has the @id %q; an id also depends on the sites' names, so name the files as run had them", f.id)
	}
	return h.Explain(ctx, record)
}

func (a *app) historyOfFiles(ctx context.Context, f *whyFlags, args []string, bar *progress.Bar) (*why.History, error) {
	program, _, err := a.compile(&f.query)
	if err != nil {
		return nil, err
	}
	inputs, err := eventfile.ParseInputs(args)
	switch {
	case err != nil:
		return nil, err
	case len(inputs) == 0:
		return nil, errors.New("no events: name the files that the rules have run on")
	case eventfile.Live(inputs):
		return nil, errors.New("why reads its events several times, so save the pipe to a file first")
	}
	options := f.options
	if options.Loads, err = a.readLoads(ctx, &f.loads, program, options.Input, options.StateLimit); err != nil {
		return nil, err
	}
	rejected := &rejections{out: bar.Above(a.stderr)}
	options.Input.Reject, options.Input.Note, options.Input.Progress = rejected.add, rejected.note, bar.Set
	h := why.OfFiles(program, inputs, options)
	h.Memory = memory.ForRun()
	return h, nil
}
