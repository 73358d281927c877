// Package parquet turns the rows of a Parquet file into the JSON of events.
//
// The library reads the footer and decodes the pages. It believes the sizes that pages claim, so they are checked first
// (pages.go, counts.go). It gives each column's values with their levels, of which row.go makes nested objects again.
package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	library "github.com/parquet-go/parquet-go"
)

const magic = "PAR1" // at both ends of a file

// Start is how a file begins. The byte after the magic tells it from text, and is the first of any page's header and of the footer.
const Start = magic + "\x15"

// The limits of a file.
const maxFooterBytes, maxColumns = 64 << 20, 16_384

// File is read once, from its first row to its last.
type File struct {
	in   io.ReaderAt
	file *library.File
	root *node

	columns  []*column // by their order in the file
	group    int       // the next row group
	rowsLeft int64     // in the one that is open
	row      rowWriter
}

// Row is a row as a JSON object, or why it is no event.
type Row struct {
	JSON     []byte // valid until the next row
	Rejected error
}

// Open reads the footer.
func Open(in io.ReaderAt, size int64) (f *File, err error) {
	defer catch(&err)
	if err := checkEnd(in, size); err != nil {
		return nil, err
	}
	f = &File{in: in}
	const bufferBytes = 4096 // for each column
	f.file, err = library.OpenFile(in, size, library.SkipPageIndex(true), library.SkipBloomFilters(true), library.ReadBufferSize(bufferBytes))
	if err != nil {
		return nil, damaged(err)
	}
	f.root, _ = f.newNode(f.file.Metadata().Schema, nil)
	if f.root.children == nil {
		return nil, errors.New("the Parquet file has no columns")
	}
	if len(f.columns) > maxColumns {
		return nil, fmt.Errorf("the Parquet file has more than the limit of %d columns", maxColumns)
	}
	return f, nil
}

func checkEnd(in io.ReaderAt, size int64) error {
	var end [8]byte // the footer's size, and the magic
	_, err := in.ReadAt(end[:], size-int64(len(end)))
	switch {
	case err != nil || string(end[4:]) != magic:
		return errors.New("the Parquet file has no footer: it is cut off, or still being written")
	case binary.LittleEndian.Uint32(end[:]) > maxFooterBytes:
		return fmt.Errorf("the Parquet file's footer is over the limit of %d MiB", maxFooterBytes>>20)
	}
	return nil
}

// IsInstant reports whether a path leads to a timestamp, which comes as epoch milliseconds whatever its unit was.
func (f *File) IsInstant(path string) bool { return f.root.leadsToInstant(path) }

// Next returns io.EOF after the last row. Any other error is final too.
func (f *File) Next() (_ Row, err error) {
	defer catch(&err)
	for f.rowsLeft <= 0 {
		if err := f.nextGroup(); err != nil {
			return Row{}, err
		}
	}
	f.rowsLeft--
	return f.row.write(f.root)
}

func (f *File) nextGroup() error {
	for _, c := range f.columns {
		if err := c.finish(); err != nil {
			return err
		}
	}
	if f.group == len(f.file.RowGroups()) {
		return io.EOF
	}
	group := f.file.RowGroups()[f.group]
	if err := checkPages(f.in, f.file.Metadata(), f.group, f.columns); err != nil {
		return err
	}
	for i, chunk := range group.ColumnChunks() {
		f.columns[i].pages = chunk.Pages()
	}
	f.rowsLeft = group.NumRows()
	f.group++
	return nil
}

// damaged hides the cause's identity, as an EOF here is not the file's.
func damaged(cause any) error {
	return fmt.Errorf("the Parquet file is damaged: %.300s", fmt.Sprint(cause))
}

// catch is deferred around the library, which panics at some damage.
func catch(err *error) {
	if cause := recover(); cause != nil {
		*err = damaged(cause)
	}
}
