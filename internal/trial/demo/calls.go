// Package demo has two examples on a network of five sites: mobile fraud, and the security of offices. Their events are made up.
package demo

import (
	"bufio"
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"insitu/internal/format/eventfile"
)

// Rules are the fraud rules, in EPL.
//
//go:embed fraud.epl
var Rules string

// Network is FERARI's example network, as it was published.
//
//go:embed network.csv
var Network string

// Links is Network without its rates.
var Links = regexp.MustCompile(`events *;.*`).ReplaceAllString(Network, "")

// sites are those of Network, with their share of the calls.
var sites = []struct {
	name  string
	share int
}{{"cent1", 10}, {"site1", 10}, {"site2", 9}, {"site3", 9}, {"site4", 15}}

// The calls span two days from the start of 2015, UTC.
const (
	start = 1_420_070_400_000
	span  = 48 * hour
	hour  = int64(time.Hour / time.Millisecond)
)

const (
	callsPerSubscriber = 10
	callsPerFraudster  = 10_000
	homePrefix         = "385"
)

var (
	premiumPrefixes = []string{"960", "232", "252"}
	pricePlans      = []string{"prepaid", "flat", "business"}
)

type call struct {
	time             int64
	site, subscriber int
	outgoing         bool
	prefix           string
	seconds          int
}

// WriteCalls writes SITE.jsonl for each site into dir, in time order, and
// returns those files. Besides the given number of ordinary calls there are
// the bursts of at least one fraudster a site. Equal arguments give equal files.
func WriteCalls(dir string, ordinary int, seed uint64) ([]eventfile.Input, error) {
	return writeCalls(dir, ordinary, seed, false)
}

// WriteDriftingCalls is WriteCalls, but half of all calls move: to cent1 and site4 in the second third of the time,
// and to site1 in the last. So the cheapest place to gather them is site1, then cent1, then site1 again.
func WriteDriftingCalls(dir string, ordinary int, seed uint64) ([]eventfile.Input, error) {
	return writeCalls(dir, ordinary, seed, true)
}

func writeCalls(dir string, ordinary int, seed uint64, drifting bool) ([]eventfile.Input, error) {
	g := generator{rand.New(rand.NewPCG(seed, 0)), max(ordinary/callsPerSubscriber, 1)}
	calls := make([]call, ordinary)
	for i := range calls {
		calls[i] = g.ordinaryCall()
	}
	for i := range max(ordinary/callsPerFraudster, len(sites)) {
		calls = append(calls, g.burst(g.subscribers+i, i%len(sites))...)
	}
	for i := 0; drifting && i < len(calls); i++ {
		const cent1, site1, site4 = 0, 1, 4
		switch c := &calls[i]; (c.time - start) * 3 / span {
		case 1:
			c.site = []int{cent1, site4, c.site, c.site}[g.IntN(4)]
		case 2:
			c.site = []int{site1, c.site}[g.IntN(2)]
		}
	}
	slices.SortStableFunc(calls, func(a, b call) int { return cmp.Compare(a.time, b.time) })
	inputs := make([]eventfile.Input, len(sites))
	for i, site := range sites {
		inputs[i] = eventfile.Input{Site: site.name, Path: filepath.Join(dir, site.name+".jsonl")}
		if err := g.write(inputs[i].Path, calls, i); err != nil {
			return nil, fmt.Errorf("cannot write the calls: %w", err)
		}
	}
	return inputs, nil
}

type generator struct {
	*rand.Rand
	subscribers int
}

// siteOf spreads numbers over the sites by their shares.
func siteOf(n int) int {
	for site := 0; ; site = (site + 1) % len(sites) {
		if n -= sites[site].share; n < 0 {
			return site
		}
	}
}

// allShares is the sum of the sites' shares.
const allShares = 53

// roam returns the home site, but one time in five any site.
func (g generator) roam(home int) int {
	if g.IntN(5) == 0 {
		return siteOf(g.IntN(allShares))
	}
	return home
}

// ordinaryCall lasts about a minute and a half. Three in a hundred go to a premium prefix.
func (g generator) ordinaryCall() call {
	subscriber := g.IntN(g.subscribers)
	c := call{
		time: start + g.Int64N(span), site: g.roam(siteOf(subscriber % allShares)), subscriber: subscriber,
		outgoing: g.IntN(3) > 0, prefix: homePrefix, seconds: 1 + int(math.Exp(4.5+1.1*g.NormFloat64())),
	}
	if g.IntN(100) < 3 {
		c.prefix = premiumPrefixes[g.IntN(len(premiumPrefixes))]
	}
	return c
}

// burst is a fraudster's day: long premium calls, from several sites.
func (g generator) burst(subscriber, home int) []call {
	const length = 20 * hour
	begin, prefix := start+g.Int64N(span-length), premiumPrefixes[g.IntN(len(premiumPrefixes))]
	calls := make([]call, 8+g.IntN(9))
	for i := range calls {
		calls[i] = call{
			time: begin + g.Int64N(length), site: g.roam(home), subscriber: subscriber,
			outgoing: true, prefix: prefix, seconds: 2_500 + g.IntN(4_500),
		}
	}
	return calls
}

func number(subscriber int) string { return fmt.Sprintf("%s91%07d", homePrefix, subscriber) }

const callLine = `{"@type":"CallPOPDWH","@time":%[1]d,"object_id":%[2]d,"billed_msisdn":"%[3]s","calling_number":"%[3]s",` +
	`"called_number":"%[4]s%08[5]d","other_party_tel_number_prefix":"%[4]s","call_direction":"%[6]s","call_cell_id":%[7]d,` +
	`"call_start_date":%[12]d,"conversation_duration":%[8]d,"total_call_charge_amount":%.2[9]f,"price_plan":"%[10]s","tap_related":%[11]t}` + "\n"

func (g generator) write(path string, calls []call, site int) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	for _, c := range calls {
		if c.site == site {
			_, _ = out.Write(g.appendLine(out.AvailableBuffer(), c, c.time)) // Flush reports a failure
		}
	}
	return errors.Join(out.Flush(), file.Close())
}

// appendLine appends the event of a call that is recorded at a time.
func (g generator) appendLine(b []byte, c call, recorded int64) []byte {
	direction, perMinute := "I", 1.5
	if c.outgoing {
		direction = "O"
	}
	if c.prefix == homePrefix {
		perMinute = 0.2
	}
	return fmt.Appendf(b, callLine, recorded, g.Int64N(1<<40), number(c.subscriber), c.prefix, g.IntN(100_000_000), direction,
		g.IntN(20_000), c.seconds, float64(c.seconds)/60*perMinute, pricePlans[c.subscriber%len(pricePlans)], g.IntN(20) == 0, c.time)
}
