package index

import (
	"strings"

	"github.com/cespare/xxhash/v2"

	"insitu/internal/format/eventjson"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// An entry is a record of the detections topic, taken apart. Its strings alias the record.
type entry struct {
	*kafka.Record
	members []eventjson.Member
	time    int64
	rule    string
	id      string
	// withdraws is the id that a withdrawal names, and empty in a detection.
	withdraws string
}

// parse reports false for a record that insitu did not write.
func (e *entry) parse(record *kafka.Record) bool {
	time, unstamped := wire.StampTime(kafka.HeaderOf(record, wire.StampHeader))
	members, malformed := eventjson.Split(e.members[:0], record.Value)
	if unstamped != nil || malformed != nil {
		return false
	}
	*e = entry{Record: record, members: members, time: time}
	e.rule = e.text(eventjson.TypeKey)
	e.id = e.text(eventjson.IDKey)
	if e.rule == eventjson.WithdrawnType {
		e.rule = e.text("rule")
		e.withdraws = e.text("of")
	}
	return true
}

func (e *entry) text(key string) string {
	for _, m := range e.members {
		if m.Key == key {
			text, _ := eventjson.Text(m.Value)
			return text
		}
	}
	return ""
}

// isFiltered reports whether the filters have a field's values. The summaries have the rule and the time.
func isFiltered(key string) bool { return key != eventjson.TypeKey && key != eventjson.TimeKey }

// plain spells a whole number alike, whether its type is an integer or a double.
func plain(number string) string { return strings.TrimSuffix(number, ".0") }

// hashOf leaves out the field's name, so that one filter also serves a search in any field.
func hashOf(value string) uint64 { return xxhash.Sum64String(plain(value)) }

// Condition is that a field has exactly a value. With no Field, any may have it, except for the type and the time.
type Condition struct{ Field, Value string }

func (c Condition) holds(e *entry) bool {
	for _, m := range e.members {
		if m.Key != c.Field && (c.Field != "" || !isFiltered(m.Key)) {
			continue
		}
		text, isString := eventjson.Text(m.Value)
		if text == c.Value || !isString && plain(text) == plain(c.Value) {
			return true
		}
	}
	return false
}
