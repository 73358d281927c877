//go:build unix

package main

import (
	"fmt"
	"slices"
)

// output sums up rows, in a way that does not depend on their order. Output.java does the same.
type output struct{ rows, digest int64 }

func (o *output) add(card string, numbers ...int64) {
	var digest int64
	for i := range len(card) {
		digest = 31*digest + int64(card[i])
	}
	for _, n := range numbers {
		digest = 1_000_003*digest + n
	}
	o.rows, o.digest = o.rows+1, o.digest+digest*digest
}

// checked returns a contestant that fails unless its output is the one expected.
func checked(name string, run contestant, want output) contestant {
	return func() (outcome, error) {
		o, err := run()
		if err == nil && (o.output != want || want.rows == 0) {
			err = fmt.Errorf("%s gave %d rows with the digest %d, and should give %d with %d", name, o.rows, o.digest, want.rows, want.digest)
		}
		return o, err
	}
}

// The functions below work out each workload's rows with no engine, up to the time of the last event.

func timeOf(i int) int64 { return int64(i / eventsPerMilli) }

func expectWhere(payments []payment, passes func(payment) bool) (o output) {
	for _, p := range payments {
		if passes(p) {
			o.add(cardName(p.card), int64(p.amount))
		}
	}
	return o
}

func expectFilter(payments []payment, _ scale) output {
	return expectWhere(payments, func(p payment) bool { return p.amount >= 9900 })
}

// expectWindow has a row for each arrival, and one for each card that loses events at an instant.
func expectWindow(payments []payment, s scale) (o output) {
	counts, sums := make([]int64, s.cards()), make([]int64, s.cards())
	report := func(card int32) {
		if counts[card] >= 12 && sums[card] > 70_000 {
			o.add(cardName(card), counts[card], sums[card])
		}
	}
	oldest := 0
	var losers []int32
	for i, p := range payments {
		for losers = losers[:0]; timeOf(oldest)+s.millis(60) <= timeOf(i); oldest++ {
			gone := payments[oldest]
			counts[gone.card], sums[gone.card] = counts[gone.card]-1, sums[gone.card]-int64(gone.amount)
			if !slices.Contains(losers, gone.card) {
				losers = append(losers, gone.card)
			}
		}
		for _, card := range losers {
			report(card)
		}
		counts[p.card], sums[p.card] = counts[p.card]+1, sums[p.card]+int64(p.amount)
		report(p.card)
	}
	return o
}

func expectSequence(payments []payment, s scale) (o output) {
	probed, changed := make([][]int64, s.cards()), make([][]int64, s.cards()) // the times of the probes
	for i, p := range payments {
		switch p.kind {
		case probe:
			probed[p.card] = append(probed[p.card], timeOf(i))
		case change:
			changed[p.card], probed[p.card] = append(changed[p.card], probed[p.card]...), nil
		case cashout:
			for _, began := range changed[p.card] {
				if timeOf(i) < began+s.millis(60) {
					o.add(cardName(p.card), int64(p.amount))
				}
			}
			changed[p.card] = nil
		}
	}
	return o
}

// expectAbsence goes backwards, so that it knows each card's next capture.
func expectAbsence(payments []payment, s scale) (o output) {
	end := timeOf(len(payments) - 1)
	nextCapture := slices.Repeat([]int64{end}, s.cards())
	for i, p := range slices.Backward(payments) {
		if p.kind == capture {
			nextCapture[p.card] = timeOf(i)
		} else if p.kind == auth && timeOf(i)+s.millis(30) <= nextCapture[p.card] {
			o.add(cardName(p.card), int64(p.amount))
		}
	}
	return o
}
