//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"insitu/integration/internal/peers"
	"insitu/internal/base/ir"
)

// The targets: how many times Esper's rate insitu should have, and what share of its heap.
const (
	eachTarget     = 2
	meanTarget     = 4
	paymentsTarget = 3
	heapTarget     = 0.5
)

// comparison is the table of insitu beside its peers.
type comparison struct {
	*settings
	rulesFile, eventsFile string
	ratios                sample // over Esper, for each usual workload
	heaps                 string // the lines of the table of memory
}

// race is a workload that is ready to run.
type race struct {
	*workload
	program *ir.Program
	tape    *tape
}

// compareEngines runs each workload on one thread, in insitu and in the peers.
func compareEngines(ctx context.Context, s *settings) error {
	dir, err := os.MkdirTemp("", "insitu-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	c := &comparison{settings: s, rulesFile: filepath.Join(dir, "rules.epl"), eventsFile: filepath.Join(dir, "events")}
	fmt.Print("\nNanoseconds of CPU time for each event.\n\n")
	fmt.Println("| Workload | Events | Rows | insitu | Peer | Its cost | Its warm-ups | Ratio | Target |\n|---|---|---|---|---|---|---|---|---|")
	var failures error
	for _, w := range slices.Concat(usualWorkloads, windowEdits, sequenceEdits) {
		if !s.chose(w) || ctx.Err() != nil {
			continue
		}
		if err := c.run(ctx, w); err != nil {
			fmt.Printf("| %s | | FAILED | | | | | | |\n", w.name)
			failures = errors.Join(failures, fmt.Errorf("%s: %w", w.name, err))
		}
	}
	if len(c.ratios) == len(usualWorkloads) {
		mean := c.ratios.geometricMean()
		fmt.Printf("| geometric mean | | | | %s | | | %.2f | %s |\n", peers.Esper.Name, mean, atLeast(mean, meanTarget))
	}
	if c.heaps != "" {
		fmt.Print("\nMiB by which all events grow the live heap.\n\n")
		fmt.Print("| Workload | insitu | Esper | Ratio | Target |\n|---|---|---|---|---|\n", c.heaps)
	}
	return errors.Join(failures, ctx.Err())
}

func (c *comparison) run(ctx context.Context, w *workload) error {
	program, err := w.compile()
	if err != nil {
		return err
	}
	t, err := record(w.generate(c.sizeOf(w), 1))
	if err != nil {
		return err
	}
	defer t.free()
	r := race{w, program, t}
	if c.alone {
		return c.runAlone(ctx, r)
	}
	if err := errors.Join(os.WriteFile(c.rulesFile, []byte(w.epl), 0o600), t.write(c.eventsFile, program)); err != nil {
		return err
	}
	if err := c.runEsper(ctx, r); err != nil {
		return err
	}
	if w == sequence {
		return c.runFlink(ctx, r)
	}
	return nil
}

func (r race) insitu() contestant { return playing(r.program, r.tape, 0) }

func (r race) measuresHeap() bool { return r.workload == window || r.workload == allPayments }

// ourColumns begins a line of the table.
func (r race) ourColumns(ours []outcome) string {
	events := len(r.tape.entries)
	return fmt.Sprintf("| %s | %d | %d | %s |", r.name, events, r.tape.want.rows, nanosPerEvent(events, ours))
}

func (c *comparison) runAlone(ctx context.Context, r race) error {
	outcomes, err := c.measure(ctx, r.name, r.insitu())
	if err != nil {
		return err
	}
	fmt.Println(r.ourColumns(outcomes[0]), "| | | | |")
	if !r.measuresHeap() {
		return nil
	}
	ours, err := heapGrowth(r.program, r.tape)
	c.heaps += fmt.Sprintf("| %s | %.1f | | | |\n", r.name, mebibytes(ours))
	return err
}

// runEsper gives each workload a JVM of its own, which compiles for it alone.
func (c *comparison) runEsper(ctx context.Context, r race) error {
	h, err := startHarness(ctx, peers.Esper, c.cache, c.eventsFile, c.rulesFile)
	if err != nil {
		return err
	}
	defer h.close()
	esper := r.tape.checked(h.Name, h.play)
	warmUps, err := h.warmUp(esper)
	if err != nil {
		return err
	}
	outcomes, err := c.measure(ctx, r.name, r.insitu(), esper)
	if err != nil {
		return err
	}
	ratio := costRatios(outcomes[1], outcomes[0]).median()
	target := atLeast(ratio, eachTarget)
	if r.workload == allPayments {
		target = atLeast(ratio, paymentsTarget)
	}
	r.print(h, outcomes, warmUps, target)
	if slices.Contains(usualWorkloads, r.workload) {
		c.ratios = append(c.ratios, ratio)
	}
	if r.measuresHeap() {
		return c.compareHeaps(r, h)
	}
	return nil
}

// runFlink warms up once, and has at most three rounds, as each is long.
func (c *comparison) runFlink(ctx context.Context, r race) error {
	h, err := startHarness(ctx, peers.Flink, c.cache, c.eventsFile)
	if err != nil {
		return err
	}
	defer h.close()
	flink := r.tape.checked(h.Name, h.play)
	if _, err := flink(); err != nil {
		return err
	}
	outcomes, err := interleave(ctx, min(c.rounds, 3), r.insitu(), flink)
	if err != nil {
		return err
	}
	r.print(h, outcomes, "1", "")
	return nil
}

func (r race) print(h *harness, outcomes [][]outcome, warmUps, target string) {
	ours, theirs := outcomes[0], outcomes[1]
	cost := nanosPerEvent(len(r.tape.entries), theirs)
	fmt.Printf("%s %s | %s | %s | %s | %s |\n", r.ourColumns(ours), h.Name, cost, warmUps, costRatios(theirs, ours), target)
}

func (c *comparison) compareHeaps(r race, h *harness) error {
	ours, err := heapGrowth(r.program, r.tape)
	if err != nil {
		return err
	}
	var theirs int64
	if err := h.ask("heap", &theirs); err != nil {
		return err
	}
	ratio := float64(ours) / float64(theirs)
	c.heaps += fmt.Sprintf("| %s | %.1f | %.1f | %.2f | %s |\n", r.name, mebibytes(ours), mebibytes(theirs), ratio, atMost(ratio, heapTarget))
	return nil
}

func mebibytes(bytes int64) float64 { return float64(bytes) / (1 << 20) }
