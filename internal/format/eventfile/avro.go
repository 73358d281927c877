package eventfile

import (
	"bufio"
	"os"

	"insitu/internal/format/avro"
)

// avroFile is an Avro container file, whose records stand in for lines.
type avroFile struct {
	container *avro.Container
	json      []byte
}

func (p *parser) openAvro(in *bufio.Reader) (objects, error) {
	container, err := avro.OpenContainer(in)
	if err != nil {
		return nil, err
	}
	if !p.options.untimed { // types are declared from the names as they are written
		container.Schema = container.Schema.WithAliases(p.avroVersions()...)
	}
	p.dialect.instants = container.Schema.IsInstant(p.options.Envelope.PathOf(p.options.TimeField))
	return &avroFile{container: container}, nil
}

func (a *avroFile) next() (object, error) {
	record, err := a.container.Next(a.json[:0])
	a.json = record.JSON
	return object{json: a.json, text: a.json, rejected: record.Rejected, line: int(record.Number), name: record.Name}, err
}

const maxAvroVersions = 100

// findAvroVersions returns the files' schemas that have aliases, which also say what an older file's fields are called now.
func (r *Reader) findAvroVersions() (versions []*avro.Schema) {
	seen := map[string]bool{}
	for i, input := range r.inputs {
		if !r.regular[i] || len(versions) == maxAvroVersions {
			continue
		}
		schema := avroSchemaOf(input.Path)
		if schema != nil && schema.HasAliases() && !seen[schema.Text()] {
			seen[schema.Text()] = true
			versions = append(versions, schema)
		}
	}
	return versions
}

// avroSchemaOf returns nil for any other file. What is wrong with one is reported when it is read.
func avroSchemaOf(path string) *avro.Schema {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	in, _, err := unpack(file)
	if err != nil {
		return nil
	}
	container, err := avro.OpenContainer(in)
	if err != nil {
		return nil
	}
	return container.Schema
}
