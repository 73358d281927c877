package live

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"insitu/internal/config"
	"insitu/internal/eventjson"
	"insitu/internal/kafka"
)

// saveInterval bounds the work that a crash makes a consumer repeat.
const saveInterval = time.Second

// A renderer returns what a consumer sends for a detection, or nil for one that it does not take.
type renderer func(detection []byte) ([]byte, error)

// A sink has a detection for good once it has been delivered and flushed.
type sink interface {
	deliver(ctx context.Context, id string, body []byte) error
	flush() error
	io.Closer
}

// A refusal is a sink's verdict on one detection, which trying again would not change.
type refusal struct{ error }

type consumer struct {
	*adapter
	render renderer
}

// ofTypes passes on the detections of some types as they are, or all if none is listed.
func ofTypes(types []string) renderer {
	return func(detection []byte) ([]byte, error) {
		header, err := eventjson.ReadHeader(detection)
		if err != nil || types != nil && !slices.Contains(types, header.Type) {
			return nil, err
		}
		return detection, nil
	}
}

func (s *Set) addConsumer(settings *config.Adapter, render renderer) error {
	a, err := s.newAdapter(settings)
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
			return (&delivery{consumer: c, to: to, own: own}).run(ctx)
		})
	})
	return nil
}

type detectionsPosition struct {
	TopicID []byte `json:"topic_id"`
	Offset  int64  `json:"offset"`
}

// A delivery is one run of a consumer. It only reads the detections, so however slow it is, it holds up none.
type delivery struct {
	*consumer
	to      sink
	own     *store
	at      detectionsPosition // after all that has been delivered
	letters []*kafka.Record
	unsaved bool
	savedAt time.Time
}

func (d *delivery) run(ctx context.Context) error {
	d.at, d.savedAt = detectionsPosition{Offset: kafka.Oldest}, time.Now()
	if len(d.own.position) > 0 && json.Unmarshal(d.own.position, &d.at) != nil {
		return errors.New("the stored position is not a consumer's; give the adapter another name")
	}
	control, err := d.control(ctx)
	if err != nil {
		return err
	}
	reader := d.deployment.Cluster(control).NewReader(kafka.Position{Topic: d.deployment.Names.Detections(), TopicID: d.at.TopicID, Offset: d.at.Offset})
	defer reader.Close()
	for {
		batch, err := reader.Next(ctx)
		if errors.Is(err, kafka.ErrGone) {
			return fmt.Errorf("%w; to go on from the oldest detection that is left, give the consumer another name", err)
		} else if err != nil {
			return err
		}
		if err := errors.Join(d.take(ctx, &batch), d.save(ctx)); err != nil {
			return err
		}
	}
}

func (d *delivery) control(ctx context.Context) (string, error) {
	if control := d.deployment.Config.Control; control != "" {
		return control, nil
	}
	versions, err := d.deployment.AwaitLedger(ctx)
	if versions == nil {
		return "", errors.Join(err, ctx.Err())
	}
	return versions.Live().Control, nil
}

func (d *delivery) take(ctx context.Context, batch *kafka.Batch) error {
	for _, record := range batch.Records {
		body, refused := d.render(record.Value)
		if body != nil {
			err := d.retry(ctx, firstRetry, func() error {
				err := d.to.deliver(ctx, idOf(record.Value), body)
				if _, final := errors.AsType[refusal](err); final {
					refused, err = err, nil
				}
				return err
			})
			if err != nil {
				return err
			}
		}
		if refused != nil {
			d.letters = append(d.letters, d.own.letter(record.Value, fmt.Errorf("the consumer %s cannot deliver the detection: %w", d.Name, refused)))
		}
		if d.at, d.unsaved = (detectionsPosition{batch.Next.TopicID, record.Offset + 1}), true; time.Since(d.savedAt) < saveInterval {
			continue
		}
		if err := d.save(ctx); err != nil {
			return err
		}
	}
	// A position before the transaction's marker would be gone once retention had taken the last detection.
	if batch.Next.Offset > d.at.Offset {
		d.at, d.unsaved = detectionsPosition{batch.Next.TopicID, batch.Next.Offset}, true
	}
	return nil
}

func (d *delivery) save(ctx context.Context) error {
	if !d.unsaved {
		return nil
	}
	letters := d.letters
	d.letters, d.unsaved, d.savedAt = nil, false, time.Now()
	position, err := json.Marshal(d.at)
	if err := errors.Join(err, d.to.flush()); err != nil {
		return err
	}
	return d.own.commit(ctx, letters, position)
}

func idOf(detection []byte) string {
	members, _ := eventjson.Split(nil, detection) // it has been rendered
	for _, m := range members {
		if m.Key == eventjson.IDKey {
			id, _ := m.Text()
			return id
		}
	}
	return ""
}
