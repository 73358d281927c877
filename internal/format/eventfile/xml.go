package eventfile

import (
	"bufio"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"insitu/internal/format/eventjson"
)

const (
	// xmlValueKey names the text of an element that also has attributes.
	xmlValueKey = "value"
	xmlAdvice   = "; if the events are not the root element's children, name their element with --xml-element"
)

// xmlFile has an element for each record. Its attributes and children become members.
type xmlFile struct {
	parser  *parser
	source  xmlSource
	decoder *xml.Decoder
	root    string // while it is open
	// A record's place, and whether its line is that of the one before.
	line, count int
}

func (p *parser) openXML(in *bufio.Reader, converted bool) *xmlFile {
	p.dialect = dialect{textual: true, loose: true, elements: true, advice: xmlAdvice}
	x := &xmlFile{parser: p, source: xmlSource{in: in, converted: converted, line: 1, records: map[string]bool{}}}
	x.decoder = x.source.newDecoder()
	return x
}

func (x *xmlFile) isRecord(name string) bool {
	if named := x.parser.options.XMLElements; len(named) > 0 {
		return slices.Contains(named, name)
	}
	return x.root != "" || x.parser.types.named(name) != nil
}

func (x *xmlFile) next() (object, error) {
	for {
		x.source.startToken()
		o := object{line: x.source.line}
		token, err := x.decoder.RawToken()
		switch token := token.(type) {
		case xml.StartElement:
			o.name = token.Name.Local
			if x.isRecord(o.name) {
				x.source.noteRecord()
				o.members, o.rejected = x.record(token)
				return x.finish(o)
			}
			if x.root == "" && strings.EqualFold(o.name, "html") {
				return object{}, errors.New("this is a web page: " + formatsRead)
			} else if x.root == "" {
				x.root = o.name
			}
		case xml.EndElement:
			if token.Name.Local == x.root {
				x.root = ""
			}
		case xml.CharData:
			x.source.afterText = true
		}
		switch {
		case errors.Is(err, io.EOF):
			return x.end(o)
		case err != nil && x.root == "" && x.count == 0 && x.source.failure == nil:
			return object{}, fmt.Errorf("line %d: %w", o.line, xmlError(err))
		case err != nil:
			o.rejected = err
			return x.finish(o)
		}
	}
}

func (x *xmlFile) end(o object) (object, error) {
	if x.root != "" {
		o.rejected = fmt.Errorf("<%.60s> is not closed: the file may be cut off", x.root)
		x.root = ""
		return o, nil
	}
	if x.count == 0 {
		x.parser.options.note("", "%s: no element is an event%s", x.parser.name, xmlAdvice)
	}
	return object{}, io.EOF
}

// finish gives a record its place and, if it is broken, moves on to where the next may begin.
func (x *xmlFile) finish(o object) (object, error) {
	x.count++
	if o.line == x.line {
		o.item = x.count
	}
	x.line = o.line
	o.text = x.source.taken
	if o.rejected != nil {
		o.members = nil
		o.rejected = xmlError(o.rejected)
		o.text = x.source.skipBroken(o.line)
		if last := x.source.lastFilled; last > o.line {
			o.rejected = fmt.Errorf("%w; all is skipped up to line %d", o.rejected, last)
		}
		x.decoder = x.source.newDecoder()
	}
	return o, x.source.failure
}

func xmlError(err error) error {
	syntax, isSyntax := errors.AsType[*xml.SyntaxError](err)
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("invalid XML: the element is not closed")
	case isSyntax && syntax.Msg == "invalid UTF-8":
		return eventjson.ErrEncoding
	case isSyntax:
		return fmt.Errorf("invalid XML: %.100q", syntax.Msg)
	}
	return err
}

func (x *xmlFile) record(start xml.StartElement) ([]eventjson.Member, error) {
	members, text, err := x.content(start, 1)
	if text != nil {
		members = append(members, eventjson.Member{Key: xmlValueKey, Value: text})
	}
	adoptNames(members, x.parser.options.TimeField, x.parser.options.TypeField)
	adoptNames(members, x.parser.options.IDFields...)
	return members, err
}

// content reads an element up to its end, and returns its attributes and children, and its text as JSON.
func (x *xmlFile) content(start xml.StartElement, depth int) (_ []eventjson.Member, json []byte, _ error) {
	// A repeated child is an array of objects, so an element may take two levels.
	if depth > eventjson.MaxDepth/2 {
		return nil, nil, fmt.Errorf("the record is nested deeper than the limit of %d elements", eventjson.MaxDepth/2)
	}
	var fields xmlFields
	for _, a := range start.Attr {
		if a.Name.Space != "xmlns" && a.Name.Local != "xmlns" && a.Name.Space != "xsi" && a.Value != "" {
			fields.add(a.Name.Local, eventjson.AppendString(nil, a.Value))
		}
	}
	var text []byte
	for {
		token, err := x.decoder.RawToken()
		if err != nil {
			return nil, nil, err
		}
		switch token := token.(type) {
		case xml.CharData:
			text = append(text, token...)
		case xml.StartElement:
			value, err := x.child(token, depth+1)
			if err != nil {
				return nil, nil, err
			}
			fields.add(token.Name.Local, value)
		case xml.EndElement:
			if token.Name != start.Name {
				return nil, nil, fmt.Errorf("invalid XML: <%.60s> is closed by </%.60s>", start.Name.Local, token.Name.Local)
			}
			text = bytes.TrimSpace(text)
			if len(text) > 0 {
				json = eventjson.AppendString(nil, string(text))
			}
			return fields.members(), json, nil
		}
	}
}

func (x *xmlFile) child(start xml.StartElement, depth int) ([]byte, error) {
	members, text, err := x.content(start, depth)
	if len(members) == 0 {
		return text, err
	}
	return eventjson.AppendObject(nil, append(members, eventjson.Member{Key: xmlValueKey, Value: text})), err
}

// xmlFields gathers the values of each name, in the order in which the names first come.
type xmlFields struct {
	names  []string
	values map[string][][]byte
}

func (f *xmlFields) add(name string, value []byte) {
	if f.values == nil {
		f.values = map[string][][]byte{}
	}
	if f.values[name] == nil {
		f.names = append(f.names, name)
	}
	f.values[name] = append(f.values[name], value)
}

func (f *xmlFields) members() []eventjson.Member {
	members := []eventjson.Member{} // even an empty record has members, and no JSON
	for _, name := range f.names {
		m := eventjson.Member{Key: name, Value: f.values[name][0]}
		if values := f.values[name]; len(values) > 1 {
			m.Value = jsonArray(values)
		}
		members = append(members, m)
	}
	return members
}

var null = []byte("null")

// jsonArray writes null for an item that is nil.
func jsonArray(items [][]byte) []byte {
	out := []byte{'['}
	for i, item := range items {
		if i > 0 {
			out = append(out, ',')
		}
		if item == nil {
			item = null
		}
		out = append(out, item...)
	}
	return append(out, ']')
}
