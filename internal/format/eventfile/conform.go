package eventfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"insitu/internal/base/event"
	"insitu/internal/format/eventjson"
	"insitu/internal/format/spelling"
)

// conform respells an event's members as its declared type needs them. A
// value that fits in no spelling is left for the decoder to reject.
func (p *parser) conform(typeName string, members []eventjson.Member) (changed bool, err error) {
	if p.options.rowsOf != nil {
		return p.conformMembers(p.types.shapeOf(p.options.rowsOf), members)
	}
	if s := p.types.named(typeName); s != nil {
		return p.conformMembers(s, members)
	}
	return false, nil
}

// conformMembers goes on after an error, since the other values may be evidence.
func (p *parser) conformMembers(s *shape, members []eventjson.Member) (changed bool, first error) {
	var taken []string // by slot, the member that has it
	next := 0          // members mostly come in their declared order, which saves the look-up
	for i := range members {
		m := &members[i]
		slot := next
		known := next < len(s.fields) && s.fields[next].Name == m.Key
		if !known {
			slot, known = s.slots[m.Key]
		}
		if !known && (p.dialect.loose || p.options.NoteNames) {
			var err error
			slot, known, err = p.rename(s, m, members, &taken)
			changed = changed || known
			first = cmp.Or(first, err)
		}
		if !known {
			continue
		}
		next = slot + 1
		c := cell{parser: p, field: &s.fields[slot], proton: s.proton}
		value, err := c.respell(m.Value, &c.field.Type)
		if err != nil {
			first = cmp.Or(first, fmt.Errorf("field %s.%s: %w", s.name, m.Key, err))
		} else if !bytes.Equal(value, m.Value) {
			m.Value = value
			changed = true
		}
	}
	return changed, first
}

// rename gives a member the name of the field that it spells another way, unless a member has that name.
func (p *parser) rename(s *shape, m *eventjson.Member, members []eventjson.Member, taken *[]string) (slot int, renamed bool, _ error) {
	slot = s.slotLike(m.Key)
	if slot == noSlot {
		return 0, false, nil
	}
	if *taken == nil {
		*taken = make([]string, len(s.fields))
		for _, other := range members {
			if slot, exact := s.slots[other.Key]; exact {
				(*taken)[slot] = other.Key
			}
		}
	}
	switch name, holder := s.fields[slot].Name, (*taken)[slot]; {
	case holder == name:
	case !p.dialect.loose:
		p.options.note(s.name+name, "%s: the field %.60q of %s is skipped, since the rules declare %q", p.name, m.Key, s.name, name)
	case holder != "":
		return 0, false, fmt.Errorf("both %.60q and %.60q could be the field %s.%s: spell one of them so", holder, m.Key, s.name, name)
	default:
		(*taken)[slot] = m.Key
		m.Key = name
		return slot, true, nil
	}
	return 0, false, nil
}

// cell is a value of a declared field.
type cell struct {
	*parser
	field  *event.Field
	proton bool
}

// respell returns a value that needs no change as it is.
func (c cell) respell(value []byte, t *event.Type) ([]byte, error) {
	switch {
	case value == nil || t.Kind == event.KindAny:
	case t.Kind == event.KindArray:
		return c.array(value, t)
	case value[0] == '{' || value[0] == '"' && (t.Kind == event.KindRow || t.Kind == event.KindMap):
		return c.object(value, t)
	case value[0] == '"':
		text, _ := eventjson.Text(value)
		respelt, err := c.scalar(text, t.Kind)
		if respelt != nil || err != nil {
			return respelt, err
		}
	}
	return value, nil
}

// scalar, like number and date, returns nil for text that needs no change.
func (c cell) scalar(text string, kind event.Kind) ([]byte, error) {
	if kind == event.KindString {
		if spelling.LooksMissing(text) && c.options.Note != nil {
			c.options.note(c.field.Name, "%s: %q is read as text in the field %s; if it stands for no value, give --null '%s'", c.name, text, c.field.Name, text)
		}
		return nil, nil
	}
	if kind.Numeric() || kind == event.KindDecimal {
		if number, ok := spelling.ReadNumber(text); ok {
			return c.number(number)
		}
		if word, ok := spelling.NonFinite(text); ok && !kind.Integral() {
			return eventjson.AppendString(nil, word), nil
		}
	}
	switch truth, isTruth := spelling.Truth(text); {
	case spelling.IsMissing(text):
		return null, nil
	case kind == event.KindLong:
		return c.date(strings.TrimSpace(text))
	case kind == event.KindBool && isTruth && c.dialect.textual:
		return strconv.AppendBool(nil, truth), nil
	}
	return nil, nil
}

func (c cell) number(n spelling.Number) ([]byte, error) {
	shown, needed := n.Mark()
	mark := c.options.Decimal
	if needed && mark == 0 {
		mark = c.markOf(n, shown)
	}
	switch {
	case needed && mark == 0:
		return nil, fmt.Errorf("%.60q could be %s or %s: give --decimal point or --decimal comma", n.Text, n.With(spelling.Point), n.With(spelling.Comma))
	case shown != 0 && shown != mark:
		return nil, fmt.Errorf("%.60q is not a number with a decimal %s, which --decimal or the column's other numbers call for", n.Text, mark)
	}
	if plain := n.With(cmp.Or(mark, spelling.Point)); plain != n.Text {
		return eventjson.AppendString(nil, plain), nil // in quotes, as JSON has no 007
	}
	return nil, nil
}

// markOf returns the decimal mark of the field, or zero if nothing tells.
func (c cell) markOf(n spelling.Number, shown spelling.Mark) spelling.Mark {
	marks := &c.conventions.marks
	column := c.field.Name
	marks.see(column, shown)
	usual := !c.dialect.semicolons && !strings.Contains(n.Text, ",")
	reach := wholeFile
	if usual {
		reach = fileStart
	}
	mark, borrowed := marks.settle(column, &c.conventions, reach)
	switch {
	case mark == 0 && usual && !c.conventions.scouting:
		marks.assume(column, spelling.Point)
		return spelling.Point
	case borrowed && n.With(mark) != n.Text:
		c.options.note(column, "%s: %q in the field %s is read as %s, since other fields have a decimal %s; --decimal states it", c.name, n.Text, column, n.With(mark), mark)
	}
	return mark
}

func (c cell) date(text string) ([]byte, error) {
	times := &c.options.Times
	zone := cmp.Or(c.options.Zone, time.UTC)
	if *times == (spelling.TimeFormat{}) {
		if millis, ok := eventjson.ParseProtonDate(text, zone); ok && c.field.Date {
			return strconv.AppendInt(nil, millis, 10), nil
		}
		if zone == time.UTC && !c.options.ForOtherZone && strings.IndexByte(text, '-') == len("2006") { // the decoder reads it so
			return nil, nil
		}
	}
	format := *times
	format.Order = cmp.Or(format.Order, c.conventions.orders.columns[c.field.Name])
	millis, err := format.Date(text, zone)
	if errors.Is(err, spelling.ErrNoOrder) {
		millis, err = c.orderedDate(c.field.Name, text)
	}
	if errors.Is(err, spelling.ErrNoDate) {
		return nil, nil
	}
	return strconv.AppendInt(nil, millis, 10), err
}

// embedded returns the JSON that a table's cell holds, or else the value.
func (c cell) embedded(value []byte, bracket string) []byte {
	text, isText := eventjson.Text(value)
	text = strings.TrimSpace(text)
	switch {
	case !isText || c.proton:
	case spelling.IsMissing(text):
		return null
	case c.dialect.textual && strings.HasPrefix(text, bracket):
		members, err := eventjson.Split(nil, []byte(`{"":`+text+`}`))
		if err == nil && len(members) == 1 {
			return members[0].Value
		}
	}
	return value
}

func (c cell) array(value []byte, t *event.Type) ([]byte, error) {
	value = c.embedded(value, "[")
	if c.dialect.elements && value[0] != '[' && value[0] != 'n' {
		value = c.repeated(value, t.Element())
	}
	kind := t.Element().Kind
	if value[0] != '[' || kind == event.KindAny || kind == event.KindString && !c.dialect.elements {
		return value, nil
	}
	var items [][]byte
	changed := false
	for item := range eventjson.Items(value) {
		respelt, err := c.respell(item, t.Element())
		if err != nil {
			return nil, err
		}
		items = append(items, respelt)
		changed = changed || !bytes.Equal(respelt, item)
	}
	if changed {
		value = jsonArray(items)
	}
	return value, nil
}

// repeated returns an XML value as an array. It is one item, or an element around the items.
func (c cell) repeated(value []byte, item *event.Type) []byte {
	members, _ := eventjson.Split(nil, value)
	if len(members) == 1 && (item.Kind != event.KindRow || c.types.shapeOf(item.Schema).slotLike(members[0].Key) == noSlot) {
		value = members[0].Value
	}
	if bytes.HasPrefix(value, []byte("[")) {
		return value
	}
	return jsonArray([][]byte{value})
}

func (c cell) object(value []byte, t *event.Type) (_ []byte, err error) {
	value = c.embedded(value, "{")
	if value[0] != '{' || t.Kind == event.KindMap && t.Element().Kind == event.KindAny {
		return value, nil
	}
	members, _ := eventjson.Split(nil, value)
	text := indexOf(members, xmlValueKey)
	changed := false
	switch {
	case t.Kind == event.KindRow:
		changed, err = c.conformMembers(c.types.shapeOf(t.Schema), members)
	case t.Kind == event.KindMap:
		for i, m := range members {
			members[i].Value, err = c.respell(m.Value, t.Element())
			if err != nil {
				return nil, err
			}
			changed = changed || !bytes.Equal(members[i].Value, m.Value)
		}
	case c.dialect.elements && text >= 0: // the attributes are not declared
		return c.respell(members[text].Value, t)
	}
	if changed {
		value = eventjson.AppendObject(nil, members)
	}
	return value, err
}
