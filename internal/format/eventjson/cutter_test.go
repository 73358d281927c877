package eventjson

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"insitu/internal/base/event"
)

// A cutCheck compares what comes of a record that is cut with what comes of it whole.
type cutCheck struct {
	cutter Cutter
	twins
}

func newCutCheck() *cutCheck { return &cutCheck{twins: newTwins(testProgram())} }

func (c *cutCheck) check(t *testing.T, record []byte) (cut bool) {
	t.Helper()
	values, shape, header := c.cutter.Cut(nil, record)
	if shape == nil {
		return false
	}
	want, err := new(Format).anyHeader(record)
	if err != nil || header != want {
		t.Fatalf("%q has the header %v, want %v, %v", record, header, want, err)
	}
	stored := NewShape(shape.String())
	joined := stored.Join(nil, values, header.Time)
	if !bytes.Equal(joined, record) || len(values) > len(record) {
		t.Fatalf("%q is cut into %q and %q, which give %q", record, shape, values, joined)
	}
	got := outcomeOf(func(ev *event.Event) (bool, error) { return c.fast.DecodeCut(stored, values, header.Time, ev) })
	whole := outcomeOf(func(ev *event.Event) (bool, error) { return c.plain.Decode(record, ev) })
	if got != whole {
		t.Fatalf("%s\ngot  %s\nwant %s", record, got, whole)
	}
	return true
}

func TestUsualRecordsAreCutAndOthersStayWhole(t *testing.T) {
	c := newCutCheck()
	for range 2 { // the second time, each step is known
		for record, want := range map[string]bool{
			usualRecord:        true,
			usualRecord + "\n": true,
			usualRecord + "}":  false,
			"{\n \"@time\" : \"2015-01-01 10:00:00\" ,\n \"@type\" : \"A\"\n}": true,
			`{"@type":"A","@time":-5,"m":{"a":[1]},"s":"\n","d":1e3}`:          true,
			`{"@type":"B","@time":5,"@aliases":["B","A"],"i":1}`:               true,
			`{"@type":"A","@time":5,"x":` + nested(MaxDepth-1) + `}`:           true,
			`{"@type":"A","@time":5,"x":` + nested(MaxDepth) + `}`:             false,
			`{"@time":5}`:                            false,
			`{"@type":"A","@time":null}`:             false,
			`{"@type":"A","@time":[5]}`:              false,
			`{"@type":"A","@time":05}`:               false,
			`{"@type":"A","@time":5,"@time":5}`:      false,
			`{"@type":"A","@time":5,"\u0040time":5}`: false,
			`{"Name":"A","OccurrenceTime":5}`:        false,
		} {
			if c.check(t, []byte(record)) != want {
				t.Errorf("%.80q: cut is %t", record, !want)
			}
		}
	}
}

func TestCutRecordsAreReadAsWholeOnesAre(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	const records = 20_000
	cut := 0
	for range records / 500 {
		c := newCutCheck()
		for range 500 {
			if c.check(t, randomRecord(random)) {
				cut++
			}
		}
	}
	if cut < records/3 {
		t.Errorf("only %d of the records were cut", cut)
	}
}

func TestNoInvalidRecordIsCut(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	c := newCutCheck()
	const records = 50_000
	cut := 0
	for range records {
		if c.check(t, mangled(random)) {
			cut++
		}
	}
	if cut < records/20 {
		t.Errorf("only %d of the records were cut", cut)
	}
}

func TestACutterIsBoundedAndLearnsAgain(t *testing.T) {
	var c Cutter
	isCut := func(key int) bool {
		_, shape, _ := c.Cut(nil, fmt.Appendf(nil, `{"@type":"A","@time":1,"k%d":1}`, key))
		return shape != nil
	}
	for key := range maxSteps {
		isCut(key)
	}
	if c.steps > maxSteps || !isCut(0) || isCut(-1) {
		t.Fatalf("a full cutter has %d steps, or cuts the wrong records", c.steps)
	}
	for range maxCrowdedOut {
		isCut(-1)
	}
	if !isCut(-1) {
		t.Error("it never makes room for a new shape")
	}
}

func TestDamagedValuesAreRefused(t *testing.T) {
	values, shape, _ := new(Cutter).Cut(nil, []byte(`{"@type":"A","@time":1,"s":"text","i":12}`))
	for size := range len(values) {
		_, err := NewDecoder(testProgram()).DecodeCut(shape, values[:size], 1, new(event.Event))
		if err == nil {
			t.Errorf("the first %d bytes were read", size)
		}
	}
}

func FuzzCut(f *testing.F) {
	f.Add([]byte(flatRecord), []byte(usualRecord))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		c := newCutCheck()
		for _, record := range slices.Repeat([][]byte{first, second}, 2) {
			c.check(t, record)
		}
	})
}

func BenchmarkCut(b *testing.B) {
	record := []byte(strings.Replace(usualRecord, "é", "e", 1))
	var c Cutter
	var values []byte
	for b.Loop() {
		values, _, _ = c.Cut(values[:0], record)
	}
}
