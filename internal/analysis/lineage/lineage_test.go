package lineage_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"insitu/internal/analysis/lineage"
	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/base/residency"
	"insitu/internal/engine"
	"insitu/internal/format/eventjson"
	"insitu/internal/lang"
	"insitu/internal/testkit/querygen"
	"insitu/internal/testkit/seeded"
)

var (
	seeds     = flag.Uint64("seeds", 20, "how many rules of each family to draw")
	moreCases = flag.String("cases", "", "another folder of cases")
)

const types = `create schema User (ip string, name string);
create schema Was (card string, shop string);
create schema Pay (card string, shop string, amount long, user User, tags string[], __before Was);
create schema BigPay (note string) inherits Pay;
create schema Block (card string);
`

func compile(t *testing.T, rules string) *ir.Program {
	t.Helper()
	program, err := lang.Compile([]diag.Source{{Name: "r.epl", Text: types + rules}}, lang.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return program
}

// In each, the column x of the last statement is made from the card, and y is not.
func TestColumns(t *testing.T) {
	for _, rules := range []string{
		`select card.substring(0, 6) as x, shop as y from Pay(card like '4%')`,
		`select card.hashCode() as x, amount as y from BigPay`,
		`select case when card = '1' then 1 else 0 end as x, count(distinct card) as y from Pay`,
		`select max(card) as x, sum(amount) as y from Pay group by card`,
		`select p as x, p.user as y from Pay as p`,
		`select window(*) as x, window(*).sumOf(p => p.amount) as y from Pay#length(2)`,
		`select a[0].card as x, a.countOf() + a[1].amount as y from pattern [[2] a=Pay]`,
		`select prev(1, card) as x, prior(1, shop) as y from Pay#length(2)`,
		`select (select card from Pay#lastevent) as x, (select shop from Pay#lastevent where card = b.card) as y from Block as b`,
		`select * from Pay match_recognize (partition by card measures A.card as x, A.shop as y pattern (A))`,
		`insert into S select card || shop as c, shop from Pay; select c as x, shop as y from S`,
		`insert into S select * from Pay; select card as x, shop as y from S`,
		`create context C partition by shop, card from Pay; context C select context.key2 as x, context.key1 as y from Pay`,
		`create context C initiated by Pay as p terminated after 1 sec; context C select context.p.card as x, context.p.shop as y from Block`,
		`create variable string v = ''; create variable string w = ''; on Block set w = v; on Pay set v = card; select w as x, card as y from Block`,
		`create table T (k string primary key, n count(*)); into table T select count(*) as n from Pay group by card; on Block select k as x, n as y from T`,
		`create table T (k string primary key, c string); on Pay merge T where k = shop when matched then update set c = card; select T[card].c as x, T[card].k as y from Block`,
		`create window W#keepall as Pay; insert into W select * from Pay; on Block select w.card as x, w.shop as y from W as w`,
		`select __before.card as x, __before.shop as y from Pay`,
		`select card? as x, fee? as y from Pay`,
		`select new {c = card} as x, new {s = shop} as y from Pay`,
		`update istream Pay set shop = card; select shop as x, amount as y from BigPay`,
		`select card as x, size as y from Pay#length(2)#size(card)`,
		`select total as x, datapoints as y from Pay#uni(card.length())`,
		`select c as x, @time as y from Pay[select card as c, name from user]`,
		`create schema Digit (d string); select d as x, @time as y from Pay[card.split('')@type(Digit)]`,
		`select card as x, shop as y, count(*) from Pay group by rollup(card, shop)`,
		`create variant schema V as Pay, Block; insert into V select * from Pay; select card as x, @time as y from V`,
		`create context C coalesce by hash_code(card) from Pay granularity 8 preallocate;
		 context C select context.id as x, count(*) as y from Pay output snapshot every 1 sec`,
	} {
		program := compile(t, rules)
		l := lineage.Of(program)
		schema := program.Statements[len(program.Statements)-1].Schema
		for column, want := range map[string]bool{"x": true, "y": false} {
			slot, _ := schema.Slot(column)
			if l.Field(schema, slot).Meets(l.Named("Pay.card")) != want {
				t.Errorf("%s is made from %v in %s", column, l.Inputs(l.Field(schema, slot)), rules)
			}
		}
	}
}

func TestPolicies(t *testing.T) {
	pays := []residency.Field{"Pay.card", "BigPay.card"}
	for _, c := range []struct {
		fields      []residency.Field
		rules, want string
	}{
		{pays, `select card, count(distinct card) from Pay(card is not null, card != '') group by card`, ""},
		{pays, `select 1 from pattern [every a=Pay -> Pay(card || shop = a.card || a.shop)]`, ""},
		{pays, `select 1 from Pay(card in ('ps_5bdcc146bf60754e6a042426089575c7', ''))`, ""},
		{[]residency.Field{"*.card"}, `select 1 from Pay#lastevent as p, Block#lastevent as b where p.card = b.card`, ""},
		{[]residency.Field{"Login.ip"}, `select 1 from Pay`, ""},
		{pays, `select 1 from Pay#lastevent as p, Block#lastevent as b where p.card = b.card`, "with Block.card, which has none"},
		{pays, `create context C partition by card from Pay, card from Block; context C select 1 from Pay`, "with Block.card, which has none"},
		{pays, `create table T (k string primary key, v int); select T[card].v from Pay`, "with T.k, which has none"},
		{pays, `select 1 from Pay(card = '4711')`, "with a plain value"},
		{pays, `select 1 from Pay(card in ('1', '2'))`, "with a plain value"},
		{pays, `select 1 from Pay(card like '4%')`, "looks into Pay.card"},
		{pays, `insert into S select card as c from Pay; select c.substring(0, 6) from S`, "looks into Pay.card"},
		{pays, `select 1 from pattern [a=Pay -> Pay(card > a.card)]`, "looks into Pay.card"},
		{pays[:1], `select 1 from Pay`, "also come in as BigPay.card"},
		{[]residency.Field{"User.ip"}, `select 1 from Pay`, "also come in as Pay.user.ip"},
		{[]residency.Field{"*.amount"}, `select 1 from Pay`, "Pay.amount is declared as long"},
		{[]residency.Field{"S.c"}, `insert into S select card as c from Pay`, "does not come from outside"},
		{[]residency.Field{"Block.Card"}, `select 1 from Pay`, "did you mean Block.card?"},
		{[]residency.Field{"Blok.crad"}, `select 1 from Pay`, "did you mean Block.card?"},
	} {
		var policy residency.Policy
		for _, field := range c.fields {
			policy.Pseudonyms = append(policy.Pseudonyms, residency.Pseudonym{Field: field})
		}
		err := lineage.Of(compile(t, c.rules)).CheckPolicy(policy)
		if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%v, %s: got %v, want %q", c.fields, c.rules, err, c.want)
		}
	}
}

const mark = "§"

// checkMarks marks the texts in the fields of each name in turn, and looks for the mark in the columns that are said to lack it.
func checkMarks(t *testing.T, sources []diag.Source, lines []string) (found int) {
	t.Helper()
	program, err := lang.Compile(sources, lang.Options{})
	if err != nil {
		return 0 // some are meant to be refused
	}
	l := lineage.Of(program)
	var names []string
	var all residency.Policy
	for _, h := range l.Holders {
		if h.Variable == nil && h.Schema.Input && h.Schema.Fields[h.Slot].Type.Kind == event.KindString && !slices.Contains(names, h.Schema.Fields[h.Slot].Name) {
			names = append(names, h.Schema.Fields[h.Slot].Name)
			all.Pseudonyms = append(all.Pseudonyms, residency.Pseudonym{Field: h.Name()})
		}
	}
	_ = l.CheckUses(all) // it must only not panic
	for _, name := range names {
		named := l.Named(residency.Field("*." + name))
		runMarked(program, lines, name, func(d *ir.Detection) {
			for slot, value := range d.Row.Fields {
				text, _ := eventjson.AppendUnstamped(nil, &ir.Detection{Row: &event.Event{Schema: &event.Schema{Fields: d.Row.Schema.Fields[slot : slot+1]}, Fields: []event.Value{value}}})
				if !strings.Contains(string(text), mark) {
					continue
				}
				found++
				if !l.Field(d.Row.Schema, slot).Meets(named) {
					t.Fatalf("%s is said not to be made from %s in\n%v", text, name, sources)
				}
			}
		})
	}
	return found
}

func runMarked(program *ir.Program, lines []string, name string, detected func(*ir.Detection)) {
	e := engine.New(program, engine.Options{Detected: detected})
	decoder := eventjson.NewDecoder(program)
	for i, line := range lines {
		header, err := eventjson.ReadHeader([]byte(line))
		if err != nil {
			continue
		}
		if i == 0 {
			_ = e.Start(header.Time)
		}
		ev := &event.Event{Stamp: event.Stamp{Time: header.Time, Rank: uint32(i)}}
		declared, err := decoder.Decode([]byte(line), ev)
		if !declared || err != nil {
			_ = e.Advance(header.Time)
			continue
		}
		if slot, has := ev.Schema.Slot(name); has && ev.Fields[slot].Kind() == event.KindString {
			ev.Fields[slot] = event.String(ev.Fields[slot].Str() + mark)
		}
		_ = e.Send(ev) // a rule that stops gives fewer rows to look at
	}
}

func TestAMarkShowsOnlyWhereItIsExpected(t *testing.T) {
	found := 0
	for seed := range *seeds {
		for _, family := range querygen.Families() {
			c := querygen.Generate(family, seed)
			found += checkMarks(t, []diag.Source{{Name: "q.epl", Text: c.Query}}, c.Events)
		}
		w := seeded.NewChanging(rand.New(rand.NewPCG(seed, 0)), 100, 0)
		var lines []string
		for _, record := range w.Records() {
			lines = append(lines, string(record.Data))
		}
		found += checkMarks(t, w.Queries, lines)
	}
	for _, root := range []string{"../../../conformance", *moreCases} {
		paths, _ := filepath.Glob(root + "/*/*/query.*")
		for _, path := range paths {
			rules, _ := os.ReadFile(path)
			events, _ := os.ReadFile(filepath.Join(filepath.Dir(path), "events.jsonl"))
			found += checkMarks(t, []diag.Source{{Name: path, Text: string(rules)}}, strings.Split(string(events), "\n"))
		}
	}
	if found < 1000 {
		t.Errorf("only %d columns had a mark", found)
	}
}
