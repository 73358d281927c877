//go:build unix

package main

import "slices"

// The functions here work out the rows of the rules in the folder rules, with no engine.

// A cardLoop adds the rows of one card, from its name and its payments.
type cardLoop func(o *output, t *traffic, card string, history []payment)

func (loop cardLoop) over(t *traffic) (o output) {
	for card, history := range t.histories() {
		loop(&o, t, cardName(int32(card)), history)
	}
	return o
}

// since returns the payments after a time.
func since(history []payment, time int64) []payment {
	for len(history) > 0 && history[0].time <= time {
		history = history[1:]
	}
	return history
}

// before returns the payments before a time.
func before(history []payment, time int64) []payment {
	return history[:len(history)-len(since(history, time-1))]
}

// first returns the index of the first payment of a kind, or -1.
func first(history []payment, kind int32) int {
	return slices.IndexFunc(history, func(p payment) bool { return p.kind == kind })
}

func only(history []payment, kind int32) []payment {
	return slices.DeleteFunc(slices.Clone(history), func(p payment) bool { return p.kind != kind })
}

func total(history []payment) (sum int32) {
	for _, p := range history {
		sum += p.amount
	}
	return sum
}

func expectWhere(passes func(payment) bool) cardLoop {
	return func(o *output, _ *traffic, card string, history []payment) {
		for _, p := range history {
			if passes(p) {
				o.add(card, p.amount)
			}
		}
	}
}

// expectWindow has a row for each arrival, and one for each instant at which the card loses events.
func expectWindow(o *output, t *traffic, card string, history []payment) {
	period := t.millis(60)
	report := func(live []payment) {
		if len(live) >= 12 && total(live) > 70_000 {
			o.add(card, int32(len(live)), total(live))
		}
	}
	for i, p := range history {
		report(since(history[:i+1], p.time-period))
		leaves := p.time + period
		leavesFirst := i == 0 || history[i-1].time < p.time
		if leavesFirst && leaves <= t.end {
			report(since(before(history, leaves), p.time))
		}
	}
}

// following returns the payments that come after the one at i, and within some seconds of it.
func (t *traffic) following(history []payment, i, seconds int) []payment {
	return before(history[i+1:], history[i].time+t.millis(seconds))
}

// hijack finds the first change, and the first cash-out after it.
func hijack(history []payment) (changed, cashed payment, found bool) {
	c := first(history, change)
	if c < 0 {
		return changed, cashed, false
	}
	o := first(history[c:], cashout)
	if o < 0 {
		return changed, cashed, false
	}
	return history[c], history[c+o], true
}

func expectSequence(o *output, t *traffic, card string, history []payment) {
	for i, p := range history {
		if p.kind != probe {
			continue
		}
		if _, cashed, found := hijack(t.following(history, i, 60)); found {
			o.add(card, cashed.amount)
		}
	}
}

func expectAbsence(o *output, t *traffic, card string, history []payment) {
	for i, p := range history {
		due := p.kind == auth && p.time+t.millis(30) <= t.end
		if due && first(t.following(history, i, 30), capture) < 0 {
			o.add(card, p.amount)
		}
	}
}

func expectJoin(o *output, t *traffic, card string, history []payment) {
	captures := only(history, capture)
	for _, held := range only(history, auth) {
		for _, taken := range captures {
			apart := max(taken.time-held.time, held.time-taken.time)
			if apart < t.millis(30) && taken.amount > held.amount+8000 {
				o.add(card, held.amount, taken.amount)
			}
		}
	}
}

func expectSubquery(o *output, t *traffic, card string, history []payment) {
	for i, p := range history {
		if p.kind != cashout {
			continue
		}
		bought := only(since(history[:i], p.time-t.millis(60)), buy)
		if p.amount*int32(len(bought)) > 2*total(bought) {
			o.add(card, p.amount)
		}
	}
}

func expectMerge(o *output, _ *traffic, card string, history []payment) {
	var payments, spent int32
	for _, p := range history {
		if p.kind != cashout {
			payments++
			spent += p.amount
		} else if spent > 45_000 {
			o.add(card, payments, spent)
		}
	}
}

func expectContext(o *output, _ *traffic, card string, history []payment) {
	for i := range history {
		spent := total(history[max(i-4, 0) : i+1])
		if spent > 38_000 {
			o.add(card, spent)
		}
	}
}

func expectRecognize(o *output, _ *traffic, card string, history []payment) {
	var lead payment // the last one that is no purchase
	var purchases int32
	for _, p := range history {
		if p.kind == buy {
			purchases++
			continue
		}
		if lead.kind == probe && purchases > 0 && p.kind == cashout && p.amount > lead.amount {
			o.add(card, purchases, p.amount)
		}
		lead = p
		purchases = 0
	}
}

func expectUntil(o *output, t *traffic, card string, history []payment) {
	for i, p := range history {
		if p.kind != probe {
			continue
		}
		next := t.following(history, i, 60)
		end := first(next, cashout)
		if end < 0 {
			continue
		}
		if bought := only(next[:end], buy); len(bought) >= 2 {
			o.add(card, total(bought), next[end].amount)
		}
	}
}

func expectProtonTrend(o *output, _ *traffic, card string, history []payment) {
	begin := 0
	for i, p := range history {
		if i > begin && p.amount <= history[i-1].amount {
			begin = i
		}
		if i-begin == 4 {
			o.add(card, history[begin].amount, p.amount)
			begin = i + 1
		}
	}
}

func expectProtonSequence(o *output, t *traffic, card string, history []payment) {
	var closes int64
	for i, p := range history {
		if p.kind != probe || p.time < closes {
			continue
		}
		closes = p.time + t.millis(60)
		if changed, cashed, found := hijack(t.following(history, i, 60)); found {
			o.add(card, changed.amount, cashed.amount)
		}
	}
}
