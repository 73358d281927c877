package live

import (
	"cmp"
	"context"
	"io"
	"slices"

	"insitu/internal/config"
	"insitu/internal/format/eventjson"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// A renderer returns what a consumer sends for a detection, or nil for one that it does not take.
// If it gets a withdrawal too, it returns what says that the detection no longer stands.
type renderer func(detection, withdrawal []byte) ([]byte, error)

// partsOf returns the detection that a record is or withdraws, and in that case the withdrawal.
func partsOf(record *kafka.Record) (detection, withdrawal []byte) {
	withdrawn := kafka.HeaderOf(record, wire.WithdrawnHeader)
	if withdrawn != nil {
		return withdrawn, record.Value
	}
	return record.Value, nil
}

// A sink has a detection for good once it has been delivered and flushed.
type sink interface {
	deliver(ctx context.Context, id string, body []byte) error
	flush() error
	io.Closer
}

type consumer struct {
	*adapter
	render renderer
}

// ofTypes passes on the detections of some types as they are, or all if none is listed.
func ofTypes(types []string) renderer {
	return func(detection, withdrawal []byte) ([]byte, error) {
		header, err := eventjson.ReadHeader(detection)
		if err != nil || types != nil && !slices.Contains(types, header.Type) {
			return nil, err
		}
		if withdrawal != nil {
			return withdrawal, nil
		}
		return detection, nil
	}
}

func (s *Set) addConsumer(settings *config.Adapter, render renderer) error {
	a, err := s.newAdapter(wire.Consumer, settings)
	if err != nil {
		return err
	}
	c := &consumer{a, render}
	var open func() (sink, error)
	switch c.Kind {
	case config.FileKind:
		open = func() (sink, error) { return openFileSink(c.Path) }
	case config.RESTKind:
		open = func() (sink, error) { return restSink{newRESTClient(a)}, nil }
	default:
		if open, err = customSink(a); err != nil {
			return err
		}
	}
	s.runs = append(s.runs, func(ctx context.Context) error {
		return c.lead(ctx, func(ctx context.Context, own *store) error {
			to, err := open()
			if err != nil {
				return err
			}
			defer to.Close()
			return deliver(ctx, own, sending{c, to})
		})
	})
	return nil
}

// A sending is a consumer with its sink open.
type sending struct {
	*consumer
	to sink
}

func (s sending) take(ctx context.Context, detection *kafka.Record) error {
	body, err := s.render(partsOf(detection))
	if err != nil {
		return refusal{err}
	}
	if body == nil {
		return nil
	}
	var refused error
	err = s.retry(ctx, firstRetry, slowestRetry, func() error {
		defer s.awaits("an answer")()
		err := s.to.deliver(ctx, eventjson.IDOf(detection.Value), body)
		if isRefusal(err) {
			refused = err
			return nil
		}
		return err
	})
	if err != nil || refused != nil {
		return cmp.Or(err, refused)
	}
	s.recovers()
	return nil
}

func (s sending) flush() ([]*kafka.Record, error) { return nil, s.to.flush() }
