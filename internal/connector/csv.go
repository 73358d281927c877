package connector

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"insitu/internal/eventjson"
)

// maxRowLines is how many lines the quoted cells of one row may span.
const maxRowLines = 1000

var (
	errOpenQuote = fmt.Errorf("a quoted cell is not closed within %d lines and %d MiB", maxRowLines, eventjson.MaxRecordBytes>>20)
	errEncoding  = errors.New("the text is not UTF-8: save the file as UTF-8")
)

// csvTable is comma-separated text under a header. A row becomes an object of strings, without its empty cells.
type csvTable struct {
	keys   [][]byte // of each column as JSON, with the colon; nil if it has no name
	spaced bool     // a space follows each comma
	feed   rowFeed
	parser *csv.Reader
	json   []byte
}

func newCSV(header line, lines *lineReader, options *Options) (*csvTable, error) {
	commas := bytes.Count(header.text, []byte(","))
	t := &csvTable{feed: rowFeed{lines: lines}, spaced: commas > 0 && commas == bytes.Count(header.text, []byte(", "))}
	names, err := t.columnNames(header)
	if err == nil {
		err = checkColumns(names, options)
	}
	if err != nil {
		return nil, fmt.Errorf("line %d, read as a CSV header: %w", header.number, err)
	}
	t.keys = make([][]byte, len(names))
	for i, name := range names {
		if name != "" {
			t.keys[i] = append(eventjson.AppendString(nil, name), ':')
		}
	}
	t.parser = t.newParser(&t.feed)
	return t, nil
}

func (t *csvTable) newParser(in io.Reader) *csv.Reader {
	parser := csv.NewReader(in)
	parser.FieldsPerRecord, parser.ReuseRecord, parser.TrimLeadingSpace = -1, true, t.spaced
	return parser
}

func (t *csvTable) columnNames(header line) ([]string, error) {
	switch {
	case bytes.ContainsRune(header.text, '\r'):
		return nil, errors.New("lines end in CR alone: save the file with LF or CRLF")
	case header.tooLong:
		return nil, eventjson.ErrTooLong
	case !utf8.Valid(header.text):
		return nil, errEncoding
	}
	if i := bytes.IndexAny(header.text, ";\t|"); i >= 0 && !bytes.ContainsRune(header.text, ',') {
		return nil, fmt.Errorf("its columns are separated by %q: only commas are read", header.text[i])
	}
	names, err := t.newParser(bytes.NewReader(header.text)).Read()
	for i := range names {
		names[i] = strings.TrimSpace(names[i])
	}
	return names, withoutPlace(err)
}

func checkColumns(names []string, options *Options) error {
	format := &options.Format
	has := map[string]bool{}
	for _, name := range names {
		if has[name] {
			return fmt.Errorf("two columns are named %.60q", name)
		}
		has[name] = name != ""
	}
	var missing error
	switch {
	case !has[eventjson.TimeKey] && !has[cmp.Or(format.TimeField, eventjson.ProtonTimeKey)] && options.SendingDelay == 0:
		missing = format.NoTime()
	case !has[eventjson.TypeKey] && !has[cmp.Or(format.TypeField, eventjson.ProtonTypeKey)] && format.Type == "":
		missing = format.NoType()
	default:
		return nil
	}
	return fmt.Errorf("%w (the columns are %.300q)", missing, strings.Join(names, ", "))
}

func withoutPlace(err error) error {
	if parse, ok := errors.AsType[*csv.ParseError](err); ok {
		return fmt.Errorf("invalid CSV: %w", parse.Err)
	}
	return err
}

func (t *csvTable) next() (object, error) {
	for {
		if err := t.feed.startRow(); err != nil {
			return object{}, err
		}
		number := t.feed.row[0].number
		cells, err := t.parser.Read()
		if err == nil && !slices.ContainsFunc(cells, filled) {
			continue
		}
		if err == nil {
			err = t.convert(cells)
		}
		if err == nil {
			return object{json: t.json, line: number}, nil
		}
		// A stray quote may have drawn good rows into this one, so only its first line is given up.
		t.feed.lines.unread(t.feed.row[1:]...)
		t.parser = t.newParser(&t.feed)
		return object{line: number, rejected: withoutPlace(err)}, nil
	}
}

func filled(cell string) bool { return strings.TrimSpace(cell) != "" }

func (t *csvTable) convert(cells []string) error {
	if len(cells) != len(t.keys) {
		return fmt.Errorf("the row has %d cells, but the header has %d", len(cells), len(t.keys))
	}
	t.json = append(t.json[:0], '{')
	for i, cell := range cells {
		if cell == "" || t.keys[i] == nil {
			continue
		}
		if !utf8.ValidString(cell) {
			return errEncoding
		}
		if len(t.json) > 1 {
			t.json = append(t.json, ',')
		}
		t.json = eventjson.AppendString(append(t.json, t.keys[i]...), cell)
	}
	t.json = append(t.json, '}')
	return nil
}

// rowFeed gives the parser one line at a time, so that it never reads past its row, and keeps those lines.
type rowFeed struct {
	lines *lineReader
	row   []line
	text  []byte // of the row
	given int    // how much of text the parser has
}

func (f *rowFeed) startRow() error {
	first, err := f.lines.nextFilled()
	if err == nil {
		f.row, f.text, f.given = f.row[:0], f.text[:0], 0
		f.add(first)
	}
	return err
}

func (f *rowFeed) add(l line) {
	start := len(f.text)
	f.text = append(append(f.text, l.text...), '\n')
	l.text = f.text[start : len(f.text)-1]
	f.row = append(f.row, l)
}

func (f *rowFeed) Read(p []byte) (int, error) {
	if f.row[0].tooLong {
		return 0, eventjson.ErrTooLong
	}
	if f.given == len(f.text) {
		l, err := f.lines.next()
		if err != nil {
			return 0, err // the line reader repeats it for the next row
		}
		if f.add(l); l.tooLong || len(f.row) > maxRowLines || len(f.text) > eventjson.MaxRecordBytes {
			return 0, errOpenQuote
		}
	}
	n := copy(p, f.text[f.given:])
	f.given += n
	return n, nil
}
