package intake

import (
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hamba/avro/v2"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"insitu/internal/config"
	"insitu/internal/format/eventjson"
	"insitu/topics/kafka"
	"insitu/topics/registry"
)

// withRegistry returns an empty registry, and a converter of Avro whose time is in the field, or else the record's.
func withRegistry(t *testing.T, timeField string) (*srfake.Registry, *Converter) {
	fake := srfake.New()
	t.Cleanup(fake.Close)
	schemas := registry.New(&config.Service{URL: fake.URL()})
	t.Cleanup(schemas.Close)
	settings := config.Records{Format: config.Avro, Framing: config.RegistryFraming, Header: eventjson.Format{TimeField: timeField}}
	if timeField == "" {
		settings.TimeFrom = config.FromTimestamp
	}
	return fake, must(New(settings, nil, schemas))
}

func recordSchema(name, fields string) string {
	return `{"type":"record","name":"` + name + `","fields":[` + fields + `]}`
}

func framed(id byte, datum string) string { return "\x00\x00\x00\x00" + string(id) + datum }

func expectEvent(t *testing.T, c *Converter, value, want string) {
	t.Helper()
	got, err := convert(t, c, value)
	if got != want || err != nil {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestOfTwoVersionsOfAReferenceTheFirstCounts(t *testing.T) {
	fake, c := withRegistry(t, "")
	address := func(version int) sr.SchemaReference {
		return sr.SchemaReference{Name: "Address", Subject: "address", Version: version}
	}
	fake.SeedSchema("address", 1, 1, sr.Schema{Schema: recordSchema("Address", `{"name":"zip","type":"int"}`)})
	fake.SeedSchema("address", 2, 2, sr.Schema{Schema: recordSchema("Address", `{"name":"zip","type":"int"},{"name":"floor","type":"int"}`)})
	fake.SeedSchema("customer", 1, 3, sr.Schema{Schema: recordSchema("Customer", `{"name":"home","type":"Address"}`), References: []sr.SchemaReference{address(1)}})
	fake.SeedSchema("ordered", 1, 4, sr.Schema{
		Schema:     recordSchema("Ordered", `{"name":"by","type":"Customer"},{"name":"to","type":"Address"}`),
		References: []sr.SchemaReference{{Name: "Customer", Subject: "customer", Version: 1}, address(2)},
	})
	expectEvent(t, c, framed(4, "\x02\x04"), `{"@type":"Ordered","@time":77,"by":{"home":{"zip":1}},"to":{"zip":2}}`)
}

func TestAMissingReferenceIsUnknownAndNoOutage(t *testing.T) {
	fake, c := withRegistry(t, "")
	fake.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path != "/schemas/ids/1" {
			return false
		}
		fmt.Fprint(w, `{"schema":"\"Gone\"","references":[{"name":"Gone","subject":"gone","version":3}]}`)
		return true
	})
	_, err := convert(t, c, framed(1, ""))
	if errors.Is(err, registry.ErrUnavailable) || !strings.Contains(fmt.Sprint(err), "no version 3 of the subject gone") {
		t.Errorf("got %v", err)
	}
}

func TestTheSchemaIDCanBeInAHeader(t *testing.T) {
	fake, c := withRegistry(t, "")
	fake.SeedSchema("s", 1, 7, sr.Schema{Schema: recordSchema("A", `{"name":"n","type":"int"}`)})
	seeded, _ := fake.GetSchema("s", 1)
	guid := "\x01" + string(must(hex.DecodeString(strings.ReplaceAll(seeded.GUID, "-", ""))))
	const event = `{"@type":"A","@time":77,"n":3}`
	for _, test := range []struct {
		headers     []string
		value, want string
	}{
		{[]string{guid}, "\x06", event},
		{[]string{framed(7, "")}, "\x06", event},
		{[]string{framed(9, ""), guid}, "\x06", event},
		{nil, guid + "\x06", event},
		{[]string{"7"}, "\x06", "the header __value_schema_id holds neither a registry's schema id nor a GUID"},
		{[]string{"\x01" + strings.Repeat("\xab", 16)}, "\x06", "the registry has no schema abababab-abab-abab-abab-abababababab"},
	} {
		record := &kafka.Record{Timestamp: time.UnixMilli(77), Value: []byte(test.value)}
		for _, header := range test.headers {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: "__value_schema_id", Value: []byte(header)})
		}
		got, err := only(c.Convert(t.Context(), record))
		if got != test.want && fmt.Sprint(err) != test.want {
			t.Errorf("%q gives %s, %v; want %s", test.headers, got, err, test.want)
		}
	}
}

func TestARenamedFieldHasBothNamesInRecordsOfBothVersions(t *testing.T) {
	fake, c := withRegistry(t, "")
	fake.SeedSchema("sales-value", 1, 1, sr.Schema{Schema: recordSchema("Sale", `{"name":"amount","type":"int"}`)})
	fake.SeedSchema("sales-value", 2, 2, sr.Schema{Schema: recordSchema("Sale", `{"name":"total","aliases":["amount"],"type":"int"}`)})
	expectEvent(t, c, framed(1, "\x06"), `{"@type":"Sale","@time":77,"amount":3,"total":3}`)
	expectEvent(t, c, framed(2, "\x06"), `{"@type":"Sale","@time":77,"total":3,"amount":3}`)
}

func TestARegistryThatHidesSubjectsHoldsNothingUp(t *testing.T) {
	fake, c := withRegistry(t, "")
	fake.SeedSchema("sales-value", 1, 1, sr.Schema{Schema: recordSchema("Sale", `{"name":"amount","type":"int"}`)})
	fake.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		hidden := strings.HasPrefix(r.URL.Path, "/subjects")
		if hidden {
			http.Error(w, "no", http.StatusForbidden)
		}
		return hidden
	})
	expectEvent(t, c, framed(1, "\x06"), `{"@type":"Sale","@time":77,"amount":3}`)
}

// Debezium's manual gives 1529507596945104 for the TIMESTAMP 2018-06-20 15:13:16.945104.
func TestDebeziumsRows(t *testing.T) {
	named := func(field, kind, name string) string {
		return fmt.Sprintf(`{"name":%q,"type":{"type":%q,"connect.version":1,"connect.name":"io.debezium.time.%s"}}`, field, kind, name)
	}
	schema := recordSchema("Value", strings.Join([]string{
		named("created_at", "long", "MicroTimestamp"), named("due", "int", "Date"), named("opens", "long", "MicroTime"),
		`{"name":"price","type":` + recordSchema("io.debezium.data.VariableScaleDecimal", `{"name":"scale","type":"int"},{"name":"value","type":"bytes"}`) + `}`,
	}, ","))
	datum := must(avro.Marshal(must(avro.ParseWithCache(schema, "", &avro.SchemaCache{})), map[string]any{
		"created_at": int64(1529507596945104), "due": 365, "opens": int64(9 * 3600 * 1e6), "price": map[string]any{"scale": 2, "value": []byte{0x04, 0xd2}},
	}))
	fake, c := withRegistry(t, "created_at")
	fake.SeedSchema("sales-value", 1, 1, sr.Schema{Schema: schema})
	expectEvent(t, c, framed(1, string(datum)),
		`{"@type":"Value","@time":1529507596945,"created_at":1529507596945,"due":"1971-01-01","opens":32400000,"price":12.34}`)

	fromJSON := must(New(config.Records{Header: eventjson.Format{Type: "Ordered", TimeField: "created_at"}}, nil, nil))
	for _, written := range []string{"1529507596945104", "1529507596945", "1529507596945104000", "1529507596.945", `"2018-06-20T15:13:16.945104Z"`} {
		expectEvent(t, fromJSON, `{"created_at":`+written+`}`, `{"@type":"Ordered","@time":1529507596945,"created_at":`+written+`}`)
	}
}
