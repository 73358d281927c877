package eventfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/format/eventjson"
)

// Place is where a record is written. Lines and items are counted as in an event.Record.
type Place struct {
	File       string
	Line, Item int
}

func (p Place) String() string {
	if p.Item > 0 {
		return fmt.Sprintf("%s:%d (record %d)", p.File, p.Line, p.Item)
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Row is a record with no type and no time, respelt to fit a schema. A member with no value is an empty cell.
type Row struct {
	Place
	Members []eventjson.Member // valid during the call
	// IsHeader is set for the header of a table, which comes before its rows and has no values.
	IsHeader bool
}

// ReadRows reads a file of reference data. The first bad record ends it, with an error that names the place, and so does one of visit.
// It refuses a file that shows neither a record nor that it has none, as a failed export leaves behind.
func ReadRows(ctx context.Context, path string, schema *event.Schema, options Options, visit func(*Row) error) error {
	options.untimed = true
	options.rowsOf = schema
	options.Program = nil
	options.Later = nil
	options.Format = Format{Type: schema.Name, Times: options.Times, Zone: options.Zone}
	r, err := newReader(ctx, []Input{{Path: path}}, options)
	for i := 0; err == nil && i < len(r.inputs); i++ {
		var p *parser
		p, err = r.startInput(i)
		if err == nil {
			err = errors.Join(p.readRows(visit), p.Close())
		}
	}
	return err
}

func (p *parser) readRows(visit func(*Row) error) error {
	o, err := p.nextObject()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	refusal := p.checkStart(err == nil, visit)
	if refusal != nil {
		return refusal
	}
	for ; err == nil; o, err = p.nextObject() {
		place := Place{p.name, o.line, o.item}
		if o.rejected == nil {
			_, o.rejected = p.takeApart(&o)
		}
		if o.rejected == nil {
			o.rejected = p.visitRow(&Row{Place: place, Members: o.members}, visit)
		}
		if o.rejected != nil {
			return fmt.Errorf("%s: %w", place, o.rejected)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// checkStart visits the header, if there is one.
func (p *parser) checkStart(hasRecords bool, visit func(*Row) error) error {
	outer := p.objects
	if u, isWrapped := outer.(*unwrapped); isWrapped {
		outer = u.wrapped
	}
	switch format := outer.(type) {
	case *csvTable:
		header := &Row{Place: Place{File: p.name, Line: format.number}, Members: slices.Clone(format.columns), IsHeader: true}
		err := p.visitRow(header, visit)
		if err != nil {
			return fmt.Errorf("%s: %w", header.Place, err)
		}
	case jsonLines:
		if !hasRecords {
			return fmt.Errorf("%s is empty; to remove all rows, give a file with only a header, or with []", p.name)
		}
	}
	return nil
}

func (p *parser) visitRow(row *Row, visit func(*Row) error) error {
	_, err := p.conform("", row.Members)
	if err != nil {
		return err
	}
	return visit(row)
}

// declaredColumns counts the columns of a header that the rows' schema has.
func (p *parser) declaredColumns(h *heading) (count int) {
	s := p.types.shapeOf(p.options.rowsOf)
	for _, column := range h.columns {
		_, exact := s.slots[column.Key]
		if exact || s.slotLike(column.Key) != noSlot {
			count++
		}
	}
	return count
}
