package eventfile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"insitu/internal/format/envelope"
	"insitu/internal/format/eventjson"
	"insitu/internal/format/spelling"
)

// numbers returns each record's field n, and then the rejections, the notes and the error.
func numbers(t *testing.T, options Options, inputs ...Input) string {
	var said []string
	options.Note = func(message string) { said = append(said, message) }
	records, rejected, err := readAll(t, options, inputs...)
	var all []string
	for _, record := range records {
		members, err := eventjson.Split(nil, record.Data)
		if err != nil {
			t.Fatalf("%q: %v", record.Data, err)
		}
		all = append(all, string(eventjson.Lookup(members, "n")))
	}
	if err != nil {
		said = append(said, err.Error())
	}
	return strings.Join(slices.Concat([]string{strings.Join(all, " ")}, rejected, said), "; ")
}

func TestPathsToTheTypeAndTheTime(t *testing.T) {
	format := Format{TypeField: "a.kind", TimeField: "a.b.c"}
	for record, want := range map[string]string{
		`{"a":{"kind":"K","b":{"c":5}}}`:           `{"@type":"K","@time":5,`,
		`{"a":{"kind":"K","b.c":5}}`:               `{"@type":"K","@time":5,`,
		`{"a":{"kind":"K","b":{"c":5}},"a.b.c":6}`: `{"@type":"K","@time":6,`,
	} {
		expect(t, format, record, []string{"1 " + want + record[1:]})
	}
	expect(t, format, `{"@time":1}`+"\n"+`{"a":{"kind":"K","b":7}}`+"\n"+`{"a":{"kind":{},"b":{"c":5}}}`, []string{`1 {"@time":1}`},
		`2: no event time: "a.b.c"`, `3: field "a.kind": `)
}

func TestDocuments(t *testing.T) {
	options := Options{Format: Format{Type: "A", TimeField: "n"}, Envelope: envelope.Format{Records: "in.all"}}
	options.Times.Unit = spelling.Millis
	big := strings.Repeat(`{"n":1,"pad":"`+strings.Repeat("x", 1<<20)+`"},`, 5)
	for text, want := range map[string]string{
		`{"all":[{"n":9}],"x":[{"in":{"all":[{"n":9}]}}],"in":{"x":"]\"{","\u0061ll":[{"n":2},{"n":1}],"y":[{"n":9}]}}`: "1 2",
		"{\n \"in\": {\"all\": [\n{\"n\":1},\n{\"n\":2}\n]}\n}\n" + `{"in":{"all":[]}}{"in.all":[{"n":3}]}`:             "1 2 3",
		`[{"in":{"all":[{"n":1}]}},{"in":{"all":[{"n":2}]}}]`:                                                           "1 2",
		`{"in":{"all":[` + big + `{"n":2}]}}`:                                                                           "1 1 1 1 1 2",
		`{"in":{"all":[{"n":1},7,{"n":2}]}}`:                                                                            "1 2; 1: record 2 of the file: not a JSON object",
		`{"in":{"all":[{"n":1}` + "\n" + `{"in":{"all":[{"n":2}]}}`:                                                     "1 2; 1: the JSON document is not closed",
		`{"in":{"all":[{"n":1},`:                                                                                        "1; 1: the JSON document is not closed",
		`{"in":{"all":[{"n":1}]}}` + "\n" + `{"in":{"all":{}}}` + "\n" + `{"@type":"A","@time":2,"n":2}`:                `1 2; 2: "in.all", which --records names, is missing`,
	} {
		if got := numbers(t, options, Input{Path: writeFile(t, "e", text)}); !strings.HasPrefix(got, want) || strings.Count(got, ";") != strings.Count(want, ";") {
			t.Errorf("%.200s gives %.300s, want %s", text, got, want)
		}
	}
	for text, want := range map[string]string{`{"In":{"all":[{"n":1}]}}`: `e:1: "in.all", which --records names`, "n\n1\n": "--records and --envelope are for JSON"} {
		if _, _, err := readAll(t, options, Input{Path: writeFile(t, "e", text)}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gives %v", text, err)
		}
	}
}

func FuzzDocumentsAreReadAsIfWhole(f *testing.F) {
	f.Add("{\"x\":[{\"a\":{\"b\":[1]}}],\"a\":{\"b\":[\n{},\n{\"]\\\"}\":\"\\\\\"},[[]],-1.5e3],\"c\":\n{}}}")
	f.Add(`{"a":{"b":[{"n":1}` + "\n{")
	f.Fuzz(func(t *testing.T, text string) {
		var got [][]byte
		in := documents{jsonValues: jsonValues{in: bufio.NewReader(strings.NewReader(text))}, path: "a.b"}
		for o, err := in.next(); !errors.Is(err, io.EOF); o, err = in.next() {
			got = append(got, bytes.Clone(bytes.TrimSpace(o.json)))
		}
		want, isDocument, _ := envelope.Format{Records: "a.b"}.Items([]byte(text))
		hasKeysOnce := strings.Count(text, `b"`) == 1 && !strings.Contains(text, `\u`) // of two arrays, both would be read
		if isDocument && hasKeysOnce && json.Valid([]byte(text)) && !slices.EqualFunc(got, want, bytes.Equal) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestRepeatedIDs(t *testing.T) {
	record := func(kind string, time int64, id string, n int) string {
		return fmt.Sprintf(`{"@type":%q,"@time":%d,"id":%s,"n":%d}`+"\n", kind, time, id, n)
	}
	first := writeFile(t, "1", record("A", 2000, `7`, 1)+record("A", 1000, `7`, 2)+record("B", 1000, `7`, 3)+record("A", 2001, `7`, 4)+record("A", 1, `null`, 5))
	second := writeFile(t, "2", record("A", 1000, `"7"`, 6))
	for _, budget := range []int{0, 1} {
		options := Options{IDFields: []string{"id"}, IDWithin: time.Second, SortBytes: budget}
		got := numbers(t, options, Input{Site: "s", Path: first}, Input{Site: "s", Path: second}, Input{Site: "t", Path: second})
		if got != `2 3 6 4; 5: no id: "id", which --id-field names, is missing or empty; records dropped because they repeat an id: 2` {
			t.Errorf("with %d bytes to sort in: %s", budget, got)
		}
	}
	table := Options{Format: Format{Type: "A"}, IDFields: []string{"order_id"}}
	if got := numbers(t, table, Input{Path: writeFile(t, "e.csv", "@time,Order ID,n\n1,07,1\n1,7,2\n1,07,3\n")}); !strings.HasPrefix(got, `"1" "2";`) {
		t.Errorf("a table gives %s", got)
	}
	piped := Options{IDFields: []string{"id"}, IDLimit: 1, Stdin: strings.NewReader(record("A", 1, `1`, 1) + `{"@time":1}` + "\n" + record("A", 2, `2`, 2) + record("A", 3, `1`, 3))}
	if got := numbers(t, piped, Input{Path: Stdin}); !strings.HasPrefix(got, "1  2 3; ids forgotten before their time") {
		t.Errorf("at the limit: %s", got)
	}
}

func TestParquetInAFolderPackedAndPiped(t *testing.T) {
	data, err := os.ReadFile("../parquet/testdata/int96.parquet")
	folder := filepath.Join(t.TempDir(), "n=a%2Fb", "none=__HIVE_DEFAULT_PARTITION__")
	if err := errors.Join(err, os.MkdirAll(folder, 0o700), os.WriteFile(filepath.Join(folder, "part-0.snappy.parquet"), data, 0o600)); err != nil {
		t.Fatal(err)
	}
	for path, fields := range map[string]string{filepath.Dir(folder): `"n":"a/b",`, writeFile(t, "e.gz", zipped(string(data))): "", Stdin: ""} {
		options := Options{Format: Format{Type: "A", TimeField: "at"}, Stdin: bytes.NewReader(data), PassesLate: true}
		records, rejected, err := readAll(t, options, Input{Path: path})
		// By its size alone, the earlier time would be taken for seconds.
		want := `{"@type":"A","@time":1641600000,` + fields + `"at":1641600000}`
		if err != nil || len(records) != 2 || string(records[0].Data) != want || records[0].Line != 2 || len(rejected) != 1 {
			t.Errorf("%s gives %+v, %q, %v", path, records, rejected, err)
		}
	}
}
