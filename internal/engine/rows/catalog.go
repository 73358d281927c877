// Package rows keeps events in an arena, packed, with only the fields that are read.
//
// A row is shared by all that holds it, and is freed by the first Sweep at which nothing does.
package rows

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/engine/arena"
)

// Catalog says how a unit's rows are packed. It is made while the unit is compiled, and serves all its heaps.
type Catalog struct {
	// Plain is the shelf for rows that are in no list.
	Plain *Shelf

	columns map[*event.Schema]*columns
	formats []*format
}

// columns are the slots of one type that are kept. Later ones do not move the earlier.
type columns struct {
	slots []int
	// linked is set if the events in its fields are rows too, as those of a match are.
	linked bool
}

// NewCatalog returns one in which no field is kept yet.
func NewCatalog() *Catalog {
	c := &Catalog{columns: map[*event.Schema]*columns{}, formats: []*format{listFormat: {}}}
	c.Plain = c.NewShelf()
	return c
}

func (c *Catalog) columnsOf(schema *event.Schema) *columns {
	if c.columns[schema] == nil {
		c.columns[schema] = &columns{}
	}
	return c.columns[schema]
}

// Column is where the rows of exactly one type have a field.
type Column int32

func columnNumber(n int) Column { return Column(firstColumn + n*slotSize) }

// Keep has the rows of exactly this type keep a field.
func (c *Catalog) Keep(schema *event.Schema, slot int) Column {
	kept := c.columnsOf(schema)
	if !slices.Contains(kept.slots, slot) {
		kept.slots = append(kept.slots, slot)
	}
	return columnNumber(slices.Index(kept.slots, slot))
}

// KeepAll has the rows of a type and its subtypes keep every field.
func (c *Catalog) KeepAll(schema *event.Schema) {
	for _, exact := range schema.Family() {
		for slot := range exact.Fields {
			c.Keep(exact, slot)
		}
	}
}

// Link has the events in a type's fields kept as rows.
func (c *Catalog) Link(schema *event.Schema) { c.columnsOf(schema).linked = true }

// A Shelf is a kind of row. Its rows have parts in front of them, by which one stream or store keeps them in its lists.
type Shelf struct {
	Layout arena.Layout

	catalog  *Catalog
	priors   int
	priorsAt int
	formats  []*format
	latest   *format // that was asked for
}

// usualRow is the bytes of a row with two columns, which is as much as is fetched early.
const usualRow = firstColumn + 2*slotSize

// NewShelf returns one whose rows have no parts yet.
func (c *Catalog) NewShelf() *Shelf {
	return &Shelf{catalog: c, Layout: arena.BackwardLayout(usualRow), latest: c.formats[listFormat]}
}

// ReservePriors has each row hold that many earlier ones.
func (s *Shelf) ReservePriors(n int) {
	s.priors = n
	s.priorsAt = s.Layout.Reserve(n*rowSize, rowSize)
}

// A format is the layout of a shelf's rows of exactly one type.
type format struct {
	columns
	number uint32
	shelf  *Shelf
	schema *event.Schema
	texts  []int    // the slots that can have a string
	bySlot []Column // zero if it is not kept
	items  int      // that a row counts as: none if it is only a stamp
	front  int      // words
	size   int      // bytes from the row's head to the end of its columns
}

// listFormat is the number that a list has in place of a format's.
const listFormat = 0

// formatFor makes a format at its first use, when the unit has been compiled.
func (s *Shelf) formatFor(schema *event.Schema) *format {
	for _, f := range s.formats {
		if f.schema == schema {
			s.latest = f
			return f
		}
	}
	c := s.catalog
	f := &format{columns: *c.columnsOf(schema), number: uint32(len(c.formats)), shelf: s, schema: schema, front: s.Layout.Words()}
	f.size = int(columnNumber(len(f.slots)))
	f.items = min(len(schema.Fields), 1)
	f.bySlot = make([]Column, len(schema.Fields))
	for n, slot := range f.slots {
		f.bySlot[slot] = columnNumber(n)
		if schema.Fields[slot].Type.Kind >= event.KindString {
			f.texts = append(f.texts, slot)
		}
	}
	c.formats = append(c.formats, f)
	s.formats = append(s.formats, f)
	return f
}
