package intake

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hamba/avro/v2"
	"github.com/hamba/avro/v2/soe"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"insitu/internal/config"
	"insitu/internal/format/eventjson"
	"insitu/internal/format/spelling"
	"insitu/topics/kafka"
	"insitu/topics/registry"
)

const (
	older = `{"type":"record","name":"Sale","fields":[{"name":"at","type":{"type":"long","logicalType":"timestamp-micros"}},
		{"name":"lines","type":{"type":"array","items":{"type":"record","name":"Line","fields":[{"name":"sku","type":"string"}]}}}]}`
	newer = `{"type":"record","name":"Order","aliases":["Sale"],"fields":[{"name":"at","type":{"type":"long","logicalType":"timestamp-micros"}},
		{"name":"items","aliases":["lines"],"type":{"type":"array","items":{"type":"record","name":"Line","fields":[
			{"name":"code","aliases":["sku"],"type":"string"},{"name":"count","type":"int","default":1}]}}},
		{"name":"tax","type":{"type":"bytes","logicalType":"decimal","precision":4,"scale":2},"default":"\u0001"}]}`
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func file(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "s.avsc")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// sale returns a datum that hamba/avro has written, and its single-object header.
func sale() (datum, header string) {
	schema := must(avro.ParseWithCache(older, "", &avro.SchemaCache{}))
	value := map[string]any{"at": time.UnixMilli(5000), "lines": []any{map[string]any{"sku": "x"}}}
	// The specification leaves logical types out of a fingerprint, and hamba/avro does not.
	plain := must(avro.ParseWithCache(strings.Replace(older, `,"logicalType":"timestamp-micros"`, "", 1), "", &avro.SchemaCache{}))
	return string(must(avro.Marshal(schema, value))), string(must(soe.BuildHeader(plain)))
}

func convert(t testing.TB, c *Converter, value string) (string, error) {
	return only(c.Convert(t.Context(), &kafka.Record{Topic: "sales", Timestamp: time.UnixMilli(77), Value: []byte(value)}))
}

// only returns the one event of a record that is no document.
func only(events []Event, err error) (string, error) {
	if err != nil {
		return "", err
	}
	return string(events[0].JSON), events[0].Err
}

func TestRecordsBecomeEvents(t *testing.T) {
	datum, header := sale()
	at := eventjson.Format{TimeField: "at", Times: spelling.TimeFormat{Unit: spelling.Seconds}}
	bare := config.Records{Format: config.Avro, Framing: config.NoFraming, Schemas: []string{file(t, older)}, Header: at}
	single := config.Records{Format: config.Avro, Framing: config.SingleObject, Schemas: []string{file(t, older), file(t, newer)}, Header: at, ReaderSchema: file(t, newer)}
	table := config.Records{Format: config.CSV, Columns: []string{"at", "a", "b"}, Delimiter: ';', Nulls: []string{"NA"}, Header: at, TypeFrom: config.FromTopic}
	stamped := config.Records{Header: eventjson.Format{TypeField: "kind"}, TimeFrom: config.FromTimestamp}
	for _, c := range []struct {
		settings    config.Records
		value, want string
	}{
		{bare, datum, `{"@type":"Sale","@time":5000,"at":5000,"lines":[{"sku":"x"}]}`},
		{bare, datum + "x", "1 bytes follow the datum"},
		{single, header + datum, `{"@type":"Order","@time":5000,"at":5000,"items":[{"code":"x","count":1}],"tax":0.01}`},
		{single, "\xc3\x01\x01\x00\x00\x00\x00\x00\x00\x00" + datum, "has the fingerprint 0000000000000001"},
		{single, datum, "does not begin as Avro's single-object"},
		{table, `3;"p;""q";NA` + "\r\n", `{"@type":"sales","@time":3000,"at":"3","a":"p;\"q","b":null}`},
		{table, "3;a", "the row has 2 cells, but columns lists 3"},
		{table, "3;a;b\n4;a;b", "more than one row"},
		{table, ";a;b", `"at", which time_field names, is missing`},
		{stamped, `{"kind":"K","@time":1}`, `{"@type":"K","@time":77,"kind":"K"}`},
		{stamped, `{"a":1}`, "which type_field names"},
	} {
		if got, err := convert(t, must(New(c.settings, nil, nil)), c.value); err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q gives %s, %v; want %s", c.value, got, err, c.want)
		}
	}
}

func TestOnlyTheRegistrysOwnAnswerIsAVerdict(t *testing.T) {
	fake := srfake.New()
	defer fake.Close()
	fake.SeedSchema("line", 1, 1, sr.Schema{Schema: `{"type":"record","name":"Line","fields":[{"name":"sku","type":"string"}]}`})
	fake.SeedSchema("sale", 1, 2, sr.Schema{
		Schema:     `{"type":"record","name":"Sale","fields":[{"name":"at","type":"long"},{"name":"lines","type":{"type":"array","items":"Line"}}]}`,
		References: []sr.SchemaReference{{Name: "Line", Subject: "line", Version: 1}},
	})
	schemas := registry.New(&config.Service{URL: fake.URL()})
	defer schemas.Close()
	c := must(New(config.Records{Format: config.Avro, Framing: config.RegistryFraming, TimeFrom: config.FromTimestamp}, nil, schemas))
	datum, _ := sale()
	for _, status := range []int{http.StatusServiceUnavailable, http.StatusUnauthorized, http.StatusNotFound, http.StatusOK} {
		fake.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
			http.Error(w, "a proxy's page", status)
			return true
		})
		if _, err := convert(t, c, "\x00\x00\x00\x00\x02"+datum); !errors.Is(err, registry.ErrUnavailable) {
			t.Errorf("status %d gives %v", status, err)
		}
		fake.ClearInterceptors()
	}
	if got, err := convert(t, c, "\x00\x00\x00\x00\x02"+datum); got != `{"@type":"Sale","@time":77,"at":5000000,"lines":[{"sku":"x"}]}` {
		t.Errorf("got %s, %v", got, err)
	}
	if _, err := convert(t, c, "\x00\x00\x00\x00\x09"+datum); fmt.Sprint(err) != "the registry has no schema 9" {
		t.Errorf("an unknown id gives %v", err)
	}
}

func FuzzConvert(f *testing.F) {
	datum, header := sale()
	converters := []*Converter{
		must(New(config.Records{Format: config.Avro, Framing: config.SingleObject, Schemas: []string{file(f, older)}, ReaderSchema: file(f, newer), TimeFrom: config.FromTimestamp}, nil, nil)),
		must(New(config.Records{Format: config.CSV, Columns: []string{"k", "t"}, Header: eventjson.Format{TypeField: "k", TimeField: "t"}}, nil, nil)),
		must(New(config.Records{TypeFrom: config.FromTopic}, nil, nil)),
	}
	for _, seed := range []string{header + datum, `"A",5`, `{"@time":1,"a":[]}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		for _, c := range converters {
			if event, err := convert(t, c, value); err == nil {
				if _, err := eventjson.ReadHeader([]byte(event)); err != nil {
					t.Errorf("%q gives %s: %v", value, event, err)
				}
			}
		}
	})
}
