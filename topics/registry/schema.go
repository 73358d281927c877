package registry

import (
	"github.com/twmb/franz-go/pkg/sr"

	"insitu/internal/format/avro"
	"insitu/internal/format/jsonschema"
	"insitu/internal/format/protobuf"
)

// Schema is one of the three kinds that a registry keeps. The other two are nil.
type Schema struct {
	Avro     *avro.Schema
	Protobuf *protobuf.Schema
	JSON     *jsonschema.Schema
}

// named is a schema's text, and what another calls it.
type named struct{ Name, Text string }

func newSchema(found sr.Schema, references []named) (_ *Schema, err error) {
	s := &Schema{}
	switch found.Type {
	case sr.TypeProtobuf:
		s.Protobuf, err = protobuf.Compile(found.Schema, converted(references, func(r named) protobuf.File { return protobuf.File(r) })...)
	case sr.TypeJSON:
		s.JSON, err = jsonschema.New(found.Schema, converted(references, func(r named) jsonschema.File { return jsonschema.File(r) })...)
	default:
		s.Avro, err = avro.CompileAny(found.Schema, converted(references, func(r named) string { return r.Text })...)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

func converted[T any](references []named, convert func(named) T) (all []T) {
	for _, reference := range references {
		all = append(all, convert(reference))
	}
	return all
}
