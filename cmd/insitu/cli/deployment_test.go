package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"insitu/internal/format/eventjson"
)

func freeAddresses(t *testing.T, count int) (addresses []any) {
	t.Helper()
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}

const twoSites = `name: shop
commit_interval: 10ms
mark_interval: 20ms
sites:
  North: {brokers: ["%s"]}
  south: {brokers: ["%s"]}
`

// serve runs a command until the test ends, when it must stop cleanly.
func serve(t *testing.T, line string) {
	ctx, cancel := context.WithCancel(context.Background())
	code := make(chan int)
	go func() { code <- (&app{stdout: t.Output(), stderr: t.Output()}).execute(ctx, strings.Fields(line)) }()
	t.Cleanup(func() {
		if cancel(); <-code != exitDone {
			t.Errorf("insitu %s did not stop cleanly", line)
		}
	})
}

// eventuallyHas polls until the text holds all the parts.
func eventuallyHas(t *testing.T, text func() string, parts ...string) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for _, part := range parts {
		for !strings.Contains(text(), part) {
			if time.Sleep(50 * time.Millisecond); time.Now().After(deadline) {
				t.Fatalf("%q never came in:\n%s", part, text())
			}
		}
	}
}

func page(address any, path string) func() string {
	return func() string {
		response, err := http.Get(fmt.Sprint("http://", address, path))
		if err != nil {
			return err.Error()
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body) // what is missing shows in the comparison
		return response.Status + "\n" + string(body)
	}
}

func TestADeploymentOnTheEventClock(t *testing.T) {
	addresses := freeAddresses(t, 4)
	inFolder(t, map[string]string{
		"c.yaml": fmt.Sprintf(twoSites, addresses[:2]...) + fmt.Sprintf("clock: event\ncorrect_within: 1s\nlisten: %s\n", addresses[2]), "unpaid.epl": unpaidRules, "echo.epl": echoRules,
		"north.jsonl": eventLine("Ordered", 100, 1) + eventLine("Ordered", 200, 2) + eventLine("Ordered", 4500, 3) + `{"@time":9000}`,
		"south.jsonl": eventLine("Paid", 900, 1) + `{"@type":"Paid","@time":901,"id":"two"}` + "\n{\n" + `{"@time":9000}`,
	})
	serve(t, "dev -c c.yaml --brokers-only")
	expectOutcome(t, "produce -c c.yaml --site North north.jsonl", 0, "", "wrote 4 records to insitu.shop.North.input")
	expectOutcome(t, "produce -c c.yaml --site south south.jsonl", 1, "", "south.jsonl:3: ", "wrote 3 records")
	expectOutcome(t, "apply -c c.yaml -q unpaid.epl --shards 2", 0, "", "applied version 1")
	expectOutcome(t, "apply -c c.yaml -q echo.epl --shards 2", 2, "", "this would remove Unpaid", "--prune")
	status := func() string { return typed(t, "status -c c.yaml").stdout }
	eventuallyHas(t, status, "no process runs North/delivery")

	serve(t, "control -c c.yaml") // on the configured address, which the brokers have left to it
	serve(t, fmt.Sprint("site -c c.yaml --site North --listen ", addresses[3]))
	eventuallyHas(t, status, "no process runs south/source")
	eventuallyHas(t, page(addresses[3], "/readyz"), "200 OK") // which does not depend on the other site
	serve(t, "site -c c.yaml --site south --listen 127.0.0.1:0")
	expectOutcome(t, "apply -c c.yaml -q unpaid.epl --shards 2 --wait", 0, "", "has these rules already")

	expectOutcome(t, "tail -c c.yaml --from-start --until 5499", 0, `{"@type":"Unpaid","@time":1200,"id":2}`+"\n")
	if got := typed(t, "tail -c c.yaml --from-start --dead --until 9000"); got.code != 0 || strings.Count(got.stdout, "\n") != 1 || !strings.Contains(got.stdout, `\"id\":\"two\"`) {
		t.Errorf("the dead letters are %+v", got)
	}
	expectOutcome(t, "produce -c c.yaml --site North north.jsonl", 2, "", "nothing was written: north.jsonl:1 is further behind the clock", "its mark")
	eventuallyHas(t, func() string { return typed(t, "status -c c.yaml --json").stdout }, `"mark": 9000,
  "detections": 2`, `"Ordered": 3`, `"dead_letters": 1`, "waits for input on partition 0")
	eventuallyHas(t, page(addresses[3], "/metrics"), `insitu_events_total{site="North",type="Ordered",version="1"} 3`, `insitu_wan_bytes_total{from="south",to="North"}`)
	eventuallyHas(t, page(addresses[2], "/metrics"), `insitu_dead_letters_total{site="south",task="source",version="1"} 1`, `insitu_detections_total{site="North",version="1"} 2`)
	eventuallyHas(t, page(addresses[2], "/healthz"), "200 OK")
}

func TestDevOnTheWallClock(t *testing.T) {
	inFolder(t, map[string]string{
		"c.yaml": fmt.Sprintf(twoSites, freeAddresses(t, 2)...) + "idle_timeout: 100ms\nlateness: 3s\n", "unpaid.epl": unpaidRules,
		"old.jsonl": `{"id":1,"@time":5000,"@type":"Ordered","note":"\"@time\":1"}` + "\n" + eventLine("Ordered", 5010, 2) + eventLine("Paid", 5020, 2),
	})
	serve(t, "dev -c c.yaml -q unpaid.epl")
	expectOutcome(t, "produce -c c.yaml --site south old.jsonl", 2, "", "old.jsonl:1 is further behind the clock", "clock: event", "--now", "--force")
	before := time.Now().UnixMilli()
	expectOutcome(t, "produce -c c.yaml --site south --now old.jsonl", 0, "", "wrote 3 records")
	after := time.Now().UnixMilli()
	got := typed(t, fmt.Sprint("tail -c c.yaml --from-start --until ", after+1020))
	header, err := eventjson.ReadHeader([]byte(got.stdout))
	if err != nil || header.Time < before+1000 || header.Time > after+1000 || !strings.Contains(got.stdout, `"id":1}`) {
		t.Errorf("got %+v, want one alarm a second after the order: %v", got, err)
	}
	expectOutcome(t, "produce -c c.yaml --site south --force old.jsonl", 0, "", "wrote 3 records")
	eventuallyHas(t, func() string { return typed(t, "status -c c.yaml --json").stdout }, `"dead_letters": 3`)
}

func TestNothingStartsOnBadSettings(t *testing.T) {
	addresses := freeAddresses(t, 2)
	inFolder(t, map[string]string{
		"c.yaml": fmt.Sprintf(twoSites, addresses...), "open.yaml": fmt.Sprintf(twoSites, "0.0.0.0:0", addresses[1]),
		"echo.epl": echoRules, "bad.epl": "select", "e.jsonl": eventLine("Ordered", 1, 1),
		"wide.csv": "siteName;North;links;south;1;west;1\nsiteName;south\nsiteName;west",
	})
	expectOutcome(t, "site --site North", 2, "", "name its file with -c")
	expectOutcome(t, "site -c c.yaml --site north", 2, "", `no site "north"; its sites are North, south`)
	expectOutcome(t, "dev -c c.yaml -q bad.epl", 2, "", "bad.epl:1:")
	expectOutcome(t, "dev -c open.yaml", 2, "", "loopback only")
	expectOutcome(t, "apply -c c.yaml -q echo.epl --network wide.csv --dry-run", 2, "", `the configuration has no site "west"`)
	expectOutcome(t, "simulate -q echo.epl --network wide.csv east=e.jsonl", 2, "", "wide.csv has no site east")
	expectOutcome(t, "simulate -q echo.epl --shards 0 e.jsonl", 2, "", "--shards is 0")
	for _, command := range []string{"apply -q echo.epl", "status", "produce --site North e.jsonl"} {
		expectOutcome(t, command+" -c c.yaml --timeout 500ms", 2, "", fmt.Sprint("cannot reach broker ", addresses[0]))
	}
}

func TestPlanAndReportAsJSON(t *testing.T) {
	inFolder(t, map[string]string{
		"unpaid.epl": unpaidRules, "net.yaml": "sites:\n  a: {links: {b: 10}, events: {Ordered: 1}}\n  b: {events: {Ordered: 5}}",
		"a.jsonl": eventLine("Ordered", 100, 1) + `{"@type":"Paid","@time":101,"id":[]}`, "b.jsonl": eventLine("Paid", 2000, 1),
	})
	type planned struct {
		Statements []struct{ Name, Strategy, Coordinator string }
	}
	var plan planned
	if err := json.Unmarshal([]byte(typed(t, "plan -q unpaid.epl --network net.yaml --json").stdout), &plan); err != nil || fmt.Sprint(plan) != "{[{Unpaid push b}]}" {
		t.Errorf("the plan is %v: %v", plan, err)
	}
	expectOutcome(t, "simulate -q unpaid.epl --network net.yaml --report r.json a=a.jsonl b=b.jsonl", 1,
		`{"@type":"Unpaid","@time":1100,"id":1}`+"\n", "a.jsonl:2: ", "1 record rejected")
	var report struct {
		Events, Detections int
		WANEvents          int `json:"wan_events"`
		WANBytes           int `json:"wan_bytes"`
		Versions           []planned
	}
	text, _ := os.ReadFile("r.json") // a missing file fails to parse
	if err := json.Unmarshal(text, &report); err != nil || report.Events != 2 || report.Detections != 1 || report.WANEvents != 1 || report.WANBytes == 0 ||
		fmt.Sprint(report.Versions) != "[{[{Unpaid push b}]}]" {
		t.Errorf("the report is %s: %v", text, err)
	}
}
