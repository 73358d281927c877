package task

import (
	"context"
	"fmt"

	"insitu/internal/eventjson"
	"insitu/internal/kafka"
	"insitu/internal/outlet"
	"insitu/internal/wire"
	"insitu/processor/internal/fragment"
)

// outputs is what a delivery keeps on the configuration's outputs.
type outputs struct {
	outlets map[string][]*outlet.Outlet // by the type of a detection
	topics  map[string]OutputTopic
}

func (s *sharding) openOutputs() error {
	outlets, warnings, err := outlet.ByType(s.Config.Outputs, s.Plan.Program)
	if err != nil {
		return kafka.Finalf("%w", err)
	}
	for _, warning := range warnings {
		s.log.Warn(warning)
	}
	s.outputs = outputs{outlets, map[string]OutputTopic{}}
	return nil
}

// appendOutputs adds the outputs' records to the transaction that delivers the detections, so each is written once.
func (s *sharding) appendOutputs(ctx context.Context, records []*kafka.Record, detections []fragment.Detection) ([]*kafka.Record, error) {
	for i := 0; i < len(detections) && len(s.outlets) > 0; i++ {
		header, err := eventjson.ReadHeader(detections[i].JSON)
		if err != nil {
			return nil, kafka.Finalf("a detection cannot be read: %w", err)
		}
		for _, o := range s.outlets[header.Type] {
			record, err := s.outputRecord(ctx, o, detections[i].JSON)
			if err != nil {
				return nil, fmt.Errorf("cannot write the output %s: %w", o.Topic, err)
			}
			records = append(records, record)
		}
	}
	return records, nil
}

// outputRecord returns a dead letter for a detection that the topic can never take, which would hold up all others.
func (s *sharding) outputRecord(ctx context.Context, o *outlet.Outlet, detection []byte) (_ *kafka.Record, err error) {
	topic, known := s.topics[o.Topic]
	if !known {
		if topic, err = s.OpenOutput(ctx, o.Topic); err != nil {
			return nil, err
		}
		s.topics[o.Topic] = topic
	}
	var id int
	if o.Schema != "" {
		if id, err = s.Register(ctx, o.Subject, o.Schema); err != nil {
			return nil, err
		}
	}
	record, err := o.Record(detection, id, topic.Partitions)
	if err == nil && len(record.Key)+len(record.Value) > topic.MaxRecordBytes {
		err = fmt.Errorf("it is over the %d bytes that the topic's max.message.bytes allows", topic.MaxRecordBytes)
	}
	if err != nil {
		origin := wire.Origin{Input: wire.Input{Topic: s.Names.Detections()}, Offset: -1}
		letter := wire.EncodeLetter(s.Site, origin, detection, fmt.Errorf("the output %s cannot take the detection: %w", o.Topic, err))
		return &kafka.Record{Topic: s.Names.Dead(s.Site), Value: letter}, nil
	}
	return record, nil
}
