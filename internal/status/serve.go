package status

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"insitu/internal/event"
	"insitu/internal/plan"
	"insitu/internal/wire"
)

// Handler serves /metrics from the statuses, /readyz from ready, and /healthz.
func Handler(statuses func() []wire.Status, ready func() error) *http.ServeMux {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(statuses), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("insitu_"+name, help, labels, nil)
}

var (
	eventsTotal     = describe("events_total", "Input events that reached the rules.", "site", "version", "type")
	skippedTotal    = describe("skipped_events_total", "Input events of a type that no query declares.", "site", "version")
	detectionsTotal = describe("detections_total", "Detections written to their topic.", "site", "version")
	wanBytesTotal   = describe("wan_bytes_total", "Bytes, both ways, on the connections by which one site reads another.", "from", "to")
	planVersion     = describe("plan_version", "The latest plan version that has taken over at the site, or 0.", "site")
	deadTotal       = describe("dead_letters_total", "Records that were rejected.", "site", "version", "task")
	pushedTotal     = describe("pushed_events_total", "Events sent to another site.", "site", "version", "task")
	reportsTotal    = describe("reports_total", "Triggers, and changes of a key's safe zone, that a gatekeeper has reported.", "site", "version")
	pullsTotal      = describe("pulls_total", "Pull requests that a resolver has made.", "site", "version", "task")
	faultsTotal     = describe("faults_total", "Run-time faults in statements.", "site", "version", "task")
	taskRunning     = describe("task_running", "1 if the task runs, and otherwise 0.", "site", "version", "task")
	markSeconds     = describe("mark_timestamp_seconds", "The event time up to which the task's output is committed.", "site", "version", "task")
	lagOffsets      = describe("lag_offsets", "Offsets of the task's inputs that it has not yet fetched.", "site", "version", "task")
	stateItems      = describe("state_items", "Items that the task's rules keep, or records that wait in a sequencer.", "site", "version", "task")
)

// A collector reads its values when it is scraped, so no hot path pays for metrics.
type collector func() []wire.Status

// Describe leaves the collector unchecked, since its series depend on the plan.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	for _, status := range c() {
		version := 0
		for _, task := range status.Tasks {
			if task.Settled || task.Version == 1 {
				version = max(version, task.Version)
			}
			samples(out).task(status.Site, &task)
		}
		samples(out).gauge(planVersion, float64(version), status.Site)
		for _, link := range status.Links {
			samples(out).counter(wanBytesTotal, link.Bytes, link.From, link.To)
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

func (s samples) task(site string, t *wire.TaskStatus) {
	version, running := strconv.Itoa(t.Version), 0.0
	if t.State == wire.Running {
		running = 1
	}
	s.gauge(taskRunning, running, site, version, t.Name)
	s.gauge(lagOffsets, float64(t.Lag), site, version, t.Name)
	s.gauge(stateItems, float64(t.StateSize), site, version, t.Name)
	if t.Mark != event.NoMark && t.Mark != event.Forever {
		s.gauge(markSeconds, float64(t.Mark)/1000, site, version, t.Name)
	}
	s.counter(deadTotal, t.Counts.Rejected, site, version, t.Name)
	s.counter(pushedTotal, t.Counts.Pushed, site, version, t.Name)
	s.counter(faultsTotal, t.Counts.Faults, site, version, t.Name)
	switch kind := plan.Kind(t.Name); {
	case kind == plan.Delivery:
		s.counter(detectionsTotal, t.Counts.Detections, site, version)
	case strings.HasPrefix(t.Name, string(plan.Resolver)):
		s.counter(pullsTotal, t.Counts.Pulls, site, version, t.Name)
	case kind == plan.Source:
		s.counter(reportsTotal, t.Counts.Reports, site, version)
		s.counter(skippedTotal, t.Counts.Skipped, site, version)
		for name, count := range t.Counts.Types {
			s.counter(eventsTotal, count, site, version, name)
		}
	}
}
