//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
)

const unpaid = `create schema Ordered (id string);
create schema Paid (id string);
@name('Unpaid') select o.id as id from pattern [every o=Ordered -> (timer:interval(3 sec) and not Paid(id = o.id))];`

func TestAbsenceOnTheWallClock(t *testing.T) {
	dir := t.TempDir()
	// The lateness only has to cover the start of kcat on a busy machine.
	config := configure(t, dir, "name: shop\nclock: wall\nlateness: 10s", "East", "North", "West")
	for _, site := range []string{"East", "North", "West"} {
		spawn(t, binary, "site", "-c", config, "--site", site)
	}
	spawn(t, binary, "apply", "-c", config, "-q", writeFile(t, dir, "unpaid.epl", unpaid), "--wait").finish(t, 0)

	old := writeFile(t, dir, "old.jsonl", `{"@type":"Ordered","@time":1420070400000,"id":"old"}`)
	refused := spawn(t, binary, "produce", "-c", config, "--site", "West", old)
	refused.finish(t, 2)
	for _, want := range []string{"old.jsonl:1", "nothing was written", "clock: event", "--now", "--force"} {
		if !strings.Contains(refused.stderr.String(), want) {
			t.Errorf("produce does not say %q", want)
		}
	}
	read := func(topic string, flags ...string) string {
		return spawn(t, "kcat", append([]string{"-b", shared, "-C", "-q", "-X", "isolation.level=read_committed", "-t", topic}, flags...)...).finish(t, 0)
	}
	if written := read("insitu.shop.West.input", "-e"); written != "" {
		t.Fatalf("produce wrote %s", written)
	}

	now := time.Now().UnixMilli()
	spawn(t, "kcat", "-b", shared, "-P", "-t", "insitu.shop.West.input").send(t, fmt.Sprintf(`{"@type":"Ordered","@time":%d,"id":"settled"}
{"@type":"Paid","@time":%d,"id":"settled"}
not an event
{"@type":"Ordered","@time":%d,"id":"owed"}
`, now, now+1, now+2)).finish(t, 0)

	var alarm struct {
		Type string `json:"@type"`
		Time int64  `json:"@time"`
		ID   string `json:"id"`
	}
	text := read("insitu.shop.detections", "-c", "1")
	if err := json.Unmarshal([]byte(text), &alarm); err != nil || alarm.Type != "Unpaid" || alarm.ID != "owed" || alarm.Time != now+3002 {
		t.Errorf("got %s, want the alarm for the order that is owed, at %d: %v", text, now+3002, err)
	}
	if letter := read("insitu.shop.West.dead", "-c", "1"); !strings.Contains(letter, `"offset":2},"record":"not an event"`) {
		t.Errorf("the dead letter lacks the record or its origin: %s", letter)
	}
}
