//go:build unix

package main

import (
	"embed"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"

	"insitu/internal/base/diag"
	"insitu/internal/base/ir"
	"insitu/internal/lang"
	"insitu/internal/testkit/workloads"
)

// workload is some rules and their input.
type workload struct {
	name     string
	epl      string
	proton   string // if there is one, insitu runs this network, and only Esper the EPL
	size     int    // the usual number of events
	generate func(size int, s scale) input
}

// input is events in time order, and what is known of their rows.
type input struct {
	events iter.Seq[workloads.Event]
	end    int64 // where the clock stops
	judge  judge
}

func (w *workload) compile() (*ir.Program, error) {
	source := diag.Source{Name: w.name + ".epl", Text: w.epl}
	if w.proton != "" {
		source = diag.Source{Name: w.name + ".json", Text: w.proton}
	}
	return lang.Compile([]diag.Source{source}, lang.Options{})
}

var usualWorkloads = slices.Concat(
	[]*workload{
		fromFile("filter", long, shopping, expectWhere(func(p payment) bool { return p.amount >= 9900 })),
		window,
		sequence,
		absence,
		thousandRules,
		fromFile("join", short, settling, expectJoin),
		fromFile("subquery", short, shopping, expectSubquery),
		fromFile("merge", short, shopping, expectMerge),
		fromFile("context", short, shopping, expectContext),
		fromFile("recognize", short, shopping, expectRecognize),
		fromFile("until", short, shopping, expectUntil),
		fromFile("proton-trend", short, shopping, expectProtonTrend),
		fromFile("proton-sequence", short, shopping, expectProtonSequence),
	},
	eachPaymentRule(),
	[]*workload{allPayments},
)

// The sizes of the workloads over traffic. Each outlasts its windows, so that events leave them too.
const (
	long  = 2_000_000
	short = 1_000_000
)

var (
	window        = fromFile("window", long, shopping, expectWindow)
	sequence      = fromFile("sequence", long, shopping, expectSequence)
	absence       = fromFile("absence", long, settling, expectAbsence)
	thousandRules = merchantRules(1000)
	allPayments   = overPayments("payments", workloads.PaymentRules)
)

//go:embed rules
var ruleFiles embed.FS

// fromFile has the rules in rules/NAME.epl, and in rules/NAME.json if that exists.
func fromFile(name string, size int, draw func(int, scale) *traffic, expected cardLoop) *workload {
	epl, _ := ruleFiles.ReadFile("rules/" + name + ".epl")
	proton, _ := ruleFiles.ReadFile("rules/" + name + ".json")
	return &workload{name, paymentSchema + string(epl), string(proton), size, overTraffic(draw, expected)}
}

func overTraffic(draw func(int, scale) *traffic, expected cardLoop) func(int, scale) input {
	return func(size int, s scale) input {
		t := draw(size, s)
		return input{t.events, t.end, byPlainLoop(expected.over(t))}
	}
}

// merchantRules has a filter for each of the first n merchants.
func merchantRules(n int32) *workload {
	var epl strings.Builder
	epl.WriteString(paymentSchema)
	for merchant := range n {
		fmt.Fprintf(&epl, "@name('Watch%d') select card, amount from Payment(merchant = %[1]d and amount >= 9000);\n", merchant)
	}
	expected := expectWhere(func(p payment) bool { return p.merchant < n && p.amount >= 9000 })
	return &workload{name: fmt.Sprint("rules-", n), epl: epl.String(), size: long, generate: overTraffic(shopping, expected)}
}

func overPayments(name, epl string) *workload {
	generate := func(size int, _ scale) input {
		events := workloads.Payments(size, 1)
		return input{events: slices.Values(events), end: events[len(events)-1].Time}
	}
	return &workload{name: name, epl: epl, size: 300_000, generate: generate}
}

var ruleName = regexp.MustCompile(`@name\('(\w+)'\)`)

// eachPaymentRule has a workload for each rule, with the declarations and the rules that feed it.
func eachPaymentRule() (alone []*workload) {
	blocks := strings.SplitAfter(workloads.PaymentRules, "\n\n")
	declarations, rules := blocks[0], blocks[1:]
	feeders := ""
	for _, rule := range rules {
		name := ruleName.FindStringSubmatch(rule)[1]
		if strings.Contains(rule, "insert into CardAlert") {
			feeders += rule
		}
		if strings.Contains(rule, "from CardAlert") {
			rule = feeders + rule
		}
		alone = append(alone, overPayments(name, declarations+rule))
	}
	return alone
}
