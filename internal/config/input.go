package config

import (
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"insitu/internal/format/envelope"
	"insitu/internal/format/eventjson"
	"insitu/internal/format/spelling"
)

// The formats of records.
const (
	JSON = "json"
	CSV  = "csv"
	Avro = "avro"
	// A registry has the schemas of these.
	Protobuf   = "protobuf"
	JSONSchema = "json-schema"
)

// The formats of keys, besides JSON.
const (
	TextKey     = "text"
	IntegerKey  = "integer"  // of 4 or 8 bytes, the highest first
	RegistryKey = "registry" // whichever its schema has
)

// The framings of Avro.
const (
	RegistryFraming = "registry"
	SingleObject    = "single-object"
	NoFraming       = "none"
)

// Where a type or a time comes from, if not from a field.
const (
	FromTopic     = "topic"
	FromTimestamp = "timestamp"
)

// Newest is the Start of an input whose present records are left out.
const Newest = math.MaxInt64

// Records says how someone else's records become events.
type Records struct {
	Format string // empty is JSON
	Header eventjson.Format
	// TypeFrom and TimeFrom are empty, or FromTopic and FromTimestamp.
	TypeFrom, TimeFrom string
	Envelope           envelope.Format
	IDFields           []string

	KeyField, KeyFormat string            // an empty format is TextKey
	HeaderFields        map[string]string // the names of headers, by their fields

	Columns, Nulls []string
	Delimiter      rune // zero is a comma

	Framing      string
	Schemas      []string // the files of the writers' schemas
	ReaderSchema string   // a file whose aliases and defaults apply
}

// Input is the settings of one of a site's inputs.
type Input struct {
	Records
	Start                 int64          // a record timestamp, Newest, or 0 for the oldest
	Lateness, IdleTimeout *time.Duration // nil is the deployment's
}

// Converts reports whether records are anything but insitu's own JSON.
func (r *Records) Converts() bool {
	isJSON := r.Format == "" || r.Format == JSON
	hasOwnHeader := r.Header == eventjson.Format{} && r.TypeFrom == "" && r.TimeFrom == ""
	addsFields := r.KeyField != "" || r.HeaderFields != nil
	return !isJSON || !hasOwnHeader || addsFields || r.Envelope.Kind != "" || r.TakesApart()
}

// TakesApart reports whether the sequencer must tell the items of a record, or records with one id, apart.
func (r *Records) TakesApart() bool { return r.Envelope.Records != "" || r.IDFields != nil }

// TakesApart reports whether any of the site's inputs does.
func (s Site) TakesApart() bool { return s.hasInput((*Records).TakesApart) }

// DropsRepeats reports whether any of the site's inputs has ids.
func (s Site) DropsRepeats() bool {
	return s.hasInput(func(r *Records) bool { return r.IDFields != nil })
}

func (s Site) hasInput(is func(*Records) bool) bool {
	for _, input := range s.Settings {
		if is(&input.Records) {
			return true
		}
	}
	return false
}

// checkRegistry says why an input cannot do without its site's registry.
func (r *Records) checkRegistry(topic, site string) error {
	switch {
	case r.Framing == RegistryFraming:
		return fmt.Errorf("the input %s is Avro, so it needs schemas, or site %s a registry", topic, site)
	case r.Format == Protobuf || r.Format == JSONSchema || r.KeyFormat == RegistryKey:
		return fmt.Errorf("the input %s has its schemas in a registry, so site %s needs one", topic, site)
	}
	return nil
}

// IsPattern reports whether an input stands for all the topics that it matches.
func IsPattern(input string) bool { return strings.Contains(input, "*") }

// InputOf returns the input that names a topic, or else the first whose pattern matches it, or nothing.
func (s Site) InputOf(topic string) string {
	if slices.Contains(s.Inputs, topic) {
		return topic
	}
	for _, input := range s.Inputs {
		if matches, _ := path.Match(input, topic); matches { // * is all that a pattern can hold
			return input
		}
	}
	return ""
}

func (l *loader) recordFields(r *Records, formats ...string) fields {
	return fields{
		"format": l.oneOf(&r.Format, formats...), "columns": l.list(&r.Columns, nil), "nulls": l.list(&r.Nulls, nil),
		"type": l.text(&r.Header.Type), "type_field": l.text(&r.Header.TypeField), "time_field": l.text(&r.Header.TimeField),
		"time_format": l.single(func(text string) (err error) {
			r.Header.Times, err = spelling.ParseTimeFormat(text)
			return err
		}),
		"delimiter": l.single(func(text string) error {
			if r.Delimiter, _ = utf8.DecodeRuneInString(text); string(r.Delimiter) != text || strings.ContainsAny(text, "\"\r\n\x00\ufffd") {
				return errors.New("give one character, which is no quote and no line break")
			}
			return nil
		}),
	}
}

func (r *Records) check() error {
	if r.Format == Avro && r.Framing == "" && r.Schemas == nil {
		r.Framing = RegistryFraming
	}
	switch {
	case (r.Format == CSV) != (r.Columns != nil), r.Format != CSV && (r.Delimiter != 0 || r.Nulls != nil):
		return errors.New("format: csv needs columns, and no other format takes columns, delimiter or nulls")
	case r.Format == CSV && slices.ContainsFunc(append([]string{r.Header.TypeField, r.Header.TimeField}, r.IDFields...), r.lacksColumn):
		return errors.New("type_field and time_field must be among the columns, and so must id_field")
	case r.Format == CSV && r.Envelope != envelope.Format{}:
		return errors.New("format: csv takes neither records nor envelope")
	case r.KeyFormat != "" && r.KeyField == "":
		return errors.New("key_format needs a key_field")
	case r.HeaderFields[r.KeyField] != "":
		return errors.New("key_field is also among the header_fields")
	case r.Format != Avro && (r.Framing != "" || r.Schemas != nil || r.ReaderSchema != ""):
		return errors.New("framing, schemas and reader_schema need format: avro")
	case r.Format == Avro && r.Framing == "":
		return errors.New("schemas needs a framing: single-object, or none")
	case r.Framing == RegistryFraming && r.Schemas != nil, r.Framing == SingleObject && r.Schemas == nil, r.Framing == NoFraming && len(r.Schemas) != 1:
		return errors.New("framing: single-object needs schemas, none needs exactly one, and registry takes none")
	case r.TypeFrom != "" && r.Header.Type != "":
		return errors.New("give type or type_from, not both")
	case r.TimeFrom != "" && r.Header.TimeField != "":
		return errors.New("give time_field or time_from, not both")
	}
	return nil
}

func (r *Records) lacksColumn(field string) bool {
	_, isInKey := eventjson.CutPath(field, r.KeyField)
	isAdded := field == r.KeyField || isInKey || r.HeaderFields[field] != ""
	return field != "" && !isAdded && !slices.Contains(r.Columns, field)
}

func checkInput(name string) error {
	if checkTopic(strings.ReplaceAll(name, "*", "_")) != nil {
		return errors.New("a topic's name has 1 to 249 letters, digits, dots, - and _, and a pattern also has * for any text")
	}
	return nil
}

func (l *loader) readInput(site *Site, item *yaml.Node) (err error) {
	var topic string
	if item.Kind == yaml.MappingNode {
		input := &Input{}
		err = l.readChecked(item, l.inputFields(input, &topic), func() error {
			if topic == "" {
				return errors.New("an input needs a topic")
			}
			return input.check()
		})
		if site.Settings == nil {
			site.Settings = map[string]*Input{}
		}
		site.Settings[topic] = input
	} else {
		err = l.single(checked(&topic, checkInput))(&yaml.Node{Value: "an input", Line: item.Line}, item)
	}
	if err == nil && slices.Contains(site.Inputs, topic) {
		return l.errorf(item, "inputs has %q twice", topic)
	}
	site.Inputs = append(site.Inputs, topic)
	return err
}

func (l *loader) inputFields(input *Input, topic *string) fields {
	return l.recordFields(&input.Records, JSON, CSV, Avro, Protobuf, JSONSchema).with(fields{
		"records": l.text(&input.Envelope.Records), "envelope": l.oneOf(&input.Envelope.Kind, envelope.Debezium, envelope.Connect),
		"id_field": l.list(&input.IDFields, nil), "header_fields": l.mapping(&input.HeaderFields, nil),
		"key_field": l.text(&input.KeyField), "key_format": l.oneOf(&input.KeyFormat, TextKey, JSON, IntegerKey, RegistryKey),
		"topic":     l.single(checked(topic, checkInput)),
		"type_from": l.oneOf(&input.TypeFrom, FromTopic), "time_from": l.oneOf(&input.TimeFrom, FromTimestamp),
		"framing": l.oneOf(&input.Framing, RegistryFraming, SingleObject, NoFraming), "reader_schema": l.file(&input.ReaderSchema),
		"schemas": func(key, value *yaml.Node) error {
			paths, err := l.readList(key, value, nil)
			for _, path := range paths {
				input.Schemas = append(input.Schemas, l.besideFile(path))
			}
			return err
		},
		"start": l.single(input.setStart),
		"lateness": l.single(func(text string) error {
			input.Lateness = new(time.Duration)
			return lateness(input.Lateness)(text)
		}),
		"idle_timeout": l.single(func(text string) error {
			input.IdleTimeout = new(time.Duration)
			return orNever(input.IdleTimeout, duration(input.IdleTimeout, 0, year))(text)
		}),
	})
}

func (i *Input) setStart(text string) (err error) {
	switch text {
	case "oldest":
	case "newest":
		i.Start = Newest
	default:
		if i.Start, err = eventjson.ParseTime(text); err != nil || i.Start < 0 {
			return errors.New("give oldest, newest, or a time such as 2026-01-01T00:00:00Z")
		}
	}
	return nil
}
