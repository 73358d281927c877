package wire

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
)

// columns is a block as it is stored. It is written and read by hand, since goavro
// boxes every number: BenchmarkColumns shows the cost, and a test compares the two.
type columns struct {
	start, mark int64
	cutovers    []Cutover
	partial     []int64
	notices     Notices
	arrears     []Arrears
	drained     bool

	siteNames []string
	inputs    []Input
	shapes    []string

	times, sites, ranks, depths, pathSizes, routes, offsets, sizes, shapeNumbers, items column

	paths, data []byte

	front []byte // in which encode puts together all that comes before the data
}

// A column is an Avro array of longs that stays encoded. It is empty while it would hold only zeros.
type column struct {
	count int
	items []byte
	taken int // bytes of items
}

// add is binary.AppendVarint in place, which spares the garbage collector a pointer for each item.
func (c *column) add(value int64) {
	bits := uint64(value<<1 ^ value>>63)
	for ; bits >= 0x80; bits >>= 7 {
		c.items = append(c.items, byte(bits)|0x80)
	}
	c.items = append(c.items, byte(bits))
	c.count++
}

// put sets the last row.
func (c *column) put(row int, value int64) {
	if c.count > 0 || value != 0 {
		c.fill(row, value)
	}
}

func (c *column) fill(row int, value int64) {
	for ; c.count < row; c.count++ {
		c.items = append(c.items, 0)
	}
	c.add(value)
}

// take returns the next item of a column that is known to be sound.
func (c *column) take() int64 {
	if c.count == 0 {
		return 0
	}
	return c.takeStored()
}

func (c *column) takeStored() int64 {
	first := c.items[c.taken]
	if first < 0x80 {
		c.taken++
		return smallValue(first)
	}
	value, size := binary.Varint(c.items[c.taken:])
	c.taken += size
	return value
}

// smallValue decodes a varint of one byte, as most are.
func smallValue(b byte) int64 { return int64(b>>1) ^ -int64(b&1) }

// reset keeps the memory.
func (c *column) reset() { *c = column{items: c.items[:0]} }

func (c *columns) all() []*column {
	return []*column{&c.times, &c.sites, &c.ranks, &c.depths, &c.pathSizes, &c.routes, &c.offsets, &c.sizes, &c.shapeNumbers, &c.items}
}

var blockFormat = NewFormat[any]("block")

// encode uses the first schema if that holds all.
func (c *columns) encode() []byte {
	codec := blockFormat.codec()
	var tail []byte
	if len(c.notices) > 0 || len(c.shapes) > 0 || len(c.arrears) > 0 || c.drained || c.items.count > 0 {
		codec = blockFormat.codecs()[1]
		tail = appendArray(tail, c.notices, appendNotice)
		tail = appendArray(tail, c.shapes, appendSized)
		tail = appendColumns(tail, c.shapeNumbers)
		tail = appendArray(tail, c.arrears, appendArrears)
		tail = appendBool(tail, c.drained)
		tail = appendColumns(tail, c.items)
	}
	b := appendHeader(c.front[:0], codec)
	b = binary.AppendVarint(b, c.start)
	b = binary.AppendVarint(b, c.mark)
	b = appendArray(b, c.cutovers, appendCutover)
	b = appendArray(b, c.partial, binary.AppendVarint)
	b = appendColumns(b, c.times)
	b = appendArray(b, c.siteNames, appendSized)
	b = appendColumns(b, c.sites, c.ranks, c.depths, c.pathSizes)
	b = appendSized(b, c.paths)
	b = appendColumns(b, c.routes)
	b = appendArray(b, c.inputs, appendInput)
	b = appendColumns(b, c.offsets, c.sizes)
	b = binary.AppendVarint(b, int64(len(c.data)))
	c.front = b
	return bytes.Join([][]byte{b, c.data, tail}, nil) // which, unlike make, does not clear the memory first
}

func appendCutover(b []byte, cutover Cutover) []byte {
	b = binary.AppendVarint(b, int64(cutover.Version))
	b = binary.AppendVarint(b, int64(cutover.Base))
	b = binary.AppendVarint(b, cutover.Time)
	return appendBool(b, cutover.Leaves)
}

func appendInput(b []byte, input Input) []byte {
	b = appendSized(b, input.Topic)
	return binary.AppendVarint(b, int64(input.Partition))
}

func appendNotice(b []byte, n Notice) []byte {
	b = binary.AppendVarint(b, int64(n.Unit))
	b = appendBool(b, n.Stops)
	b = binary.AppendVarint(b, n.From)
	return binary.AppendVarint(b, n.Until)
}

func appendArrears(b []byte, a Arrears) []byte {
	b = appendBool(binary.AppendVarint(b, a.Within), a.Held)
	for _, number := range []int64{a.Applied.Mark, a.Applied.Codicils, a.Target.Mark, a.Target.Codicils, a.Amended} {
		b = binary.AppendVarint(b, number)
	}
	return b
}

func appendBool(b []byte, value bool) []byte {
	if value {
		return append(b, 1)
	}
	return append(b, 0)
}

func appendArray[T any](b []byte, items []T, appendItem func([]byte, T) []byte) []byte {
	if len(items) > 0 {
		b = binary.AppendVarint(b, int64(len(items)))
	}
	for _, item := range items {
		b = appendItem(b, item)
	}
	return append(b, 0)
}

func appendColumns(b []byte, columns ...column) []byte {
	for _, c := range columns {
		if c.count > 0 {
			b = binary.AppendVarint(b, int64(c.count))
			b = append(b, c.items...)
		}
		b = append(b, 0)
	}
	return b
}

func appendSized[T string | []byte](b []byte, content T) []byte {
	return append(binary.AppendVarint(b, int64(len(content))), content...)
}

// decode checks that every row can be taken, and returns the time of the last. The columns alias record.
func (c *columns) decode(record []byte) (lastTime int64, _ error) {
	codec, body, err := blockFormat.cutHeader(record)
	if err != nil {
		return 0, err
	}
	in := &avroReader{rest: body}
	c.start = in.long()
	c.mark = in.long()
	c.cutovers = readArray(in, in.cutover)
	c.partial = readArray(in, in.long)
	elapsed := in.column(&c.times, math.MinInt64, math.MaxInt64)
	c.siteNames = readArray(in, in.string)
	in.column(&c.sites, 0, int64(len(c.siteNames))-1)
	in.column(&c.ranks, math.MinInt64, math.MaxInt64)
	in.column(&c.depths, math.MinInt64, math.MaxInt64)
	pathBytes := in.column(&c.pathSizes, 0, math.MaxInt32)
	c.paths = in.sized()
	in.column(&c.routes, 0, math.MaxInt32-1)
	c.inputs = readArray(in, in.input)
	in.column(&c.offsets, math.MinInt64, math.MaxInt64)
	dataBytes := in.column(&c.sizes, 0, math.MaxInt32)
	c.data = in.sized()
	if codec != blockFormat.codec() {
		c.notices = readArray(in, in.notice)
		c.shapes = readArray(in, in.string)
		in.column(&c.shapeNumbers, 0, int64(len(c.shapes)))
		c.arrears = readArray(in, in.arrears)
		c.drained = in.bool()
		in.column(&c.items, 0, math.MaxInt32)
	}
	in.require(pathBytes == int64(len(c.paths)) && dataBytes == int64(len(c.data)))
	in.require(c.sizes.count == 0 || len(c.siteNames) > 0)
	for _, column := range c.all() {
		in.require(column.count == 0 || column.count == c.sizes.count)
	}
	if in.damaged || len(in.rest) > 0 {
		return 0, ErrDamaged
	}
	return c.mark + elapsed, nil
}

// An avroReader gives zeros once it has met damage.
type avroReader struct {
	rest    []byte
	damaged bool
}

func (in *avroReader) require(holds bool) bool {
	if !holds {
		in.rest = nil
		in.damaged = true
	}
	return holds
}

func (in *avroReader) long() int64 {
	n, size := binary.Varint(in.rest)
	if in.require(size > 0) {
		in.rest = in.rest[size:]
	}
	return n
}

func (in *avroReader) int() int32 {
	n := in.long()
	in.require(n >= math.MinInt32 && n <= math.MaxInt32)
	return int32(n)
}

func (in *avroReader) bool() (value bool) {
	if in.require(len(in.rest) > 0 && in.rest[0] <= 1) {
		value = in.rest[0] == 1
		in.rest = in.rest[1:]
	}
	return value
}

func (in *avroReader) sized() []byte {
	content, size := readBytes(in.rest)
	if in.require(size > 0) {
		in.rest = in.rest[size:]
	}
	return content
}

func (in *avroReader) string() string { return string(in.sized()) }
func (in *avroReader) input() Input   { return Input{in.string(), in.int()} }
func (in *avroReader) notice() Notice { return Notice{int(in.int()), in.bool(), in.long(), in.long()} }

func (in *avroReader) arrears() Arrears {
	return Arrears{in.long(), in.bool(), Extent{in.long(), in.long()}, Extent{in.long(), in.long()}, in.long()}
}

func (in *avroReader) cutover() Cutover {
	return Cutover{int(in.int()), int(in.int()), in.long(), in.bool()}
}

// count reads the length of an array. Every release has written an array in one part.
func (in *avroReader) count() int {
	count := in.long()
	if !in.require(count >= 0 && count <= int64(min(len(in.rest), blockEntries))) {
		return 0
	}
	return int(count)
}

// column checks that the items lie in a range, and returns their sum.
func (in *avroReader) column(c *column, least, most int64) (sum int64) {
	count := in.count()
	if count == 0 {
		return 0
	}
	items := in.rest
	end := 0
	for range count {
		var value int64
		size := 1
		if end < len(items) && items[end] < 0x80 {
			value = smallValue(items[end])
		} else {
			value, size = binary.Varint(items[end:])
		}
		if !in.require(size > 0 && value >= least && value <= most) {
			return 0
		}
		sum += value
		end += size
	}
	*c = column{count: count, items: items[:end]}
	in.rest = items[end:]
	in.require(in.long() == 0)
	return sum
}

func readArray[T any](in *avroReader, readItem func() T) (items []T) {
	count := in.count()
	if count == 0 {
		return nil
	}
	items = slices.Grow(items, count)
	for range count {
		items = append(items, readItem())
	}
	in.require(in.long() == 0)
	return items
}
