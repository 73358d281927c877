package eventfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"insitu/internal/format/avro"
	"insitu/internal/format/envelope"
	"insitu/internal/format/eventjson"
	"insitu/internal/format/parquet"
	"insitu/internal/format/proton"
)

// objects is a file format.
type objects interface {
	// next returns a record, or io.EOF. Any other error ends the input.
	next() (object, error)
}

// object is a record, and is valid until the next one.
type object struct {
	// One of these three is set.
	json     []byte // not yet checked
	members  []eventjson.Member
	rejected error

	text       []byte // as it was written
	line, item int
	isItem     bool      // of a document that has been taken apart already
	id         []byte    // nil if it needs none
	name       string    // that the format gives its type
	producer   *producer // whose settings it was read with
}

// dialect is what a format says about the values of all its records.
type dialect struct {
	textual bool // all values are text
	loose   bool // names may differ in case and spacing from the declared ones
	// elements, as XML has them, do not tell one value from an array of one.
	elements bool
	// semicolons are a sign of decimal commas, so 1.234 cannot be taken at its face.
	semicolons bool
	instants   bool   // the time field is known to be in milliseconds
	advice     string // for when no record has a time
}

// detectFormat tells the format from how the input begins, and from the producers of a Proton network.
func (p *parser) detectFormat() (objects, error) {
	records, err := p.detectOuterFormat()
	if err != nil || p.options.Envelope == (envelope.Format{}) {
		return records, err
	}
	return &unwrapped{wrapped: records, format: p.options.Envelope}, nil
}

func (p *parser) detectOuterFormat() (objects, error) {
	in, isPacked, err := unpack(p.raw)
	if err != nil {
		return nil, err
	}
	if beginsWith(in, avro.Magic) {
		return p.openAvro(in)
	}
	if beginsWith(in, parquet.Start) {
		return p.openParquet(in, isPacked)
	}
	in, converted := decode(in, p.options.Encoding)
	own, others, err := producersFor(p.origin, p.options.Program)
	if err != nil {
		return nil, err
	}
	switch opening := openingOf(in); {
	case p.options.Envelope.Records != "" && (strings.HasPrefix(opening, "{") || strings.HasPrefix(opening, "[")):
		return &documents{jsonValues: jsonValues{in: in, line: 1}, path: p.options.Envelope.Records}, nil
	case p.options.Envelope.Kind != "" && opening == "n": // a tombstone's null
		return jsonLines{newLineReader(in)}, nil
	case opening == "[{" || opening == "[]" || opening == "{\n\"":
		return withProtonJSON(&jsonValues{in: in, line: 1}, own, others), nil
	case own == nil && xmlOpening.MatchString(opening):
		return p.openXML(in, converted), nil
	}
	return p.detectLines(newLineReader(in), own, others)
}

var xmlOpening = regexp.MustCompile(`^<[?!A-Za-z_]`)

// openingOf returns the first character that is no space and, if that opens something, the second.
// A line break after a brace is kept, since it tells an indented object from JSON Lines.
func openingOf(in *bufio.Reader) (opening string) {
	const reach = 4096
	for i := range reach {
		start, err := in.Peek(i + 1)
		if err != nil {
			break
		}
		switch c := string(start[i:]); {
		case c == "\n" && opening == "{":
			opening += c
		case isSpace(c[0]):
		case opening == "" && strings.ContainsAny(c, "[{<"):
			opening = c
		default:
			return opening + c
		}
	}
	return opening
}

// withProtonJSON has a producer's dateFormat apply to JSON, if there is such a producer.
func withProtonJSON(values objects, own *producer, others []*producer) objects {
	for _, p := range append([]*producer{own}, others...) {
		if p != nil && p.format.Formatter == proton.JSON {
			return &protonLines{lines: values, format: p.format, producer: p}
		}
	}
	return values
}

func (p *parser) detectLines(lines *lineReader, own *producer, others []*producer) (objects, error) {
	first, err := lines.nextFilled()
	if errors.Is(err, io.EOF) {
		return jsonLines{lines}, nil
	} else if err != nil {
		return nil, err
	}
	first = first.clone()
	lines.unread(first)
	start := bytes.TrimSpace(first.text)
	if bytes.HasPrefix(start, []byte("{")) && !bytes.HasPrefix(start, []byte("{\x00")) {
		return withProtonJSON(jsonLines{lines}, own, others), nil
	}
	readProton := func(format *proton.Format, from *producer) (objects, error) {
		p.dialect.textual = format.Formatter != proton.JSON
		return &protonLines{lines: jsonLines{lines}, format: format, producer: from}, nil
	}
	fitting := func(formatters ...string) int {
		return slices.IndexFunc(others, func(other *producer) bool {
			return slices.Contains(formatters, other.format.Formatter) && other.format.Fits(first.text)
		})
	}
	if own != nil {
		return readProton(own.format, own)
	}
	if i := fitting(proton.Tag); i >= 0 {
		return readProton(others[i].format, others[i])
	}
	if tags := proton.Default(p.options.Program); tags.Fits(first.text) {
		return readProton(tags, nil)
	}
	if i := fitting(proton.CSV, proton.MultiCSV); i >= 0 && p.checkHeading(p.headingOf(first)) != nil {
		return readProton(others[i].format, others[i])
	}
	for _, other := range unreadFormats {
		if other.start.Match(first.text) {
			return p.findTable(lines, errors.New(other.advice))
		}
	}
	return p.findTable(lines, nil)
}

const formatsRead = "give JSON, CSV, Avro, Parquet or XML, plain or gzip"

// unreadFormats are recognised only to say what is wrong.
var unreadFormats = []struct {
	start  *regexp.Regexp
	advice string
}{
	{regexp.MustCompile(`^PK\x03\x04`), "this is a zip archive or a workbook: unpack it, or save the sheet as CSV"},
	{regexp.MustCompile(`^PAR[1E]`), "this is Parquet, but encrypted or damaged: export it again, without encryption"},
	{regexp.MustCompile(`^(?:BZh\d1AY|.7zXZ|\(./.)`), "this is packed with bzip2, xz or zstd: unpack it, or pack it with gzip"},
	{regexp.MustCompile(`^(?:[ -~]\x00){2}|^(?:\x00[ -~]){2}`), "this is UTF-16 without a byte order mark: give --encoding utf-16le or --encoding utf-16be"},
	{regexp.MustCompile(`[\x00-\x08]`), "this is not text: " + formatsRead},
	{regexp.MustCompile(`^\s*\[(?:\s*$|\s*[\["\d])`), "this JSON array holds something other than objects: an event is an object"},
}

// jsonLines is one object to a line.
type jsonLines struct{ lines *lineReader }

func (j jsonLines) next() (object, error) {
	l, err := j.lines.nextFilled()
	if l.tooLong {
		return object{text: l.text, line: l.number, rejected: eventjson.ErrTooLong}, nil
	}
	return object{json: l.text, text: l.text, line: l.number}, err
}
