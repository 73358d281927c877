package engine_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"

	"insitu/internal/base/diag"
	"insitu/internal/engine"
	"insitu/internal/lang"
	"insitu/internal/testkit/querygen"
)

func TestGeneratedQueriesSurviveSnapshots(t *testing.T) {
	for _, family := range querygen.Families() {
		for seed := range *seeds {
			c := querygen.Generate(family, uint64(seed))
			program, err := lang.Compile([]diag.Source{{Name: "query.epl", Text: c.Query}}, lang.Options{})
			if err != nil {
				continue
			}
			in, straight, restored := decode(t, program, c.Events), &output{}, &output{}
			options := straight.options(t)
			options.StateLimit = 10_000
			reference := engine.New(program, options)
			if play(reference, in) != nil {
				continue
			}
			e := engine.New(program, restored.options(t))
			err = e.Start(in.start)
			for _, ev := range in.events {
				snapshot := e.Snapshot()
				if e = engine.New(program, restored.options(t)); err == nil {
					if err = e.Restore(snapshot); err == nil {
						err = e.Send(ev)
					}
				}
			}
			if err != nil || e.Advance(in.end) != nil || straight.json() != restored.json() || !slices.Equal(plainState(t, e), plainState(t, reference)) {
				t.Fatalf("%s seed %d: %v, %d items against %d\n%s\n%s\nrestored:\n%s", family, seed, err,
					e.StateSize(), reference.StateSize(), c.Query, straight.json(), restored.json())
			}
		}
	}
}

// plainState is a snapshot after a restart, in which a timer no longer shares the event that it keeps the stamp of.
func plainState(t *testing.T, e *engine.Engine) []byte {
	restarted := e.Sibling()
	check(t, restarted.Restore(e.Snapshot()))
	return restarted.Snapshot()
}

func TestRestoreRefusesWhatItCannotTrust(t *testing.T) {
	const query = `select k, count(*) from A#time(1 sec) group by k`
	_, e := run(t, query, `1 A k:"a"`)
	good := e.Snapshot()
	restore := func(query string, options engine.Options, snapshot []byte) string {
		return fmt.Sprint(engine.New(compile(t, schemas+query, nil), options).Restore(snapshot))
	}
	for length := range good {
		flipped := append([]byte{}, good...)
		flipped[length] ^= 1
		for _, damaged := range [][]byte{good[:length], flipped} {
			if got := restore(query, engine.Options{}, damaged); !strings.Contains(got, "damaged") {
				t.Fatalf("byte %d: %s", length, got)
			}
		}
	}
	newer := binary.AppendVarint(nil, 99)
	newer = binary.BigEndian.AppendUint64(newer, xxhash.Sum64(newer))
	for got, want := range map[string]string{
		restore(query, engine.Options{}, good):                          "<nil>",
		restore(query, engine.Options{}, newer):                         "format 99",
		restore(query+" having count(*) > 1", engine.Options{}, good):   "other rules",
		restore(query, engine.Options{Shard: 1, Shards: 2}, good) + " ": "another shard",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// The fixture holds the state after manyEvents(8), and must open in every release.
func TestStoredSnapshotOpens(t *testing.T) {
	query, err := os.ReadFile("testdata/snapshot.epl")
	if err != nil {
		t.Fatal(err)
	}
	program, straight, restored := compile(t, string(query), nil), &output{}, &output{}
	before, after := decode(t, program, lines(manyEvents(8)...)), decode(t, program, lines(append(manyEvents(12)[8:], "60000")...))
	reference, e := engine.New(program, straight.options(t)), engine.New(program, restored.options(t))
	if err := play(reference, before); err != nil {
		t.Fatal(err)
	}
	const fixture = "testdata/snapshot-1.bin"
	if os.Getenv("WRITE_FIXTURE") != "" { // for a new format, under a new name
		_ = os.WriteFile(fixture, reference.Snapshot(), 0o600)
	}
	stored, err := os.ReadFile(fixture)
	if err != nil {
		t.Fatal(err)
	}
	if err := e.Restore(stored); err != nil {
		t.Fatal(err)
	}
	straight.detections = nil
	for _, one := range []*engine.Engine{reference, e} {
		for _, ev := range after.events {
			_ = one.Send(ev) // an error is kept for Advance
		}
		if err := one.Advance(after.end); err != nil {
			t.Fatal(err)
		}
	}
	if len(straight.detections) < 20 {
		t.Fatalf("only %d detections follow the snapshot", len(straight.detections))
	}
	expect(t, restored.json(), straight.json())
}
