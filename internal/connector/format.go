package connector

import (
	"bytes"
	"errors"
	"io"
	"regexp"

	"insitu/internal/eventjson"
)

// objects is a file format. It yields each record as a JSON object.
type objects interface {
	// next returns a record, or io.EOF. Any other error ends the input.
	next() (object, error)
}

type object struct {
	json     []byte // valid until the next call; not yet checked
	line     int
	rejected error // instead of json
}

// maxBadLeadingLines is how far JSON Lines are looked for in an input that begins with something else.
const maxBadLeadingLines = 10

// detectFormat tells the format from the first lines.
func detectFormat(lines *lineReader, format *Format) (objects, error) {
	first, err := lines.nextFilled()
	if errors.Is(err, io.EOF) {
		return jsonLines{lines}, nil
	} else if err != nil {
		return nil, err
	}
	first = first.clone()
	start := bytes.TrimSpace(first.text)
	if bytes.HasPrefix(start, []byte("{")) && !bytes.HasPrefix(start, []byte("{\x00")) {
		lines.unread(first)
		return jsonLines{lines}, nil
	}
	table, problem := newCSV(first, lines, format)
	if problem == nil {
		return table, nil
	}
	if string(start) != "[" && leadsToJSON(first, lines) {
		return jsonLines{lines}, nil
	}
	for _, other := range unreadFormats {
		if other.start.Match(start) {
			return nil, errors.New(other.advice)
		}
	}
	return nil, problem
}

// leadsToJSON reports whether one of the next lines is an object, and leaves them all unread.
func leadsToJSON(first line, lines *lineReader) bool {
	seen := []line{first}
	defer func() { lines.unread(seen...) }()
	for range maxBadLeadingLines {
		l, err := lines.nextFilled()
		if err != nil {
			break
		}
		seen = append(seen, l.clone())
		if bytes.HasPrefix(l.text, []byte("{")) && bytes.HasSuffix(l.text, []byte("}")) {
			return true
		}
	}
	return false
}

// unreadFormats are recognised only to say what is wrong.
var unreadFormats = []struct {
	start  *regexp.Regexp
	advice string
}{
	{regexp.MustCompile(`^PK\x03\x04`), "this is a zip archive or a workbook: unpack it, or save the sheet as CSV"},
	{regexp.MustCompile(`[\x00-\x08]`), "this is not text in UTF-8, nor in UTF-16 with a byte order mark: give JSON Lines or CSV, plain or gzip"},
	{regexp.MustCompile(`^\[`), "this is a JSON array: put one object on each line, for example with jq -c '.[]'"},
	{regexp.MustCompile(`^<`), "this is XML or HTML: give JSON Lines or CSV"},
}

// jsonLines is one object to a line.
type jsonLines struct{ lines *lineReader }

func (j jsonLines) next() (object, error) {
	l, err := j.lines.nextFilled()
	if l.tooLong {
		return object{line: l.number, rejected: eventjson.ErrTooLong}, nil
	}
	return object{json: l.text, line: l.number}, err
}
