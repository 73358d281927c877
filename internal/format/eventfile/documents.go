package eventfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"insitu/internal/format/envelope"
	"insitu/internal/format/eventjson"
)

var errOpenDocument = errors.New("the JSON document is not closed: it may be cut off")

// documents is JSON objects that each have an array of records. It holds one record at a time, so a document may have any size.
type documents struct {
	jsonValues
	path string
	open *document // nil between two
}

// A document follows the text around the records.
type document struct {
	line, column int
	text         []byte // for one that turns out to have no records
	shape        nesting
	keys         []string // that lead to the present value
	word         []byte   // the start of the last string
	hasRecords   bool
	inRecords    bool
	itemMayCome  bool // the last thing in the records was their bracket or a comma
}

func (d *documents) next() (object, error) {
	for {
		c, err := d.in.ReadByte()
		doc := d.open
		switch {
		case errors.Is(err, io.EOF) && doc != nil:
			return d.abandon(), nil
		case err != nil:
			return object{}, err
		case doc == nil && c == '{':
			d.open = &document{line: d.line, column: d.column}
			d.open.add(c, d.path)
		case doc == nil && (isSpace(c) || strings.IndexByte("[],", c) >= 0):
		case doc != nil && c == '{' && !d.begun && d.column <= doc.column && !doc.takesObject():
			_ = d.in.UnreadByte() // it begins the next document
			return d.abandon(), nil
		case doc == nil, doc.inRecords && doc.beginsItem(c):
			_ = d.in.UnreadByte()
			o, err := d.value()
			o.isItem = doc != nil
			return o, err
		case doc.add(c, d.path):
			d.open = nil
			if !doc.hasRecords {
				d.pass(c)
				return doc.asRecord(d.path), nil
			}
		}
		d.pass(c)
	}
}

func (d *documents) abandon() object {
	doc := d.open
	d.open = nil
	return object{line: doc.line, text: doc.text, rejected: errOpenDocument}
}

func (doc *document) takesObject() bool {
	if doc.inRecords {
		return doc.itemMayCome
	}
	return doc.shape.takesObject()
}

// beginsItem takes a byte between the records.
func (doc *document) beginsItem(c byte) bool {
	if !isSpace(c) {
		doc.itemMayCome = c == ','
	}
	doc.inRecords = c != ']' && c != '}'
	return doc.inRecords && c != ',' && !isSpace(c)
}

// add reports whether c closes the document.
func (doc *document) add(c byte, path string) bool {
	const maxKeyBytes = 1024
	if !doc.hasRecords && len(doc.text) <= eventjson.MaxRecordBytes {
		doc.text = append(doc.text, c)
	}
	depth := doc.shape.depth
	switch {
	case doc.shape.inString && len(doc.word) < maxKeyBytes:
		doc.word = append(doc.word, c)
	case doc.shape.inString:
	case c == '"':
		doc.word = append(doc.word[:0], c)
	case c == ':' && depth <= len(doc.keys)+1 && depth <= strings.Count(path, ".")+1:
		var key string
		_ = json.Unmarshal(doc.word, &key) // a broken key is on no path
		doc.keys = append(doc.keys[:depth-1], key)
	case c == '[' && doc.shape.last == ':' && doc.isAt(path):
		doc.hasRecords = true
		doc.inRecords = true
		doc.itemMayCome = true
	}
	return doc.shape.add(c)
}

func (doc *document) isAt(path string) bool {
	depth := doc.shape.depth
	return depth == len(doc.keys) && strings.Join(doc.keys, ".") == path && !slices.Contains(doc.shape.open[:min(depth, len(doc.shape.open))], '[')
}

// asRecord returns a document that has no records, since it may be a clock line.
func (doc *document) asRecord(path string) object {
	if len(doc.text) > eventjson.MaxRecordBytes {
		return object{line: doc.line, text: bytes.Clone(doc.text[:bufferBytes]), rejected: &envelope.NoRecordsError{Path: path}}
	}
	return object{line: doc.line, text: doc.text, json: doc.text}
}
