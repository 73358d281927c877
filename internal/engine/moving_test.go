package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
)

// homes runs a unit in some engines, of which each key is at one.
type homes struct {
	unit    *ir.Unit
	picker  *engine.Picker
	engines []*engine.Engine
	keys    []string
	of      map[string]int
}

func (h *homes) engineFor(ev *event.Event) *engine.Engine {
	if !h.unit.Keyed || !slices.Contains(h.unit.Inputs, ev.Schema) {
		return h.engines[0]
	}
	key := strings.Clone(h.picker.Key(0, ev))
	if _, known := h.of[key]; !known {
		h.of[key] = len(h.keys) % len(h.engines)
		h.keys = append(h.keys, key)
	}
	return h.engines[h.of[key]]
}

// move reports whether the key had any state.
func (h *homes) move(t *testing.T, key string, to int) bool {
	from := h.engines[h.of[key]]
	state := from.ExportKey(h.unit, key)
	from.DropKey(h.unit, key)
	check(t, h.engines[to].ImportKey(h.unit, state))
	h.of[key] = to
	return state != nil
}

func (h *homes) advance(t *testing.T, mark int64) {
	for _, e := range h.engines {
		check(t, e.Advance(mark))
	}
}

// births has the events that a unit makes, for the units after it.
type births struct {
	sending *event.Event // is none of them
	born    []*event.Event
}

func (b *births) note(ev *event.Event) {
	if ev != b.sending {
		b.born = append(b.born, ev.Clone())
	}
}

// runMoving runs each keyed unit in three engines, and moves random keys between them whenever the time changes.
func runMoving(t *testing.T, s *sample) (out *output, moved int) {
	out = &output{}
	events := slices.Clone(s.in.events)
	for _, unit := range s.program.Units {
		var births births
		options := out.options(t)
		options.Units = []*ir.Unit{unit}
		options.Born = births.note
		h := &homes{unit: unit, engines: []*engine.Engine{engine.New(s.program, options)}, of: map[string]int{}}
		if unit.Keyed {
			h.picker = engine.NewPicker(s.program, []engine.Pick{{Statement: unit.Statements[0]}})
			h.engines = append(h.engines, engine.New(s.program, options), engine.New(s.program, options))
		}
		for _, e := range h.engines {
			check(t, e.Start(s.in.start))
		}
		now := s.in.start
		for _, ev := range events {
			if ev.Stamp.Time > now && len(h.keys) > 0 {
				h.advance(t, now+s.random.Int64N(ev.Stamp.Time-now))
				if h.move(t, h.keys[s.random.IntN(len(h.keys))], s.random.IntN(len(h.engines))) {
					moved++
				}
			}
			now = ev.Stamp.Time
			if births.sending = ev; unit.Stateless {
				check(t, h.engines[0].Send(ev))
			} else {
				check(t, h.engineFor(ev).Import(ev))
			}
		}
		h.advance(t, s.in.end)
		events = append(events, births.born...)
		slices.SortFunc(events, func(a, b *event.Event) int { return a.Stamp.Compare(&b.Stamp) })
	}
	slices.SortFunc(out.detections, func(a, b detection) int { return a.stamp.Compare(&b.stamp) })
	return out, moved
}

func TestKeysMoveBetweenEngines(t *testing.T) {
	moves := map[string]int{}
	eachSample(t, func(s *sample) {
		if slices.ContainsFunc(s.program.Units, func(u *ir.Unit) bool { return u.Keyed }) {
			got, moved := runMoving(t, s)
			s.expect(t, got)
			moves[s.language] += moved
		}
	})
	t.Log(moves)
	for _, language := range []string{"EPL", "Proton", "clause"} {
		if moves[language] < *seeds {
			t.Errorf("only %d keys with state were moved in %s", moves[language], language)
		}
	}
}

func TestAKeyIsRefusedAtAnotherTime(t *testing.T) {
	program := compile(t, schemas+`select k, count(*) from A#time(1 sec) group by k`, nil)
	unit, in := program.Units[0], decode(t, program, lines(`1 A k:"a"`))
	from, to := engine.New(program, engine.Options{}), engine.New(program, engine.Options{})
	check(t, play(from, in))
	check(t, to.Start(2))
	err := to.ImportKey(unit, from.ExportKey(unit, string(event.AppendKey(nil, event.String("a")))))
	if !strings.Contains(fmt.Sprint(err), "it was taken at time 1, but the clock is at 2") {
		t.Errorf("got %v", err)
	}
}

// crowd is an engine in which each of some cards has a payment in a window, and a partial match.
type crowd struct {
	*engine.Engine
	program *ir.Program
	event   *event.Event
	cards   []event.Value
}

func newCrowd(b *testing.B, cards int) *crowd {
	program := compile(b, schemas+`
		select k, sum(d) from A#time(1 day) group by k having count(*) > 1000;
		select a.k from pattern [every a=A -> B(k = a.k) where timer:within(1 day)];`, nil)
	c := &crowd{Engine: engine.New(program, engine.Options{StateLimit: 100 * cards}), program: program, event: event.New(program.Schema("A"))}
	check(b, c.Start(0))
	for card := range cards {
		c.cards = append(c.cards, event.String(fmt.Sprint("card-", card)))
		c.pay(b, c.Engine, card)
	}
	return c
}

func (c *crowd) pay(b *testing.B, e *engine.Engine, card int) {
	c.event.Stamp = event.Stamp{Time: 1, Site: "local", Rank: c.event.Stamp.Rank + 1}
	c.event.Fields[1] = c.cards[card]
	c.event.Fields[3] = event.Double(12.5)
	if err := e.Send(c.event); err != nil {
		b.Fatal(err)
	}
}

// BenchmarkOneKey exports a random key, runs ten more events on it, and imports the state from before them.
func BenchmarkOneKey(b *testing.B) {
	for _, cards := range []int{1000, 1_000_000} {
		b.Run(fmt.Sprint(cards, " keys"), func(b *testing.B) {
			c := newCrowd(b, cards)
			states := make([][]byte, len(c.program.Units))
			for card := 0; b.Loop(); card = (card + 7919) % cards {
				key := string(event.AppendKey(nil, c.cards[card]))
				for i, unit := range c.program.Units {
					states[i] = c.ExportKey(unit, key)
				}
				for range 10 {
					c.pay(b, c.Engine, card)
				}
				for i, unit := range c.program.Units {
					if err := c.ImportKey(unit, states[i]); err != nil || states[i] == nil {
						b.Fatal("the key was not imported: ", err)
					}
				}
			}
		})
	}
}
