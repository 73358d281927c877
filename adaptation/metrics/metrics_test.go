package metrics

import (
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"insitu/adaptation/status"
	"insitu/internal/base/event"
	"insitu/schemas/ledger"
	"insitu/schemas/wire"
)

// scrape returns the metrics, at 10 s, of a controller that knows of every kind of task.
func scrape(t *testing.T) string {
	t.Helper()
	task := func(name string, version int, counts wire.Counts) wire.TaskStatus {
		return wire.TaskStatus{Name: name, Version: version, State: wire.Running, Mark: 7500, Drained: event.NoMark, Settled: true, Commits: 4, Counts: counts}
	}
	reported := wire.Status{Site: "a", Links: []wire.Link{{From: "b", To: "a", Bytes: 900}}, Tasks: []wire.TaskStatus{
		task(wire.SequencerTask, 0, wire.Counts{Rejected: 3, TooOld: 2, Late: 11}),
		task("source", 2, wire.Counts{Reports: 6, Violations: 5, Types: map[string]int64{"Call": 8}}),
		task("resolver-1", 2, wire.Counts{Pulls: 1}),
		task("delivery", 2, wire.Counts{Detections: 9, Corrections: 4}),
		wire.AdapterStatus(wire.Output, "alerts", errors.New("it is compacted")),
		{Name: "rules1", Version: 2, State: wire.Running, Mark: 7500, Drained: event.NoMark, Settled: true, Stops: []wire.Stop{{Rules: "Unpaid"}}},
		{Name: "finished", Version: 1, State: wire.Running, Mark: 2000, Drained: 2000},
		{Name: "recovering", Version: 3, State: wire.Stopped, Mark: event.NoMark, Drained: event.NoMark},
	}}
	report := &status.Report{Sites: []status.Site{{Name: "a"}, {Name: "b", Problem: "away"}}, Ledger: &ledger.Ledger{Versions: []ledger.Version{{State: ledger.Draining}, {State: ledger.Live}}}}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{Process{
		Command: "control", Release: "v1", Statuses: func() []wire.Status { return []wire.Status{reported} },
		Ready: func() error { return errors.New("not yet") }, Report: func() *status.Report { return report },
	}, func() time.Time { return time.UnixMilli(10_000) }})
	response := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return response.Body.String()
}

func TestMetrics(t *testing.T) {
	text := scrape(t)
	for line := range strings.Lines(`insitu_build_info{command="control",release="v1"} 1
insitu_ready 0
insitu_adapter_failing{name="alerts",role="output",site="a"} 1
insitu_rule_stopped{rules="Unpaid",site="a",task="rules1",version="2"} 1
insitu_site_reachable{site="b"} 0
insitu_versions{state="draining"} 1
insitu_versions{state="aborted"} 0
insitu_plan_version{site="a"} 2
insitu_late_records_total{site="a"} 2
insitu_late_events_total{site="a"} 11
insitu_corrections_total{site="a",version="2"} 4
insitu_dead_letters_total{site="a",task="sequencer",version="0"} 3
insitu_violations_total{site="a",version="2"} 5
insitu_transactions_total{site="a",task="delivery",version="2"} 4
insitu_mark_lag_seconds{site="a",task="delivery",version="2"} 2.5
insitu_task_stopped{site="a",task="recovering",version="3"} 1
`) {
		if !strings.Contains(text, line) {
			t.Errorf("no %s", line)
		}
	}
	if wrong := regexp.MustCompile(`mark_lag.*"finished".*|(_total|_seconds)\{.*"recovering".*`).FindAllString(text, -1); wrong != nil {
		t.Errorf("these have no meaning: %q", wrong)
	}
}

func TestDeployAndTheManualNameRealMetrics(t *testing.T) {
	served := map[string]bool{}
	for _, match := range regexp.MustCompile(`# TYPE (insitu_\w+)`).FindAllStringSubmatch(scrape(t), -1) {
		served[match[1]] = true
	}
	root, named := os.DirFS("../.."), regexp.MustCompile(`\binsitu_[a-z][a-z_]+\b`)
	read := func(path string) string {
		text, err := fs.ReadFile(root, path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	paths := []string{"docs/operations.md"}
	err := fs.WalkDir(root, "deploy", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range paths {
		for _, name := range named.FindAllString(read(path), -1) {
			if !served[name] {
				t.Errorf("%s names %s, which is not served", path, name)
			}
		}
	}
	manual, tests := read("docs/operations.md"), read("deploy/monitoring/alerts_test.yml")
	for name := range served {
		if !strings.Contains(manual, "`"+name+"`") {
			t.Errorf("docs/operations.md does not explain %s", name)
		}
	}
	alerts := regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(read("deploy/monitoring/alerts.yml"), -1)
	if len(alerts) == 0 {
		t.Error("there are no alerts")
	}
	for _, alert := range alerts {
		if !strings.Contains(manual, "`"+alert[1]+"`") || !strings.Contains(tests, `"`+alert[1]+`"`) {
			t.Errorf("the alert %s needs a test, and its advice in docs/operations.md", alert[1])
		}
	}
}
