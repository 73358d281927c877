package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"insitu/internal/connector"
	"insitu/internal/lang"
	"insitu/internal/lang/diag"
	"insitu/internal/plan"
	"insitu/internal/runner"
	"insitu/internal/simulate"
	"insitu/optimizer"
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
	alerts []byte
	*simulate.Report
}

// Run deploys the rules twice, as planned and centralised, and checks both against one engine.
func Run(ctx context.Context, options Options) error {
	dir, err := os.MkdirTemp("", "insitu-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	inputs, err := WriteCalls(dir, options.Calls, options.Seed)
	if err != nil {
		return err
	}
	fmt.Fprintf(options.Output, "Mobile fraud: two days of made-up calls at %d sites, each with its own embedded Kafka broker.\n", len(sites))
	request := optimizer.Request{
		Queries: []diag.Source{{Name: "fraud.epl", Text: Rules}},
		Network: diag.Source{Name: "network.csv", Text: Network},
	}
	var outcomes [2]outcome
	for i, strategy := range []string{"auto", string(plan.Central)} {
		var alerts bytes.Buffer
		request.Strategy = strategy
		settings := simulate.Options{Request: request, Output: &alerts}
		if options.Progress != nil {
			settings.Input.Progress = func(done, total int64) { options.Progress(int64(i)*total+done, int64(len(outcomes))*total) }
		}
		report, err := simulate.Run(ctx, inputs, settings)
		if err != nil {
			return err
		}
		outcomes[i] = outcome{alerts.Bytes(), report}
	}
	reference, err := oneEngine(ctx, request.Queries, inputs)
	if err != nil {
		return err
	}
	return present(options.Output, outcomes[0], outcomes[1], reference)
}

func oneEngine(ctx context.Context, sources []diag.Source, inputs []connector.Input) ([]byte, error) {
	program, err := lang.Compile(sources, lang.Options{})
	if err != nil {
		return nil, err
	}
	var alerts bytes.Buffer
	_, err = runner.Run(ctx, program, inputs, runner.Options{Output: &alerts})
	return alerts.Bytes(), err
}

// verify names the first alert that differs.
func verify(strategy string, alerts, reference []byte) error {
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
