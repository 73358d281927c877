package outlet

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hamba/avro/v2"

	"insitu/internal/base/diag"
	"insitu/internal/config"
	"insitu/internal/lang"
)

const rules = `create schema Place (city string, tags string[]);
create schema A (id string, n int, x double, ok boolean, here Place, there Place, extra object);
@name('Big one') select id, n, x, ok, here, there, extra, count(*), n + 1 as _id from A;
@name('Other') select n from A;`

func outlets(t *testing.T, output config.Output) (map[string][]*Outlet, []string) {
	program, err := lang.Compile([]diag.Source{{Name: "r.epl", Text: rules}}, lang.Options{})
	if err != nil {
		t.Fatal(err)
	}
	byType, warnings, err := ByType([]config.Output{output}, program)
	if err != nil {
		t.Fatal(err)
	}
	return byType, warnings
}

func TestAnotherImplementationReadsTheAvro(t *testing.T) {
	byType, _ := outlets(t, config.Output{Topic: "t", Format: config.Avro})
	o := byType["Big one"][0]
	record, err := o.Record([]byte(`{"@type":"Big one","@time":1000,"@id":"ab","@remove":true,"id":"é\"","n":-3,"x":"-Infinity","ok":true,`+
		`"here":{"city":"c","tags":["t",null]},"there":null,"extra":{"a":1},"count(*)":9007199254740993,"_id":4}`), nil, 258, 1)
	if err != nil || o.Subject != "t-insitu.detections.Big_one" || string(record.Value[:5]) != "\x00\x00\x00\x01\x02" {
		t.Fatalf("got %+v, %v under %s", record, err, o.Subject)
	}
	var row map[string]any
	if err := avro.Unmarshal(avro.MustParse(o.Schema), record.Value[5:], &row); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"_time": "1970-01-01 00:00:01", "_id": "ab", "_remove": "true", "_partial": "false", "id": `é"`, "n": "-3", "x": "-Inf", "ok": "true",
		"here": "[t <nil>]", "there": "<nil>", "extra": `{"a":1}`, "count___": "9007199254740993", "_id_": "4",
	} {
		if got := fmt.Sprint(row[name]); !strings.Contains(got, want) {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
}

func TestKeysGoWhereJavaPutsThem(t *testing.T) {
	byType, warnings := outlets(t, config.Output{Topic: "t", Key: "id", Statements: []string{"Big one", "Other", "Gone"}})
	if text := strings.Join(warnings, "\n"); len(warnings) != 2 || !strings.Contains(text, "Other has no column id") || !strings.Contains(text, "lists Gone") {
		t.Errorf("the warnings are %q", warnings)
	}
	// Kafka's murmur2 of "21" is -973932308, and that of "foobar" is -790332482.
	for value, want := range map[string]string{`21`: "21 340", `"foobar"`: "foobar 166", `null`: " 0"} {
		record, err := byType["Big one"][0].Record([]byte(`{"id":`+value+`}`), nil, 0, 1000)
		if err != nil || fmt.Sprintf("%s %d", record.Key, record.Partition) != want {
			t.Errorf("%s gives %+v, %v; want %s", value, record, err, want)
		}
	}
}

func TestAWithdrawalFollowsItsDetection(t *testing.T) {
	const detection = `{"@type":"Big one","@time":1000,"@id":"ab","id":"foobar","n":3}`
	const withdrawal = `{"@type":"@withdrawn","@time":1000,"@id":"cd","rule":"Big one","of":"ab"}`
	byType, _ := outlets(t, config.Output{Topic: "t", Key: "id"})
	record, err := byType["Big one"][0].Record([]byte(detection), []byte(withdrawal), 0, 1000)
	if err != nil || string(record.Key) != "foobar" || record.Partition != 166 || string(record.Value) != withdrawal {
		t.Errorf("in JSON: %+v, %v", record, err)
	}
	byType, _ = outlets(t, config.Output{Topic: "t", Format: config.Avro})
	o := byType["Big one"][0]
	for _, c := range []struct {
		detection  string
		withdrawal []byte
		want       string
	}{
		{detection, nil, "ab false false <nil> 3"},
		{strings.TrimSuffix(detection, "}") + `,"@late":true}`, nil, "ab false true <nil> 3"},
		{detection, []byte(withdrawal), "cd true false ab 3"},
	} {
		var row map[string]any
		record, err := o.Record([]byte(c.detection), c.withdrawal, 1, 1)
		if err == nil {
			err = avro.Unmarshal(avro.MustParse(o.Schema), record.Value[5:], &row)
		}
		if got := fmt.Sprintln(row["_id"], row["_remove"], row["_late"], row["_withdraws"], row["n"]); err != nil || got != c.want+"\n" {
			t.Errorf("in Avro: got %s and %v, want %s", got, err, c.want)
		}
	}
}

func TestOneAvroTypeCannotHaveTwoShapes(t *testing.T) {
	program, err := lang.Compile([]diag.Source{{Name: "r.epl", Text: rules + "@name('Other') select x from A;"}}, lang.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if _, _, err := ByType([]config.Output{{Topic: "t"}}, program); err != nil {
		t.Errorf("JSON takes any columns, but: %v", err)
	}
	if _, _, err := ByType([]config.Output{{Topic: "t", Format: config.Avro}}, program); !strings.Contains(fmt.Sprint(err), "different columns") {
		t.Errorf("got %v", err)
	}
}
