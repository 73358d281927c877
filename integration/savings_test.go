//go:build integration && soak

package integration

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"insitu/integration/internal/wiretap"
	"insitu/internal/testkit/workloads"
	"insitu/schemas/plan"
	"insitu/topics/kafka"
)

var (
	liveWorkloads = flag.String("workloads", "", "of TestSavings: some of fraud,takeover,velocity,variance,payments,office and the probes filter,push,pull,bounded,dead")
	liveRates     = flag.String("rates", "", "of TestSavings, in events a second, such as 0,2,200,2300,20000")
	liveSites     = flag.Int("sites", 0, "of TestSavings (default 5)")
	liveLength    = flag.Duration("length", 0, "how long each case of TestSavings is measured (default 30s; 60s at rest, 110s for a whole rule set, 15s for a probe)")
	liveWarmUp    = flag.Duration("warm-up", 0, "how long it runs before that (default 12s; 3s for a probe)")
	liveUnsampled = flag.Bool("unsampled", false, "apply the rules of TestSavings without a sample, and leave the rest to the controller")
	liveVerbose   = flag.Bool("verbose", false, "list the bytes and requests of TestSavings by sites, API, topic and partition")
)

// probeBound is the latency that the probe "bounded" asks for.
const probeBound = 900 * time.Millisecond

// Probes time the alerts of one strategy. Each is an edit of takeover's rule, and gets attacks at any rate.
// The probe "dead" ends by killing a site, and times how soon the status names it.
var probes = map[string]struct{ old, new string }{
	"filter":  {`(?s)@name.*`, "@name('Reset') select account from PasswordReset;"},
	"push":    {`@name`, "@strategy('push') @name"},
	"pull":    {`@name`, "@strategy('pull') @name"},
	"bounded": {`@name`, fmt.Sprintf("@latency('%s') @name", probeBound)},
	"dead":    {},
}

// A trial is one case of TestSavings.
type trial struct {
	workload string
	rate     float64 // 0 is at rest, under the plan for the full rate
	sites    int
}

func (c trial) String() string { return fmt.Sprintf("%s-%.0f-%d", c.workload, c.rate, c.sites) }

func (c trial) isProbe() bool {
	_, found := probes[c.workload]
	return found
}

func (c trial) timing() (warmUp, length time.Duration) {
	switch {
	case c.isProbe():
		warmUp, length = 3*time.Second, 15*time.Second
	case c.rate == 0:
		warmUp, length = 12*time.Second, 60*time.Second // long enough for what a site does only now and then
	case slices.Contains(workloads.Sets, c.workload):
		warmUp, length = 12*time.Second, 110*time.Second // nearly all of it, since at first every key is new
	default:
		warmUp, length = 12*time.Second, 30*time.Second
	}
	return cmp.Or(*liveWarmUp, warmUp), cmp.Or(*liveLength, length)
}

func (c trial) usualRates() string {
	switch {
	case c.workload == "dead":
		return "0"
	case c.isProbe():
		return "2,2300"
	case slices.Contains(workloads.Sets, c.workload):
		return "2300"
	}
	return "0,2,200,2300,20000"
}

func chooseTrials(t *testing.T) (trials []trial) {
	for name := range strings.SplitSeq(cmp.Or(*liveWorkloads, "payments,office,fraud,takeover,velocity,variance,filter,push,pull,bounded,dead"), ",") {
		c := trial{workload: name, sites: cmp.Or(*liveSites, 5)}
		for text := range strings.SplitSeq(cmp.Or(*liveRates, c.usualRates()), ",") {
			rate, err := strconv.ParseUint(text, 10, 32)
			check(t, err)
			c.rate = float64(rate)
			trials = append(trials, c)
		}
	}
	if *liveWorkloads == "" && *liveRates == "" && *liveSites == 0 {
		trials = append(trials, trial{"takeover", 0, 20})
	}
	return trials
}

// TestSavings measures what live deployments send between their sites, on the wall clock and with default settings.
func TestSavings(t *testing.T) {
	l := &library{dir: t.TempDir(), written: map[string]*workloads.Workload{}, baselines: map[string]float64{}}
	var outcomes []*outcome
	for _, c := range chooseTrials(t) {
		t.Run(c.String(), func(t *testing.T) {
			o := c.run(t, l)
			outcomes = append(outcomes, o)
			if *liveVerbose {
				o.printBill()
			}
			fmt.Print(o.row())
		})
	}
	printOutcomes(outcomes)
	for _, o := range outcomes {
		for _, miss := range o.misses() {
			t.Errorf("%s: %s", o.trial, miss)
		}
	}
}

// source returns the workload whose events a trial plays.
func (c trial) source() string {
	if c.isProbe() {
		return "takeover"
	}
	return c.workload
}

// tape returns the events that the trial is planned for.
func (c trial) tape(t *testing.T, l *library, length time.Duration) *tape {
	rate := cmp.Or(c.rate, fullRate)
	p := l.tape(t, c.source(), rate, length)
	if probe, found := probes[c.workload]; found {
		p.rules = regexp.MustCompile(probe.old).ReplaceAllString(p.rules, probe.new)
		if rate <= attackRate {
			p.cues = nil
		}
		p.plantAttacks()
	}
	p.spread(c.sites)
	return p
}

func (c trial) run(t *testing.T, l *library) *outcome {
	warmUp, length := c.timing()
	o := &outcome{trial: c, length: length, lanes: wiretap.Lanes{}}
	p := c.tape(t, l, warmUp+length)
	if c.rate > 0 {
		o.baseline = l.baseline(t, c.source())
	}
	tap := wiretap.New(netip.MustParseAddrPort(shared))
	t.Cleanup(tap.Close)
	r, planned := deployTapped(t, c.String(), p, tap)
	o.estimate = planned.Estimate.Bytes
	if c.rate == 0 {
		p.cues = nil
	}

	alerts := observe(r)
	start := p.play(r)
	since, until := start.Add(warmUp), start.Add(p.length)

	o.isExact = isExact(t, r, p, start.UnixMilli())
	o.events = p.countFrom(warmUp)
	o.latencies = alerts.latencies(t, since, until, r.leastLateness())
	o.markInterval = r.client.Config.MarkInterval
	for _, v := range r.ledger().Versions {
		o.lanes.Add(r.client.Names, v.Plan)
		o.plans = append(o.plans, v.Plan)
		t.Logf("version %d, after %s: %s", v.Version, time.UnixMilli(v.Proposed).Sub(start).Round(time.Second), v.Reason)
	}
	var err error
	o.bill, err = wiretap.Itemise(tap.Frames(), since, until, o.lanes)
	check(t, err)
	if c.workload == "dead" {
		o.unnamed = timeToNameADeadSite(r)
	}
	return o
}

// timeToNameADeadSite kills one, and waits until the status has a problem with it.
func timeToNameADeadSite(r *rig) time.Duration {
	site := r.sites[len(r.sites)-1]
	isNamed := func() bool {
		problems := r.status().Problems(time.Now(), 0)
		return strings.Contains(strings.Join(problems, "\n"), site)
	}
	if isNamed() {
		r.t.Fatalf("the status has a problem with %s while it runs:\n%s", site, r.status())
	}
	r.takeProcess(site).kill()
	killed := time.Now()
	for !isNamed() && time.Since(killed) < patience {
		time.Sleep(time.Second)
	}
	return time.Since(killed).Round(time.Second)
}

// deployTapped runs a tape's rules, planned on its events. Each site reaches the others through the tap.
func deployTapped(t *testing.T, name string, p *tape, tap *wiretap.Tap) (*rig, *plan.Summary) {
	dir := t.TempDir()
	sample := p.write(t, time.Now().UnixMilli())
	args := []string{"plan", "--json", "-q", writeFile(t, dir, "rules.epl", p.rules)}
	settings := ""
	if p.network != "" {
		network := writeFile(t, dir, "network.csv", p.network)
		args = append(args, "--network", network)
		settings = "network: " + network
	}
	planned := &plan.Summary{}
	check(t, json.Unmarshal([]byte(spawn(t, binary, append(args, sample...)...).finish(t, 0)), planned))

	others := slices.DeleteFunc(slices.Clone(p.sites), func(site string) bool { return site == planned.Control })
	r := newRigOf(t, name, settings, append([]string{planned.Control}, others...), func(viewer, site string) []string {
		if viewer == "" || viewer == site {
			return []string{shared}
		}
		address, err := tap.Listen(wiretap.Route{From: viewer, To: site})
		check(t, err)
		return []string{address}
	})
	var flags []string
	for _, file := range sample {
		flags = append(flags, "--sample", file)
	}
	if *liveUnsampled {
		flags = nil
	}
	r.startAll(p.rules, flags...)
	return r, planned
}

// isExact compares the detections with one engine's, up to the end of a tape that has been played.
func isExact(t *testing.T, r *rig, p *tape, start int64) bool {
	end := start + p.length.Milliseconds()
	isBeyond := func(line string) bool { return timeOf(t, line) >= end }
	got := slices.DeleteFunc(r.detections(end, true), isBeyond)
	slices.Sort(got)
	args := []string{"run", "-q", writeFile(t, r.dir, "rules.epl", p.rules), "--until", fmt.Sprint(end)}
	want := sortedLines(spawn(t, binary, append(args, p.write(t, start)...)...).finish(t, 0))
	want = slices.DeleteFunc(want, isBeyond)
	if slices.Equal(got, want) {
		return true
	}
	compare(t, got, want)
	return false
}

// An observer is a plain consumer at the control site, which notes when each alert could be read.
type observer struct {
	mu     sync.Mutex
	alerts []alert
}

type alert struct {
	line string
	read time.Time
}

func observe(r *rig) *observer {
	consumer, err := kgo.NewClient(kgo.SeedBrokers(shared), kgo.ConsumeTopics(r.client.Names.Detections()), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	check(r.t, err)
	r.t.Cleanup(consumer.Close)
	o := &observer{}
	go func() {
		for r.t.Context().Err() == nil {
			consumer.PollFetches(r.t.Context()).EachRecord(o.note)
		}
	}()
	return o
}

func (o *observer) note(record *kafka.Record) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.alerts = append(o.alerts, alert{string(record.Value), time.Now()})
}

// latencies returns, in order, how long after the end of its lateness each alert came, if that end lies between two times.
func (o *observer) latencies(t *testing.T, since, until time.Time, lateness time.Duration) (latencies []time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, a := range o.alerts {
		due := time.UnixMilli(timeOf(t, a.line)).Add(lateness)
		if due.After(since) && due.Before(until) {
			latencies = append(latencies, a.read.Sub(due))
		}
	}
	slices.Sort(latencies)
	return latencies
}

// leastLateness returns that of the site which now waits least.
func (r *rig) leastLateness() time.Duration {
	var all []int64
	for _, sequencer := range r.status().Tasks(0) {
		all = append(all, sequencer.Lateness)
	}
	return time.Duration(slices.Min(all)) * time.Millisecond
}
