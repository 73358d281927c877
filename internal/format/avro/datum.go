package avro

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"insitu/internal/format/eventjson"
)

const maxDatumBytes = eventjson.MaxRecordBytes

var (
	errTooMany = fmt.Errorf("the record holds more than the limit of %d values", maxValues)
	errShort   = errors.New("invalid Avro: the data ends inside a value")
)

// A decoder turns one datum into JSON, in one pass. It believes no length that the data claims.
type decoder struct {
	schema *Schema
	rest   []byte // of the data
	out    []byte
	limit  int // of out's length
	values int
	field  string // the innermost one, for messages

	// broken is why the datum's end cannot be found. Nothing more is read.
	broken error
	// refused is why the datum is no event. The rest is only passed over, so that the next datum can be read.
	refused error
}

func (d *decoder) fail(err error) {
	if d.broken == nil {
		d.broken = err
	}
}

func (d *decoder) refuse(err error) {
	if err != nil && d.refused == nil {
		d.refused = fmt.Errorf("field %.60q: %w", d.field, err)
	}
}

// canWrite reports whether the JSON is still wanted, and has room for some more bytes.
func (d *decoder) canWrite(size int) bool {
	if d.refused == nil && len(d.out)+size > d.limit {
		d.refused = eventjson.ErrTooLong
	}
	return d.refused == nil && d.broken == nil
}

func (d *decoder) write(json ...byte) {
	if d.canWrite(len(json)) {
		d.out = append(d.out, json...)
	}
}

// separate writes a comma, unless an object or an array has just begun.
func (d *decoder) separate() {
	if !bytes.HasSuffix(d.out, []byte("{")) && !bytes.HasSuffix(d.out, []byte("[")) {
		d.write(',')
	}
}

func (d *decoder) key(name string) {
	d.separate()
	if d.canWrite(len(name)) {
		d.out = eventjson.AppendString(d.out, name)
	}
	d.write(':')
}

func (d *decoder) long() int64 {
	n, size := binary.Varint(d.rest)
	switch {
	case size < 0:
		d.fail(errors.New("invalid Avro: a number has more than 64 bits"))
	case size == 0:
		d.fail(errShort)
	default:
		d.rest = d.rest[size:]
	}
	return n
}

func (d *decoder) int() int64 {
	n := d.long()
	if n != int64(int32(n)) {
		d.fail(errors.New("invalid Avro: an int has more than 32 bits"))
	}
	return n
}

func (d *decoder) take(size int64) []byte {
	if size < 0 || size > int64(len(d.rest)) {
		d.fail(errShort)
		return nil
	}
	taken := d.rest[:size]
	d.rest = d.rest[size:]
	return taken
}

func (d *decoder) choice(of *node, choices int) int64 {
	i := d.long()
	if i < 0 || i >= int64(choices) {
		d.fail(fmt.Errorf("invalid Avro: there is no choice %d in a %s of %d", i, of.kind, choices))
	}
	return i
}

// branch returns the type of the next value, which only the data can tell for a union.
func (d *decoder) branch(n *node) *node {
	if n.kind != "union" {
		return n
	}
	i := d.choice(n, len(n.branches))
	if d.broken != nil {
		return nullNode
	}
	return n.branches[i]
}

// event reads a whole datum, and returns the name of its record.
func (d *decoder) event() (name string) {
	size := len(d.rest)
	n := d.branch(d.schema.root)
	if n.kind != "record" {
		d.refused = fmt.Errorf("the datum is a %s, but an event is a record", n.kind)
	}
	d.value(n, 0)
	if size-len(d.rest) > maxDatumBytes {
		d.refused = eventjson.ErrTooLong
	}
	if d.refused != nil {
		return ""
	}
	return d.schema.viewOf(n).record[0]
}

// value reads a value that lies inside depth objects or arrays of the JSON.
func (d *decoder) value(n *node, depth int) {
	n = d.branch(n)
	d.values++
	isNested := n.kind == "record" || n.item != nil || n.content == duration
	switch {
	case d.values > maxValues:
		d.fail(errTooMany)
	case isNested && depth >= eventjson.MaxDepth:
		d.fail(eventjson.ErrTooDeep)
	case n.kind == "record" && (n.content != decimal || depth == 0):
		d.record(n, depth)
	case n.kind == "array":
		d.array(n, depth)
	case n.kind == "map":
		d.entries(n, depth)
	default:
		d.scalar(n)
	}
}

func (d *decoder) scalar(n *node) {
	var number int64
	var data []byte
	switch n.kind {
	case "int":
		number = d.int()
	case "long":
		number = d.long()
	case "enum":
		number = d.choice(n, len(n.symbols))
	case "bytes", "string":
		data = d.take(d.long())
	case "record": // a decimal that has its own scale
		number = d.int()
		data = d.take(d.long())
	default:
		data = d.take(int64(n.size))
	}
	if d.canWrite(len(data)) {
		var err error
		d.out, err = n.appendScalar(d.out, number, data)
		d.refuse(err)
	}
}

func (d *decoder) record(n *node, depth int) {
	v := d.schema.viewOf(n)
	outer := d.field
	d.write('{')
	for i := 0; i < len(n.fields) && d.broken == nil; i++ {
		d.field = v.fields[i][0]
		d.key(d.field)
		start := len(d.out)
		d.value(n.fields[i].node, depth+1)
		written := d.out[start:]
		for _, alias := range v.fields[i][1:] {
			d.key(alias)
			d.write(written...)
		}
	}
	d.field = outer
	for _, added := range v.added {
		d.key(added.Key)
		d.write(added.Value...)
	}
	if depth == 0 && len(v.record) > 1 {
		d.key(eventjson.AliasesKey)
		d.write(marshal(v.record)...)
	}
	d.write('}')
}

// items yields once for each item of an array or a map. They come in blocks, each after its count.
func (d *decoder) items(yield func() bool) {
	for d.broken == nil {
		count := d.long()
		if count == 0 {
			return
		}
		if count < 0 {
			count = -count
			d.long() // the block's size
		}
		if count < 0 || count > maxValues {
			d.fail(errTooMany)
		}
		for range count {
			if d.broken != nil || !yield() {
				return
			}
		}
	}
}

func (d *decoder) array(n *node, depth int) {
	d.write('[')
	for range d.items {
		d.separate()
		d.value(n.item, depth+1)
	}
	d.write(']')
}

// entries writes a map in the order of its keys, so that equal maps give equal JSON.
func (d *decoder) entries(n *node, depth int) {
	var members []eventjson.Member
	outer := d.field
	d.write('{')
	start := len(d.out)
	for range d.items {
		key := d.take(d.long())
		d.refuse(checkText(key))
		if d.canWrite(len(key)) {
			d.field = string(key)
		}
		m := eventjson.Member{Key: d.field}
		d.key(m.Key)
		before := len(d.out)
		d.value(n.item, depth+1)
		if d.canWrite(0) {
			m.Value = bytes.Clone(d.out[before:])
			members = append(members, m)
		}
	}
	d.field = outer
	d.out = d.out[:start] // they have been written only to count against the limit
	slices.SortFunc(members, func(a, b eventjson.Member) int { return strings.Compare(a.Key, b.Key) })
	for i, m := range members {
		if i > 0 && m.Key == members[i-1].Key {
			d.refuse(fmt.Errorf("invalid Avro: a map has the key %.60q twice", m.Key))
		}
		d.key(m.Key)
		d.write(m.Value...)
	}
	d.write('}')
}
