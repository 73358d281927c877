package cli

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

const caseRules = `create schema Pay (card string, amount int); create schema Block (card string); create schema Login (card string);
create table Blocked (card string primary key);
create table Limits (card string primary key, most int);
create table Spent (card string primary key, total sum(int));
on Block as b merge Blocked where Blocked.card = b.card when not matched then insert select card;
into table Spent select sum(amount) as total from Pay group by card;
@strategy('%s') @name('UsedBlocked') select card, amount from Pay where Blocked[card].card is not null;
@name('OverLimit') select card, amount from Pay where amount > Limits[card].most;
@name('BigSpender') select card, Spent[card].total as total from Login where Spent[card].total > 100;
@strategy('%s') @name('Burst') select card, count(*) as n from Pay#time(10 sec) group by card having count(*) >= 3;
@strategy('%s') @name('Quick') select l.card as card from pattern [every l=Login -> Pay(card = l.card, amount > 50) where timer:within(5 sec)];
`

func payment(time int, card string, amount any) string {
	return fmt.Sprintf(`{"@type":"Pay","@time":%d,"card":%q,"amount":%v}`+"\n", time, card, amount)
}

func ofCard(kind string, time int, card string) string {
	return fmt.Sprintf(`{"@type":%q,"@time":%d,"card":%q}`+"\n", kind, time, card)
}

func caseFiles(rules string) map[string]string {
	return map[string]string{
		"rules.epl": rules, "limits.csv": "card,most\nann,60\nbob,500\n",
		"north.jsonl": ofCard("Block", 101_000, "bob") + payment(110_000, "ann", 30) + payment(111_000, "eve", 5) + ofCard("Login", 112_000, "ann") +
			payment(114_000, "bob", 7) + ofCard("Login", 120_000, "ann") + ofCard("login", 121_000, "eve") + `{"@time":130000}`,
		"south.jsonl": payment(110_500, "ann", 10) + payment(113_000, "ann", 70) + payment(115_000, "eve", 6) + payment(116_000, "eve", `"x"`) + `{"@time":130000}`,
	}
}

// lastID returns that of the last line of a rule.
func lastID(t *testing.T, detections, rule string) string {
	t.Helper()
	all := regexp.MustCompile(`"@type":"`+rule+`","@time":\d+,"@id":"(\w+)"`).FindAllStringSubmatch(detections, -1)
	if all == nil {
		t.Fatalf("no %s in\n%s", rule, detections)
	}
	return all[len(all)-1][1]
}

func expectTold(t *testing.T, line string, parts ...string) {
	t.Helper()
	got := typed(t, line)
	for _, part := range parts {
		if got.code != exitDone || !strings.Contains(got.stdout+got.stderr, part) {
			t.Errorf("insitu %s: exit %d, and no %q in\n%s%s", line, got.code, part, got.stdout, got.stderr)
		}
	}
}

// workCase asks the same of files and of a deployment.
func workCase(t *testing.T, why, detections string) {
	t.Helper()
	for rule, c := range map[string]struct {
		lines string
		parts []string
	}{
		"Burst": {
			payment(110_000, "ann", 30) + payment(110_500, "ann", 10) + payment(113_000, "ann", 70),
			[]string{"Pay at North", "Pay at south", "counted in `Pay#time(10 sec)` (rules.epl:10:", "`count(*)` was 3"},
		},
		"Quick":       {ofCard("Login", 112_000, "ann") + payment(113_000, "ann", 70), []string{"taken by `l=Login`"}},
		"UsedBlocked": {ofCard("Block", 101_000, "bob") + payment(114_000, "bob", 7), []string{`read from Blocked: {"card":"bob"}, written at 1970-01-01T00:01:41Z`}},
		"OverLimit":   {"", []string{`read from Limits: {"card":"ann","most":60}`, "`amount` was 70"}},
		"BigSpender":  {"", []string{`read from Spent: {"card":"ann","total":110}`}},
	} {
		line := why + " --id " + lastID(t, detections, rule)
		expectTold(t, line, c.parts...)
		got := typed(t, line+" --json")
		if c.lines != "" && got.stdout != c.lines {
			t.Errorf("%s rests on\n%s%s", rule, got.stdout, got.stderr)
		}
		if err := os.WriteFile("case.jsonl", []byte(got.stdout), 0o600); err != nil {
			t.Fatal(err)
		}
		expectTold(t, "run -q rules.epl case.jsonl", `"@type":"`+rule+`"`)
	}
	expectTold(t, why+" --rule Burst --where card=eve", "the nearest of", "`count(*)` was 2", `no rule declares the type "login"; did you mean "Login"?`, "it was rejected: field Pay.amount")
	expectOutcome(t, why+" --rule Burts --where card=eve", exitFailed, "", `no rule is named "Burts"; did you mean "Burst"?`)
	expectOutcome(t, why+" --id 00", exitFailed, "", `has the @id "00"`)
}

func TestWhyOverFiles(t *testing.T) {
	inFolder(t, caseFiles(fmt.Sprintf(caseRules, "auto", "auto", "auto")))
	const files = " -q rules.epl --load Limits=limits.csv North=north.jsonl south=south.jsonl"
	workCase(t, "why"+files, typed(t, "run"+files).stdout)
	for line, message := range map[string]string{
		"why --id 00":                                       "either a deployment with -c, or rules with -q",
		"why -q rules.epl north.jsonl":                      "give either --id",
		"why -q rules.epl north.jsonl --rule Burst":         "--rule needs --where",
		"why -q rules.epl north.jsonl --rule B --where ann": "write FIELD=VALUE",
		"why -q rules.epl - --id 00":                        "save the pipe to a file",
	} {
		expectOutcome(t, line, exitFailed, "", message)
	}
}

// deployCase returns once the case's events have been judged.
func deployCase(t *testing.T, rules string) {
	t.Helper()
	files := caseFiles(rules)
	files["c.yaml"] = fmt.Sprintf(twoSites, freeAddresses(t, 2)...) + "clock: event\nadapt: manual\n"
	inFolder(t, files)
	serve(t, "dev -c c.yaml -q rules.epl")
	eventuallyHas(t, func() string { return typed(t, "versions -c c.yaml").stdout }, "live")
	expectTold(t, "load -c c.yaml --into Limits limits.csv", "2 rows")
	expectTold(t, "produce -c c.yaml --site North north.jsonl", "wrote")
	expectTold(t, "produce -c c.yaml --site south south.jsonl", "wrote")
}

func TestWhyUnderEveryStrategy(t *testing.T) {
	for _, strategies := range [][]any{{"push", "push", "push"}, {"replicate", "monitor", "pull"}, {"home", "home", "home"}} {
		t.Run(fmt.Sprint(strategies), func(t *testing.T) {
			deployCase(t, fmt.Sprintf(caseRules, strategies...))
			workCase(t, "why -c c.yaml", typed(t, "tail -c c.yaml --from-start --until 130000").stdout)
		})
	}
}

func TestWhyAfterLateEventsAndNewRules(t *testing.T) {
	rules := fmt.Sprintf(caseRules, "auto", "auto", "auto") + "@name('Idle') select l.card as card from pattern [every l=Login -> (timer:interval(5 sec) and not Pay(card = l.card))];\n"
	deployCase(t, rules)
	before := typed(t, "tail -c c.yaml --from-start --until 130000").stdout
	produce := func(site, lines string) {
		if err := os.WriteFile("more.jsonl", []byte(lines), 0o600); err != nil {
			t.Fatal(err)
		}
		typed(t, "produce -c c.yaml --site "+site+" more.jsonl")
	}
	if err := os.WriteFile("next.epl", []byte(rules+"@name('Pair') select card from Pay#time(1 min) group by card having count(*) = 2;\n"+
		"@name('First') select card, sum(amount) as total from Pay#time(1 hour) group by card having count(*) > 2 output first every 1 hour;"), 0o600); err != nil {
		t.Fatal(err)
	}
	expectTold(t, "apply -c c.yaml -q next.epl --wait", "version 2")
	produce("south", payment(400_000, "eve", 1)+`{"@time":400001}`)
	produce("North", `{"@time":400001}`)
	typed(t, "tail -c c.yaml --from-start --until 400001")
	produce("south", payment(117_000, "eve", 8)+payment(121_000, "ann", 1)+payment(401_000, "eve", 2)+`{"@time":440000}`)
	produce("North", `{"@time":440000}`)
	after := typed(t, "tail -c c.yaml --settled --until 440000").stdout

	expectTold(t, "why -c c.yaml --id "+lastID(t, before, "Quick"), "version 1")
	expectTold(t, "why -c c.yaml --id "+lastID(t, after, "Pair"), "version 2", `"amount":1}`, `"amount":2}`)
	expectTold(t, "why -c c.yaml --json --id "+lastID(t, after, "Burst"), payment(111_000, "eve", 5)+payment(115_000, "eve", 6)+payment(117_000, "eve", 8))
	expectTold(t, "why -c c.yaml --id "+lastID(t, before, "Idle"), "no event came for `not Pay", "withdrawn")
	expectTold(t, "why -c c.yaml --id "+lastID(t, after, "First"), `"amount":5}`, `"amount":1}`) // one is from before the rule
	if got := typed(t, "why -c c.yaml --rule Pair --where card=eve --to 130000"); strings.Contains(got.stdout, "it fired") {
		t.Errorf("the rule did not exist yet:\n%s", got.stdout)
	}
	expectTold(t, "why -c c.yaml --rule Pair --where card=eve", "it came before the rule existed", "it fired, with the id "+lastID(t, after, "Pair"))
}
