package cli

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestLateEventsCorrectWhatEveryReaderHasSeen(t *testing.T) {
	addresses := freeAddresses(t, 2)
	config := fmt.Sprintf(twoSites, addresses...) + "clock: event\ncorrect_within: 1m\n"
	inFolder(t, map[string]string{
		"c.yaml":     strings.Replace(config, `"]}`, `"], consumers: [{name: file, kind: file, path: got.jsonl, statements: [Unpaid]}]}`, 1),
		"unpaid.epl": unpaidRules, "clock.jsonl": `{"@time":109000}`, "later.jsonl": `{"@time":110000}`,
		"north.jsonl": eventLine("Ordered", 100_100, 1) + eventLine("Ordered", 100_200, 2) + `{"@time":109000}`,
		"late.jsonl":  eventLine("Ordered", 99_000, 3) + eventLine("Paid", 100_900, 1) + `{"@type":"Paid","@time":100901,"id":"two"}`,
		"old.jsonl":   eventLine("Ordered", 5, 4), "last.jsonl": `{"@time":111000}`,
	})
	serve(t, "dev -c c.yaml -q unpaid.epl")
	produce := func(site, file string) { expectOutcome(t, "produce -c c.yaml --site "+site+" "+file, 0, "", "wrote") }
	unpaid := func(time, id int, more string) string {
		return fmt.Sprintf(`{"@type":"Unpaid","@time":%d,"id":%d%s}`+"\n", time, id, more)
	}
	eventuallyHas(t, func() string { return typed(t, "versions -c c.yaml").stdout }, "live")
	produce("North", "north.jsonl")
	produce("south", "clock.jsonl")
	expectOutcome(t, "tail -c c.yaml --settled --until 109000", 0, unpaid(101_100, 1, "")+unpaid(101_200, 2, ""))

	produce("south", "late.jsonl")
	produce("south", "later.jsonl")
	produce("North", "later.jsonl")
	expectOutcome(t, "tail -c c.yaml --settled --until 109000", 0, unpaid(100_000, 3, `,"@late":true`)+unpaid(101_200, 2, ""))
	eventuallyHas(t, func() string { text, _ := os.ReadFile("got.jsonl"); return string(text) }, `{"@type":"@withdrawn","@time":101100,`, `"rule":"Unpaid","of":"`, `"@late":true`)
	if got := typed(t, "replay -c c.yaml --from 0 --to 109000").stdout; strings.Count(got, "\n") != 5 || strings.Index(got, "99000") > strings.Index(got, "100100") {
		t.Errorf("replay gives\n%s", got)
	}

	mended := strings.ReplaceAll(typed(t, "tail -c c.yaml --dead --from-start --until 110000").stdout, `\"two\"`, "2")
	if err := os.WriteFile("mended.jsonl", []byte("\ufeff"+strings.ReplaceAll(mended, "\n", "\r\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	expectOutcome(t, "resend -c c.yaml --site south mended.jsonl", 0, "", "sent 1 event again; 0 had")
	expectOutcome(t, "resend -c c.yaml --site south mended.jsonl", 0, "", "sent 0 events again; 1 had")
	expectOutcome(t, "resend -c c.yaml --site south late.jsonl", 1, "", "late.jsonl:1: it is no dead letter")
	produce("south", "last.jsonl")
	produce("North", "last.jsonl")
	expectOutcome(t, "tail -c c.yaml --settled --until 111000", 0, unpaid(100_000, 3, `,"@late":true`))

	expectOutcome(t, "produce -c c.yaml --site North old.jsonl", 2, "", "further behind the clock than correct_within, 1m0s")
	produce("North", "--force old.jsonl")
	eventuallyHas(t, func() string { got := typed(t, "status -c c.yaml --check"); return got.stdout + got.stderr }, "events reach site North too late to count")
	expectOutcome(t, "resend -c c.yaml --site North", 1, "", "is too old: correct_within is 1m0s", "sent 0 events")
}
