package event

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"strings"
)

// ErrDamaged reports bytes that no Codec wrote.
var ErrDamaged = errors.New("the data is damaged")

// maxCodecDepth is far above the nesting that input or a query can build.
const maxCodecDepth = 10_000

// Codec writes or reads a sequence of values through the same calls, so that
// one function describes both directions of a format. An event that is reached
// twice is stored once. After a failed read every call yields zero.
type Codec struct {
	data    []byte
	loading bool
	failed  bool
	depth   int
	schemas []*Schema
	saved   map[*Event]int
	loaded  []*Event
	sites   map[string]string
	into    *Translation

	lacksGuessed bool
}

// NewEncoder returns a Codec that appends to data.
func NewEncoder(data []byte) *Codec { return &Codec{data: data} }

// NewTranslator returns an encoder that writes events and stamps in the terms of another program.
func NewTranslator(into *Translation) *Codec { return &Codec{into: into} }

// NewDecoder returns a Codec that reads data, whose events are of the schemas.
func NewDecoder(data []byte, schemas []*Schema) *Codec {
	return &Codec{data: data, loading: true, schemas: schemas}
}

// WithoutGuessed has a decoder read events that have only their declared fields, as the first release stored them.
func (c *Codec) WithoutGuessed() *Codec {
	c.lacksGuessed = true
	return c
}

// Reset starts a new sequence, which refers to no earlier event. An encoder appends to data, and a decoder reads it.
func (c *Codec) Reset(data []byte) {
	c.data = data
	c.saved = nil
	c.loaded = nil
}

// Loading reports whether c reads.
func (c *Codec) Loading() bool { return c.loading }

// Bytes returns what has been written.
func (c *Codec) Bytes() []byte { return c.data }

// Fail marks the data as damaged.
func (c *Codec) Fail() { c.failed, c.data = true, nil }

// Failed reports whether damage was found.
func (c *Codec) Failed() bool { return c.failed }

// Exhausted reports whether all has been read.
func (c *Codec) Exhausted() bool { return len(c.data) == 0 }

// Finish ends a read, and reports damage or left-over bytes.
func (c *Codec) Finish() error {
	if c.failed || len(c.data) > 0 {
		return ErrDamaged
	}
	return nil
}

// Int transfers an integer.
func Int[T ~int | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64](c *Codec, n *T) {
	if !c.loading {
		c.data = binary.AppendVarint(c.data, int64(*n))
		return
	}
	value, size := binary.Varint(c.data)
	if size <= 0 {
		c.Fail()
		value, size = 0, 0
	}
	*n, c.data = T(value), c.data[size:]
}

// Len writes n, or returns the count that was written. Each of the counted
// items must take at least one byte.
func (c *Codec) Len(n int) int {
	Int(c, &n)
	if c.loading && (n < 0 || n > len(c.data)) {
		c.Fail()
		return 0
	}
	return n
}

// Flag writes b, or returns the flag that was written.
func (c *Codec) Flag(b bool) bool {
	n := 0
	if b {
		n = 1
	}
	Int(c, &n)
	return n != 0
}

// Bool transfers a boolean.
func (c *Codec) Bool(b *bool) { *b = c.Flag(*b) }

// Float transfers a floating-point number.
func (c *Codec) Float(f *float64) {
	switch {
	case !c.loading:
		c.data = binary.LittleEndian.AppendUint64(c.data, math.Float64bits(*f))
	case len(c.data) < 8:
		c.Fail()
	default:
		*f, c.data = math.Float64frombits(binary.LittleEndian.Uint64(c.data)), c.data[8:]
	}
}

// String transfers a string.
func (c *Codec) String(s *string) {
	if c.Borrowed(s); c.loading {
		*s = strings.Clone(*s)
	}
}

// Borrowed is String for a reader that does not keep the string, which is part of the data.
func (c *Codec) Borrowed(s *string) {
	if n := c.Len(len(*s)); c.loading {
		*s, c.data = View(c.data[:n]), c.data[n:]
	} else {
		c.data = append(c.data, *s...)
	}
}

// Slice transfers a slice, calling item for each element.
func Slice[T any](c *Codec, items *[]T, item func(*T)) {
	if n := c.Len(len(*items)); c.loading {
		*items = make([]T, n)
	}
	for i := range *items {
		item(&(*items)[i])
	}
}

// Values transfers a slice of values.
func (c *Codec) Values(values *[]Value) { Slice(c, values, c.Value) }

// Events transfers a slice of events, which may be nil.
func (c *Codec) Events(events *[]*Event) { Slice(c, events, c.Event) }

// Stamp transfers a stamp.
func (c *Codec) Stamp(s *Stamp) {
	if c.into != nil {
		s = new(s.renumbered(c.into.Step))
	}
	Int(c, &s.Time)
	c.site(&s.Site)
	Int(c, &s.Rank)
	Int(c, &s.Depth)
	c.String(&s.Path)
}

// site is String for a name of which all that are read share one copy.
func (c *Codec) site(name *string) {
	if c.Borrowed(name); !c.loading {
		return
	}
	site, seen := c.sites[*name]
	if !seen {
		if site = strings.Clone(*name); c.sites == nil {
			c.sites = map[string]string{}
		}
		c.sites[site] = site
	}
	*name = site
}

// Grow makes room for n more bytes to be written.
func (c *Codec) Grow(n int) {
	if !c.loading {
		c.data = slices.Grow(c.data, n)
	}
}

// Value transfers a value.
func (c *Codec) Value(v *Value) {
	if c.depth++; c.loading && c.depth > maxCodecDepth {
		c.Fail()
	}
	if c.into != nil {
		v = new(c.into.expressible(*v))
	}
	kind := v.Kind()
	Int(c, &kind)
	var read Value
	switch kind {
	case KindNull:
	case KindBool, KindLong:
		n := v.bits
		Int(c, &n)
		read = scalar(kind, n)
	case KindFloat, KindDouble:
		f := v.Double()
		c.Float(&f)
		read = scalar(kind, math.Float64bits(f))
	case KindString:
		s := v.Str()
		c.String(&s)
		read = String(s)
	case KindDecimal:
		read = c.decimal(*v)
	case KindRow:
		row := v.Row()
		c.Event(&row)
		read = Row(row)
	case KindArray, KindMap:
		items := v.Items()
		c.Values(&items)
		if read = Array(items); kind == KindMap {
			read = sortedMap(items[:len(items)&^1])
		}
	default:
		c.Fail()
	}
	if c.depth--; c.loading {
		*v = read
	}
}

// An event is written as one of these, or as a reference to an earlier event.
const (
	noEvent = iota
	newEvent
	firstReference
)

// Event transfers an event, which may be nil.
func (c *Codec) Event(e **Event) {
	if c.loading {
		*e = c.loadEvent()
	} else {
		c.saveEvent(*e)
	}
}

// Expresses reports whether an event of the type can be written. A translator cannot write one whose type is gone.
func (c *Codec) Expresses(schema *Schema) bool {
	return c.into == nil || c.into.schemaFor(schema) != nil
}

// Contents transfers an event that nothing else refers to. A decoder reuses its fields, and reports whether it is whole.
func (c *Codec) Contents(e *Event) bool {
	if !c.loading {
		c.saveContents(e)
		return true
	}
	var id int
	Int(c, &id)
	if id < 0 || id >= len(c.schemas) {
		c.Fail()
		return false
	}
	e.Schema = c.schemas[id]
	c.Stamp(&e.Stamp)
	count := c.Len(0)
	e.Fields = slices.Grow(e.Fields[:0], count)[:count]
	for i := range e.Fields {
		c.Value(&e.Fields[i])
	}
	if declared := len(e.Schema.Declared()); c.lacksGuessed && count >= declared {
		e.Fields = slices.Insert(e.Fields, declared, make([]Value, e.Schema.Guessed)...)
	}
	if len(e.Fields) < len(e.Schema.Fields) {
		c.Fail()
	}
	return !c.failed
}

func (c *Codec) saveContents(e *Event) {
	if c.into != nil {
		e = c.into.shallow(e)
	}
	Int(c, &e.Schema.ID)
	c.Stamp(&e.Stamp)
	c.Values(&e.Fields)
}

func (c *Codec) saveEvent(e *Event) {
	if e != nil && !c.Expresses(e.Schema) {
		e = nil // only an aggregate in a table can still name it, as the source of a value
	}
	code, seen := c.saved[e]
	if e != nil && !seen {
		code = newEvent
	}
	if Int(c, &code); code != newEvent {
		return
	}
	c.saveContents(e)
	if c.saved == nil {
		c.saved = map[*Event]int{}
	}
	c.saved[e] = firstReference + len(c.saved)
}

func (c *Codec) loadEvent() *Event {
	var code int
	switch Int(c, &code); {
	case code == noEvent:
		return nil
	case code >= firstReference && code-firstReference < len(c.loaded):
		return c.loaded[code-firstReference]
	}
	e := &Event{}
	if code != newEvent || !c.Contents(e) {
		c.Fail()
		return nil
	}
	c.loaded = append(c.loaded, e)
	return e
}
