package deployment

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"insitu/internal/kafka"
	"insitu/internal/wire"
)

// Detection is a record of the detections topic.
type Detection struct {
	Time  int64
	Stamp []byte // sorts as one engine would have emitted
	JSON  []byte
}

// Tail says what to do with detections. Its functions are called one at a time.
type Tail struct {
	FromStart bool
	// Detected gets the detections as they come, which is not in stamp order.
	Detected func([]Detection) error
	// Complete, if set, is told that all detections within a mark have come, and says whether to stop.
	Complete func(mark int64) (stop bool, err error)
}

var errStop = errors.New("the tail is complete")

// A claim is a mark, and the offset below which all of its detections lie.
type claim struct{ mark, end int64 }

// Tail follows the detections at the control site until t stops it or ctx ends.
func (d *Deployment) Tail(ctx context.Context, control string, t Tail) error {
	cluster := d.Cluster(control)
	span, err := awaitSpan(ctx, cluster, d.Names.Detections())
	if err != nil {
		return err
	}
	if !t.FromStart {
		span.Offset = span.End
	}
	group, ctx := errgroup.WithContext(ctx)
	batches, claims := make(chan kafka.Batch), make(chan claim)
	group.Go(func() error {
		return follow(ctx, cluster, span.Position, func(batch kafka.Batch) error { return send(ctx, batches, batch) })
	})
	if t.Complete != nil {
		group.Go(func() error { return d.followClaims(ctx, cluster, claims) })
	}
	group.Go(func() error { return t.run(ctx, span.Offset, batches, claims) })
	if err := group.Wait(); !errors.Is(err, errStop) {
		return err
	}
	return nil
}

func (t *Tail) run(ctx context.Context, offset int64, batches <-chan kafka.Batch, claims <-chan claim) error {
	open, next := claim{}, claims
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case open = <-next:
			next = nil // one claim at a time
		case batch := <-batches:
			if err := t.pass(batch.Records); err != nil {
				return err
			}
			offset = batch.Next.Offset
		}
		if next != nil || offset < open.end {
			continue
		}
		if stop, err := t.Complete(open.mark); err != nil {
			return err
		} else if stop {
			return errStop
		}
		next = claims
	}
}

func (t *Tail) pass(records []*kafka.Record) error {
	detections := make([]Detection, len(records))
	for i, record := range records {
		detection := &detections[i]
		for _, header := range record.Headers {
			if header.Key == wire.StampHeader {
				detection.Stamp = header.Value
			}
		}
		var err error
		if detection.Time, err = wire.StampTime(detection.Stamp); err != nil {
			return fmt.Errorf("offset %d of %s has no header %s, so this insitu did not write it", record.Offset, record.Topic, wire.StampHeader)
		}
		detection.JSON = record.Value
	}
	return t.Detected(detections)
}

// followClaims pairs each mark with the detections' high watermark, taken after
// it. A commit reaches the two topics at different moments, but its records are below that.
func (d *Deployment) followClaims(ctx context.Context, cluster *kafka.Cluster, claims chan<- claim) error {
	span, err := awaitSpan(ctx, cluster, d.Names.Progress())
	if err != nil {
		return err
	}
	return follow(ctx, cluster, span.Last(recentOffsets).Position, func(batch kafka.Batch) error {
		if len(batch.Records) == 0 {
			return nil
		}
		progress, err := wire.ProgressFormat.Decode(batch.Records[len(batch.Records)-1].Value)
		if err != nil {
			return fmt.Errorf("%s: %w", span.Topic, err)
		}
		detections, err := awaitSpan(ctx, cluster, d.Names.Detections())
		if err != nil {
			return err
		}
		return send(ctx, claims, claim{progress.Mark, detections.End})
	})
}

func awaitSpan(ctx context.Context, cluster *kafka.Cluster, topic string) (span kafka.Span, err error) {
	err = cluster.Retry(ctx, func() error {
		span, err = cluster.Span(ctx, topic, 0)
		return err
	})
	return span, err
}

func follow(ctx context.Context, cluster *kafka.Cluster, from kafka.Position, visit func(kafka.Batch) error) error {
	reader := cluster.NewReader(from)
	defer reader.Close()
	for {
		batch, err := reader.Next(ctx)
		if err == nil {
			err = visit(batch)
		}
		if err != nil {
			return err
		}
	}
}

func send[T any](ctx context.Context, to chan<- T, value T) error {
	select {
	case to <- value:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
