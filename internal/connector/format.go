package connector

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"

	"insitu/internal/eventjson"
	"insitu/internal/protonfile"
)

// objects is a file format. It yields each record as a JSON object.
type objects interface {
	// next returns a record, or io.EOF. Any other error ends the input.
	next() (object, error)
}

type object struct {
	json     []byte // valid until the next call; not yet checked
	line     int
	rejected error     // instead of json
	producer *producer // whose settings it was read with
}

// maxBadLeadingLines is how far JSON Lines are looked for in an input that begins with something else.
const maxBadLeadingLines = 10

// detectFormat tells the format from the first lines, and from the producers of a Proton network.
func detectFormat(lines *lineReader, input Input, options *Options) (objects, error) {
	first, err := lines.nextFilled()
	if errors.Is(err, io.EOF) {
		return jsonLines{lines}, nil
	} else if err != nil {
		return nil, err
	}
	first = first.clone()
	start := bytes.TrimSpace(first.text)
	isJSON := bytes.HasPrefix(start, []byte("{")) && !bytes.HasPrefix(start, []byte("{\x00"))
	own, others, err := producersFor(input, options.Program)
	if err != nil {
		return nil, err
	}
	proton := func(format *protonfile.Format, p *producer) (objects, error) {
		lines.unread(first)
		return &protonLines{lines: jsonLines{lines}, format: format, producer: p}, nil
	}
	if own != nil && (!isJSON || own.format.Formatter == protonfile.JSON) {
		return proton(own.format, own)
	}
	fitting := func(formatters ...string) *producer {
		for _, p := range others {
			if slices.Contains(formatters, p.format.Formatter) && (isJSON || p.format.Fits(first.text)) {
				return p
			}
		}
		return nil
	}
	if isJSON {
		if p := fitting(protonfile.JSON); p != nil {
			return proton(p.format, p)
		}
		lines.unread(first)
		return jsonLines{lines}, nil
	}
	if p := fitting(protonfile.Tag); p != nil {
		return proton(p.format, p)
	}
	if tags := protonfile.Default(options.Program); tags.Fits(first.text) {
		return proton(tags, nil)
	}
	table, problem := newCSV(first, lines, options)
	if problem == nil {
		return table, nil
	}
	if p := fitting(protonfile.CSV, protonfile.MultiCSV); p != nil {
		return proton(p.format, p)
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
