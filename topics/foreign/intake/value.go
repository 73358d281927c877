package intake

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"insitu/internal/config"
	"insitu/internal/format/avro"
	"insitu/internal/format/eventjson"
	"insitu/topics/kafka"
	"insitu/topics/registry"
)

// A value is that of a record, or its key, as JSON.
type value struct {
	json     []byte
	name     string       // that its schema gives its type
	avro     *avro.Schema // nil for other formats
	specimen func() ([]byte, error)
}

func (c *Converter) value(ctx context.Context, record *kafka.Record, withAliases bool) (v value, err error) {
	switch {
	case record.Value == nil:
		return v, errors.New("the record has no value")
	case len(record.Value) > eventjson.MaxRecordBytes:
		return v, eventjson.ErrTooLong
	}
	switch c.settings.Format {
	case config.Avro:
		return c.avro.read(ctx, record, withAliases)
	case config.CSV:
		v.json, err = c.row(record.Value)
		return v, err
	case config.Protobuf, config.JSONSchema:
		f, err := unframe(ctx, c.registry, record.Value, record, valueIDHeader)
		if err == nil {
			err = f.checkFormat(c.settings.Format)
		}
		if err != nil {
			return v, err
		}
		return f.read()
	}
	return value{json: record.Value}, nil
}

// These headers can hold a schema's id in place of the first bytes.
const valueIDHeader, keyIDHeader = "__value_schema_id", "__key_schema_id"

// A frame is what a registry's serializer has written.
type frame struct {
	id     registry.ID
	schema *registry.Schema
	data   []byte
	// indexes is what follows an id that is in a header, and otherwise nil. For Protobuf, it says which message the data is.
	indexes []byte
}

// unframe looks for the id where Confluent's deserializers do: in the last such header, and then in the data.
func unframe(ctx context.Context, schemas *registry.Client, data []byte, record *kafka.Record, idHeader string) (f frame, err error) {
	var found bool
	if header := kafka.HeaderOf(record, idHeader); header != nil {
		f.data = data
		f.id, f.indexes, found = registry.CutID(header)
		if !found {
			return f, errors.New("the header " + idHeader + " holds neither a registry's schema id nor a GUID")
		}
	} else if f.id, f.data, found = registry.CutID(data); !found {
		return f, errors.New("the record does not begin with a zero byte and a registry's schema id, and has no header " + idHeader)
	}
	f.schema, err = schemas.Schema(ctx, f.id)
	return f, err
}

func (f *frame) checkFormat(wanted string) error {
	format := config.Avro
	if f.schema.Protobuf != nil {
		format = config.Protobuf
	} else if f.schema.JSON != nil {
		format = config.JSONSchema
	}
	if format != wanted {
		return fmt.Errorf("schema %s is for format: %s, but the input has format: %s", f.id, format, wanted)
	}
	return nil
}

// read takes the data as it was written, of whichever type.
func (f *frame) read() (v value, err error) {
	switch {
	case f.schema.Avro != nil:
		v.json, err = f.schema.Avro.AppendValue(nil, f.data)
		return v, err
	case f.schema.JSON != nil:
		return value{json: f.data, name: f.schema.JSON.Title, specimen: f.schema.JSON.Specimen}, nil
	}
	data := f.data
	if f.indexes != nil {
		data = slices.Concat(f.indexes, data)
	}
	message, data, err := f.schema.Protobuf.CutMessage(data)
	if err != nil {
		return v, err
	}
	v = value{name: message.Name(), specimen: func() ([]byte, error) { return message.Specimen(), nil }}
	v.json, err = message.JSON(data)
	return v, err
}
