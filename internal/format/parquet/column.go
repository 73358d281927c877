package parquet

import (
	"errors"
	"io"

	library "github.com/parquet-go/parquet-go"
)

// batchValues is how many values of a column are taken from its page at a time.
const batchValues = 64

// A column gives the values of one leaf of the schema, a page at a time.
type column struct {
	definition, repetition int    // the highest levels of its values
	width                  uint64 // the least bytes that a plain value takes

	reading
}

// A reading is that of a column within one row group.
type reading struct {
	pages  library.Pages // nil between row groups
	page   library.Page
	values library.ValueReader
	batch  []library.Value // what is left of space
	space  [batchValues]library.Value
	err    error
}

// peek returns the next value, which is valid until the next call, or nil after the last.
func (c *column) peek() *library.Value {
	for len(c.batch) == 0 && c.err == nil {
		c.fill()
	}
	if len(c.batch) == 0 {
		return nil
	}
	return &c.batch[0]
}

func (c *column) pass() { c.batch = c.batch[1:] }

func (c *column) fill() {
	if c.values == nil {
		library.Release(c.page)
		c.page, c.err = c.pages.ReadPage()
		if c.err != nil {
			return
		}
		c.values = c.page.Values()
	}
	n, err := c.values.ReadValues(c.space[:])
	c.batch = c.space[:n]
	switch {
	case errors.Is(err, io.EOF):
		c.values = nil
	case err != nil:
		c.err = err
	case n == 0:
		c.err = io.ErrNoProgress
	}
}

// fault says why a value that should have come has not.
func (c *column) fault() error {
	if errors.Is(c.err, io.EOF) {
		return damaged("a column has too few values")
	}
	return damaged(c.err)
}

// finish ends a row group, of which nothing may be left.
func (c *column) finish() error {
	if c.pages == nil {
		return nil
	}
	if c.peek() != nil {
		return damaged("a column has too many values")
	}
	if !errors.Is(c.err, io.EOF) {
		return c.fault()
	}
	err := c.pages.Close()
	c.reading = reading{}
	return err
}
