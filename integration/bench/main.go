//go:build unix

// Command bench measures insitu beside its peers, as ratios within one run. It fails if an output is wrong.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"insitu/integration/internal/profiling"
)

type settings struct {
	events, rounds int
	cache          string
	parts          []string
	workloads      []string
	alone          bool
	profile        string
}

const leastEvents = 1000

func (s *settings) chose(w *workload) bool { return slices.Contains(s.workloads, w.name) }

func (s *settings) sizeOf(w *workload) int { return cmp.Or(s.events, w.size) }

// measure runs the rounds of some contestants. A profile covers only those, and not the making of the input.
func (s *settings) measure(ctx context.Context, name string, contestants ...contestant) (outcomes [][]outcome, err error) {
	path := ""
	if s.profile != "" {
		path = s.profile + "." + name
	}
	err = profiling.During(path, func() error {
		outcomes, err = interleave(ctx, s.rounds, contestants...)
		return err
	})
	return outcomes, err
}

// part is a benchmark that prints one table.
type part struct {
	name string
	run  func(context.Context, *settings) error
}

var parts = []part{{"engine", compareEngines}, {"edits", measureEdits}, {"growth", measureGrowth}}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := measureAll(ctx, parseFlags())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func parseFlags() *settings {
	s := &settings{}
	flag.IntVar(&s.events, "events", 0, "events in one run of a workload, in place of its usual number")
	flag.IntVar(&s.rounds, "rounds", 3, "measured rounds of each contestant")
	flag.StringVar(&s.cache, "cache", filepath.Join(".cache", "bench"), "`DIR` for the peers' jars and classes")
	flag.BoolVar(&s.alone, "alone", false, "leave the peers out")
	flag.StringVar(&s.profile, "cpuprofile", "", "write a CPU profile of each workload's rounds to `PREFIX`.WORKLOAD")
	listFlag(&s.parts, "parts", parts, nil, func(p part) string { return p.name })
	listFlag(&s.workloads, "workloads", usualWorkloads, slices.Concat(windowEdits, sequenceEdits), func(w *workload) string { return w.name })
	flag.Parse()
	given := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { given[f.Name] = true })
	if given["workloads"] && !given["parts"] {
		s.parts = []string{"engine"}
	}
	return s
}

// listFlag declares a flag that chooses among named things, and by default takes the usual ones.
func listFlag[T any](chosen *[]string, name string, usual, others []T, nameOf func(T) string) {
	var all []string
	for _, thing := range slices.Concat(usual, others) {
		all = append(all, nameOf(thing))
	}
	*chosen = all[:len(usual)]
	flag.Func(name, "some of `"+strings.Join(all, ",")+"`", func(text string) error {
		*chosen = strings.Split(text, ",")
		if i := slices.IndexFunc(*chosen, func(one string) bool { return !slices.Contains(all, one) }); i >= 0 {
			return fmt.Errorf("there is no %q", (*chosen)[i])
		}
		return nil
	})
}

func measureAll(ctx context.Context, s *settings) error {
	if s.rounds < 1 || s.events != 0 && s.events < leastEvents {
		return fmt.Errorf("give at least 1 round and %d events", leastEvents)
	}
	fmt.Printf("%s, %s/%s, %d cores. Medians of %d rounds, with the lowest and the highest.\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), s.rounds)
	for _, p := range parts {
		if !slices.Contains(s.parts, p.name) {
			continue
		}
		if err := p.run(ctx, s); err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
	}
	return nil
}
