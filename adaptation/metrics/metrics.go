package metrics

import (
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"insitu/adaptation/status"
	"insitu/internal/base/event"
	"insitu/schemas/ledger"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("insitu_"+name, help, labels, nil)
}

// Every label's values come from the configuration or from a version that runs, never from an event.
var (
	buildInfo     = describe("build_info", "1, labelled with the process's command and release.", "command", "release")
	processReady  = describe("ready", "1 if /readyz answers 200, and otherwise 0.")
	siteReachable = describe("site_reachable", "1 if the controller reaches the site's brokers, and otherwise 0.", "site")
	versionCount  = describe("versions", "Plan versions, by state.", "state")

	adapterFailing = describe("adapter_failing", "1 while an output, a consumer or a producer fails, and otherwise 0.", "site", "role", "name")

	planVersion   = describe("plan_version", "The latest plan version that has taken over at the site, or 0.", "site")
	wanBytesTotal = describe("wan_bytes_total", "Bytes, both ways, on the connections by which one site reads another.", "from", "to")
	lateTotal     = describe("late_records_total", "Records that were rejected because they came too late to be corrected for.", "site")

	lateEventsTotal  = describe("late_events_total", "Events that came after the site's mark, and count all the same.", "site")
	hurriedTotal     = describe("hurried_events_total", "Events that a full buffer has let go before the lateness was over.", "site")
	latenessSeconds  = describe("lateness_seconds", "The longest that an input partition of the site waits for stragglers.", "site")
	reachSeconds     = describe("correction_reach_seconds", "How far back the site's last batch of late events reached.", "site")
	correctionsTotal = describe("corrections_total", "Late detections and withdrawals written to their topic.", "site", "version")

	repeatedTotal  = describe("repeated_records_total", "Records that were dropped because they repeat an id.", "site")
	forgottenTotal = describe("forgotten_ids_total", "Ids that id_limit has pushed out before correct_within was over.", "site")

	eventsTotal     = describe("events_total", "Input events that reached the rules.", "site", "version", "type")
	skippedTotal    = describe("skipped_events_total", "Input events of a type that no query declares.", "site", "version")
	detectionsTotal = describe("detections_total", "Detections written to their topic.", "site", "version")
	reportsTotal    = describe("reports_total", "Triggers and violations that the site has reported to a coordinator.", "site", "version")
	violationsTotal = describe("violations_total", "Changes of a key's safe zone that the site has reported to a coordinator.", "site", "version")

	deadTotal         = describe("dead_letters_total", "Records that were rejected.", "site", "version", "task")
	pushedTotal       = describe("pushed_events_total", "Events sent to another site.", "site", "version", "task")
	pullsTotal        = describe("pulls_total", "Pull requests that a resolver has made.", "site", "version", "task")
	faultsTotal       = describe("faults_total", "Run-time faults in statements.", "site", "version", "task")
	transactionsTotal = describe("transactions_total", "Transactions that the task has committed.", "site", "version", "task")
	taskRunning       = describe("task_running", "1 if the task runs, and otherwise 0.", "site", "version", "task")
	taskStopped       = describe("task_stopped", "1 if the task has met a fault that needs a person, and otherwise 0.", "site", "version", "task")
	ruleStopped       = describe("rule_stopped", "1 for rules that the task no longer runs, since they or one that they read passed a limit.", "site", "version", "task", "rules")
	markSeconds       = describe("mark_timestamp_seconds", "The event time up to which the task's output is committed.", "site", "version", "task")
	markLagSeconds    = describe("mark_lag_seconds", "How far the task's mark is behind the wall clock.", "site", "version", "task")
	lagOffsets        = describe("lag_offsets", "Offsets of the task's inputs that it has not yet fetched.", "site", "version", "task")
	stateItems        = describe("state_items", "Items that the task's rules keep, or records that wait in a sequencer.", "site", "version", "task")
)

// A collector reads its values when it is scraped, so no hot path pays for metrics.
type collector struct {
	Process
	now func() time.Time
}

// Describe leaves the collector unchecked, since its series depend on the plan.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	s := samples(out)
	s.gauge(buildInfo, 1, c.Command, c.Release)
	s.flag(processReady, c.Ready() == nil)
	if c.Report != nil {
		s.deployment(c.Report())
	}
	for _, reported := range c.Statuses() {
		version := 0
		for _, task := range reported.Tasks {
			if task.IsAdapter() {
				s.adapter(reported.Site, &task)
				continue
			}
			if task.Settled || task.Version == 1 {
				version = max(version, task.Version)
			}
			s.progress(reported.Site, &task, c.now())
			// Until a task has loaded its totals they read 0, and the jump from that would look like a burst.
			if task.State == wire.Running || task.Mark != event.NoMark {
				s.counts(reported.Site, &task)
			}
		}
		s.gauge(planVersion, float64(version), reported.Site)
		for _, link := range reported.Links {
			s.counter(wanBytesTotal, link.Bytes, link.From, link.To)
		}
	}
}

type samples chan<- prometheus.Metric

func (s samples) counter(desc *prometheus.Desc, value int64, labels ...string) {
	s <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), labels...)
}

func (s samples) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	s <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func (s samples) flag(desc *prometheus.Desc, set bool, labels ...string) {
	value := 0.0
	if set {
		value = 1
	}
	s.gauge(desc, value, labels...)
}

func (s samples) deployment(r *status.Report) {
	for _, site := range r.Sites {
		s.flag(siteReachable, site.Problem == "", site.Name)
	}
	counts := map[ledger.State]float64{}
	for _, v := range r.Ledger.Versions {
		counts[v.State]++
	}
	for _, state := range []ledger.State{ledger.Starting, ledger.Holding, ledger.Live, ledger.Draining, ledger.Retired, ledger.Correcting, ledger.Aborted} {
		s.gauge(versionCount, counts[state], string(state))
	}
}

func (s samples) progress(site string, t *wire.TaskStatus, now time.Time) {
	labels := []string{site, strconv.Itoa(t.Version), t.Name}
	s.flag(taskRunning, t.State == wire.Running, labels...)
	s.flag(taskStopped, t.State == wire.Stopped, labels...)
	for _, stop := range t.Stops {
		s.gauge(ruleStopped, 1, append(labels, stop.Rules)...)
	}
	s.gauge(lagOffsets, float64(t.Lag), labels...)
	s.gauge(stateItems, float64(t.StateSize), labels...)
	if t.Mark <= event.MinTime || t.Mark == event.Forever {
		return
	}
	s.gauge(markSeconds, float64(t.Mark)/1000, labels...)
	if t.Drained == event.NoMark { // a task that has finished is not behind
		s.gauge(markLagSeconds, float64(now.UnixMilli()-t.Mark)/1000, labels...)
	}
}

func (s samples) counts(site string, t *wire.TaskStatus) {
	version := strconv.Itoa(t.Version)
	s.counter(transactionsTotal, t.Commits, site, version, t.Name)
	s.counter(deadTotal, t.Counts.Rejected, site, version, t.Name)
	s.counter(pushedTotal, t.Counts.Pushed, site, version, t.Name)
	s.counter(faultsTotal, t.Counts.Faults, site, version, t.Name)
	switch kind := plan.Kind(t.Name); {
	case t.Name == wire.SequencerTask:
		s.counter(lateTotal, t.Counts.TooOld, site)
		s.counter(lateEventsTotal, t.Counts.Late, site)
		s.counter(hurriedTotal, t.Counts.Hurried, site)
		s.counter(repeatedTotal, t.Counts.Repeated, site)
		s.counter(forgottenTotal, t.Counts.Forgotten, site)
		s.gauge(latenessSeconds, float64(t.Lateness)/1000, site)
		s.gauge(reachSeconds, float64(t.Reach)/1000, site)
	case kind == plan.Delivery:
		s.counter(detectionsTotal, t.Counts.Detections, site, version)
		s.counter(correctionsTotal, t.Counts.Corrections, site, version)
	case strings.HasPrefix(t.Name, string(plan.Resolver)):
		s.counter(pullsTotal, t.Counts.Pulls, site, version, t.Name)
	case kind == plan.Source:
		s.counter(reportsTotal, t.Counts.Reports, site, version)
		s.counter(violationsTotal, t.Counts.Violations, site, version)
		s.counter(skippedTotal, t.Counts.Skipped, site, version)
		for name, count := range t.Counts.Types {
			s.counter(eventsTotal, count, site, version, name)
		}
	}
}

func (s samples) adapter(site string, t *wire.TaskStatus) {
	role, name := t.Adapter()
	if role != wire.Standby { // only a controller sees whether another process has the port
		s.flag(adapterFailing, t.State == wire.Failing, site, string(role), name)
	}
}
