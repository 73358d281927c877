// Package load turns a file of reference data into the records that replace the rows of a table or a named window.
package load

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/format/eventfile"
	"insitu/internal/format/eventjson"
)

const (
	// MaxBytes is the most that the rows may take as JSON. They wait together in a site's buffer, and this is half of it.
	MaxBytes = 128 << 20
	// MaxRowBytes lets a part with one row fit in a record of Kafka's default size.
	MaxRowBytes = 512 << 10
	// partBytes is the size at which a part is closed.
	partBytes = 256 << 10
)

// Load is the checked rows of a file.
type Load struct {
	Store *ir.Store
	Rows  int
	Bytes int      // of the rows, as JSON
	parts [][]byte // each has JSON objects, with commas between them
}

// Options say how a file is read.
type Options struct {
	// Input.Zone is that of the program, unless it is set.
	Input eventfile.Options
	// Skip names columns that are to be left out.
	Skip       []string
	StateLimit int // zero means ir.DefaultStateLimit
}

// Find returns the store with a name, or says why it cannot be loaded.
func Find(program *ir.Program, name string) (*ir.Store, error) {
	var names []string
	for _, store := range program.Stores {
		names = append(names, store.Name)
	}
	i := slices.Index(names, name)
	if i < 0 {
		return nil, fmt.Errorf("the rules have no table or named window %q%s", name, diag.Suggest(name, names))
	}
	store := program.Stores[i]
	if store.Load == nil {
		return nil, fmt.Errorf("no statement uses %s, so nothing would keep its rows", name)
	}
	return store, checkWindows(store)
}

// Read reads a whole file, or standard input. Its error names the first line that the store could not hold as it is.
func Read(ctx context.Context, program *ir.Program, store *ir.Store, path string, options Options) (*Load, error) {
	input := options.Input
	input.Zone = cmp.Or(input.Zone, program.Zone)
	input.ForOtherZone = input.Zone.String() != program.Zone.String()
	l := &Load{Store: store, parts: [][]byte{nil}}
	c := newChecker(program, store, options)
	err := eventfile.ReadRows(ctx, path, store.Schema, input, func(row *eventfile.Row) error {
		text, err := c.check(row)
		if err != nil || row.IsHeader {
			return err
		}
		return l.add(text)
	})
	if err != nil {
		return nil, err
	}
	if input.Note != nil {
		for _, note := range c.notes() {
			input.Note(note)
		}
	}
	return l, nil
}

func (l *Load) add(row []byte) error {
	l.Rows++
	l.Bytes += len(row) + 1
	switch {
	case len(row) > MaxRowBytes:
		return fmt.Errorf("the row is over the limit of %d KiB, as JSON", MaxRowBytes>>10)
	case l.Bytes > MaxBytes:
		return fmt.Errorf("the rows up to here are over the limit of %d MiB for one load, as JSON", MaxBytes>>20)
	}
	last := &l.parts[len(l.parts)-1]
	switch {
	case len(*last) == 0:
		*last = append(*last, row...)
	case len(*last)+len(row) < partBytes:
		*last = append(append(*last, ','), row...)
	default:
		l.parts = append(l.parts, append(make([]byte, 0, partBytes), row...))
	}
	return nil
}

// Records yields the input records, in their order. The id must differ from that of any other load of the store at that time.
func (l *Load) Records(id string, time int64) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		const envelopeBytes = 256
		typeName := eventjson.AppendString(nil, l.Store.Load.Name)
		for i, rows := range l.parts {
			record := fmt.Appendf(make([]byte, 0, envelopeBytes+len(rows)), `{"@type":%s,"@time":%d,"load":%q,"part":%d,"parts":%d,"rows":[`,
				typeName, time, id, i+1, len(l.parts))
			record = append(append(record, rows...), "]}"...)
			if !yield(record) {
				return
			}
		}
	}
}

// FirstRows yields the records by which some loads, each of another store, come before the start of time.
func FirstRows(loads []*Load) iter.Seq[event.Record] {
	return func(yield func(event.Record) bool) {
		for _, l := range loads {
			for data := range l.Records("first", ir.BeforeStart) {
				if !yield(event.Record{Type: l.Store.Load.Name, Time: ir.BeforeStart, Data: data, File: "--load " + l.Store.Name}) {
					return
				}
			}
		}
	}
}
