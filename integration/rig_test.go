//go:build integration

package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"insitu/adaptation"
	"insitu/adaptation/status"
	"insitu/internal/base/event"
	"insitu/internal/config"
	"insitu/schemas/ledger"
	"insitu/topics/client"
	"insitu/topics/kafka"
)

// A rig is a deployment of real processes. Its first site is the control site.
type rig struct {
	t          testing.TB
	dir        string
	sites      []string
	clusters   map[string]cluster
	configs    map[string]string // as each site sees the others; under "", with no links between
	client     *client.Deployment
	plans      *client.Follower
	processes  map[string][]*process
	controller *process
	admins     map[string]*kadm.Client
}

// newRig has the sites without a cluster share the one broker. Only events move time, unless the settings say otherwise.
func newRig(t testing.TB, name, settings string, sites []string, clusters map[string]cluster) *rig {
	t.Helper()
	if !strings.Contains(settings, "clock:") {
		settings = "clock: event\n" + settings
	}
	settings = "session_timeout: 2s\nadapt: manual\nstart_timeout: 5m\n" + settings
	r := newRigOf(t, name, settings, sites, func(viewer, site string) []string {
		if clusters[site] == nil {
			return []string{shared}
		}
		return clusters[site].addresses(viewer)
	})
	r.clusters = clusters
	return r
}

// newRigOf changes no default but by the given settings. It asks where each site, and the viewer "", finds each site's brokers.
func newRigOf(t testing.TB, name, settings string, sites []string, brokers func(viewer, site string) []string) *rig {
	t.Helper()
	r := &rig{t: t, dir: t.TempDir(), sites: sites, configs: map[string]string{}, processes: map[string][]*process{}, admins: map[string]*kadm.Client{}}
	for _, viewer := range append([]string{""}, sites...) {
		text := fmt.Sprintf("name: %s\ncontrol: %s\n%s\nsites:\n", name, sites[0], settings)
		for _, site := range sites {
			list, _ := json.Marshal(brokers(viewer, site)) // strings always encode
			text += fmt.Sprintf("  %s: {brokers: %s}\n", site, list)
		}
		r.configs[viewer] = writeFile(t, r.dir, "at-"+viewer+".yaml", text)
	}
	c, err := config.Load(r.configs[""], nil)
	check(t, err)
	r.client = client.Open(c, slog.New(slog.DiscardHandler), nil)
	r.plans = r.client.FollowPlans(sites[0])
	t.Cleanup(func() { r.plans.Close(); r.client.Close() })
	return r
}

func (r *rig) context() context.Context {
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	r.t.Cleanup(cancel)
	return ctx
}

// insitu starts a command that reaches every broker directly.
func (r *rig) insitu(command string, args ...string) *process {
	r.t.Helper()
	return spawn(r.t, binary, append([]string{command, "-c", r.configs[""]}, args...)...)
}

func (r *rig) startSite(site string) {
	r.processes[site] = append(r.processes[site], spawn(r.t, binary, "site", "-c", r.configs[site], "--site", site))
}

func (r *rig) startController() {
	r.controller = spawn(r.t, binary, "control", "-c", r.configs[r.sites[0]])
}

// startAll runs the sites and a controller, with some rules.
func (r *rig) startAll(rules string, flags ...string) {
	r.t.Helper()
	for _, site := range r.sites {
		r.startSite(site)
	}
	r.startController()
	r.apply(rules, append(flags, "--wait")...).finish(r.t, 0)
}

// takeProcess removes a site's oldest process from the rig's books.
func (r *rig) takeProcess(site string) *process {
	p := r.processes[site][0]
	r.processes[site] = r.processes[site][1:]
	return p
}

func (r *rig) apply(rules string, flags ...string) *process {
	r.t.Helper()
	return r.insitu("apply", append([]string{"-q", writeFile(r.t, r.t.TempDir(), "rules.epl", rules), "--warm", "--prune", "--timeout", "3m"}, flags...)...)
}

func (r *rig) ledger() *ledger.Ledger {
	r.t.Helper()
	l, err := r.plans.Sync(r.context())
	check(r.t, err)
	return l
}

func (r *rig) awaitLedger(what string, met func(*ledger.Ledger) bool) *ledger.Ledger {
	r.t.Helper()
	l, err := r.plans.Await(r.context(), met)
	if err != nil {
		r.t.Fatalf("gave up waiting for %s: %v\n%s", what, err, r.status())
	}
	return l
}

func (r *rig) status() *status.Report {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), 30*pollInterval)
	defer cancel()
	report, err := adaptation.Status(ctx, r.client)
	if err != nil {
		return &status.Report{HeldBy: err.Error()}
	}
	return report
}

func (r *rig) admin(site string) *kadm.Client {
	if r.admins[site] == nil {
		client, err := r.client.Cluster(site).NewClient()
		check(r.t, err)
		r.t.Cleanup(client.Close)
		r.admins[site] = kadm.NewClient(client)
	}
	return r.admins[site]
}

// sequenced returns the mark that a site's sequencer has committed.
func (r *rig) sequenced(site string) int64 {
	r.t.Helper()
	horizon, err := r.client.Horizon(r.context(), site)
	check(r.t, err)
	return horizon.Time
}

// compacted reports whether a state topic has a snapshot whose progress record is gone.
func (r *rig) compacted(site, topic string) (gone bool) {
	span, err := r.client.Cluster(site).Span(r.context(), topic, 0)
	last := ""
	return err == nil && r.client.Cluster(site).Read(r.context(), span, func(record *kafka.Record) error {
		key := string(record.Key)
		gone, last = gone || strings.HasSuffix(key, "-0") && strings.HasSuffix(last, "-0"), key
		return nil
	}) == nil && gone
}

// detections waits until all within a mark have come, and returns them, or with fromStart false only the new ones.
func (r *rig) detections(until int64, fromStart bool) (lines []string) {
	r.t.Helper()
	err := r.client.Tail(r.context(), r.sites[0], client.Tail{
		FromStart: fromStart,
		Awaited:   until,
		Complete:  func(mark, _ int64) (bool, error) { return mark >= until, nil },
		Detected: func(more []client.Detection) error {
			for _, detection := range more {
				lines = append(lines, string(detection.JSON)+"\n")
			}
			return nil
		},
	})
	if err != nil {
		r.t.Fatalf("the detections did not reach %s: %v\n%s", status.Mark(until), err, r.status())
	}
	return lines
}

// expected has one engine make the deployment's changes at the times of its cutovers.
func (r *rig) expected(files []string) []string {
	r.t.Helper()
	args := []string{"run", "--warm"}
	for _, v := range r.ledger().Versions {
		switch rules := writeFile(r.t, r.dir, fmt.Sprintf("v%d.epl", v.Version), string(v.Queries[0].Text)); {
		case v.Base == 0:
			args = append(args, "-q", rules)
		case v.Committed() && v.Cutover == event.MinTime:
			args = append(args, "--apply", "0="+rules)
		case v.Committed():
			args = append(args, "--apply", fmt.Sprint(v.Cutover, "=", rules))
		}
	}
	return sortedLines(spawn(r.t, binary, append(args, files...)...).finish(r.t, 0))
}

// compare fails unless the detections are those of one engine, each once.
func compare(t testing.TB, got, want []string) {
	t.Helper()
	surplus, byRule := map[string]int{}, map[string]int{}
	for _, line := range got {
		surplus[line]++
	}
	for _, line := range want {
		surplus[line]--
		byRule[strings.SplitN(line, `"`, 5)[3]]++
	}
	maps.DeleteFunc(surplus, func(_ string, n int) bool { return n == 0 })
	for _, line := range slices.Sorted(maps.Keys(surplus))[:min(len(surplus), 10)] {
		t.Errorf("%+d times: %s", surplus[line], line)
	}
	if t.Logf("%d detections, of which %d differ from one engine's: %v", len(got), len(surplus), byRule); len(want) == 0 {
		t.Error("one engine detects nothing")
	}
}
