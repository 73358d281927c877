package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sync/errgroup"

	"insitu/internal/base/diag"
	"insitu/internal/format/eventfile"
	"insitu/internal/lang"
	"insitu/internal/run"
	"insitu/internal/trial/simulate"
	"insitu/optimizer/planning"
	"insitu/schemas/plan"
)

// ErrDiffers reports that a deployment did not detect what one engine does.
var ErrDiffers = errors.New("the sites and one engine disagree")

// Options are the settings of the demo.
type Options struct {
	Calls    int // besides the fraudsters'
	Seed     uint64
	Output   io.Writer
	Progress func(done, total int64) // may be nil
}

// outcome is what a deployment detected, and at what cost.
type outcome struct {
	alerts, reference []byte // the second are one engine's
	*simulate.Report
}

// A comparison has the outcomes of one set of rules under its own plan, and with all events sent to one site.
type comparison struct{ planned, central outcome }

// outcomes are all that the demo shows.
type outcomes struct {
	calls, offices comparison
	adapting       outcome
}

// driftingCalls is enough for the controller to see the drift, and few enough to be quick.
const driftingCalls = 24_000

// The offices have so many events for each call, up to a most.
const officeEventsPerCall, mostOfficeEvents = 6, 300_000

var (
	fraudSource  = diag.Source{Name: "fraud.epl", Text: Rules}
	officeSource = diag.Source{Name: "office.epl", Text: OfficeRules}
)

// Run deploys two sets of rules as planned and centralised, and one adapting to calls that move. It checks each against one engine.
func Run(ctx context.Context, options Options) error {
	dir, err := os.MkdirTemp("", "insitu-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	fmt.Fprintf(options.Output, "Mobile fraud: two days of made-up calls at %d sites, each with its own embedded Kafka broker.\n", len(sites))
	var shown outcomes
	group, ctx := errgroup.WithContext(ctx)
	inFolder := func(job func(dir string) error) {
		group.Go(func() error {
			own, err := os.MkdirTemp(dir, "")
			if err != nil {
				return err
			}
			return job(own)
		})
	}
	inFolder(func(dir string) error {
		inputs, err := WriteCalls(dir, options.Calls, options.Seed)
		if err == nil {
			shown.calls, err = compare(ctx, fraudSource, inputs, nil)
		}
		return err
	})
	inFolder(func(dir string) error {
		inputs, err := WriteOffices(dir, min(officeEventsPerCall*options.Calls, mostOfficeEvents), options.Seed)
		if err == nil {
			shown.offices, err = compare(ctx, officeSource, inputs, options.Progress)
		}
		return err
	})
	inFolder(func(dir string) error {
		inputs, err := WriteDriftingCalls(dir, driftingCalls, options.Seed)
		if err != nil {
			return err
		}
		settings := simulation(fraudSource, "auto")
		settings.Adapt = true
		adapting, err := deploy(ctx, inputs, nil, settings)
		if err == nil {
			shown.adapting = adapting[0]
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return present(options.Output, shown)
}

func simulation(rules diag.Source, strategy string) simulate.Options {
	return simulate.Options{Request: planning.Request{
		Queries: []diag.Source{rules}, Network: diag.Source{Name: "network.csv", Text: Network}, Strategy: strategy,
	}}
}

func compare(ctx context.Context, rules diag.Source, inputs []eventfile.Input, progress func(done, total int64)) (comparison, error) {
	both, err := deploy(ctx, inputs, progress, simulation(rules, "auto"), simulation(rules, string(plan.Central)))
	if err != nil {
		return comparison{}, err
	}
	return comparison{planned: both[0], central: both[1]}, nil
}

// deploy runs each simulation over the inputs, and one engine too.
func deploy(ctx context.Context, inputs []eventfile.Input, progress func(done, total int64), simulations ...simulate.Options) (results []outcome, _ error) {
	reference, err := oneEngine(ctx, simulations[0].Queries, inputs)
	if err != nil {
		return nil, err
	}
	for i, settings := range simulations {
		var alerts bytes.Buffer
		settings.Output = &alerts
		if progress != nil {
			settings.Input.Progress = func(done, total int64) { progress(int64(i)*total+done, int64(len(simulations))*total) }
		}
		report, err := simulate.Run(ctx, inputs, settings)
		if err != nil {
			return nil, err
		}
		results = append(results, outcome{alerts.Bytes(), reference, report})
	}
	return results, nil
}

func oneEngine(ctx context.Context, sources []diag.Source, inputs []eventfile.Input) ([]byte, error) {
	program, err := lang.Compile(sources, lang.Options{})
	if err != nil {
		return nil, err
	}
	var alerts bytes.Buffer
	_, err = run.Run(ctx, program, inputs, run.Options{Output: &alerts})
	return alerts.Bytes(), err
}

// verify names the first alert that differs.
func (o outcome) verify(strategy string) error {
	alerts, reference := o.alerts, o.reference
	if bytes.Equal(alerts, reference) {
		return nil
	}
	for number := 1; ; number++ {
		got, want := cutLine(&alerts), cutLine(&reference)
		if got != want {
			return fmt.Errorf("%w, under the %s plan, at alert %d:\n  the sites:  %s  one engine: %s", ErrDiffers, strategy, number, got, want)
		}
	}
}

func cutLine(text *[]byte) string {
	for line := range bytes.Lines(*text) {
		*text = (*text)[len(line):]
		return string(line)
	}
	return "(no more)\n"
}
