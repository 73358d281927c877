//go:build integration && soak

package integration

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"insitu/integration/internal/wiretap"
	"insitu/schemas/plan"
)

// estimateFactor is the most that plan may be off, either way.
const estimateFactor = 1.5

// mostUnnamed is how long the status may overlook a dead site.
const mostUnnamed = 30 * time.Second

// mostAtRest is the bytes a second that a deployment may send at rest, by its number of sites.
var mostAtRest = map[int]float64{5: 500, 20: 2500}

// leastSavings are what the baseline must be as a multiple of the bytes sent, by rate and workload, for five sites.
var leastSavings = map[float64]map[string]float64{
	2300:  {"fraud": 10, "takeover": 10, "velocity": 10, "variance": 6, "payments": 3},
	20000: {"fraud": 50, "takeover": 50, "velocity": 50, "variance": 25},
}

// An outcome is what a trial has measured, after its warm-up.
type outcome struct {
	trial
	length       time.Duration
	events       int
	bill         wiretap.Bill
	lanes        wiretap.Lanes
	baseline     float64 // bytes for each event
	estimate     float64 // plan's bytes a second
	plans        []*plan.Plan
	isExact      bool
	latencies    []time.Duration // in order
	markInterval time.Duration
	unnamed      time.Duration // for how long a dead site was overlooked
}

func (o *outcome) perSecond(count int) float64 { return float64(count) / o.length.Seconds() }

func (o *outcome) sent() float64 { return o.perSecond(o.bill.Sum().Total()) }

func (o *outcome) central() float64 { return o.baseline * o.perSecond(o.events) }

func (o *outcome) percentile(percent int) time.Duration {
	return o.latencies[len(o.latencies)*percent/100].Round(time.Millisecond)
}

// strategies names those of each version, since the controller may change the plan.
func (o *outcome) strategies() string {
	var versions []string
	for _, p := range o.plans {
		var names []string
		for _, s := range p.Statements {
			names = append(names, string(s.Strategy))
		}
		slices.Sort(names)
		versions = append(versions, strings.Join(slices.Compact(names), ", "))
	}
	return strings.Join(versions, " then ")
}

// allowedLatency is a mark interval for each hop between sites.
func (o *outcome) allowedLatency() time.Duration {
	for _, p := range o.plans {
		if len(p.Domains) > 0 { // which also has a hop for its detections
			return 4 * o.markInterval
		}
		if len(p.Pulls) > 0 {
			return 3 * o.markInterval
		}
	}
	return o.markInterval
}

// misses lists the targets that were not met. Probes have none for bytes.
func (o *outcome) misses() []string {
	if o.isProbe() {
		return o.timeMisses()
	}
	return append(o.byteMisses(), o.timeMisses()...)
}

func (o *outcome) byteMisses() (misses []string) {
	if o.rate == 0 {
		most, isSet := mostAtRest[o.sites]
		if isSet && o.sent() > most {
			return []string{fmt.Sprintf("it sends %.0f bytes a second at rest, and may send %.0f", o.sent(), most)}
		}
		return nil
	}
	saving := o.central() / o.sent()
	least := leastSavings[o.rate][o.workload]
	if o.sites == 5 && saving < least {
		misses = append(misses, fmt.Sprintf("it saves %.1f times, and must save %.0f", saving, least))
	}
	factor := o.estimate / o.sent()
	if max(factor, 1/factor) > estimateFactor {
		misses = append(misses, fmt.Sprintf("plan estimates %.2f times the bytes that it sends", factor))
	}
	return misses
}

func (o *outcome) timeMisses() (misses []string) {
	if o.unnamed > mostUnnamed {
		misses = append(misses, fmt.Sprintf("a dead site is named after %s, and must be within %s", o.unnamed, mostUnnamed))
	}
	if len(o.latencies) == 0 {
		if o.isProbe() && o.rate > 0 {
			misses = append(misses, "it has timed no alert")
		}
		return misses
	}
	if o.percentile(50) > o.allowedLatency() {
		misses = append(misses, fmt.Sprintf("the median alert takes %s, and may take %s", o.percentile(50), o.allowedLatency()))
	}
	if o.workload == "bounded" && o.percentile(99) > probeBound {
		misses = append(misses, fmt.Sprintf("an alert takes %s under a bound of %s", o.percentile(99), probeBound))
	}
	return misses
}

func printOutcomes(outcomes []*outcome) {
	fmt.Print(`
Bytes a second between sites, both ways. The latency is from the end of the lateness until the alert can be read.

| workload | sites | events a second | strategy | sent | baseline | saving | events | requests | marks | detections | statuses | protocol | plan | plan / sent | alerts | median | 99th | as run |
|---|--:|--:|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|---|
`)
	for _, o := range outcomes {
		fmt.Print(o.row())
	}
	fmt.Println()
	for _, o := range outcomes {
		if o.workload == "dead" {
			fmt.Printf("A dead site was named after %s.\n\n", o.unnamed)
		}
	}
}

func (o *outcome) row() string {
	cells := []string{o.workload, fmt.Sprint(o.sites), fmt.Sprintf("%.0f", o.perSecond(o.events)), o.strategies(), fmt.Sprintf("%.0f", o.sent())}
	loaded := func(format string, value float64) string {
		if o.rate == 0 {
			return ""
		}
		return fmt.Sprintf(format, value)
	}
	cells = append(cells, loaded("%.0f", o.central()), loaded("%.3g", o.central()/o.sent()))
	sum := o.bill.Sum()
	for _, purpose := range wiretap.Purposes {
		cells = append(cells, fmt.Sprintf("%.0f", o.perSecond(sum.Bytes[purpose])))
	}
	cells = append(cells, loaded("%.0f", o.estimate), loaded("%.2f", o.estimate/o.sent()), fmt.Sprint(len(o.latencies)))
	if len(o.latencies) > 0 {
		cells = append(cells, o.percentile(50).String(), o.percentile(99).String())
	} else {
		cells = append(cells, "", "")
	}
	return fmt.Sprintf("| %s | %t |\n", strings.Join(cells, " | "), o.isExact)
}

// printBill lists the items, the dearest first.
func (o *outcome) printBill() {
	fmt.Printf("\nAll that passed in %s. The process at FROM has called the brokers of TO.\n\n", o.length)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "FROM\tTO\tAPI\tTOPIC\tPARTITION\tCARGO\tCALLS\tRECORDS\tMARKERS\tB/S\tBYTES\tOF WHICH")
	items := slices.SortedFunc(maps.Keys(o.bill), func(a, b wiretap.Item) int {
		return cmp.Or(cmp.Compare(o.bill[b].Total(), o.bill[a].Total()), cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)))
	})
	for _, item := range items {
		usage := o.bill[item]
		var split []string
		for _, purpose := range wiretap.Purposes {
			if usage.Bytes[purpose] > 0 {
				split = append(split, fmt.Sprint(purpose, " ", usage.Bytes[purpose]))
			}
		}
		_, topic, _ := strings.Cut(item.Topic, o.String()+".")
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\t%s\t", item.From, item.To, item.API.Name(), topic, item.Number, o.lanes[item.Partition])
		fmt.Fprintf(table, "%d\t%d\t%d\t", usage.Requests, usage.Records, usage.Markers)
		fmt.Fprintf(table, "%.1f\t%d\t%s\n", o.perSecond(usage.Total()), usage.Total(), strings.Join(split, ", "))
	}
	fmt.Fprintln(table)
	table.Flush()
}
