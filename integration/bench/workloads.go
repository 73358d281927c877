//go:build unix

package main

import (
	"fmt"
	"strings"
)

// workload is some rules and their input. Every row has a card and then numbers.
type workload struct {
	name     string
	rules    func(scale) string
	payments func(events int, s scale) []payment
	expected func([]payment, scale) output
}

var workloads = []*workload{filter, window, sequence, absence, thousandRules}

var (
	filter = &workload{"filter", func(scale) string {
		return `@name('Dear') select card, amount from Payment(amount >= 9900);`
	}, shopping, expectFilter}

	window = &workload{"window", func(s scale) string {
		return fmt.Sprintf(`@name('Spree') select card, count(*) as payments, sum(amount) as spent from Payment#time(%d msec)
			group by card having count(*) >= 12 and sum(amount) > 70000;`, s.millis(60))
	}, shopping, expectWindow}

	sequence = &workload{"sequence", func(s scale) string {
		return fmt.Sprintf(`@name('Hijack') select p.card as card, o.amount as amount from pattern [every p=Payment(kind = 'probe')
			-> (c=Payment(kind = 'change', card = p.card) -> o=Payment(kind = 'cashout', card = p.card)) where timer:within(%d msec)];`, s.millis(60))
	}, shopping, expectSequence}

	absence = &workload{"absence", func(s scale) string {
		return fmt.Sprintf(`@name('Unsettled') select h.card as card, h.amount as amount from pattern [every h=Payment(kind = 'auth')
			-> (timer:interval(%d msec) and not Payment(kind = 'capture', card = h.card))];`, s.millis(30))
	}, settling, expectAbsence}

	thousandRules = merchantRules(1000)
)

// generalWorkloads give the rows of two others, but read a variable, which the engine's fastest forms do not allow.
var generalWorkloads = []*workload{
	withVariable(window, "int least = 0", "group by", "where merchant >= least group by"),
	withVariable(absence, "int patience = 30000", "30000 msec", "patience msec"),
}

func withVariable(w *workload, variable, old, changed string) *workload {
	rules := func(s scale) string {
		return "create variable " + variable + ";\n" + strings.Replace(w.rules(s), old, changed, 1)
	}
	return &workload{w.name + "-general", rules, w.payments, w.expected}
}

// liveInWindow is how many events the window workload holds at scale 1.
const liveInWindow = 60_000 * eventsPerMilli

// merchantRules has a filter for each of the first n merchants.
func merchantRules(n int) *workload {
	rules := func(scale) string {
		var text strings.Builder
		for merchant := range n {
			fmt.Fprintf(&text, "@name('Watch%d') select card, amount from Payment(merchant = %[1]d and amount >= 9000);\n", merchant)
		}
		return text.String()
	}
	expected := func(payments []payment, _ scale) output {
		return expectWhere(payments, func(p payment) bool { return int(p.merchant) < n && p.amount >= 9000 })
	}
	return &workload{fmt.Sprint("rules-", n), rules, shopping, expected}
}
