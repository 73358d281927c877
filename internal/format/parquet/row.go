package parquet

import (
	"fmt"
	"slices"

	library "github.com/parquet-go/parquet-go"

	"insitu/internal/format/eventjson"
)

// A rowWriter puts one row together. It takes all of the row's values even if it is refused, so that the next can be read.
type rowWriter struct {
	out     []byte
	refused error // why the row is no event
	broken  error // why the file cannot be read further
}

func (w *rowWriter) write(root *node) (Row, error) {
	w.out = w.out[:0]
	w.refused = nil
	for _, c := range root.columns {
		if first := w.peek(c); first != nil && first.RepetitionLevel() != 0 {
			w.broken = damaged("its columns disagree on where a row begins")
		}
	}
	w.value(root)
	w.canWrite(0)
	return Row{w.out, w.refused}, w.broken
}

// canWrite reports whether the JSON is still wanted, and has room for some more bytes.
func (w *rowWriter) canWrite(size int) bool {
	if w.refused == nil && len(w.out)+size > eventjson.MaxRecordBytes {
		w.refused = eventjson.ErrTooLong
	}
	return w.refused == nil
}

func (w *rowWriter) put(json ...byte) {
	if w.canWrite(len(json)) {
		w.out = append(w.out, json...)
	}
}

// peek returns a value that must be there, or else nil.
func (w *rowWriter) peek(c *column) *library.Value {
	value := c.peek()
	if value == nil && w.broken == nil {
		w.broken = c.fault()
	}
	return value
}

var null = []byte("null")

func (w *rowWriter) field(n *node) {
	switch {
	case n.repeated:
		w.items(n)
	case n.optional && w.passIfAbsent(n):
		w.put(null...)
	default:
		w.value(n)
	}
}

// passIfAbsent takes the one null that each column has in place of a field that is missing, or has no items.
func (w *rowWriter) passIfAbsent(n *node) bool {
	first := w.peek(n.columns[0])
	if first != nil && first.DefinitionLevel() >= n.definition {
		return false
	}
	for _, c := range n.columns {
		if w.peek(c) != nil {
			c.pass()
		}
	}
	return true
}

func (w *rowWriter) items(n *node) {
	brackets := "[]"
	if n.shape == entry {
		brackets = "{}"
	}
	w.put(brackets[0])
	for more := !w.passIfAbsent(n); more && w.broken == nil; {
		w.value(n)
		next := n.columns[0].peek()
		more = next != nil && next.RepetitionLevel() == n.repetition
		if more {
			w.put(',')
		}
	}
	w.put(brackets[1])
}

func (w *rowWriter) value(n *node) {
	switch {
	case n.leaf != nil:
		w.scalar(n)
	case n.shape == wrapper:
		w.field(n.children[0])
	case n.shape == entry:
		w.key(n.children[0])
		w.field(n.children[1])
	default:
		w.put('{')
		for i, child := range n.children {
			if i > 0 {
				w.put(',')
			}
			w.put(child.key...)
			w.field(child)
		}
		w.put('}')
	}
}

// key puts a map's key in quotes, if it is no text.
func (w *rowWriter) key(n *node) {
	start := len(w.out)
	w.field(n)
	if w.refused == nil && len(w.out) > start && w.out[start] != '"' {
		w.out = append(slices.Insert(w.out, start, '"'), '"')
	}
	w.put(':')
}

func (w *rowWriter) scalar(n *node) {
	value := w.peek(n.columns[0])
	if value == nil {
		return
	}
	if value.IsNull() {
		w.broken = damaged("its columns disagree on which values are null")
	} else if w.canWrite(sizeOf(value)) {
		var err error
		w.out, err = n.leaf.append(w.out, value)
		if err != nil {
			w.refused = fmt.Errorf("field %.60q: %w", n.name, err)
		}
	}
	n.columns[0].pass()
}
