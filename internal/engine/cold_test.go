package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/internal/lang"
)

const listEvents = `create schema Pay (card string); create schema Block (card string, reason string); create schema Lift (card string);
	on Lift as l delete from Blocked as b where b.card = l.card;`

var blockLists = map[string]string{
	"a table": `create table Blocked (card string primary key, reason string);
		on Block as n merge Blocked as b where b.card = n.card
		when matched then update set reason = n.reason when not matched then insert select card, reason;`,
	"a named window": `create window Blocked#unique(card) (card string, reason string); insert into Blocked select card, reason from Block;`,
}

var lookups = map[string]string{
	"a join":              `select b.reason as reason from Pay as p unidirectional, Blocked as b where b.card = p.card`,
	"a join turned round": `select b.reason as reason from Blocked as b, Pay as p unidirectional where b.card = p.card`,
	"on select":           `on Pay as p select b.reason as reason from Blocked as b where b.card = p.card`,
	"subqueries":          `select (select reason from Blocked as b where b.card = p.card) as reason from Pay as p where card in (select card from Blocked)`,
}

func eachBlockList(t *testing.T, test func(*testing.T, *ir.Program)) {
	for storeName, store := range blockLists {
		for lookupName, lookup := range lookups {
			t.Run(storeName+" and "+lookupName, func(t *testing.T) {
				create, write, _ := strings.Cut(store, ";")
				program, err := lang.Compile([]diag.Source{{Name: "r.epl", Text: create + ";" + listEvents + write + "@name('Hit') " + lookup}}, lang.Options{})
				check(t, err)
				test(t, program)
			})
		}
	}
}

// A lister sends events to an engine, each a millisecond after the last.
type lister struct {
	*engine.Engine
	t       *testing.T
	program *ir.Program
	options engine.Options
	now     int64
	hits    []string
}

func newLister(t *testing.T, program *ir.Program) *lister {
	l := &lister{t: t, program: program}
	l.options = engine.Options{Units: program.Units, StateLimit: 1 << 30, Detected: func(d *ir.Detection) { l.hits = append(l.hits, strings.Clone(d.Row.Fields[0].Str())) }}
	l.Engine = engine.New(program, l.options)
	check(t, l.Start(0))
	return l
}

func (l *lister) event(name string, values ...event.Value) *event.Event {
	ev := event.New(l.program.Schema(name))
	copy(ev.Fields, values)
	ev.Stamp = event.Stamp{Time: l.now, Site: "here"}
	return ev
}

func (l *lister) send(name string, values ...event.Value) {
	l.now++
	check(l.t, l.Send(l.event(name, values...)))
}

func (l *lister) load(cards []string, reason func(card string) string) {
	l.now++
	parts := slices.Collect(slices.Chunk(cards, 1000))
	for i, part := range parts {
		var rows []event.Value
		for _, card := range part {
			rows = append(rows, event.Row(&event.Event{Schema: l.program.Stores[0].Schema, Fields: []event.Value{event.String(card), event.String(reason(card))}}))
		}
		check(l.t, l.Send(l.event("@load:Blocked", event.String("x"), event.Long(int64(i+1)), event.Long(int64(len(parts))), event.Array(rows))))
	}
}

func (l *lister) restart() {
	snapshot := l.Snapshot()
	l.Engine = engine.New(l.program, l.options)
	check(l.t, l.Restore(snapshot))
}

func TestALoadedListEqualsAMap(t *testing.T) {
	eachBlockList(t, func(t *testing.T, program *ir.Program) {
		random := rand.New(rand.NewPCG(1, 2))
		l := newLister(t, program)
		list := map[string]string{}
		var want []string
		for range 5000 {
			card, reason := fmt.Sprint("card", random.IntN(30)), fmt.Sprint("reason", random.IntN(3))
			switch draw := random.IntN(100); {
			case draw < 3:
				clear(list)
				var cards []string
				for _, n := range random.Perm(30)[:1+random.IntN(29)] {
					cards = append(cards, fmt.Sprint("card", n))
					list[cards[len(cards)-1]] = fmt.Sprint("reason", random.IntN(3))
				}
				l.load(cards, func(card string) string { return list[card] })
			case draw < 6:
				l.restart()
			case draw < 20:
				l.send("Block", event.String(card), event.String(reason))
				list[card] = reason
			case draw < 35:
				l.send("Lift", event.String(card))
				delete(list, card)
			case draw < 38:
				l.send("Pay")
			default:
				l.send("Pay", event.String(card))
				if reason, listed := list[card]; listed {
					want = append(want, reason)
				}
			}
		}
		if !slices.Equal(l.hits, want) {
			t.Errorf("got %d hits, and want %d others", len(l.hits), len(want))
		}
	})
}

func TestALoadedListTakesAtMostThreeTimesItsFile(t *testing.T) {
	var cards []string
	fileBytes := 0
	for i := range 50_000 {
		cards = append(cards, fmt.Sprint(4111_0000_0000_0000+7919*i))
		fileBytes += len(cards[i] + ",lost\n")
	}
	eachBlockList(t, func(t *testing.T, program *ir.Program) {
		l := newLister(t, program)
		expectSmall := func(when string) {
			if l.StateSize() < len(cards) || l.StateBytes() > 3*int64(fileBytes) {
				t.Errorf("%s, %d items take %d bytes, and the file has %d", when, l.StateSize(), l.StateBytes(), fileBytes)
			}
		}
		for range 2 {
			l.load(cards, func(string) string { return "lost" })
			expectSmall("after a load")
		}
		l.send("Pay")
		for _, card := range cards {
			l.send("Pay", event.String(card))
		}
		expectSmall("after each row has been found")
		l.restart()
		expectSmall("after a restart")
		if len(l.hits) != len(cards) {
			t.Errorf("%d rows were found", len(l.hits))
		}
	})
}
