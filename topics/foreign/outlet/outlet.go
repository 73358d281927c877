// Package outlet turns detections into the records of an output topic. It does no I/O.
package outlet

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/config"
	"insitu/internal/format/eventjson"
	"insitu/topics/kafka"
)

// Outlet writes the detections of one type to one output.
type Outlet struct {
	*config.Output
	// Subject and Schema are what must be registered for Avro, and are empty for JSON.
	Subject, Schema string
	avro            *avroWriter
}

// ByType returns the outlets of each type that a program publishes, and what the outputs ask for in vain.
func ByType(outputs []config.Output, program *ir.Program) (outlets map[string][]*Outlet, warnings []string, _ error) {
	outlets = map[string][]*Outlet{}
	for i := range outputs {
		output := &outputs[i]
		var taken []string
		schemas := map[string]*event.Schema{}
		for _, s := range program.Statements {
			if !s.Published || !output.Takes(s.Type) {
				continue
			}
			if first := schemas[s.Type]; first != nil {
				if output.Format == config.Avro && !slices.EqualFunc(first.Declared(), s.Schema.Declared(), sameColumn) {
					return nil, nil, fmt.Errorf("the output %s cannot take %s: two statements of that name have different columns; rename one", output.Topic, s.Type)
				}
				continue
			}
			schemas[s.Type] = s.Schema
			o, err := newOutlet(output, s.Type, s.Schema)
			if err != nil {
				return nil, nil, fmt.Errorf("the output %s cannot take %s: %w", output.Topic, s.Type, err)
			}
			taken = append(taken, s.Type)
			outlets[s.Type] = append(outlets[s.Type], o)
			if _, found := s.Schema.Slot(output.Key); !found && !slices.Contains([]string{"", eventjson.TypeKey, eventjson.IDKey, eventjson.TimeKey}, output.Key) {
				warnings = append(warnings, fmt.Sprintf("%s has no column %s, so its records in the output %s have no key", s.Type, output.Key, output.Topic))
			}
		}
		for _, name := range output.Statements {
			if !slices.Contains(taken, name) {
				warnings = append(warnings, fmt.Sprintf("the output %s lists %s, which the rules do not publish", output.Topic, name))
			}
		}
	}
	return outlets, warnings, nil
}

func sameColumn(a, b event.Field) bool { return a.Name == b.Name && a.Type.Same(b.Type) }

func newOutlet(output *config.Output, typeName string, schema *event.Schema) (o *Outlet, err error) {
	o = &Outlet{Output: output}
	if output.Format != config.Avro {
		return o, nil
	}
	if o.avro, err = newAvroWriter(typeName, schema); err != nil {
		return nil, err
	}
	// Confluent's TopicNameStrategy for one type, and its TopicRecordNameStrategy for several.
	o.Schema = o.avro.schema
	o.Subject = output.Topic + "-value"
	if len(output.Statements) != 1 {
		o.Subject = output.Topic + "-" + o.avro.name
	}
	return o, nil
}

// Record returns that of a detection, in the partition that Kafka's Java client gives its key, or else the first.
// If there is a withdrawal, the record is of that, with the detection's key.
func (o *Outlet) Record(detection, withdrawal []byte, schemaID, partitions int) (*kafka.Record, error) {
	record := &kafka.Record{Topic: o.Topic, Value: detection}
	if withdrawal != nil {
		record.Value = withdrawal
	}
	var err error
	if o.Key != "" {
		record.Key, err = keyOf(detection, o.Key)
		if record.Key != nil {
			record.Partition = int32(kgo.StickyKeyPartitioner(nil).ForTopic(o.Topic).Partition(record, partitions))
		}
	}
	if err != nil || o.avro == nil {
		return record, err
	}
	record.Value, err = new(sr.ConfluentHeader).AppendEncode(nil, schemaID, nil)
	if err == nil {
		record.Value, err = o.avro.append(record.Value, detection, withdrawal)
	}
	return record, err
}

// keyOf returns a string's text, any other value's JSON, and nil for a null.
func keyOf(detection []byte, column string) ([]byte, error) {
	members, err := eventjson.Split(nil, detection)
	for _, m := range members {
		if m.Key == column && string(m.Value) != "null" {
			text, _ := eventjson.Text(m.Value)
			return []byte(text), nil
		}
	}
	return nil, err
}
