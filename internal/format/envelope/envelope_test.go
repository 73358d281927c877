package envelope

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// The fixtures are what Debezium 3.3 wrote for a table in PostgreSQL 15, through Kafka Connect's JSON converter.
// plain.jsonl has no schemas, with decimal.handling.mode=double and time.precision.mode=connect. wrapped.jsonl has the defaults.
func fixture(t testing.TB, name string) [][]byte {
	text, err := os.ReadFile("testdata/" + name + ".jsonl")
	if err != nil {
		t.Fatal(err)
	}
	return slices.Collect(bytes.Lines(text))
}

// incidentals differ from one capture to the next.
var incidentals = regexp.MustCompile(`,"__ts_ms":\d+,"__source":\{.*?"table":"customers".*?\}`)

func TestDebeziumsChangesWithTheirSchemas(t *testing.T) {
	const rest = `"rate":0.125,"born":"1990-02-03","seen":1767258000250,"joined":"2026-01-01T08:00:00.000000Z","tags":["a","b"]`
	want := []string{
		`{"id":1,"card":"4111","credit":-12.30,` + rest + `,"__op":"r","__deleted":false}`,
		`{"id":1,"card":"4999","credit":100.50,` + rest + `,"__op":"u","__deleted":false,"__before":{"id":1,"card":"4111","credit":-12.30,` + rest + `}}`,
		`{"id":2,"card":"4222","credit":null,"rate":null,"born":null,"seen":null,"joined":null,"tags":null,"__op":"d","__deleted":true}`,
		``,
	}
	for i, record := range fixture(t, "wrapped") {
		got, err := Format{Kind: Debezium}.Open(record)
		if err != nil || incidentals.ReplaceAllString(string(got), "") != want[i] {
			t.Errorf("record %d gives %s, %v", i, got, err)
		}
	}
}

func TestDebeziumsOperations(t *testing.T) {
	var got []string
	for _, record := range fixture(t, "plain") {
		opened, err := Format{Kind: Debezium}.Open(record)
		if err != nil {
			t.Fatal(err)
		}
		var change struct {
			ID int
			Op string `json:"__op"`
		}
		if json.Unmarshal(opened, &change) == nil {
			got = append(got, fmt.Sprint(change.Op, change.ID))
		}
	}
	// A snapshot, an insert, an update, a delete, a change of the primary key, a truncation, and an insert.
	if strings.Join(got, " ") != "r1 r2 c3 u1 d2 d3 c4 t0 c5" {
		t.Errorf("got %s", got)
	}
}

func TestOtherRecords(t *testing.T) {
	const decimal = `{"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"1"}}`
	const nested = `{"fields":[{"field":"all","items":{"values":` + decimal + `}}]}`
	for _, c := range []struct{ kind, record, want string }{
		{Connect, `{"schema":` + nested + `,"payload":{"all":[{"a":"Bw==","b":1.5,"c":null}],"n":1}}`, `{"all":[{"a":0.7,"b":1.5,"c":null}],"n":1}`},
		{Connect, `{"schema":` + nested + `,"payload":{"all":[{"a":"?"}]}}`, `field "all": field "a": a decimal lacks`},
		{Connect, `{"schema":{"items":{"name":"io.debezium.time.MicroTime"}},"payload":[1000,"2000",3000.0,null]}`, `[1,2,3,null]`},
		{Connect, `{"schema":{"name":"io.debezium.time.MicroTime"},"payload":1.5}`, `"1.5" is not the whole number`},
		{Connect, `{"n":1}`, `is not just a "schema" and a "payload"`},
		{Connect, `{"@time":1}`, `{"@time":1}`},
		{Debezium, `{"schema":null,"payload":null}`, ``},
		{Debezium, `{"id":1}`, `has no "op"`},
		{Debezium, `{"op":"m","message":{}}`, `"m" changes no row`},
		{Debezium, `{"op":"d","before":null}`, `has no row in "before"`},
		{Debezium, `{"op":"c","after":"{\"as\":\"MongoDB's connector writes\"}"}`, `has no row in "after"`},
	} {
		got, err := Format{Kind: c.kind}.Open([]byte(c.record))
		if err == nil && string(got) != c.want || err != nil && (c.want == "" || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s gives %s, %v; want %s", c.record, got, err, c.want)
		}
	}
}

func FuzzOpen(f *testing.F) {
	for _, record := range slices.Concat(fixture(f, "plain"), fixture(f, "wrapped")) {
		f.Add(record)
	}
	f.Fuzz(func(t *testing.T, record []byte) {
		for _, kind := range []string{Debezium, Connect} {
			if got, err := (Format{Kind: kind}).Open(record); err == nil && got != nil && !json.Valid(got) {
				t.Errorf("%s gives %s", record, got)
			}
		}
	})
}
