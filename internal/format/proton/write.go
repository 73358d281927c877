package proton

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"insitu/internal/base/event"
	"insitu/internal/format/eventjson"
)

// AppendLine appends an event and a newline. Tags and cells have no quotes, so
// it refuses an event whose text would be read back as further attributes or events.
func (f *Format) AppendLine(out []byte, e *event.Event) ([]byte, error) {
	if f.Formatter == JSON {
		return f.appendObject(out, e), nil
	}
	if f.Formatter == CSV && e.Schema.Name != f.typeName {
		return nil, fmt.Errorf("csvEventType is %s; use multi_csv for several types", f.typeName)
	}
	names := f.columns
	if f.Formatter == Tag {
		names = withNameFirst(e.Schema)
	}
	cells := make([]string, len(names))
	for i, name := range names {
		text, value := f.attribute(e, name)
		if f.Formatter == MultiCSV && i == f.typeColumn {
			text, value = f.attribute(e, eventjson.ProtonTypeKey)
		}
		switch {
		case f.Formatter == Tag:
			cells[i] = name + f.separator + text
		case !value.IsNull():
			cells[i] = text
		}
	}
	line := strings.Join(cells, f.delimiter)
	if f.Formatter == Tag {
		line += f.delimiter
	}
	for i, read := range f.cut(line) {
		if i < len(cells) && (read != cells[i] || strings.ContainsAny(read, "\r\n")) {
			return nil, fmt.Errorf("%s holds a line break or %q, which the %s formatter cannot quote; use json", names[i], f.delimiter, f.Formatter)
		}
	}
	return append(append(out, line...), '\n'), nil
}

// Withdrawal returns the line which says that an earlier line no longer stands. No reader takes it for an event of that type.
func (f *Format) Withdrawal(line []byte) []byte {
	switch f.Formatter {
	case JSON:
		return fmt.Appendf(nil, "{%q:%q,%q:%s}\n", eventjson.ProtonTypeKey, eventjson.WithdrawnType, "of", bytes.TrimSpace(line))
	case Tag:
		rest := bytes.TrimPrefix(line, []byte(eventjson.ProtonTypeKey))
		return slices.Concat([]byte(eventjson.ProtonTypeKey+f.separator+eventjson.WithdrawnType+f.delimiter+"rule"), rest)
	}
	return append([]byte(eventjson.WithdrawnType+f.delimiter), line...)
}

func (f *Format) appendObject(out []byte, e *event.Event) []byte {
	var members []eventjson.Member
	for _, name := range withNameFirst(e.Schema) {
		text, value := f.attribute(e, name)
		if !value.IsNull() {
			members = append(members, eventjson.Member{Key: name, Value: eventjson.AppendString(nil, text)})
		}
	}
	return append(eventjson.AppendObject(out, members), '\n')
}

func withNameFirst(schema *event.Schema) []string {
	names := []string{eventjson.ProtonTypeKey}
	for _, field := range schema.Fields {
		if field.Name != eventjson.ProtonTypeKey {
			names = append(names, field.Name)
		}
	}
	return names
}

// attribute returns a value, which is null if the type lacks it, and its text.
func (f *Format) attribute(e *event.Event, name string) (string, event.Value) {
	if name == eventjson.ProtonTypeKey {
		return e.Schema.Name, event.String(e.Schema.Name)
	}
	value, found := event.Row(e).Lookup(name)
	return f.text(value, found && fieldOf(e.Schema, name).Date), value
}

func (f *Format) text(v event.Value, isDate bool) string {
	switch v.Kind() {
	case event.KindLong:
		if isDate && v.Long() >= event.MinTime && v.Long() <= event.MaxTime {
			return f.dates.format(v.Long())
		}
	case event.KindArray:
		parts := make([]string, len(v.Items()))
		for i, item := range v.Items() {
			parts[i] = f.text(item, isDate)
			if !item.IsNull() && item.Kind() != event.KindArray && needsQuotes(parts[i]) {
				parts[i] = string(eventjson.AppendString(nil, parts[i]))
			}
		}
		return "[" + strings.Join(parts, ", ") + "]"
	}
	return v.String()
}

func needsQuotes(element string) bool {
	return element == "" || element == "null" || element != strings.TrimSpace(element) || strings.ContainsAny(element, "[],\"\r\n")
}
