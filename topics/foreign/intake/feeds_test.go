package intake

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"insitu/internal/config"
	"insitu/internal/format/envelope"
	"insitu/internal/format/eventjson"
	"insitu/topics/kafka"
	"insitu/topics/registry"
)

// shopRegistry has schemas of all three kinds.
func shopRegistry(t *testing.T) *registry.Client {
	fake := srfake.New()
	t.Cleanup(fake.Close)
	fake.SeedSchema("time.proto", 1, 1, sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; import public "google/protobuf/timestamp.proto";`})
	fake.SeedSchema("t-value", 1, 2, sr.Schema{
		Type: sr.TypeProtobuf, References: []sr.SchemaReference{{Name: "time.proto", Subject: "time.proto", Version: 1}},
		Schema: `syntax = "proto3"; import "time.proto"; message Ordered {}
			message Shipping { message Packed {} message Sent { int64 id = 1; google.protobuf.Timestamp at = 2; } } message Key { int64 id = 1; }`,
	})
	fake.SeedSchema("p-value", 1, 5, sr.Schema{Type: sr.TypeJSON, Schema: `{"title":"Paid"}`})
	fake.SeedSchema("a-key", 1, 6, sr.Schema{Schema: `"string"`})
	row := recordSchema("Value", `{"name":"at","type":{"type":"long","connect.name":"io.debezium.time.MicroTimestamp"}}`)
	fake.SeedSchema("d-value", 1, 7, sr.Schema{Schema: recordSchema("Envelope", `{"name":"before","type":["null",`+row+`]},{"name":"after","type":["null","Value"]},
		{"name":"source","type":`+recordSchema("Source", `{"name":"table","type":"string"}`)+`},{"name":"op","type":"string"},{"name":"ts_ms","type":"long"}`)})
	schemas := registry.New(&config.Service{URL: fake.URL()})
	t.Cleanup(schemas.Close)
	return schemas
}

// described returns each event's item and JSON, or why it is none.
func described(events []Event, err error) string {
	if err != nil {
		return err.Error()
	}
	var all []string
	for _, e := range events {
		if e.Err != nil {
			e.JSON = fmt.Appendf(nil, "%s is refused: %v", e.Original, e.Err)
		}
		all = append(all, strings.TrimPrefix(fmt.Sprintf("%d %s", e.Item, e.JSON), "0 "))
	}
	return strings.Join(all, "; ")
}

// The framed Protobuf, JSON and Avro key are as Confluent's serializers for Python 2.16 wrote them, but for the ids.
func TestFeeds(t *testing.T) {
	schemas := shopRegistry(t)
	at := eventjson.Format{TimeField: "at"}
	protobuf := config.Records{Format: config.Protobuf, Header: at}
	debezium := config.Records{Format: config.Avro, Framing: config.RegistryFraming, Envelope: envelope.Format{Kind: envelope.Debezium}}
	byRowsTime := debezium
	byRowsTime.Header = at
	documents := config.Records{Header: eventjson.Format{Type: "A", TimeField: "t.ms"}, Envelope: envelope.Format{Records: "all"}, IDFields: []string{"id"}}
	keyed := func(format string) config.Records { return config.Records{KeyField: "k", KeyFormat: format} }
	cloudEvents := config.Records{Header: eventjson.Format{TypeField: "kind"}, HeaderFields: map[string]string{"kind": "ce_type", "trace": "traceparent"}}

	const sent, sentEvent = "\x08\x05\x12\x06\x08\x91\xef\xd8\xca\x06", `{"@type":"Sent","@time":1767258001000,"id":5,"at":"2026-01-01T09:00:01Z"}`
	const own, start = `{"@type":"A","@time":1,"k":"its own"}`, `{"@type":"A","@time":1,"k":`
	const inserted, change = "\x00\x02\x90\x4e\x02T\x02c\x12", `,"at":5,"__op":"c","__deleted":false,"__ts_ms":9,"__source":{"table":"T"}}`
	for _, c := range []struct {
		settings                 config.Records
		key, header, value, want string
	}{
		{protobuf, "", "", framed(2, "\x04\x02\x02"+sent), sentEvent},
		{protobuf, "", "__value_schema_id=" + framed(2, "\x04\x02\x02"), sent, sentEvent},
		{protobuf, "", "", framed(5, "{}"), "schema 5 is for format: json-schema, but the input has format: protobuf"},
		{config.Records{Format: config.JSONSchema, Header: at}, "", "", framed(5, `{"at":7}`), `{"@type":"Paid","@time":7,"at":7}`},

		{debezium, "", "", framed(7, inserted), `{"@type":"T","@time":9` + change},
		{byRowsTime, "", "", framed(7, inserted), `{"@type":"T","@time":5` + change},
		{debezium, "k", "", "", ""},

		{
			documents, "", "", `{"all":[{"t":{"ms":1},"id":1},{"t":{"ms":2}}]}`,
			`1 {"@type":"A","@time":1,"t":{"ms":1},"id":1}; 2 {"t":{"ms":2}} is refused: no id: "id", which id_field names, is missing or empty`,
		},
		{documents, "", "", `{"all":[]}`, ""},
		{documents, "", "", `{"@time":3}`, `{"@time":3}`},
		{documents, "", "", `{"All":[]}`, `"all", which records names, is missing or is no array`},
		{documents, "", "", `{"all":[` + strings.Repeat("1,", envelope.MaxItems) + `1]}`, "the document holds more than the limit of 100000 records"},
		{config.Records{KeyField: "k", Envelope: documents.Envelope}, strings.Repeat("k", 1<<20), "", `{"all":[` + strings.Repeat("{},", 64) + `{}]}`, errTooMuch.Error()},

		{keyed(""), "é", "", own, start + `"é"}`},
		{keyed(""), "", "", own, start + `null}`},
		{keyed(""), "k", "", `{"@time":3}`, `{"@time":3}`},
		{keyed(""), "\x00\x00\x00\x07", "", own, "its key: it is no text: give key_format: integer or registry"},
		{keyed(config.IntegerKey), "\xff\xff\xff\xfe", "", own, start + `-2}`},
		{keyed(config.IntegerKey), "\x00\x00\x00\x01\x00\x00\x00\x00", "", own, start + `4294967296}`},
		{keyed(config.JSON), ` {"id":1}`, "", own, start + `{"id":1}}`},
		{keyed(config.JSON), `1,"@time":2`, "", own, "its key: it is no JSON"},
		{keyed(config.RegistryKey), framed(6, "\x06ann"), "", own, start + `"ann"}`},
		{keyed(config.RegistryKey), "\x08\x05", "__key_schema_id=" + framed(2, "\x02\x04"), own, start + `{"id":5}}`},
		{cloudEvents, "", "ce_type=Paid", `{"@time":1,"n":2}`, `{"@type":"Paid","@time":1,"n":2,"kind":"Paid","trace":null}`},
	} {
		record := &kafka.Record{}
		if c.key != "" {
			record.Key = []byte(c.key)
		}
		if c.value != "" {
			record.Value = []byte(c.value)
		}
		if name, value, isGiven := strings.Cut(c.header, "="); isGiven {
			record.Headers = []kgo.RecordHeader{{Key: name, Value: []byte(value)}}
		}
		if got := described(must(New(c.settings, nil, schemas)).Convert(t.Context(), record)); got != c.want {
			t.Errorf("%.100q gives\n%.300s, want\n%s", c.value, got, c.want)
		}
	}
}
