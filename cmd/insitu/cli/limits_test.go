package cli

import (
	"fmt"
	"strings"
	"testing"

	"insitu/internal/memory"
)

func TestEveryCommandWithOneEngineLimitsItsMemory(t *testing.T) {
	const rules = orderTypes + "@name('Hoarder') select count(*) as n from Ordered#keepall having count(*) < 0;"
	events := strings.Repeat(eventLine("Ordered", 100, 1), 50_000) + `{"@time":1000}`
	inFolder(t, map[string]string{
		"c.yaml":              fmt.Sprintf("name: shop\nclock: event\nsites: {north: {brokers: [%q]}}\n", freeAddresses(t, 1)...),
		"filter.epl":          orderTypes + "select * from Ordered(id < 0);",
		"case/query.epl":      rules,
		"case/events.jsonl":   events,
		"case/expected.jsonl": "",
	})
	serve(t, "dev -c c.yaml --brokers-only")
	stop := startSite(t, "c.yaml", "north")
	expectParts(t, "apply -c c.yaml -q filter.epl --wait", "applied version 1")
	expectParts(t, "produce -c c.yaml --site north case/events.jsonl", "wrote")
	expectOutcome(t, "tail -c c.yaml --from-start --until 1000", 0, "")
	stop()

	available := memory.Available
	defer func() { memory.Available = available }()
	memory.Available = func() int64 { return 1 << 20 }
	for _, command := range []string{
		"run -q case/query.epl case/events.jsonl",
		"replay -c c.yaml --from 0 --to 1000 -q case/query.epl",
		"test case",
	} {
		got := typed(t, command)
		if said := got.stdout + got.stderr; !strings.Contains(said, "the statement Hoarder needs more than") {
			t.Errorf("%s did not stop the rule: %s", command, said)
		}
	}
}
