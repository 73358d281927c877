package outlet

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"

	"github.com/linkedin/goavro/v2"

	"insitu/internal/base/event"
	"insitu/internal/format/eventjson"
)

const namespace = "insitu.detections"

// An avroWriter has the schema of a type's detections. Every column may be null, and is by default, so columns can come and go.
type avroWriter struct {
	name, schema    string
	codec           *goavro.Codec
	root            *record
	records         map[*event.Schema]*record
	recordNames     names
	late, withdraws string // the names of those fields
}

type record struct {
	name   string
	fields []field
}

type field struct {
	key, name string // in JSON, and in Avro
	of        event.Type
}

// names makes Avro's names, each different.
type names map[string]bool

var notInNames = regexp.MustCompile(`\W|^\d|^$`)

func (taken names) make(text string) string {
	name := notInNames.ReplaceAllStringFunc(text, func(bad string) string {
		if _, err := strconv.Atoi(bad); err == nil {
			return "_" + bad
		}
		return "_"
	})
	for taken[name] {
		name += "_"
	}
	taken[name] = true
	return name
}

type object = map[string]any

const partialKey = "@partial"

func newAvroWriter(typeName string, schema *event.Schema) (*avroWriter, error) {
	w := &avroWriter{records: map[*event.Schema]*record{}, recordNames: names{}}
	w.root = &record{name: namespace + "." + w.recordNames.make(typeName)}
	taken := names{"_time": true, "_id": true, "_remove": true, "_partial": true}
	fields := append([]any{
		object{"name": "_time", "type": object{"type": "long", "logicalType": "timestamp-millis"}},
		object{"name": "_id", "type": "string"},
		object{"name": "_remove", "type": "boolean", "default": false},
		object{"name": "_partial", "type": "boolean", "default": false},
	}, w.declareFields(w.root, schema, taken)...)
	// A column keeps its name if it has one of these.
	w.late, w.withdraws = taken.make("_late"), taken.make("_withdraws")
	fields = append(fields,
		object{"name": w.late, "type": "boolean", "default": false},
		object{"name": w.withdraws, "type": []any{"null", "string"}, "default": nil})
	for i, f := range w.root.fields {
		if f.key == eventjson.TypeKey || f.key == eventjson.TimeKey || f.key == eventjson.IDKey || f.key == eventjson.RemoveKey {
			w.root.fields[i].key = "@" + f.key // as a detection writes such a column
		}
	}
	text, err := json.Marshal(object{"type": "record", "name": w.root.name, "fields": fields})
	w.name = w.root.name
	w.schema = string(text)
	if err == nil {
		w.codec, err = goavro.NewCodec(w.schema)
	}
	return w, err
}

func (w *avroWriter) declareFields(r *record, schema *event.Schema, taken names) []any {
	declared := []any{}
	for _, f := range schema.Declared() {
		name := taken.make(f.Name)
		r.fields = append(r.fields, field{f.Name, name, f.Type})
		declared = append(declared, object{"name": name, "type": w.declare(f.Type), "default": nil})
	}
	return declared
}

func (w *avroWriter) declare(t event.Type) []any {
	switch t.Kind {
	case event.KindArray:
		return []any{"null", object{"type": "array", "items": w.declare(*t.Elem)}}
	case event.KindMap:
		return []any{"null", object{"type": "map", "values": w.declare(*t.Elem)}}
	case event.KindRow:
		if w.records[t.Schema] == nil {
			r := &record{name: namespace + "." + w.recordNames.make(t.Schema.Name+"Row")}
			w.records[t.Schema] = r
			return []any{"null", object{"type": "record", "name": r.name, "fields": w.declareFields(r, t.Schema, names{})}}
		}
	}
	return []any{"null", w.branch(t)}
}

// branch returns what a union calls a type. A value of no fixed type is its JSON, in a string.
func (w *avroWriter) branch(t event.Type) string {
	switch t.Kind {
	case event.KindRow:
		return w.records[t.Schema].name
	case event.KindNull, event.KindAny, event.KindDecimal:
		return "string"
	}
	return t.Kind.String()
}

func (w *avroWriter) append(out, detection, withdrawal []byte) ([]byte, error) {
	members, err := membersOf(detection)
	if err != nil {
		return nil, err
	}
	native, err := w.row(w.root, members)
	if err != nil {
		return nil, err
	}
	if native["_time"], err = strconv.ParseInt(string(members[eventjson.TimeKey]), 10, 64); err != nil {
		return nil, err
	}
	native["_id"], _ = eventjson.Text(members[eventjson.IDKey])
	native["_remove"] = members[eventjson.RemoveKey] != nil
	native["_partial"] = members[partialKey] != nil
	native[w.late] = members[eventjson.LateKey] != nil
	if withdrawal != nil { // a reader that knows nothing of withdrawals sees the row leave
		native[w.withdraws] = goavro.Union("string", native["_id"])
		native["_id"] = eventjson.IDOf(withdrawal)
		native["_remove"] = members[eventjson.RemoveKey] == nil
	}
	return w.codec.BinaryFromNative(out, native)
}

func membersOf(value []byte) (map[string][]byte, error) {
	members, err := eventjson.Split(nil, value)
	byKey := make(map[string][]byte, len(members))
	for _, m := range members {
		byKey[m.Key] = m.Value
	}
	return byKey, err
}

func (w *avroWriter) row(r *record, members map[string][]byte) (native object, err error) {
	native = object{}
	for _, f := range r.fields {
		if native[f.name], err = w.optional(f.of, members[f.key]); err != nil {
			return nil, fmt.Errorf("%s: %w", f.key, err)
		}
	}
	return native, nil
}

func (w *avroWriter) optional(t event.Type, value []byte) (any, error) {
	if value == nil || string(value) == "null" {
		return nil, nil
	}
	native, err := w.native(t, value)
	return goavro.Union(w.branch(t), native), err
}

func (w *avroWriter) native(t event.Type, value []byte) (any, error) {
	text, _ := eventjson.Text(value)
	switch t.Kind {
	case event.KindBool:
		return strconv.ParseBool(string(value))
	case event.KindInt, event.KindLong:
		return strconv.ParseInt(string(value), 10, 64)
	case event.KindFloat:
		number, err := strconv.ParseFloat(text, 32)
		return float32(number), err
	case event.KindDouble:
		return strconv.ParseFloat(text, 64) // NaN and the infinities are in quotes
	case event.KindString:
		return text, nil
	case event.KindArray:
		natives := []any{}
		for item := range eventjson.Items(value) {
			native, err := w.optional(*t.Elem, item)
			if err != nil {
				return nil, err
			}
			natives = append(natives, native)
		}
		return natives, nil
	case event.KindRow, event.KindMap:
		return w.nested(t, value)
	}
	return string(value), nil
}

func (w *avroWriter) nested(t event.Type, value []byte) (object, error) {
	members, err := membersOf(value)
	if err != nil {
		return nil, err
	} else if t.Kind == event.KindRow {
		return w.row(w.records[t.Schema], members)
	}
	natives := object{}
	for key, member := range members {
		if natives[key], err = w.optional(*t.Elem, member); err != nil {
			return nil, err
		}
	}
	return natives, nil
}
