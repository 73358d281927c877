package cli

import (
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"insitu/adaptation"
	"insitu/internal/base/diag"
	"insitu/internal/base/ir"
	"insitu/internal/config"
	"insitu/internal/format/eventjson"
	"insitu/schemas/plan"
	"insitu/topics/client"
)

const blockRules = `create schema Pay (card string); create schema Other (n int);
create table Blocked (card string primary key, reason string, hits count(*));
@name('Hit') select p.card as card, b.reason as reason from Pay as p unidirectional, Blocked as b where p.card = b.card;
`

func payLine(time int64, card string) string {
	return fmt.Sprintf(`{"@type":"Pay","@time":%d,"card":%q}`+"\n", time, card)
}

func hitLine(time int64, card, reason string) string {
	return fmt.Sprintf(`{"@type":"Hit","@time":%d,"card":%q,"reason":%q}`+"\n", time, card, reason)
}

func partLine(store string, time int64, id string, part, parts int, rows string) string {
	return fmt.Sprintf(`{"@type":"@load:%s","@time":%d,"load":%q,"part":%d,"parts":%d,"rows":[%s]}`+"\n", store, time, id, part, parts, rows)
}

// longList has enough cards for several parts and blocks.
func longList() string {
	var text strings.Builder
	text.WriteString("card,reason\n")
	for i := range 30_000 {
		fmt.Fprintf(&text, "c%d,listed\n", i)
	}
	return text.String()
}

func TestLoadReadsFilesAsPeopleSaveThem(t *testing.T) {
	files := map[string]string{
		"excel.csv":   "\ufeffBlocked cards;;\r\nCard;REASON;\r\n007;\"lost; maybe\";\r\n;;\r\n",
		"titled.tsv":  "Blocked cards\n\nreason\tcard\nlost; maybe\t007\n",
		"lines.jsonl": `{"@type":"Earlier","@time":1,"card":"007","reason":"lost; maybe"}`,
		"array.json":  "[\n {\"card\": \"007\", \"reason\": \"lost; maybe\"}\n]",
		"list.xml":    `<Blocked><row card="007"><reason>lost; maybe</reason></row></Blocked>`,
	}
	for name, text := range files {
		inFolder(t, map[string]string{"r.epl": blockRules, "e.jsonl": payLine(5, "007") + payLine(5, "7"), name: text})
		expectOutcome(t, "run -q r.epl e.jsonl --load Blocked="+name, 0, hitLine(5, "007", "lost; maybe"), "")
	}
}

func TestABadLoadNamesItsLineAndCause(t *testing.T) {
	rules := blockRules + `create table Unused (k string primary key); create table One (n int); on Other update One set n = 1;
		create window Two#length(2) (n int); create window Keyed#unique(n % 10) (n int); create window Batch#time_batch(1 sec) (n int);`
	for _, c := range []struct{ store, text, want string }{
		{"Blocked", "card\na\nb\na\n", `f:4: the key a is also that of f:2`},
		{"Blocked", "card,reasn\na,b\n", `f:1: Blocked has no column "reasn"; did you mean "reason"`},
		{"Blocked", "4111\n", `f:1: Blocked has no column "4111"`},
		{"Blocked", "reason\nlost\n", "f:1: there is no column card"},
		{"Blocked", "card,reason\n,lost\n", "f:2: the row has no value for card"},
		{"Blocked", "card,hits\na,1\n", "f:1: the column hits of Blocked is an aggregate"},
		{"Blocked", "card,reason\na,b\nc\n", "f:3: the row has 1 cells"},
		{"Blocked", `{"card":"a"}` + "\n" + `{"card":7}`, "f:2: field Blocked.card: 7 is not a string"},
		{"Blocked", "card\n" + strings.Repeat("x", 600<<10), "f:2: the row is over the limit"},
		{"Blocked", "", "f is empty"},
		{"Blockd", "", `did you mean "Blocked"`},
		{"Unused", "", "no statement uses Unused"},
		{"One", "n\n1\n2\n", "f:3: this is row 2, and a table with no primary key lets One hold only 1"},
		{"Two", "n\n1\n2\n3\n", "f:4: this is row 3, and its data window lets Two hold only 2"},
		{"Keyed", "n\n1\n11\n", "f:3: the key 1 is also that of f:2"},
		{"Batch", "n\n1\n", "Batch cannot be loaded"},
	} {
		inFolder(t, map[string]string{"r.epl": rules, "e.jsonl": payLine(5, "a"), "f": c.text})
		expectOutcome(t, "run -q r.epl e.jsonl --load "+c.store+"=f", 2, "", c.want)
	}
	inFolder(t, map[string]string{"r.epl": rules, "e.jsonl": payLine(5, "a"), "f": "card,remark\na,x\nb,y\n"})
	expectOutcome(t, "run -q r.epl e.jsonl --load Blocked=f --skip-column remark", 0, `{"@type":"Hit","@time":5,"card":"a","reason":null}`+"\n", "has no reason")
	expectOutcome(t, "run -q r.epl e.jsonl --load Blocked=f --skip-column remark --state-limit 1", 2, "", "f:3: this is row 2, and the limit on state")
}

func TestALoadIsWholeOrNothing(t *testing.T) {
	row := func(card, reason string) string { return fmt.Sprintf(`{"card":%q,"reason":%q}`, card, reason) }
	lines := payLine(1, "a") +
		partLine("Blocked", 2, "killed", 1, 2, row("a", "killed")) +
		partLine("Blocked", 2, "x", 1, 2, row("b", "second")) + payLine(2, "a") + payLine(2, "b") +
		partLine("Blocked", 2, "x", 2, 2, row("c", "second")) + payLine(2, "a") + payLine(2, "b") +
		partLine("Blocked", 3, "killed", 2, 2, row("b", "too late")) +
		partLine("Blocked", 3, "gap", 1, 3, "") + partLine("Blocked", 3, "gap", 3, 3, "") + payLine(3, "c") +
		partLine("Blocked", 4, "none", 1, 1, "") + payLine(4, "c")
	inFolder(t, map[string]string{"r.epl": blockRules, "first.csv": "card,reason\na,first\n", "e.jsonl": lines})
	want := hitLine(1, "a", "first") + hitLine(2, "a", "first") + hitLine(2, "b", "second") + hitLine(3, "c", "second")
	expectOutcome(t, "run -q r.epl --load Blocked=first.csv e.jsonl", 0, want)
}

func TestAKeyThatStaysKeepsItsAggregates(t *testing.T) {
	inFolder(t, map[string]string{
		"r.epl": blockRules + `into table Blocked select count(*) as hits from Pay group by card;
			@name('Row') on Other select card, hits from Blocked order by card;`,
		"e.jsonl": payLine(1, "a") + payLine(1, "b") + partLine("Blocked", 2, "x", 1, 1, `{"card":"a"},{"card":"c"}`) + `{"@type":"Other","@time":3}`,
	})
	expectOutcome(t, "run -q r.epl e.jsonl", 0, `{"@type":"Row","@time":3,"card":"a","hits":1}`+"\n"+`{"@type":"Row","@time":3,"card":"c","hits":0}`+"\n",
		"reads the table Blocked, and the one at r.epl:4:1 changes it on the same Pay")
}

func TestWhatTheReadersOfALoadedWindowSee(t *testing.T) {
	const readers = `create schema Pay (card string);
		@name('Change') select irstream n from W; @name('Sum') select sum(n) as n from W;
		create variable int last = 0; @name('On') on W set last = n;`
	line := func(name string, time int, fields string) string {
		return fmt.Sprintf(`{"@type":%q,"@time":%d,%s}`+"\n", name, time, fields)
	}
	enters := func(time, n int) string { return line("Change", time, fmt.Sprint(`"n":`, n)) }
	leaves := func(time, n int) string { return line("Change", time, fmt.Sprint(`"@remove":true,"n":`, n)) }
	differs := enters(20, 4) + leaves(20, 1) + line("Sum", 20, `"n":6`) + line("On", 20, `"last":4`)
	renewed := enters(20, 2) + enters(20, 4) + leaves(20, 1) + leaves(20, 2) + line("Sum", 20, `"n":6`) + line("On", 20, `"last":2`) + line("On", 20, `"last":4`)
	for window, want := range map[string]string{
		"keepall": differs, "unique(n)": differs, "firstunique(n)": differs,
		"length(2)": renewed, "firstlength(2)": renewed, "sort(2, n)": renewed, "rank(n, 2, n)": renewed,
	} {
		t.Run(window, func(t *testing.T) {
			inFolder(t, map[string]string{
				"r.epl": "create window W#" + window + " (n int);" + readers, "w.csv": "n\n1\n2\n",
				"e.jsonl": payLine(10, "a") + partLine("W", 20, "x", 1, 1, `{"n":2},{"n":4}`) + payLine(40, "a"),
			})
			expectOutcome(t, "run -q r.epl --load W=w.csv e.jsonl", 0, want, "")
		})
	}
	for _, window := range []string{"time(15 msec)", "time_accum(15 msec)"} {
		inFolder(t, map[string]string{
			"r.epl": "create schema Pay (card string); create window W#" + window + " (n int); @name('Change') select irstream n from W;", "w.csv": "n\n1\n",
			"e.jsonl": partLine("W", 10, "x", 1, 1, `{"n":2}`) + partLine("W", 20, "x", 1, 1, `{"n":2}`) + payLine(40, "a"),
		})
		expectOutcome(t, "run -q r.epl e.jsonl", 0, enters(10, 2)+enters(20, 2)+leaves(20, 2)+leaves(35, 2))
		expectOutcome(t, "run -q r.epl --load W=w.csv e.jsonl", 2, "", "W has a time window")
	}
}

func TestSimulateLoadsAsRunDoes(t *testing.T) {
	others := `@name('Seen') select card from Pay; @name('Tick') select 1 as one from pattern [timer:interval(5 msec)];`
	inFolder(t, map[string]string{
		"r.epl": blockRules + others, "next.epl": blockRules + others + "@name('New') select n from Other;", "list.csv": longList(),
		"a.jsonl": payLine(10, "c0") + payLine(30, "c1"), "b.jsonl": payLine(10, "c29999") + payLine(20, "none"),
	})
	const files = " -q r.epl --apply 25=next.epl a=a.jsonl b=b.jsonl"
	want := typed(t, "run --load Blocked=list.csv"+files).stdout
	isHit := func(line string) bool { return strings.Contains(line, `"Hit"`) }
	rest := slices.DeleteFunc(slices.Collect(strings.Lines(want)), isHit)
	if strings.Count(want, `"Hit"`) != 3 || strings.Join(rest, "") != typed(t, "run"+files).stdout {
		t.Fatalf("want three hits, and the other rules' times and @ids as with no load, but got\n%s", want)
	}
	for _, flags := range []string{"--strategy push --shards 2", "--strategy pull", "--strategy central"} {
		got := typed(t, "simulate --load Blocked=list.csv "+flags+files)
		if got.code != 0 || got.stdout != want {
			t.Errorf("with %s: %+v, want\n%s", flags, got, want)
		}
	}
}

func TestLoadOnTheEventClock(t *testing.T) {
	inFolder(t, map[string]string{
		"c.yaml": fmt.Sprintf(twoSites, freeAddresses(t, 2)...) + "clock: event\ncontrol: south\n", "r.epl": strings.Replace(blockRules, "@name", "@strategy('push') @name", 1),
		"list.csv": longList(), "next.csv": "card,reason\nc1,again\n", "bad.csv": "card\nc1\nc1\n",
		"early.jsonl": payLine(100, "c29999"), "late.jsonl": payLine(300, "c1") + payLine(300, "c2") + `{"@time":400}`,
	})
	serve(t, "dev -c c.yaml -q r.epl")
	eventuallyHas(t, func() string { return typed(t, "versions -c c.yaml").stdout }, "live")
	expectOutcome(t, "load -c c.yaml --into Blocked list.csv", 0, "0001-01-01T00:00:00Z\n", "site south has taken 30000 rows", "before the first event")
	expectOutcome(t, "produce -c c.yaml --site North early.jsonl", 0, "", "wrote 1 record")
	expectOutcome(t, "load -c c.yaml --into Blocked --site North next.csv", 0, "1970-01-01T00:00:00.101Z\n", "site North has taken 1 row")
	expectOutcome(t, "load -c c.yaml --into Blocked bad.csv", 2, "", "nothing was loaded: bad.csv:3")
	for _, site := range []string{"North", "south"} {
		expectOutcome(t, "produce -c c.yaml late.jsonl --site "+site, 0, "", "wrote 3 records")
	}
	expectOutcome(t, "tail -c c.yaml --from-start --until 400", 0, hitLine(100, "c29999", "listed")+hitLine(300, "c1", "again")+hitLine(300, "c1", "again"))
	expectOutcome(t, "load -c c.yaml --into Blocked --at 399 next.csv", 2, "", "nothing was written: --at is", "00:00:00.4Z")
}

// submitWithoutLoads gives a deployment the plan that the first release would have made.
func submitWithoutLoads(t *testing.T, rules string) {
	c, err := config.Load("c.yaml", pflag.NewFlagSet("", pflag.ContinueOnError))
	if err != nil {
		t.Fatal(err)
	}
	d := client.Open(c, slog.New(slog.DiscardHandler), nil)
	defer d.Close()
	controller := adaptation.NewController(d, adaptation.Options{})
	defer controller.Close()
	first, err := controller.First(adaptation.Rules{Queries: []diag.Source{{Name: "r.epl", Text: rules}}})
	if err != nil {
		t.Fatal(err)
	}
	for i, channel := range first.Channels {
		first.Channels[i].Routes = slices.DeleteFunc(channel.Routes, func(r plan.Route) bool { return ir.IsLoad(r.Type) })
	}
	err = controller.Submit(t.Context(), first)
	if err != nil {
		t.Fatal(err)
	}
}

func TestLoadOnTheWallClock(t *testing.T) {
	const settings = `name: shop
lateness: 500ms
idle_timeout: 100ms
commit_interval: 10ms
mark_interval: 20ms
control: North
sites:
  North: {brokers: ["%s"], types: [Other]}
  south: {brokers: ["%s"], types: [Pay]}
`
	inFolder(t, map[string]string{"c.yaml": fmt.Sprintf(settings, freeAddresses(t, 2)...), "r.epl": blockRules, "list.csv": longList()})
	serve(t, "dev -c c.yaml --brokers-only")
	submitWithoutLoads(t, blockRules)
	serve(t, "site -c c.yaml --site North --listen 127.0.0.1:0")
	serve(t, "site -c c.yaml --site south --listen 127.0.0.1:0")
	expectOutcome(t, "load -c c.yaml --into Blocked list.csv", 2, "", "version 1 was planned by a release that had no loads", "insitu apply")
	expectOutcome(t, "apply -c c.yaml -q r.epl --wait", 0, "", "planned to take loads")
	expectOutcome(t, "load -c c.yaml --into Blocked --site North list.csv", 2, "", "give --site south")

	got := typed(t, "load -c c.yaml --into Blocked list.csv")
	loaded, err := eventjson.ParseTime(strings.TrimSpace(got.stdout))
	if got.code != 0 || err != nil || !strings.Contains(got.stderr, "loaded 30000 rows into Blocked at") {
		t.Fatalf("got %+v: %v", got, err)
	}
	// The site's log has the load, as a replay shows.
	const size = `@name('Size') select (select count(*) from Blocked) as n from pattern [timer:interval(1 msec)];`
	if err := os.WriteFile("size.epl", []byte(blockRules+size), 0o600); err != nil {
		t.Fatal(err)
	}
	want := fmt.Sprintf(`{"@type":"Size","@time":%d,"n":30000}`+"\n", loaded+1)
	expectOutcome(t, fmt.Sprintf("replay -c c.yaml -q size.epl --from %d --to %d", loaded, loaded+1), 0, want, "")

	if err := os.WriteFile("pay.jsonl", []byte(payLine(0, "c29999")), 0o600); err != nil {
		t.Fatal(err)
	}
	expectOutcome(t, "produce -c c.yaml --site south --now pay.jsonl", 0, "", "wrote 1 record")
	eventuallyHas(t, func() string {
		return typed(t, fmt.Sprint("tail -c c.yaml --from-start --until ", time.Now().UnixMilli())).stdout
	}, `"card":"c29999","reason":"listed"`)
}
