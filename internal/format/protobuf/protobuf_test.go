package protobuf

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"insitu/internal/format/eventjson"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func orders() *Schema {
	common := File{"common.proto", string(must(os.ReadFile("testdata/common.proto")))}
	return must(Compile(string(must(os.ReadFile("testdata/order.proto"))), common))
}

// read returns a message's name and JSON, or the error.
func read(s *Schema, data []byte) string {
	message, rest, err := s.CutMessage(data)
	if err != nil {
		return err.Error()
	}
	json, err := message.JSON(rest)
	if err != nil {
		return err.Error()
	}
	return message.Name() + " " + string(json)
}

// What follows the schema id, as Confluent's serializer for Python 2.16 wrote it from the values that the test expects.
const fullOrder = "00088180808080808010120b0890efd8ca061080e59a77180122080a04c3a9227810032a0e0a03766174119a9999999999c93f2a0f0a04636974791100000000" +
	"0000f03f32090a044f736c6f1096013a00480752080a02fb32100418025a0808011080cab5ee0162050dcdcccc3d6a0708ea0f10021803722f0a100a0162120b2a090a07" +
	"0a0163120220010a1b0a0161121632140a0911000000000000f03f0a0208000a031a01787a02ff0082010cffffffffffffffffff01ac02880101"

func TestWhatConfluentsSerializerWrites(t *testing.T) {
	for data, want := range map[string]string{
		fullOrder: `Ordered {"id":9007199254740993,"at":"2026-01-01T09:00:00.25Z","state":"PAID","lines":[{"sku":"é\"x","count":-2}],` +
			`"taxes":{"city":1.0,"vat":0.2},"to":{"city":"Oslo","zip":150},"coupon":"","card":null,"account":7,"total":-12.30,"wait":1500,` +
			`"weight":0.1,"due":"2026-02-03","extra":{"a":[1.0,null,"x"],"b":{"c":true}},"token":"/wA=","sizes":[-1,300],"gift":true}`,
		"00": `Ordered {"id":0,"at":null,"state":"NEW","lines":[],"taxes":{},"to":null,"coupon":null,"card":null,"account":null,"total":null,` +
			`"wait":null,"weight":null,"due":null,"extra":null,"token":"","sizes":[],"gift":false}`,
		"040202080512060891efd8ca06": `Sent {"id":5,"at":"2026-01-01T09:00:01Z"}`,
		"02040805":                   `OrderKey {"id":5}`,
	} {
		if got := read(orders(), must(hex.DecodeString(data))); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestIndexesCountOnlyTheMessagesThatAreWritten(t *testing.T) {
	const inner = `enum E { X = 0; } message Inner { int32 n = 1; }`
	short := `syntax = "proto3"; message A { map<string, int32> m = 1; ` + inner + ` }`
	// A registry writes a map so when it is given a compiled file.
	spelt := `syntax = "proto3"; message A { repeated .A.MEntry m = 1;
		message MEntry { option map_entry = true; string key = 1; int32 value = 2; } ` + inner + ` }`
	for text, index := range map[string]string{short: "\x00", spelt: "\x02"} {
		s := must(Compile(text))
		got := read(s, []byte("\x04\x00"+index+"\x08\x03")) + ", " + read(s, []byte("\x00\x0a\x05\x0a\x01k\x10\x01"))
		if got != `Inner {"n":3}, A {"m":{"k":1}}` {
			t.Errorf("%s gives %s", text, got)
		}
	}
}

func TestOtherSyntaxes(t *testing.T) {
	for text, want := range map[string]string{
		`syntax = "proto2"; message A { optional int32 a = 1; optional int32 b = 2 [default = 7]; optional int32 c = 3; }`:     `A {"a":1,"b":7,"c":null}`,
		`edition = "2023"; message A { int32 a = 1; int32 b = 2 [features.field_presence = IMPLICIT]; int32 c = 3; }`:          `A {"a":1,"b":0,"c":null}`,
		`syntax = "proto3"; enum E { X = 0; } message A { E a = 1; }`:                                                          `A {"a":"1"}`,
		`syntax = "proto3"; message A { string b = 2; } message Unused {} service S { rpc Do(Unused) returns (stream A) {} } `: `A {"b":""}`,
	} {
		if got := read(must(Compile(text)), []byte("\x00\x08\x01")); got != want {
			t.Errorf("%s gives %s", text, got)
		}
	}
}

func TestBadRecords(t *testing.T) {
	s := must(Compile(`syntax = "proto3"; import "google/protobuf/timestamp.proto";
		message A { repeated A all = 1; string text = 2; repeated int32 numbers = 3; google.protobuf.Timestamp at = 4; }`))
	field := func(number protowire.Number, content string) string {
		return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), content))
	}
	var deep string
	for range eventjson.MaxDepth {
		deep = field(1, deep)
	}
	for data, want := range map[string]string{
		"":                        "indexes",
		"\x02\x02":                "indexes",
		"\x00\x12\x05a":           "cut off",
		"\x00\x10\x01":            `the field "text" is no string`,
		"\x00" + field(2, "\xff"): "UTF-8",
		"\x00" + deep:             "nested deeper",
		"\x00" + field(4, "\x08\xff\xff\xff\xff\xff\x7f"):                     "outside the years",
		"\x00" + strings.Repeat(field(1, ""), maxMessages):                    "more than the limit",
		"\x00" + field(3, strings.Repeat("\x01", maxValues)):                  "more than the limit",
		"\x00" + field(2, strings.Repeat("\x01", eventjson.MaxRecordBytes/2)): "over the limit of 4 MiB",
	} {
		if got := read(s, []byte(data)); !strings.Contains(got, want) {
			t.Errorf("%.40q gives %.200s, want %s", data, got, want)
		}
	}
}

func TestBadSchemas(t *testing.T) {
	for text, want := range map[string]string{
		"message A {\n int32 = 1; }":                                        "(schema):2:",
		`syntax = "proto3"; import "gone.proto"; message A { Gone g = 1; }`: `"*.Gone" not found`,
		"\"\\\xf3": "invalid Protobuf schema",
		strings.Repeat("message A {", maxBraces+1): "pairs of braces",
		strings.Repeat(" ", maxSchemaBytes+1):      "over the limit",
	} {
		if _, err := Compile(text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.80s gives %v", text, err)
		}
	}
}

func FuzzRecords(f *testing.F) {
	s := orders()
	f.Add(must(hex.DecodeString(fullOrder)))
	f.Fuzz(func(t *testing.T, data []byte) {
		message, rest, err := s.CutMessage(data)
		if err != nil {
			return
		}
		if json, err := message.JSON(rest); err == nil {
			if _, err := eventjson.Split(nil, json); err != nil && !errors.Is(err, eventjson.ErrTooDeep) {
				t.Errorf("%x gives %s: %v", data, json, err)
			}
		}
	})
}

func FuzzSchemas(f *testing.F) {
	f.Add(`syntax = "proto3"; package google.protobuf; message Value { repeated Value v = 1; map<int32, bytes> m = 2; }`, []byte("\x00\x0a\x00"))
	f.Add(`message A { optional group G = 1 { optional float f = 2 [default = inf]; } }`, []byte("\x00\x0b\x0c"))
	f.Fuzz(func(t *testing.T, text string, data []byte) {
		s, err := Compile(text)
		if err != nil || s.messages == nil {
			return
		}
		read(s, data)
		if specimen := s.messages[0].Specimen(); !json.Valid(specimen) {
			t.Errorf("%s has the specimen %s", text, specimen)
		}
	})
}
