package why

import (
	"strings"
	"time"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/internal/expr"
	"insitu/internal/format/eventjson"
)

// longestQuote is how many characters of a rule, or of a value, a sentence has.
const longestQuote = 200

func shortened(text string) string {
	if runes := []rune(text); len(runes) > longestQuote {
		return string(runes[:longestQuote]) + "…"
	}
	return text
}

// quote puts a part of a rule on one line.
func quote(text string) string { return "`" + shortened(strings.Join(strings.Fields(text), " ")) + "`" }

func valueText(v event.Value) string {
	if v.Kind() == event.KindString {
		return shortened(string(eventjson.AppendString(nil, v.Str())))
	}
	return shortened(v.String())
}

// readingsText is empty if there are none.
func readingsText(v expr.Verdict) string {
	var parts []string
	for _, reading := range v.Readings {
		parts = append(parts, quote(reading.Text)+" was "+valueText(reading.Value))
	}
	if parts == nil {
		return ""
	}
	return ": " + strings.Join(parts, ", ")
}

func verdictText(v expr.Verdict) string {
	if v.Holds {
		return quote(v.Condition.Written.Text) + " held" + readingsText(v)
	}
	return quote(v.Condition.Written.Text) + " did not hold" + readingsText(v)
}

// rowText returns a row of a store as a JSON object.
func rowText(row *event.Event) []byte { return fieldsOf(recordOf(row)) }

// fieldsOf returns a record without its type and time.
func fieldsOf(record []byte) []byte {
	members, _ := eventjson.Split(nil, record) // none if it is no object
	var fields []eventjson.Member
	for _, m := range members {
		if m.Key != eventjson.TypeKey && m.Key != eventjson.TimeKey && m.Key != eventjson.IDKey {
			fields = append(fields, m)
		}
	}
	return eventjson.AppendObject(nil, fields)
}

func readText(f *engine.Fact) string {
	if f.Row == nil {
		return f.Store.Name + " had no such row"
	}
	return "read from " + f.Store.Name + ": " + string(rowText(f.Row))
}

// datedText is readText with the time of the row's last write.
func datedText(f *engine.Fact) string {
	if f.Row == nil || f.Event.Time == ir.BeforeStart {
		return readText(f)
	}
	return readText(f) + ", written at " + eventjson.FormatTime(f.Event.Time)
}

func waitText(f *engine.Fact) string {
	text := quote(f.Place.Text) + " ended"
	if f.Since < f.Time {
		text += ", " + (time.Duration(f.Time-f.Since) * time.Millisecond).String() + " after it began at " + eventjson.FormatTime(f.Since)
	}
	return text
}
