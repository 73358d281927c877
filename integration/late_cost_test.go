//go:build integration && soak

package integration

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"insitu/integration/internal/wiretap"
	"insitu/internal/testkit/seeded"
	"insitu/internal/testkit/workloads"
)

// A toll is what a deployment has taken to play a tape, and to settle.
type toll struct {
	cpu         time.Duration // of the sites and the controller
	bytes       int
	corrections int
	settling    time.Duration
	latencies   []time.Duration // of the alerts that were not late
}

// TestCostOfLateEvents plays the payments workload twice, on defaults: as it is, and with 1% of its events up to an hour late.
func TestCostOfLateEvents(t *testing.T) {
	const mostCPU, mostBytes = 2, 1.5
	l := &library{dir: t.TempDir(), written: map[string]*workloads.Workload{}}
	var tolls []toll
	for _, part := range []float64{0, 0.01} {
		t.Run(fmt.Sprint(part), func(t *testing.T) {
			p := l.tape(t, "payments", fullRate, cmp.Or(*liveLength, 120*time.Second))
			p.delay(part)
			own := playAndSettle(t, fmt.Sprint("tardy", len(tolls)), p)
			t.Logf("%.1f s of CPU, %d bytes between sites, %d corrections, settled after %.1f s; the median alert took %s, and the 99th %s",
				own.cpu.Seconds(), own.bytes, own.corrections, own.settling.Seconds(), own.latencies[len(own.latencies)/2], own.latencies[len(own.latencies)*99/100])
			tolls = append(tolls, own)
		})
	}
	if len(tolls) < 2 {
		return
	}
	cpu, bytes := float64(tolls[1].cpu)/float64(tolls[0].cpu), float64(tolls[1].bytes)/float64(tolls[0].bytes)
	if t.Logf("late events take %.2f times the CPU, and %.2f times the bytes", cpu, bytes); cpu > mostCPU || bytes > mostBytes {
		t.Errorf("they may take %v and %v times", mostCPU, mostBytes)
	}
}

// TestADayOfHistory loads nearly four million old events into a live deployment, and times the live alerts before and meanwhile.
func TestADayOfHistory(t *testing.T) {
	const length, loadAt = 90 * time.Second, 20 * time.Second
	sites := []string{"north", "south"}
	r := newRigOf(t, "history", "", sites, func(string, string) []string { return []string{shared} })
	r.startAll(tardyRules)
	start := time.Now().Add(20 * time.Second) // once the events have been made
	all := lateParcels(sites, start.UnixMilli(), length, "day")
	isOld := func(p parcel) bool { return p.time < start.UnixMilli() }
	old := slices.DeleteFunc(slices.Clone(all), func(p parcel) bool { return !isOld(p) })
	var loading sync.WaitGroup
	for _, site := range sites {
		file := writeFile(t, r.dir, site+"-old.jsonl", linesOf(old, site))
		loading.Go(func() {
			time.Sleep(time.Until(start.Add(loadAt)))
			r.insitu("produce", "--site", site, file).finish(t, 0)
		})
	}
	alerts := observe(r)
	r.sendWhenDue(slices.DeleteFunc(slices.Clone(all), isOld))
	time.Sleep(15 * time.Second) // for the last alerts
	alerts.dropCorrections()
	for from := time.Duration(0); from < length; from += 10 * time.Second {
		own := alerts.latencies(t, start.Add(from), start.Add(from+10*time.Second), 0)
		t.Logf("from second %.0f, the median alert took %s, and the slowest %s", from.Seconds(), own[len(own)/2].Round(time.Millisecond), own[len(own)-1].Round(time.Millisecond))
	}
	loading.Wait()
	r.expectSettled(all, start.UnixMilli(), start.Add(length).UnixMilli()+3000, start.Add(loadAt))
}

// dropCorrections returns how many there were.
func (o *observer) dropCorrections() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	all := len(o.alerts)
	o.alerts = slices.DeleteFunc(o.alerts, func(a alert) bool { return seeded.IsCorrection(a.line) })
	return all - len(o.alerts)
}

func playAndSettle(t *testing.T, name string, p *tape) (own toll) {
	tap := wiretap.New(netip.MustParseAddrPort(shared))
	t.Cleanup(tap.Close)
	r, _ := deployTapped(t, name, p, tap)
	alerts := observe(r)
	start := p.play(r)
	end := start.Add(p.length)
	settled := r.insitu("tail", "--settled", "--until", fmt.Sprint(end.UnixMilli())).finish(t, 0)
	own.settling = time.Since(end)

	lanes := wiretap.Lanes{}
	for _, v := range r.ledger().Versions {
		lanes.Add(r.client.Names, v.Plan)
		t.Logf("version %d, after %s: %s", v.Version, time.UnixMilli(v.Proposed).Sub(start).Round(time.Second), v.Reason)
	}
	bill, err := wiretap.Itemise(tap.Frames(), start, time.Now(), lanes)
	check(t, err)
	if own.bytes = bill.Sum().Total(); *liveVerbose {
		(&outcome{bill: bill, lanes: lanes, length: p.length}).printBill()
	}
	own.corrections = alerts.dropCorrections()
	own.latencies = alerts.latencies(t, start, end, 0)
	for _, process := range append(slices.Concat(slices.Collect(maps.Values(r.processes))...), r.controller) {
		process.kill()
		own.cpu += process.cmd.ProcessState.UserTime() + process.cmd.ProcessState.SystemTime()
	}

	args := []string{"run", "-q", writeFile(t, r.dir, "rules.epl", p.rules), "--until", fmt.Sprint(end.UnixMilli())}
	want, err := seeded.Settled(sortedLines(spawn(t, binary, append(args, p.write(t, start.UnixMilli())...)...).finish(t, 0)))
	check(t, err)
	got, err := seeded.Settled(sortedLines(settled))
	check(t, err)
	compare(t, got, want)
	return own
}
