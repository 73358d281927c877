//go:build unix

package main

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"
	"syscall"
	"time"
)

// leastRound is the CPU time for which a short run is repeated, to make one round of it.
const leastRound = 400 * time.Millisecond

// outcome is what one run has given, and what it has cost.
type outcome struct {
	output
	cpu time.Duration
}

// A contestant does the same work at each call.
type contestant func() (outcome, error)

// repeated returns a contestant that runs for at least leastRound, and gives the mean cost of a run.
func repeated(run contestant) contestant {
	return func() (o outcome, err error) {
		var total, runs time.Duration
		for total < leastRound {
			o, err = run()
			if err != nil {
				return o, err
			}
			total += o.cpu
			runs++
		}
		o.cpu = total / runs
		return o, nil
	}
}

// interleave has the contestants take turns, so that a slow spell of the machine hits all. It returns each one's outcomes.
func interleave(ctx context.Context, rounds int, contestants ...contestant) ([][]outcome, error) {
	outcomes := make([][]outcome, len(contestants))
	for range rounds {
		for i, run := range contestants {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			o, err := run()
			if err != nil {
				return nil, err
			}
			outcomes[i] = append(outcomes[i], o)
		}
	}
	return outcomes, nil
}

// timed returns the CPU time that the whole process spends on some work, so garbage collection counts.
func timed(work func() error) (time.Duration, error) {
	before := cpuTime()
	err := work()
	return cpuTime() - before, err
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// sample has one figure for each round.
type sample []float64

func (s sample) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

func (s sample) String() string {
	return fmt.Sprintf("%.2f (%.2f to %.2f)", s.median(), slices.Min(s), slices.Max(s))
}

func (s sample) geometricMean() float64 {
	product := 1.0
	for _, figure := range s {
		product *= figure
	}
	return math.Pow(product, 1/float64(len(s)))
}

// nanosPerEvent prints the cost of an event in some runs.
func nanosPerEvent(events int, outcomes []outcome) string {
	var s sample
	for _, o := range outcomes {
		s = append(s, float64(o.cpu)/float64(events))
	}
	return fmt.Sprintf("%.0f (%.0f to %.0f)", s.median(), slices.Min(s), slices.Max(s))
}

// costRatios divides the costs of two contestants, round by round.
func costRatios(above, below []outcome) (s sample) {
	for i := range above {
		s = append(s, above[i].cpu.Seconds()/below[i].cpu.Seconds())
	}
	return s
}

func atLeast(figure, target float64) string { return verdict("at least", target, figure >= target) }
func atMost(figure, target float64) string  { return verdict("at most", target, figure <= target) }

func verdict(bound string, target float64, met bool) string {
	if met {
		return fmt.Sprintf("%s %g: met", bound, target)
	}
	return fmt.Sprintf("%s %g: MISSED", bound, target)
}
