package eventjson

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

const usualRecord = `{"@type":"Authorization","@time":1700000000000,"card":"card-é", "amount": -0.25,"terminal":1200,"new":true,"note":null}`

func compareHeaders(t *testing.T, record []byte) (flat bool) {
	got, flat := flatHeader(record)
	if want, err := new(Format).anyHeader(record); flat && (err != nil || got != want) {
		t.Fatalf("%q has the header %v, want %v, %v", record, got, want, err)
	}
	if flat && !json.Valid(record) {
		t.Fatalf("%q is not JSON", record)
	}
	return flat
}

// mangled is the usual record with a few changes, which mostly make it invalid.
func mangled(random *rand.Rand) []byte {
	pieces := []string{
		"", `"`, `\`, "{", "}", "[", "]", ",", ":", " ", "\n", "\x00", "\xff", "0", "9", "99", "-", ".", "e", "null", "false",
		`"@type":"B",`, `"@type":"",`, `"@type":1,`, `"@time":2,`, `"@time":"2",`, `"@time":null,`, `"":0,`,
	}
	record := []byte(usualRecord)
	for range 1 + random.IntN(2) {
		at := random.IntN(len(record) + 1)
		record = slices.Replace(record, at, min(len(record), at+random.IntN(3)*random.IntN(4)), []byte(pieces[random.IntN(len(pieces))])...)
	}
	return record
}

func TestFlatHeadersAreThoseOfAnyRecord(t *testing.T) {
	random, flat := rand.New(rand.NewPCG(1, 2)), 0
	const records = 100_000
	for range records {
		if compareHeaders(t, mangled(random)) {
			flat++
		}
	}
	if flat < records/20 {
		t.Errorf("only %d of the records were flat", flat)
	}
}

func FuzzFlatHeader(f *testing.F) {
	f.Add([]byte(usualRecord))
	f.Fuzz(func(t *testing.T, record []byte) { compareHeaders(t, record) })
}

func BenchmarkHeader(b *testing.B) {
	for name, read := range map[string]func([]byte) (Header, error){"flat": ReadHeader, "any": new(Format).anyHeader} {
		b.Run(name, func(b *testing.B) {
			for record := []byte(usualRecord); b.Loop(); {
				if _, err := read(record); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestEightDigitsAgreeWithStrconv(t *testing.T) {
	for _, digits := range []string{"00000000", "99999999", "14200704"} {
		for at := range len(digits) {
			for b := range 256 {
				text := digits[:at] + string([]byte{byte(b)}) + digits[at+1:]
				want, err := strconv.ParseUint(text, 10, 64)
				got, ok := eightDigits(text)
				if ok != (err == nil) || ok && uint64(got) != want {
					t.Fatalf("%q gives %d, %t", text, got, ok)
				}
			}
		}
	}
}
