// Command savings prints what each strategy sends over the WAN, and checks each one's detections against one engine's.
package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"

	"insitu/integration/internal/profiling"
	"insitu/internal/base/diag"
	"insitu/internal/format/queryfile"
	"insitu/internal/lang"
	"insitu/internal/run"
	"insitu/internal/testkit/workloads"
	"insitu/internal/trial/simulate"
	"insitu/optimizer/planning"
)

// The least that central must send, as a multiple of auto, at the usual size.
var targets = map[string]float64{"fraud": 100, "takeover": 50, "velocity": 50, "variance": 20, "payments": 4, "office": 4}

// mostOverPush is the most that auto may send, as a multiple of the cheaper of push and central.
const mostOverPush = 1.05

// mostOverShare is the most that busiestHome may be.
const mostOverShare = 2

func main() {
	var recipe workloads.Recipe
	flag.IntVar(&recipe.Events, "events", 0, "events in each workload (default a million, and 300,000 under a whole rule set)")
	flag.Uint64Var(&recipe.Seed, "seed", 1, "of the workloads")
	flag.StringVar(&recipe.From, "from", "", "a `folder` with another generator of the first four workloads")
	profile := flag.String("cpuprofile", "", "write a CPU profile to `FILE`")
	flag.Parse()
	if err := profiling.During(*profile, func() error { return printTable(recipe, flag.Args()) }); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func printTable(recipe workloads.Recipe, names []string) (failures error) {
	if len(names) == 0 {
		names = slices.Concat(workloads.Saving, workloads.Sets, workloads.Hopeless)
	}
	fmt.Print("| workload | `auto` chose | detections | `central` | `push` | `auto` | `central` / `auto` | `auto` / `push` | busiest home |\n|---|---|--:|--:|--:|--:|--:|--:|--:|\n")
	for _, name := range names {
		if err := compare(context.Background(), recipe, name); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", name, err))
		}
	}
	return failures
}

func compare(ctx context.Context, recipe workloads.Recipe, name string) error {
	dir, err := os.MkdirTemp("", "insitu-savings-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	isUsual := recipe.Events == 0
	recipe.Events = cmp.Or(recipe.Events, workloads.UsualEvents(name))
	w, err := recipe.Write(name, dir)
	if err != nil {
		return err
	}
	reports, err := simulateEach(ctx, w, "central", "push", "auto")
	if err != nil {
		return err
	}
	central, push, auto := reports[0].WANBytes, reports[1].WANBytes, reports[2].WANBytes
	var chosen []string
	for _, s := range reports[2].Versions[0].Statements {
		if !slices.Contains(chosen, string(s.Strategy)) {
			chosen = append(chosen, string(s.Strategy))
		}
	}
	saving, overPush := float64(central)/float64(auto), float64(auto)/float64(push)
	fmt.Printf("| %s | %s | %d | %d | %d | %d | %.1f | %.3f | %.2f |\n", name, strings.Join(chosen, ", "), reports[2].Detections, central, push, auto, saving, overPush, busiestHome(reports[2]))
	if isUsual && saving < targets[name] || float64(auto) > mostOverPush*float64(min(push, central)) {
		return errors.New("it sends too much")
	}
	if busiestHome(reports[2]) > mostOverShare {
		return errors.New("one site does too much of the work")
	}
	return nil
}

// busiestHome returns the most that a site's part of the homes' events is, as a multiple of its part of all events.
func busiestHome(r *simulate.Report) (most float64) {
	var all float64
	for _, events := range r.HomedAt {
		all += float64(events)
	}
	for site, events := range r.HomedAt {
		most = max(most, float64(events)/all*float64(r.Events)/float64(r.EventsAt[site]))
	}
	return most
}

func simulateEach(ctx context.Context, w *workloads.Workload, strategies ...string) (reports []*simulate.Report, _ error) {
	sources, err := queryfile.Read([]string{w.Rules})
	if err != nil {
		return nil, err
	}
	program, err := lang.Compile(sources, lang.Options{})
	if err != nil {
		return nil, err
	}
	network, err := os.ReadFile(w.Network)
	if err != nil {
		return nil, err
	}
	var want bytes.Buffer
	if _, err := run.Run(ctx, program, w.Inputs, run.Options{Output: &want}); err != nil {
		return nil, err
	}
	for _, strategy := range strategies {
		var got bytes.Buffer
		request := planning.Request{Queries: sources, Network: diag.Source{Name: w.Network, Text: string(network)}, Strategy: strategy}
		report, err := simulate.Run(ctx, w.Inputs, simulate.Options{Request: request, Output: &got})
		if err != nil {
			return nil, err
		}
		if !bytes.Equal(got.Bytes(), want.Bytes()) {
			return nil, fmt.Errorf("under %s the detections differ from those of one engine", strategy)
		}
		reports = append(reports, report)
	}
	return reports, nil
}
