package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"time"

	"github.com/go-faster/jx"
	"github.com/spf13/cobra"

	"insitu/internal/base/event"
	"insitu/internal/config"
	"insitu/internal/format/eventfile"
	"insitu/internal/format/eventjson"
	"insitu/internal/lang"
	"insitu/internal/term/progress"
	"insitu/topics/client"
)

// A production is one run of produce.
type production struct {
	site       string
	now, force bool
	timeout    *time.Duration
	input      eventfile.Options
	query      queryFlags
	throttle   eventfile.Throttle
	fellBehind bool
}

func (a *app) produceCommand() *cobra.Command {
	var p production
	cmd := &cobra.Command{
		Use:   "produce -c CONFIG --site NAME EVENTS...",
		Short: "Write event files to a site's input topic",
		Long: `Write event files, or standard input (-), to a site's input topic in time order.

Files are read as run reads them, to fit the types that -q declares or else those
of the deployment's rules. Events that are behind the site's clock count as late
events, and go only as fast as the site can take them beside its live ones.
If the first is further behind than correct_within, nothing is written.`,
		Example: `  insitu produce -c insitu.yaml --site north north.jsonl
  insitu produce -c insitu.yaml --site north --now --type Call --time-field start calls.csv.gz
  insitu produce -c insitu.yaml --site north --now --speed 1 north.jsonl`,
	}
	cmd.Flags().StringVar(&p.site, "site", "", "`NAME` of the site")
	cmd.Flags().BoolVar(&p.now, "now", false, "shift every @time by the same amount, so that the first event happens now")
	cmd.Flags().BoolVar(&p.force, "force", false, "write events even if they are too old, and will be dead letters")
	cmd.Flags().StringArrayVarP(&p.query.paths, "query", "q", nil, "query `FILE` whose types and producers say how the events are written (default the deployment's rules)")
	cmd.Flags().StringVar(&p.query.timezone, "timezone", "", "IANA `ZONE` of the events' times that have no offset (default the deployment's)")
	cmd.Flags().Func("speed", "keep the gaps between the events' times, `N` times as fast: 1 is real time", positive(&p.throttle.Speed))
	cmd.Flags().Func("rate", "write at most `N` records a second", positive(&p.throttle.Rate))
	registerFormat(cmd, &p.input)
	p.timeout = registerTimeout(cmd, time.Minute)
	return configured(cmd, commandLog(a.stderr, slog.LevelWarn), func(ctx context.Context, d *client.Deployment, args []string) error {
		if err := checkSiteFlag(d, p.site); err != nil {
			return err
		}
		if len(args) == 0 {
			return errors.New("no events: name one or more files, or - for standard input")
		}
		if err := a.learnRules(ctx, d, &p); err != nil {
			return err
		}
		var inputs []eventfile.Input
		for _, path := range args {
			inputs = append(inputs, eventfile.Input{Site: p.site, Path: path})
		}
		bar := progress.New(a.stderr, "producing")
		rejected := rejections{out: bar.Above(a.stderr)}
		p.input.Stdin, p.input.Reject, p.input.Progress = a.stdin, rejected.add, bar.Set
		p.input.Note, p.input.NoteNames, p.input.PassesLate = rejected.note, true, true
		written, err := p.run(ctx, d, inputs)
		if bar.Clear(); err != nil {
			return err
		}
		fmt.Fprintf(a.stderr, "insitu: wrote %s to %s\n", counted(written, "record"), d.Names.Input(p.site))
		return rejected.finish(0)
	})
}

func positive(into *float64) func(string) error {
	return func(text string) (err error) {
		if *into, err = strconv.ParseFloat(text, 64); err != nil || !(*into > 0) {
			return errors.New("give a number above 0")
		}
		return nil
	}
}

// rulesPatience bounds the search for the deployment's rules, since a site takes events while others are cut off.
const rulesPatience = 5 * time.Second

// learnRules sets the zone, and the program whose types the files are to fit, if there is one.
func (a *app) learnRules(ctx context.Context, d *client.Deployment, p *production) (err error) {
	p.query.timezone = cmp.Or(p.query.timezone, d.Config.Timezone)
	p.input.ForOtherZone = p.query.timezone != d.Config.Timezone
	options := lang.Options{Timezone: p.query.timezone, Plugins: a.plugins}
	noRules, err := lang.Compile(nil, options)
	if err != nil {
		return err
	}
	if p.input.Zone = noRules.Zone; len(p.query.paths) > 0 {
		p.input.Program, _, err = a.compile(&p.query)
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, min(*p.timeout, rulesPatience))
	defer cancel()
	// Without them, the connector says so of each file that might need them.
	if versions, _ := d.FindLedger(ctx); versions != nil {
		options.InForce = true
		p.input.Program, _ = lang.Compile(versions.Live().Sources(), options)
	}
	return nil
}

func (p *production) run(ctx context.Context, d *client.Deployment, inputs []eventfile.Input) (written int, err error) {
	reader, err := eventfile.Open(ctx, inputs, p.input)
	if err != nil {
		return 0, err
	}
	defer reader.Close()
	record, err := reader.Next()
	if errors.Is(err, io.EOF) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	bounded, cancel := context.WithTimeout(ctx, *p.timeout)
	defer cancel()
	producer, err := d.NewProducer(bounded, p.site)
	if err != nil {
		return 0, err
	}
	defer producer.Close()
	backlog := client.Backlog{Deployment: d, Producer: producer, Site: p.site}
	horizon, err := d.Horizon(bounded, p.site)
	if err != nil {
		return 0, err
	}
	shift, err := p.shift(d, horizon, record)
	for ; err == nil; record, err = reader.Next() {
		if err := p.pace(ctx, d, record.Time+shift); err != nil {
			return written, err
		}
		switch err := producer.Write(ctx, shifted(record, shift)); {
		case errors.Is(err, client.ErrTooLarge):
			p.input.Refuse(&record, err)
		case err != nil:
			return written, err
		default:
			written++
		}
		if record.Time+shift >= horizon.Time {
			continue
		}
		if err := backlog.Add(ctx, len(record.Data)); err != nil {
			return written, err
		}
	}
	if failure := producer.Flush(ctx); errors.Is(err, io.EOF) {
		return written, failure
	}
	return written, err
}

// pace waits for a record's turn, and says so if the waiting makes records late.
func (p *production) pace(ctx context.Context, d *client.Deployment, eventTime int64) error {
	if p.throttle.Speed == 0 && p.throttle.Rate == 0 {
		return nil
	}
	err := p.throttle.Wait(ctx, eventTime)
	if !p.fellBehind && !p.force && d.Config.Clock == config.WallClock && time.Since(time.UnixMilli(eventTime)) > d.Config.UsualLateness() {
		p.fellBehind = true
		p.input.Note("the events have fallen behind the wall clock by more than the lateness, and come late: send them faster, or set clock: event")
	}
	return err
}

// shift returns what to add to every time, or why the first record would be too old.
func (p *production) shift(d *client.Deployment, horizon client.Horizon, first event.Record) (int64, error) {
	switch {
	case p.now:
		return max(time.Now().UnixMilli(), horizon.Time) - first.Time, nil
	case p.force || first.Time+d.Config.Correctable().Milliseconds() >= horizon.Time:
		return 0, nil
	}
	clock, history := "its mark", "use a new deployment name with clock: event"
	if horizon.Wall {
		clock, history = "the wall clock, less the lateness", "set clock: event in the configuration, under a new name if the site has run"
	}
	return 0, fmt.Errorf(`nothing was written: %s:%d is further behind the clock than correct_within, %s, so it would be dead-lettered.
Its time is %s, and site %s is at %s (%s).
  To replay history, %s.
  To shift the times so that the first event happens now, add --now.
  To write the events as they are, add --force`,
		first.File, first.Line, d.Config.Correctable(), eventjson.FormatTime(first.Time), p.site, eventjson.FormatTime(horizon.Time), clock, history)
}

// shifted returns a record's JSON with its @time moved.
func shifted(record event.Record, by int64) []byte {
	if by == 0 {
		return record.Data
	}
	out := strconv.AppendInt([]byte(`{"`+eventjson.TimeKey+`":`), record.Time+by, 10)
	_ = jx.DecodeBytes(record.Data).Obj(func(d *jx.Decoder, key string) error { // the connector has checked the JSON
		value, err := d.Raw()
		if key != eventjson.TimeKey {
			out = append(append(eventjson.AppendString(append(out, ','), key), ':'), value...)
		}
		return err
	})
	return append(out, '}')
}
