package eventjson

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// twins is a decoder, and one that reads every record in the plain way.
type twins struct{ fast, plain *Decoder }

func newTwins(program *ir.Program) twins {
	plain := NewDecoder(program)
	plain.plain = true
	return twins{NewDecoder(program), plain}
}

func (d twins) compare(t *testing.T, record []byte) {
	t.Helper()
	got := outcomeOf(func(ev *event.Event) (bool, error) { return d.fast.Decode(record, ev) })
	want := outcomeOf(func(ev *event.Event) (bool, error) { return d.plain.Decode(record, ev) })
	if got != want {
		t.Fatalf("%s\ngot  %s\nwant %s", record, got, want)
	}
}

func outcomeOf(decode func(*event.Event) (bool, error)) string {
	var ev event.Event
	declared, err := decode(&ev)
	if err != nil {
		return err.Error()
	}
	var kinds []string
	for _, v := range ev.Fields {
		kinds = append(kinds, v.Kind().String())
	}
	return fmt.Sprint(declared, ev.Fields, kinds)
}

func (d twins) compareSkipped(t *testing.T) {
	t.Helper()
	got, gotOthers := Skipped(d.fast)
	if want, wantOthers := Skipped(d.plain); !slices.Equal(got, want) || gotOthers != wantOthers {
		t.Fatalf("skipped %v and %d others, want %v and %d", got, gotOthers, want, wantOthers)
	}
}

// randomRecord is valid, but its values may not fit their fields.
func randomRecord(random *rand.Rand) []byte {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	digits := func() string { return fmt.Sprint(random.Int64() >> random.IntN(64)) }
	number := func() string {
		return pick("", "-") + digits() + pick("", "", "."+digits(), ".0"+digits(), ".0", "e2", "E-1")
	}
	text := func() string { return pick(`""`, `"x"`, `"a,}"`, `"\\"`, `"\"\\\""`, `"é\n"`, `"12"`) }
	space := func() string { return pick("", "", "", " ", "\t ") }
	members := []string{`"@type":` + space() + pick(`"A"`, `"A"`, `"A"`, `"\u0041"`, `"B"`), `"@time":1`}
	for range random.IntN(5) {
		key := pick("i", "l", "l", "d", "d", "f", "s", "s", "b", "o", "m", "rows", "@id", "x", `\u0073`, fmt.Sprint("x", random.IntN(300)))
		value := pick(number(), number(), number(), text(), "null", "true", `{"a":`+number()+`}`, `[{"n":1,"z":`+text()+`},null]`)
		if key == "s" {
			value = pick(value, text(), text())
		}
		members = append(members, `"`+key+`"`+space()+":"+space()+value+space())
	}
	if random.IntN(2) == 0 {
		random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	}
	return []byte("{" + strings.Join(members, ","+space()) + "}")
}

func TestMembersAreReadAsFieldsAre(t *testing.T) {
	random, d := rand.New(rand.NewPCG(5, 6)), newTwins(testProgram())
	for range 30_000 {
		record := randomRecord(random)
		if _, err := ReadHeader(record); err != nil {
			t.Fatalf("%s: %v", record, err)
		}
		d.compare(t, record)
	}
	d.compareSkipped(t)
}

func FuzzMembers(f *testing.F) {
	f.Add([]byte(flatRecord))
	f.Add([]byte(`{ "@time" : 1, "s": "\\\"", "@type":"A", "d": -0.0 , "x":[{"]":"}"}], "l":1e3, "i":-2147483648}`))
	f.Fuzz(func(t *testing.T, record []byte) {
		if _, err := ReadHeader(record); err == nil {
			d := newTwins(testProgram())
			d.compare(t, record)
			d.compare(t, record)
			d.compareSkipped(t)
		}
	})
}

// The record has twenty fields, and its type declares all of them, or four.
func BenchmarkDecode(b *testing.B) {
	types := []event.Type{event.StringType, event.LongType, event.StringType, event.DoubleType}
	values := []string{`"385910036907"`, "261821095837", `"voice"`, "12.75"}
	for _, declared := range []int{20, 4} {
		program, record := &ir.Program{}, `{"@type":"Call","@time":1420070401616`
		schema := program.NewSchema("Call")
		schema.Input = true
		for i := range 20 {
			if record += fmt.Sprintf(`,"field_%d":%s`, i, values[i%4]); i < declared {
				schema.Add(fmt.Sprint("field_", i), types[i%4])
			}
		}
		for _, plain := range []bool{true, false} {
			b.Run(fmt.Sprintf("declared=%d/plain=%t", declared, plain), func(b *testing.B) {
				d, record, ev := NewDecoder(program), []byte(record+"}"), &event.Event{}
				d.plain = plain
				b.ReportAllocs()
				for b.Loop() {
					if _, err := d.Decode(record, ev); err != nil || ev.Fields[3].Double() != 12.75 {
						b.Fatal(ev.Fields, err)
					}
				}
			})
		}
	}
}
