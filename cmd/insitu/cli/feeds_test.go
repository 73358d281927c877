package cli

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

func fixtureOf(t *testing.T, path string) string {
	text, err := os.ReadFile("../../../internal/format/" + path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func (r *liveRig) write(topic string, values ...string) {
	r.t.Helper()
	cluster := r.cluster()
	for _, value := range values {
		if err := cluster.Append(r.t.Context(), topic, []byte(value)); err != nil {
			r.t.Fatal(err)
		}
	}
}

func TestDocumentsWithRepeatsThroughARestartAndAResend(t *testing.T) {
	t.Parallel()
	r := newLiveRig(t, `    own_input: true
    inputs: [{topic: trail, records: Records, type: E, time_field: at.ms, id_field: id}]
clock: event
`)
	status := func() string { return typed(t, "status -c "+r.config).stdout }
	item := func(time int, id, n string) string {
		return fmt.Sprintf(`{"at":{"ms":%d},"id":%q,"n":%s}`, time, id, n)
	}
	document := func(items ...string) string { return `{"Records":[` + strings.Join(items, ",") + `]}` }
	r.start("dev --brokers-only")
	stop := r.start("site --site home")
	expectParts(t, "apply -c "+r.config+" --wait -q "+r.add("q.epl", "create schema E (n int); @name('Seen') select n from E;"))
	r.write("trail", document(item(20, "b", "2"), item(10, "a", "1"), item(20, "b", "2"), item(30, "c", `"three"`), item(40, "d", `"four"`)))
	eventuallyHas(t, status, "and 1 dropped as repeats")
	stop()
	r.start("site --site home")
	r.write("trail", document(item(10, "a", "1"), item(50, "e", "5")), `{"@time":100}`)
	eventuallyHas(t, status, "and 2 dropped as repeats")

	letters := typed(t, "tail --dead --from-start --until 100 -c "+r.config).stdout
	if strings.Count(letters, "\n") != 2 || !strings.Contains(letters, `"offset":0,"item":4}`) || strings.Contains(letters, "Records") {
		t.Fatalf("the dead letters are not the two bad items:\n%s", letters)
	}
	resend := "resend --site home -c " + r.config + " " + r.add("mended.jsonl", swapped(letters, `\"three\"`, "3", `\"four\"`, "4"))
	expectOutcome(t, resend, 0, "", "sent 2 events again; 0 had")
	expectOutcome(t, resend, 0, "", "sent 0 events again; 2 had")
	r.write("insitu.live.home.input", `{"@time":200}`)
	if _, got := seenIn(t, typed(t, "tail --settled --until 200 -c "+r.config).stdout); fmt.Sprint(got) != "[1 2 3 4 5]" {
		t.Errorf("the rule has seen %v", got)
	}
}

func TestARegistrysSchemasDeclareWhatNoRecordShows(t *testing.T) {
	t.Parallel()
	fake := srfake.New()
	t.Cleanup(fake.Close)
	fake.SeedSchema("common", 1, 1, sr.Schema{Type: sr.TypeProtobuf, Schema: fixtureOf(t, "protobuf/testdata/common.proto")})
	fake.SeedSchema("orders-value", 1, 2, sr.Schema{
		Type: sr.TypeProtobuf, Schema: fixtureOf(t, "protobuf/testdata/order.proto"),
		References: []sr.SchemaReference{{Name: "common.proto", Subject: "common", Version: 1}},
	})
	fake.SeedSchema("payments-value", 1, 3, sr.Schema{Type: sr.TypeJSON, Schema: `{"title":"Paid","properties":{"amount":{"type":"number"},"tries":{"type":"integer"}}}`})
	r := newLiveRig(t, `    registry: {url: %q}
    inputs: [{topic: orders, format: protobuf}, {topic: payments, format: json-schema}]
`, fake.URL())
	r.start("dev --brokers-only")
	eventuallyHas(t, func() string { return typed(t, "doctor --site home --timeout 1s -c "+r.config).stdout }, "the input payments is there")
	r.write("orders", "\x00\x00\x00\x00\x02\x00")
	r.write("payments", "\x00\x00\x00\x00\x03"+`{"amount":12}`)
	for topic, want := range map[string]string{
		"orders": "create schema Ordered_lines ( sku string, count long ); create schema Ordered_to ( city string, zip long ); " +
			"create schema Ordered ( id long, at long, state string, lines Ordered_lines[], taxes Map, to Ordered_to, coupon string, card string, account long, " +
			"total double, wait long, weight double, due long, extra Map, token string, sizes long[], gift boolean );",
		"payments": "create schema Paid ( amount double, tries long );",
	} {
		got := typed(t, "schema --topic "+topic+" -c "+r.config)
		if strings.Join(strings.Fields(swapped(got.stdout, "`", "")), " ") != want {
			t.Errorf("%s gives\n%s%s", topic, got.stdout, got.stderr)
		}
	}
}

func TestATableFollowsDebeziumsChanges(t *testing.T) {
	changes := strings.SplitAfter(fixtureOf(t, "envelope/testdata/plain.jsonl"), "\n")
	const asked = `{"@type":"Asked","@time":4000000000000,"n":1}`
	inFolder(t, map[string]string{
		"all.jsonl": strings.Join(changes, ""), "early.jsonl": strings.Join(changes[:9], ""), "asked.jsonl": asked,
		"q.epl":   "create schema Asked (n int); @name('Row') on Asked select id, card, credit from Customers order by id;",
		"c.yaml":  "name: x\nsites: {local: {brokers: ['127.0.0.1:1']}}\nresidency: [{fields: [customers.card], pseudonym: {env: KEY}}]",
		"was.epl": "@name('Was') select __before.card as was from customers(__op = 'u');",
	})
	declared := typed(t, "schema --envelope debezium --table Customers --primary-key id all.jsonl")
	if err := os.WriteFile("table.epl", []byte(declared.stdout), 0o600); err != nil || declared.code != 0 {
		t.Fatal(declared, err)
	}
	row := func(columns string) string { return `{"@type":"Row","@time":4000000000000,` + columns + "}\n" }
	const run = "run -q table.epl --envelope debezium "
	// The rows are those that PostgreSQL had then.
	expectOutcome(t, run+"-q q.epl early.jsonl asked.jsonl", 0, row(`"id":1,"card":"4999","credit":100.5`)+row(`"id":4,"card":"4333","credit":5.0`))
	expectOutcome(t, run+"-q q.epl all.jsonl asked.jsonl", 0, row(`"id":5,"card":"4555","credit":null`))

	t.Setenv("KEY", "a key that is long enough for anything")
	expectParts(t, run+"-q was.epl -c c.yaml all.jsonl", `"was":"ps_`)
	expectOutcome(t, "schema --envelope debezium --table T --primary-key ID all.jsonl", 2, "", `no column "ID"`)
}
