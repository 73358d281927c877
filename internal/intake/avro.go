package intake

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/twmb/franz-go/pkg/sr"

	"insitu/internal/avroin"
	"insitu/internal/config"
	"insitu/internal/registry"
)

// An avroReader finds the schema that each record was written with.
type avroReader struct {
	framing       string
	registry      *registry.Client
	only          *avroin.Schema
	byFingerprint map[uint64]*avroin.Schema
	wanted        *shape // of the reader's schema, or nil
}

type datum struct {
	json   []byte
	name   string // of its record
	schema *avroin.Schema
}

func newAvroReader(settings *config.Records, schemas *registry.Client) (*avroReader, error) {
	r := &avroReader{framing: settings.Framing, registry: schemas, byFingerprint: map[uint64]*avroin.Schema{}}
	for _, path := range settings.Schemas {
		_, schema, err := readSchema(path)
		if err != nil {
			return nil, err
		}
		fingerprint, err := schema.Fingerprint()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		r.only, r.byFingerprint[fingerprint] = schema, schema
	}
	if settings.ReaderSchema == "" {
		return r, nil
	}
	text, _, err := readSchema(settings.ReaderSchema)
	if err == nil {
		r.wanted, err = parseShape(text)
	}
	return r, err
}

func readSchema(path string) ([]byte, *avroin.Schema, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read a schema: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, avroin.MaxSchemaBytes+1))
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read a schema: %w", err)
	}
	schema, err := avroin.Compile(string(text))
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, schema, nil
}

func (r *avroReader) read(ctx context.Context, record []byte) (d datum, err error) {
	if d.schema, record, err = r.unframe(ctx, record); err != nil {
		return d, err
	}
	if d.json, d.name, err = d.schema.AppendJSON(nil, record); err != nil || r.wanted == nil {
		return d, err
	}
	if r.wanted.isCalled(d.name) { // a topic may hold other records too
		d.name = r.wanted.names[0]
		d.json, err = r.wanted.fit(d.json)
	}
	return d, err
}

func (r *avroReader) unframe(ctx context.Context, record []byte) (*avroin.Schema, []byte, error) {
	switch r.framing {
	case config.NoFraming:
		return r.only, record, nil
	case config.SingleObject:
		const fingerprintBytes = 8
		rest, marked := bytes.CutPrefix(record, []byte{0xc3, 0x01})
		if !marked || len(rest) < fingerprintBytes {
			return nil, nil, errors.New("the record does not begin as Avro's single-object encoding does")
		}
		fingerprint := binary.LittleEndian.Uint64(rest)
		if r.byFingerprint[fingerprint] == nil {
			return nil, nil, fmt.Errorf("none of the input's schemas has the fingerprint %016x", fingerprint)
		}
		return r.byFingerprint[fingerprint], rest[fingerprintBytes:], nil
	}
	id, rest, err := new(sr.ConfluentHeader).DecodeID(record)
	if err != nil || id != int(int32(id)) {
		return nil, nil, errors.New("the record does not begin with a zero byte and a registry's schema id")
	}
	schema, err := r.registry.Schema(ctx, id)
	return schema, rest, err
}
