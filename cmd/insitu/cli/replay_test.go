package cli

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
)

func TestReplayGivesWhatRunGives(t *testing.T) {
	const (
		misfit = `{"@type":"Paid","@time":901,"id":"two"}` + "\n"
		rules  = unpaidRules + `@name('Seen') select id, o.@site as site from Ordered o;
			@name('Tick') select * from pattern [every timer:interval(3 sec)]; select 1 % (id - 3) as faulty from Ordered`
	)
	north := []string{eventLine("Ordered", 100, 1), eventLine("Other", 200, 0), eventLine("Ordered", 200, 2), eventLine("Ordered", 4500, 3)}
	south := []string{eventLine("Ordered", 200, 4), eventLine("Paid", 900, 1), misfit, eventLine("Ordered", 5800, 5), eventLine("Ordered", 8000, 6)}
	addresses := freeAddresses(t, 2)
	config := fmt.Sprintf(twoSites, addresses...) + "clock: event\n"
	inFolder(t, map[string]string{
		"c.yaml": config, "other.yaml": strings.Replace(config, "shop", "shoe", 1), "q.epl": rules,
		"typed.yaml":  strings.Replace(config, "south: {", "south: {types: [Paid], ", 1),
		"north.jsonl": `{"@time":50}` + "\n" + strings.Join(north, "") + `{"@time":6000}`, "south.jsonl": strings.Join(south, "") + `{"@time":9000}`,
		"north-late.jsonl": `{"@time":1000}` + "\n" + north[3], "south-early.jsonl": strings.Join(south[:4], ""),
	})
	serve(t, "dev -c c.yaml -q q.epl")
	expectOutcome(t, "produce -c c.yaml --site North north.jsonl", 0, "", "wrote")
	expectOutcome(t, "produce -c c.yaml --site south south.jsonl", 0, "", "wrote")
	eventuallyHas(t, func() string { return typed(t, "replay -c c.yaml --from 0 --to 9001").stderr },
		"beyond the mark of site North, 1970-01-01T00:00:06", "beyond the mark of site south, 1970-01-01T00:00:09")

	expectOutcome(t, "replay -c c.yaml --from 200 --to 4500", 0, north[1]+north[2]+south[0]+south[1]+misfit)
	expectOutcome(t, "replay -c c.yaml --from 4500 --to 8001", 0, north[3]+south[3]+south[4], "beyond the mark of site North")
	expectOutcome(t, "replay -c c.yaml --from 0 --to 9000 --site south", 0, strings.Join(south, ""))
	expectOutcome(t, "replay -c c.yaml --from 1000 --to 2000", 0, "", "the logs have no event from")
	expectOutcome(t, "replay -c c.yaml --from 0 --to 10 -q q.epl", 0, "", "the logs begin after --to")
	expectOutcome(t, "replay -c c.yaml --from 7000 --to 9000 -q q.epl", 0, "", "in no part of the span is every site's log complete")
	expectOutcome(t, "replay -c other.yaml --from 0 --to 1", 2, "", `deployment "shoe" has no log to replay`)
	if got := typed(t, "replay -c c.yaml --from 0 --to 300 -q q.epl --state-limit 1"); got.code != 2 || !strings.Contains(got.stderr, "limit") {
		t.Errorf("beyond the state limit: %+v", got)
	}

	if err := os.WriteFile("printed.jsonl", []byte(typed(t, "replay -c c.yaml --from 0 --to 6000 --site south").stdout), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		replay, run string
		notes       []string
	}{
		{"--from 0 --to 6000", "--until 6000 North=north.jsonl south=printed.jsonl", []string{
			"south=insitu.shop.south.input/0:2: ", "1 record rejected", "fault in statement", `skipped the event type "Other"`, "timers still pending when the replay ended",
		}},
		// The order at 5800 must not be found unpaid, since North may yet have its payment.
		{"--from 0 --to 20000", "North=north.jsonl south=south-early.jsonl", []string{"run only from 1970-01-01T00:00:00.05"}},
		{"--from 1000 --to 5500 --site North", "--until 5500 North=north-late.jsonl", nil},
	} {
		got, want := typed(t, "replay -c c.yaml -q q.epl "+c.replay), typed(t, "run -q q.epl "+c.run)
		if got.stdout != want.stdout || got.code != want.code || !strings.Contains(want.stdout, "Unpaid") {
			t.Errorf("replay %s gives %+v, but run gives %+v", c.replay, got, want)
		}
		for _, note := range c.notes {
			if !strings.Contains(got.stderr, note) {
				t.Errorf("replay %s does not say %q:\n%s", c.replay, note, got.stderr)
			}
		}
	}
	expectOutcome(t, "replay -c typed.yaml --from 200 --to 201 --site south -q q.epl", 1, "", "Ordered is not among the types of site south")
}

func TestReplayRefusesBadFlagsAndDeadBrokers(t *testing.T) {
	addresses := freeAddresses(t, 2)
	inFolder(t, map[string]string{"c.yaml": fmt.Sprintf(twoSites, addresses...), "bad.epl": "select"})
	for flags, want := range map[string]string{
		"--from 0":                     "give both --from TIME and --to TIME",
		"--from 5 --to 5":              "must be after --from",
		"--from yesterday --to 5":      `invalid argument "yesterday" for "--from"`,
		"--from 0 --to 5 --site north": `no site "north"; its sites are North, south`,
		"--from 0 --to 5 --timeout 0s": "must be above zero",
		"--from 0 --to 5 -q bad.epl":   "bad.epl:1:",

		"--from 0 --to 5 --site south --timeout 500ms": fmt.Sprint("cannot reach broker ", addresses[1]),
	} {
		expectOutcome(t, "replay -c c.yaml "+flags, 2, "", want)
	}
}

func TestReplayGivesUpOnABrokerThatNeverAnswers(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	inFolder(t, map[string]string{"c.yaml": fmt.Sprintf(twoSites, silent.Addr(), silent.Addr())})
	expectOutcome(t, "replay -c c.yaml --from 0 --to 5 --site south --timeout 500ms", 2, "", "site south", "did not answer within 500ms")
}
