package tabular

import (
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"insitu/internal/format/eventjson"
)

type csvSink struct {
	out    *csv.Writer
	places map[string]int
	row    []string
	header []string // until it is written
}

// NewCSV returns a writer of one header, and of a row for each detection as it comes.
func NewCSV(out io.Writer, columns []string) *Writer {
	s := &csvSink{out: csv.NewWriter(out), places: map[string]int{}, row: make([]string, len(columns))}
	for i, name := range columns {
		s.places[name] = i
		if !slices.Contains(stampKeys, name) { // those are no one's formula, and make the file events again
			name = inert(name)
		}
		s.header = append(s.header, name)
	}
	return &Writer{sink: s}
}

// inert puts an apostrophe before text that a spreadsheet would take for a formula.
func inert(text string) string {
	first, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) }))
	if strings.ContainsRune("=+-@＝＋－＠", first) || strings.IndexAny(text, "\t\r") == 0 {
		return "'" + text
	}
	return text
}

func (s *csvSink) add(members []eventjson.Member) error {
	s.begin()
	clear(s.row)
	members = inColumns(members)
	for i := range members {
		place, known := s.places[members[i].Key]
		if !known {
			return fmt.Errorf("the header has no column for the field %q: use --format jsonl", members[i].Key)
		}
		text, isText := cell(&members[i])
		s.row[place] = text
		if isText {
			s.row[place] = inert(text)
		}
	}
	return s.out.Write(s.row)
}

// inColumns fits a correction into a header that has none of its own: a withdrawal's @id is that of the row which it withdraws.
func inColumns(members []eventjson.Member) []eventjson.Member {
	if len(members) < 2 {
		return members
	}
	last := members[len(members)-1]
	if kind, _ := eventjson.Text(members[0].Value); kind == eventjson.WithdrawnType {
		return []eventjson.Member{members[0], members[1], {Key: eventjson.IDKey, Value: last.Value}}
	}
	if last.Key == eventjson.LateKey {
		return members[:len(members)-1]
	}
	return members
}

func (s *csvSink) begin() {
	if s.header != nil {
		_ = s.out.Write(s.header) // pause reports the error
		s.header = nil
	}
}

func (s *csvSink) pause(last bool) error {
	if last {
		s.begin()
	}
	s.out.Flush()
	return s.out.Error()
}
