package connector

import (
	"bufio"

	"insitu/internal/avroin"
)

// avroFile is an Avro container file, whose records stand in for lines.
type avroFile struct {
	container *avroin.Container
	json      []byte
}

func (p *parser) openAvro(in *bufio.Reader) (objects, error) {
	container, err := avroin.OpenContainer(in)
	if err != nil {
		return nil, err
	}
	p.dialect.instants = container.Schema.IsInstant(p.options.TimeField)
	return &avroFile{container: container}, nil
}

func (a *avroFile) next() (object, error) {
	record, err := a.container.Next(a.json[:0])
	a.json = record.JSON
	return object{json: a.json, text: a.json, rejected: record.Rejected, line: int(record.Number), name: record.Name}, err
}
