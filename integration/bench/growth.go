//go:build unix

package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"insitu/internal/base/site"
	"insitu/internal/format/eventfile"
	"insitu/internal/run"
)

// measureGrowth compares insitu's cost on a larger task with that on a smaller one.
func measureGrowth(ctx context.Context, s *settings) error {
	fmt.Println("\nCPU time for the larger task, divided by that for the smaller.\n\n| Growth | Workload | Ratio | Target |\n|---|---|---|---|")
	for _, w := range []*workload{window, sequence, absence} {
		if !s.chose(w) {
			continue
		}
		if err := growEventsAndKeys(ctx, s, w); err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
	}
	if s.chose(thousandRules) {
		return growRules(ctx, s)
	}
	return nil
}

func printGrowth(what, name string, larger, smaller []outcome, most float64) {
	ratios := costRatios(larger, smaller)
	fmt.Printf("| %s | %s | %s | %s |\n", what, name, ratios, atMost(ratios.median(), most))
}

func growEventsAndKeys(ctx context.Context, s *settings, w *workload) error {
	few := s.sizeOf(w) / 6
	var contestants []contestant
	for _, task := range []struct {
		scale  scale
		events int
	}{{0.1, few}, {1, few}, {10, few}, {1, 10 * few}} {
		program, err := stretched(w, task.scale).compile()
		if err != nil {
			return err
		}
		// The timing starts once the engine's state has reached its full size.
		filling := int(task.scale.millis(66)) * eventsPerMilli
		t, err := record(w.generate(filling+task.events, task.scale))
		if err != nil {
			return err
		}
		defer t.free()
		contestants = append(contestants, playing(program, t, filling))
	}
	outcomes, err := s.measure(ctx, w.name+"-growth", contestants...)
	if err != nil {
		return err
	}
	printGrowth("ten times the events", w.name, outcomes[3], outcomes[1], 11)
	printGrowth("10,000 to 100,000 cards", w.name, outcomes[1], outcomes[0], 2)
	printGrowth("100,000 to 1,000,000 cards", w.name, outcomes[2], outcomes[1], 2)
	return nil
}

// stretched returns the workload with its periods at a scale.
func stretched(w *workload, s scale) *workload {
	periods := strings.NewReplacer("30 sec", fmt.Sprint(s.millis(30), " msec"), "60 sec", fmt.Sprint(s.millis(60), " msec"))
	longer := *w
	longer.epl = periods.Replace(w.epl)
	return &longer
}

// growRules times what `insitu run` does: it compiles the rules, reads a JSON file and writes the detections.
func growRules(ctx context.Context, s *settings) error {
	dir, err := os.MkdirTemp("", "insitu-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	size := s.sizeOf(thousandRules) / 2
	path := filepath.Join(dir, "payments.jsonl")
	err = writeBuffered(path, func(out *bufio.Writer) {
		for _, p := range shopping(size, 1).payments {
			fmt.Fprintf(out, `{"@type":"Payment","@time":%d,"card":%q,"kind":%q,"merchant":%d,"amount":%d}`+"\n", p.time, cardName(p.card), kindNames[p.kind], p.merchant, p.amount)
		}
	})
	if err != nil {
		return err
	}
	var contestants []contestant
	for _, w := range []*workload{merchantRules(1), thousandRules} {
		judge := w.generate(size, 1).judge
		contestants = append(contestants, judge.checked(w.name, func() (outcome, error) { return runFile(ctx, w, path) }))
	}
	outcomes, err := s.measure(ctx, thousandRules.name+"-growth", contestants...)
	if err == nil {
		printGrowth("1 to 1,000 rules, in `run`", thousandRules.name, outcomes[1], outcomes[0], 2)
	}
	return err
}

func runFile(ctx context.Context, w *workload, path string) (o outcome, err error) {
	var detections bytes.Buffer
	runtime.GC()
	o.cpu, err = timed(func() error {
		program, err := w.compile()
		if err == nil {
			_, err = run.Run(ctx, program, []eventfile.Input{{Site: site.Default, Path: path}}, run.Options{Output: &detections})
		}
		return err
	})
	for lines := json.NewDecoder(&detections); err == nil && lines.More(); {
		var row struct {
			Card   string
			Amount float64
		}
		err = lines.Decode(&row)
		o.add(row.Card, int32(row.Amount))
	}
	return o, err
}
