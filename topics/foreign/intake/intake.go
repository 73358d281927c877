// Package intake turns the records of other people's topics and services into events that need nothing else to be read.
//
// A record's value becomes JSON (value.go). That is taken out of its document and its envelope, and gets the
// record's key and headers (fields.go). Last, each object gets its type, its time and its id.
package intake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"insitu/internal/config"
	"insitu/internal/format/envelope"
	"insitu/internal/format/eventjson"
	"insitu/internal/format/repeats"
	"insitu/internal/format/spelling"
	"insitu/topics/kafka"
	"insitu/topics/registry"
)

// maxEventsBytes is the limit of all that one record gives, since each of a document's events gets the record's key and headers.
const maxEventsBytes = 64 << 20

var errTooMuch = fmt.Errorf("the record's events are over the limit of %d MiB", maxEventsBytes>>20)

// Converter reads the records of one input. It is safe for concurrent use.
type Converter struct {
	settings config.Records
	registry *registry.Client
	avro     *avroReader // nil for other formats
}

// New reads the schema files, if there are any. The zone is that of dates with no offset.
func New(settings config.Records, zone *time.Location, schemas *registry.Client) (c *Converter, err error) {
	c = &Converter{settings: settings, registry: schemas}
	c.settings.Header.Zone = zone
	if settings.Format == config.Avro {
		c.avro, err = newAvroReader(&settings, schemas)
	}
	return c, err
}

// Event is a record, or one of those in a document.
type Event struct {
	Item     int    // from 1 in a document, and otherwise 0
	Original []byte // for its dead letter
	JSON     []byte
	ID       repeats.ID
	Err      error // why it is none after all
}

// Objects is what a record holds, before that has its types and times.
type Objects struct {
	Events []Event
	Format eventjson.Format // in which they have those
	// Specimen is nil unless the record's schema can show fields that the record leaves empty. It may return nil too.
	Specimen func() ([]byte, error)
}

// Objects gives each field only the name that it was written under.
func (c *Converter) Objects(ctx context.Context, record *kafka.Record) (Objects, error) {
	objects, err := c.objects(ctx, record, false)
	return objects, inKeys(err)
}

func (c *Converter) objects(ctx context.Context, record *kafka.Record, withAliases bool) (o Objects, _ error) {
	wrapping := c.settings.Envelope
	if wrapping.Kind == envelope.Debezium && len(record.Value) == 0 { // a tombstone
		return o, nil
	}
	v, err := c.value(ctx, record, withAliases)
	if err != nil {
		return o, err
	}
	added, err := c.addedFields(ctx, record)
	if err != nil {
		return o, err
	}
	o.Format = c.formatOf(record, &v)
	if v.specimen != nil {
		o.Specimen = func() ([]byte, error) {
			specimen, err := v.specimen()
			return wrapping.Specimen(specimen), err
		}
	}
	o.Events, err = c.unwrap(record, v.json, added)
	return o, err
}

func (c *Converter) formatOf(record *kafka.Record, v *value) eventjson.Format {
	format, wrapping := c.settings.Header, c.settings.Envelope
	if c.settings.TypeFrom == config.FromTopic {
		format.Type = record.Topic
	}
	format = wrapping.Header(format)
	if v.avro != nil && v.avro.IsInstant(wrapping.PathOf(format.TimeField)) {
		format.Times = spelling.TimeFormat{Unit: spelling.Millis} // whatever it was written in
	}
	if format.TypeField == "" && wrapping.Records == "" {
		format.Type = cmp.Or(format.Type, v.name)
	}
	return format
}

func (c *Converter) unwrap(record *kafka.Record, json []byte, added []eventjson.Member) (events []Event, _ error) {
	items, isDocument, err := c.settings.Envelope.Items(json)
	if err != nil {
		return nil, err
	}
	if !isDocument {
		items = [][]byte{json}
	}
	size := 0
	for i, item := range items {
		e := Event{Original: record.Value}
		if isDocument {
			e = Event{Item: i + 1, Original: item}
		}
		e.JSON, e.Err = c.settings.Envelope.Open(item)
		if e.JSON == nil && e.Err == nil {
			continue
		}
		if e.Err == nil {
			e.JSON, e.Err = withFields(e.JSON, added)
		}
		size += len(e.JSON)
		if size > maxEventsBytes {
			return nil, errTooMuch
		}
		events = append(events, e)
	}
	return events, nil
}

// Convert returns a record's events as JSON with @type and @time. registry.Patience says which errors are verdicts on it.
func (c *Converter) Convert(ctx context.Context, record *kafka.Record) ([]Event, error) {
	objects, err := c.objects(ctx, record, true)
	for i := range objects.Events {
		e := &objects.Events[i]
		if e.Err == nil {
			e.Err = inKeys(c.complete(e, &objects.Format, record))
		}
	}
	return objects.Events, inKeys(err)
}

// complete gives an object its type, its time and its id.
func (c *Converter) complete(e *Event, format *eventjson.Format, record *kafka.Record) (err error) {
	var header eventjson.Header
	switch {
	case c.settings.TimeFrom != config.FromTimestamp:
		e.JSON, header, err = format.Normalise(nil, e.JSON)
	case record.Timestamp.UnixMilli() < 0:
		err = errors.New("the record has no timestamp")
	default:
		e.JSON, header, err = format.NormaliseAt(nil, e.JSON, record.Timestamp.UnixMilli())
	}
	if err != nil || c.settings.IDFields == nil || header.Type == "" {
		return err
	}
	members, _ := eventjson.Split(nil, e.JSON) // it has just been checked
	e.ID, err = repeats.IDOf(header.Type, members, c.settings.IDFields)
	return err
}

// Items returns the records in a document that an adapter has received. A clock line is its own record.
func Items(document []byte, settings *config.Records) ([][]byte, error) {
	items, isDocument, err := settings.Envelope.Items(document)
	if err == nil && !isDocument {
		return [][]byte{document}, nil
	}
	return items, inKeys(err)
}

// Live is Convert for what an adapter has received: a record that gives no time happens now.
func (c *Converter) Live(ctx context.Context, record []byte, now int64) ([]byte, error) {
	v, err := c.value(ctx, &kafka.Record{Value: record}, false)
	if err != nil {
		return nil, err
	}
	format := c.settings.Header
	event, header, err := format.Normalise(nil, v.json)
	if errors.Is(err, eventjson.ErrNoTime) && format.TimeField == "" {
		event, _, err = format.NormaliseAt(nil, v.json, now)
	} else if err == nil && header.Type == "" {
		event, err = eventjson.Join(nil, header, nil)
	}
	return event, inKeys(err)
}

var flagsAsKeys = strings.NewReplacer(
	"--type-field", "type_field", "--time-field", "time_field", "--time-format", "time_format:", "--type", "type",
	"--id-field", "id_field", "--records", "records",
)

// inKeys has an error's advice name the configuration's keys, and not the flags for files.
func inKeys(err error) error {
	if err == nil {
		return nil
	}
	if text := flagsAsKeys.Replace(err.Error()); text != err.Error() {
		return errors.New(text)
	}
	return err
}
