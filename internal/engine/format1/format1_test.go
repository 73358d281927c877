package format1_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/cespare/xxhash/v2"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/internal/lang"
)

// The first release wrote testdata/*.bin after the steps before storedAt, which are a second apart.
// It wrote retiring.bin with every statement retiring at the cutover, and parcels.bin for the same rules.
const (
	storedAt = 16
	steps    = 32
	cutover  = 13_500
)

func read(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func compile(t testing.TB) *ir.Program {
	t.Helper()
	var sources []diag.Source
	for _, name := range []string{"rules.epl", "agents.json"} {
		sources = append(sources, diag.Source{Name: name, Text: string(read(t, name))})
	}
	program, err := lang.Compile(sources, lang.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return program
}

// eventsOf returns a step's event for the statements, and its event for the agents.
func eventsOf(program *ir.Program, step int) (events []*event.Event) {
	fields := map[string]event.Value{
		"id": event.Long(int64(step)),
		"k":  []event.Value{event.String("a"), event.String("b"), event.String("a"), event.String("b"), event.Null}[step*step%7%5],
		"j":  event.String([]string{"x", "y"}[step/4%2]),
		"v":  event.Long(int64(step * 3 % 5)),
		"d":  event.Double([]float64{0.1, 1e30, 2, 1e-30, 0.1}[step%5]),
	}
	for rank, name := range []string{"ABA"[step%3:][:1], "PQQ"[step%3:][:1]} {
		ev := event.New(program.Schema(name))
		ev.Stamp = event.Stamp{Time: 1000 * int64(step), Site: "local", Rank: uint32(rank)}
		for slot, field := range ev.Schema.Fields {
			ev.Fields[slot] = fields[field.Name]
		}
		events = append(events, ev)
	}
	return events
}

// run is an engine and its transcript.
type run struct {
	*engine.Engine
	program *ir.Program
	seen    []string
	rules   map[*ir.Statement]bool // that have detected something
}

func newRun(program *ir.Program, options engine.Options) *run {
	r := &run{program: program, rules: map[*ir.Statement]bool{}}
	options.Detected = func(d *ir.Detection) {
		r.seen = append(r.seen, fmt.Sprintf("%s@%d %x %v %s", d.Type, d.Row.Stamp.Time, d.ID(), d.Remove, event.Row(d.Row)))
		r.rules[d.Statement] = true
	}
	r.Engine = engine.New(program, options)
	return r
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *run) play(t *testing.T, from, to int) {
	t.Helper()
	for step := from; step < to; step++ {
		for _, ev := range eventsOf(r.program, step) {
			must(t, r.Send(ev))
		}
		r.seen = append(r.seen, fmt.Sprint("open ", r.Open() > 0))
	}
}

// expectToGoOnLike compares a run that has opened stored state with a new one that sees all events.
func (r *run) expectToGoOnLike(t *testing.T, straight *run) {
	t.Helper()
	must(t, straight.Start(0))
	straight.play(t, 0, storedAt)
	straight.seen = nil
	clear(straight.rules)
	for _, one := range []*run{straight, r} {
		one.play(t, storedAt, steps)
		must(t, one.Advance(100_000))
		one.seen = append(one.seen, fmt.Sprint("at the end, open ", one.Open()))
	}
	for i, want := range straight.seen {
		if r.seen[i] != want {
			t.Fatalf("line %d is\n%s, want\n%s", i, r.seen[i], want)
		}
	}
}

func TestStoredSnapshotGoesOn(t *testing.T) {
	program := compile(t)
	r := newRun(program, engine.Options{})
	must(t, r.Restore(read(t, "snapshot.bin")))
	r.expectToGoOnLike(t, newRun(program, engine.Options{}))
	for _, s := range program.Statements {
		if isNamed := s.Type == s.Name || s.Agent != nil; s.Published && isNamed && !r.rules[s] {
			t.Errorf("%s has detected nothing, so its state is not tested", s.Name)
		}
	}
}

func TestStoredRetirementFinishes(t *testing.T) {
	program := compile(t)
	r, straight := newRun(program, engine.Options{}), newRun(program, engine.Options{})
	must(t, r.Restore(read(t, "retiring.bin")))
	straight.Retire(cutover, event.MaxTime, slices.Repeat([]bool{true}, len(program.Statements)))
	r.expectToGoOnLike(t, straight)
	if len(r.rules) < 4 {
		t.Errorf("only %d rules had anything to finish", len(r.rules))
	}
}

// parcels returns one for each unit.
func parcels(t testing.TB) (all []string) {
	t.Helper()
	c := event.NewDecoder(read(t, "parcels.bin"), nil)
	event.Slice(c, &all, c.String)
	must(t, c.Finish())
	return all
}

var asleep = engine.Options{Dormant: func(*ir.Unit) bool { return true }}

const storedTime = 1000 * (storedAt - 1)

func TestStoredParcelsGoOn(t *testing.T) {
	program := compile(t)
	r := newRun(program, asleep)
	must(t, r.Start(storedTime))
	for i, parcel := range parcels(t) {
		must(t, r.Wake(program.Units[i], []byte(parcel)))
	}
	r.expectToGoOnLike(t, newRun(program, engine.Options{}))
}

const checksumSize = 8

func withoutChecksum(state []byte) []byte { return slices.Clip(state[:len(state)-checksumSize]) }

// sealed lets damage get past the checksum.
func sealed(contents []byte) []byte {
	return binary.BigEndian.AppendUint64(slices.Clip(contents), xxhash.Sum64(contents))
}

func TestStateThatIsCutShortIsDamaged(t *testing.T) {
	e := engine.New(compile(t), engine.Options{})
	contents := withoutChecksum(read(t, "snapshot.bin"))
	const pastFingerprint = 16
	for length := pastFingerprint; length < len(contents); length += 53 {
		if err := e.Sibling().Restore(sealed(contents[:length])); !errors.Is(err, event.ErrDamaged) {
			t.Fatalf("%d of %d bytes: %v", length, len(contents), err)
		}
	}
}

// FuzzOpen checks that any state is either opened or refused. A number that is no unit's stands for a snapshot.
func FuzzOpen(f *testing.F) {
	program := compile(f)
	f.Add(uint8(len(program.Units)), withoutChecksum(read(f, "retiring.bin")))
	for unit, parcel := range parcels(f) {
		f.Add(uint8(unit), withoutChecksum([]byte(parcel)))
	}
	first := engine.New(program, asleep)
	f.Fuzz(func(t *testing.T, unit uint8, contents []byte) {
		e := first.Sibling()
		if int(unit) >= len(program.Units) {
			_ = e.Restore(sealed(contents))
			return
		}
		must(t, e.Start(storedTime))
		_ = e.Wake(program.Units[unit], sealed(contents))
	})
}
