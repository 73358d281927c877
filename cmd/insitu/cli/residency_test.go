package cli

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"insitu/internal/testkit/workloads"
)

const (
	borderRules = `create schema Pay (card string, amount int); create schema Block (card string);
@name('Twice') select card, count(*) as n from Pay#time(10 sec) group by card having count(*) = 2;
@name('Large') select amount from Pay(amount > 50);
create table Totals (card string primary key, total sum(int));
into table Totals select sum(amount) as total from Pay group by card;
`
	stayInSouth = "residency: [{fields: [Pay.card], stay: [south]}]\n"
	pseudonyms  = "residency: [{fields: ['*.card'], pseudonym: {file: key}}]\n"
)

func borderFiles(t *testing.T) (config string, files map[string]string) {
	t.Helper()
	config = fmt.Sprintf(twoSites, freeAddresses(t, 2)...) + "clock: event\nadapt: manual\n"
	return config, map[string]string{
		"rules.epl": borderRules, "key": "Jefe\n", "other-key": "Chef\n",
		"north.jsonl": payment(1000, "ann", 70) + `{"@time":5000}`,
		"south.jsonl": payment(2000, "ann", 80) + payment(3000, "eve", `"x"`) + `{"@time":5000}`,
	}
}

func feedBorder(t *testing.T) (detections string) {
	t.Helper()
	typed(t, "produce -c c.yaml --site North north.jsonl")
	typed(t, "produce -c c.yaml --site south south.jsonl")
	return typed(t, "tail -c c.yaml --from-start --until 5000").stdout
}

func TestReadersObeyAStay(t *testing.T) {
	config, files := borderFiles(t)
	console := freeAddresses(t, 1)[0]
	files["c.yaml"] = config + stayInSouth
	inFolder(t, files)
	serve(t, fmt.Sprint("dev -c c.yaml -q rules.epl --listen ", console))
	eventuallyHas(t, func() string { return typed(t, "versions -c c.yaml").stdout }, "live")
	detections := feedBorder(t)
	twice := lastID(t, detections, "Twice")
	for line, want := range map[string]string{
		"replay -c c.yaml --from 0 --to 5000":               `"card":"eve"`,
		"why -c c.yaml --id " + twice:                       `"amount":80`,
		"why -c c.yaml --rule Twice --where card=ann":       "it fired",
		"query -c c.yaml select/**/total/**/from/**/Totals": `{"total":150}`,
	} {
		expectTold(t, line+" --here south", want)
		expectOutcome(t, line, exitFailed, "", "from an unknown place, since Pay.card stays in south", "--here south")
		if got := typed(t, line+" --here North"); got.code != exitFailed || got.stdout != "" {
			t.Errorf("%s at North: %+v", line, got)
		}
	}
	expectOutcome(t, "tail -c c.yaml --from-start --here North", exitFailed, "", "the detections at south cannot be read at North")
	expectOutcome(t, "tail -c c.yaml --from-start --dead --until 5000", exitDone, "", "the original records of south cannot be read")
	expectOutcome(t, "load -c c.yaml --into Totals key", exitFailed, "", "say with --site where these rows belong")
	expectOutcome(t, "resend -c c.yaml --site south", exitFailed, "", "the original records of south cannot be read")
	expectTold(t, "tail -c c.yaml --from-start --dead --until 5000 --here south", "eve")
	expectOutcome(t, "replay -c c.yaml --from 0 --to 5000 --site North", exitDone, payment(1000, "ann", 70))
	expectTold(t, "why -c c.yaml --rule Large --where card=ann", `"amount":70`, "the events of south cannot be read")
	eventuallyHas(t, page(console, "/api/v1/sites/south/dead-letters"), "eve") // the controller is at the control site
	expectOutcome(t, "drop -c c.yaml south --yes", exitFailed, "", "set control in the configuration")
}

func TestASiteRefusesAPlanThatItsOwnPolicyForbids(t *testing.T) {
	config, files := borderFiles(t)
	console := freeAddresses(t, 1)[0]
	config += "control: North\n"
	files["c.yaml"] = config
	files["south.yaml"] = config + stayInSouth
	files["clean.epl"] = "create schema Pay (card string, amount int); @name('Large') select amount from Pay(amount > 50);"
	inFolder(t, files)
	serve(t, "dev -c c.yaml --brokers-only")
	serve(t, fmt.Sprint("control -c south.yaml --listen ", console))
	startSite(t, "c.yaml", "North")
	startSite(t, "south.yaml", "south")
	expectTold(t, "apply -c c.yaml -q clean.epl --wait", "applied version 1")
	feedBorder(t)
	eventuallyHas(t, page(console, "/api/v1/sites/south/dead-letters"), "cannot be read at North")
	expectOutcome(t, "apply -c south.yaml -q rules.epl", exitFailed, "", "rules.epl:2:", "Twice would send Twice.card from south to North, in detections")
	expectOutcome(t, "apply -c c.yaml -q rules.epl --wait", exitFailed, "", "but Pay.card stays in south")
}

var anyPseudonym = regexp.MustCompile(`ps_[0-9a-f]{32}`)

func TestPseudonymsInADeployment(t *testing.T) {
	config, files := borderFiles(t)
	files["c.yaml"] = config + pseudonyms
	files["other.yaml"] = config + strings.Replace(pseudonyms, "key", "other-key", 1)
	files["keyless.yaml"] = config + strings.Replace(pseudonyms, "key", "lost-key", 1)
	files["more.epl"] = borderRules + "@name('Blocked') select card from Block;"
	inFolder(t, files)
	serve(t, "dev -c c.yaml --brokers-only")
	stopNorth := startSite(t, "c.yaml", "North")
	expectOutcome(t, "apply -c keyless.yaml -q rules.epl", exitFailed, "", "no key for the pseudonyms of *.card")
	expectTold(t, "apply -c c.yaml -q rules.epl", "applied version 1")
	typed(t, "produce -c c.yaml --site south south.jsonl")
	expectOutcome(t, "site -c other.yaml --site south", exitFailed, "", "this site has another key for the pseudonyms of *.card")
	stopSouth := startSite(t, "c.yaml", "south")
	typed(t, "produce -c c.yaml --site North north.jsonl")

	got := typed(t, "tail -c c.yaml --settled --until 5000").stdout
	if want := typed(t, "run -c c.yaml -q rules.epl North=north.jsonl south=south.jsonl").stdout; got != want || strings.Contains(got, "ann") {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	pair := fmt.Sprintf(`{"pseudonym":%q,"value":"ann"}`+"\n", anyPseudonym.FindString(got))
	expectOutcome(t, "lookup -c keyless.yaml --here south "+anyPseudonym.FindString(got), exitDone, pair)
	expectOutcome(t, "lookup -c c.yaml --field *.card ann", exitDone, pair)
	eve := anyPseudonym.FindString(typed(t, "lookup -c c.yaml --field *.card eve").stdout)
	expectOutcome(t, "lookup -c c.yaml --here North "+eve, exitIncomplete, "", "site North has no value")
	expectOutcome(t, "tail -c c.yaml --from-start --dead --until 5000 --here North", exitDone, "", "the original records of south cannot be read")
	if logged := typed(t, "replay -c c.yaml --from 0 --to 5000").stdout; strings.Contains(logged, "ann") || !strings.Contains(logged, eve) {
		t.Errorf("the logs have\n%s", logged)
	}
	expectTold(t, "why -c c.yaml --rule Twice --where card=ann", "the logs have pseudonyms for *.card")
	expectTold(t, "apply -c keyless.yaml -q more.epl --wait", "version 2")

	stopNorth()
	stopSouth()
	serve(t, "site -c other.yaml --site North --new-pseudonyms")
	serve(t, "site -c other.yaml --site south --new-pseudonyms")
	expectTold(t, "apply -c other.yaml --wait", "version 3")
	expectTold(t, "versions -c other.yaml", "another key for the pseudonyms of *.card")
}

func TestThePaymentsRulesUnderAPolicy(t *testing.T) {
	w, err := workloads.Recipe{Events: 20_000, Seed: 1}.Write("payments", t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	config, events := "name: pay\nsites:\n", ""
	for _, input := range w.Inputs {
		config += fmt.Sprintf("  %s: {brokers: ['127.0.0.1:1']}\n", input.Site)
		events += fmt.Sprintf(" %s=%s", input.Site, input.Path)
	}
	inside, outside := w.Inputs[0].Site, w.Inputs[1].Site
	stay := fmt.Sprintf("residency: [{fields: [Authorization.card], stay: [%s]}]\ncontrol: ", inside)
	inFolder(t, map[string]string{"key": "Jefe", "ps.yaml": config + pseudonyms, "in.yaml": config + stay + inside, "out.yaml": config + stay + outside})
	rules := " -q " + w.Rules
	plain := typed(t, "run"+rules+events).stdout

	var cards []string
	for _, match := range regexp.MustCompile(`"card":"(\w+)"`).FindAllStringSubmatch(plain, -1) {
		cards = append(cards, match[1])
	}
	var pairs []string
	for i, pseudonym := range anyPseudonym.FindAllString(typed(t, "lookup -c ps.yaml --field *.card "+strings.Join(cards, " ")).stdout, -1) {
		pairs = append(pairs, `"card":"`+cards[i]+`"`, `"card":"`+pseudonym+`"`)
	}
	if got := typed(t, "simulate -c ps.yaml"+rules+events); got.stdout != swapped(plain, pairs...) || len(cards) < 20 {
		t.Errorf("with pseudonyms, the %d alerts on cards differ: %s", len(cards), got.stderr)
	}
	if got := typed(t, "simulate -c in.yaml"+rules+events); got.stdout != plain {
		t.Errorf("with a stay, the alerts differ: %s", got.stderr)
	}

	expectTold(t, "plan -c in.yaml"+rules, "Residency: Authorization.card stays in "+inside, "Authorization.merchant ", "in events, for ")
	expectTold(t, "plan -c ps.yaml --json"+rules, `"crossings": [`, `"pseudonyms": [`+"\n"+`        "Authorization.card"`)
	var refused []string
	for _, match := range regexp.MustCompile(`(\w+) would send \w+\.card from \w+ to \w+, in detections, .* To allow it`).FindAllStringSubmatch(typed(t, "plan -c out.yaml"+rules).stderr, -1) {
		refused = append(refused, match[1])
	}
	// The others print a device, a merchant, or the card of a refund.
	want := []string{"CountVelocity", "SpendVelocity", "ManyCountries", "ImpossibleTravel", "CardTesting", "DeclinesThenApproval", "FarAboveAverage", "BlockedCardUsed", "RisingAmounts", "OpenCase"}
	if !slices.Equal(refused, want) {
		t.Errorf("%v are refused", refused)
	}
}

func TestALoadGetsPseudonymsToo(t *testing.T) {
	config, files := borderFiles(t)
	files["rules.epl"] = `create schema Pay (card string, amount int); create schema Block (card string);
create window Blocked#unique(card) as Block; insert into Blocked select * from Block;
@name('Hit') select amount from Pay as p where exists (select * from Blocked as b where b.card = p.card);`
	files["blocked.csv"] = "card\nann\n"
	files["all.yaml"] = config + pseudonyms
	files["some.yaml"] = config + strings.Replace(pseudonyms, "'*.card'", "Pay.card, Block.card", 1)
	inFolder(t, files)
	for _, command := range []string{"run", "simulate"} {
		line := command + " -q rules.epl --load Blocked=blocked.csv North=north.jsonl -c "
		expectTold(t, line+"all.yaml", `"amount":70`)
		expectOutcome(t, line+"some.yaml", exitFailed, "", "add Blocked.card to the same entry")
	}
}
