package intake

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"insitu/internal/config"
	"insitu/internal/format/avro"
	"insitu/topics/kafka"
	"insitu/topics/registry"
)

// An avroReader finds the schema that each record was written with.
type avroReader struct {
	framing       string
	registry      *registry.Client
	only          *avro.Schema
	byFingerprint map[uint64]*avro.Schema
	versions      []*avro.Schema // in the files
	wanted        *avro.Schema   // the reader's schema, or nil
	renames       renames

	mu     sync.Mutex
	fitted map[*avro.Schema]*avro.Schema // by the writer's
}

func newAvroReader(settings *config.Records, schemas *registry.Client) (*avroReader, error) {
	r := &avroReader{framing: settings.Framing, registry: schemas, byFingerprint: map[uint64]*avro.Schema{}}
	r.renames.registry = schemas
	for _, path := range settings.Schemas {
		schema, err := readSchema(path)
		if err != nil {
			return nil, err
		}
		fingerprint, err := schema.Fingerprint()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		r.only = schema
		r.byFingerprint[fingerprint] = schema
		r.versions = append(r.versions, schema)
	}
	if settings.ReaderSchema == "" {
		return r, nil
	}
	wanted, err := readSchema(settings.ReaderSchema)
	r.wanted = wanted
	return r, err
}

func readSchema(path string) (*avro.Schema, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read a schema: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, avro.MaxSchemaBytes+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read a schema: %w", err)
	}
	schema, err := avro.Compile(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return schema, nil
}

func (r *avroReader) read(ctx context.Context, record *kafka.Record, withAliases bool) (d value, err error) {
	writer, data, err := r.unframe(ctx, record)
	switch {
	case err != nil:
	case r.wanted == nil && !withAliases:
		d.avro = writer
	case r.wanted == nil && r.framing == config.RegistryFraming:
		d.avro, err = r.renames.apply(ctx, record.Topic, writer)
	default:
		d.avro = r.fitToFiles(writer)
	}
	if err != nil {
		return d, err
	}
	d.json, d.name, err = d.avro.AppendJSON(nil, data)
	return d, err
}

// fitToFiles applies the reader's schema or, if there is none, the aliases of all the writers'.
func (r *avroReader) fitToFiles(writer *avro.Schema) *avro.Schema {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.fitted[writer] != nil {
		return r.fitted[writer]
	}
	if r.fitted == nil || len(r.fitted) >= maxCached {
		r.fitted = map[*avro.Schema]*avro.Schema{}
	}
	if r.wanted != nil {
		r.fitted[writer] = writer.ReadAs(r.wanted)
	} else {
		r.fitted[writer] = writer.WithAliases(r.versions...)
	}
	return r.fitted[writer]
}

func (r *avroReader) unframe(ctx context.Context, record *kafka.Record) (*avro.Schema, []byte, error) {
	switch r.framing {
	case config.NoFraming:
		return r.only, record.Value, nil
	case config.SingleObject:
		const fingerprintBytes = 8
		rest, marked := bytes.CutPrefix(record.Value, []byte{0xc3, 0x01})
		if !marked || len(rest) < fingerprintBytes {
			return nil, nil, errors.New("the record does not begin as Avro's single-object encoding does")
		}
		fingerprint := binary.LittleEndian.Uint64(rest)
		if r.byFingerprint[fingerprint] == nil {
			return nil, nil, fmt.Errorf("none of the input's schemas has the fingerprint %016x", fingerprint)
		}
		return r.byFingerprint[fingerprint], rest[fingerprintBytes:], nil
	}
	f, err := unframe(ctx, r.registry, record.Value, record, valueIDHeader)
	if err != nil {
		return nil, nil, err
	}
	return f.schema.Avro, f.data, f.checkFormat(config.Avro)
}
