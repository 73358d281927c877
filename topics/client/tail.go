package client

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// Detection is a record of the detections topic.
type Detection struct {
	Time  int64
	Stamp []byte // sorts as one engine would have emitted
	JSON  []byte
	// Withdrawn is nil unless it is a withdrawal, and then the detection that no longer stands.
	Withdrawn []byte
}

// Tail says what to do with detections. Its functions are called one at a time.
type Tail struct {
	FromStart bool
	// Detected gets the detections as they come, which is not in stamp order.
	Detected func([]Detection) error
	// Complete, if set, is told that all detections within a mark have come, and says whether to stop.
	// It is also told the mark within which they are corrected for all late events.
	Complete func(mark, corrected int64) (stop bool, err error)
	// Awaited, unless it is 0, is a mark that Complete waits for. The sites are asked to send it as soon as they have it.
	Awaited int64
}

var errStop = errors.New("the tail is complete")

// A claim is a mark, and for each site that holds detections the offset below which those within it lie.
type claim struct {
	mark, corrected int64
	ends            map[string]int64
}

// A step is how far a site's detections have been read, and those that came last. The end of all is math.MaxInt64.
type step struct {
	site    string
	next    int64
	records []*kafka.Record
}

// A tailing is one call of Tail.
type tailing struct {
	*Deployment
	Tail
	plans  *Follower
	first  []string // the sites that held detections as it began
	steps  chan step
	claims chan claim
}

// Tail follows the detections until t stops it or ctx ends. If the control site moves, it reads both the old topic and the new.
func (d *Deployment) Tail(ctx context.Context, control string, t Tail) error {
	plans := d.FollowPlans(control)
	defer plans.Close()
	l, err := plans.Sync(ctx)
	if err != nil {
		return err
	}
	r := &tailing{Deployment: d, Tail: t, plans: plans, first: d.Holders(l), steps: make(chan step), claims: make(chan claim)}
	group, all := errgroup.WithContext(ctx)
	group.Go(func() error {
		return d.EachHolder(all, plans, func(ctx context.Context, site string) error {
			err := r.followSite(ctx, site)
			if ctx.Err() != nil { // the site is gone, and no claim is to wait for it
				return send(all, r.steps, step{site: site, next: math.MaxInt64})
			}
			return err
		})
	})
	group.Go(func() error { return r.run(all) })
	if t.Awaited != 0 {
		group.Go(func() error { return r.askForMark(all) })
	}
	if err := group.Wait(); !errors.Is(err, errStop) {
		return err
	}
	return nil
}

// askInterval is how often a tail repeats its ask, which may have been lost, or made of a version that is over.
const askInterval = 5 * time.Second

func (r *tailing) askForMark(ctx context.Context) error {
	pause := time.Until(time.UnixMilli(r.Awaited)) // no site has it sooner
	for kafka.Sleep(ctx, pause) {
		pause = askInterval
		l, _, _ := r.plans.Now() // a failure ends the tail
		patience, cancel := context.WithTimeout(ctx, askInterval)
		err := r.AskForMarks(patience, l, r.Awaited, r.Awaited)
		cancel()
		if err != nil && ctx.Err() == nil {
			r.Log.Debug("cannot ask for the mark, so it may take longer", "cause", err)
		}
	}
	return ctx.Err()
}

func (r *tailing) followSite(ctx context.Context, site string) error {
	l, _, _ := r.plans.Now() // a failure ends the tail
	if err := r.CheckDetections(l, site, r.Here()); err != nil {
		return err
	}
	span, err := awaitSpan(ctx, r.Cluster(site), r.Names.Detections())
	if err != nil {
		return err
	}
	if !r.FromStart && slices.Contains(r.first, site) {
		span.Offset = span.End
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		if err := send(ctx, r.steps, step{site: site, next: span.Offset}); err != nil {
			return err
		}
		return follow(ctx, r.Cluster(site), span.Position, func(batch kafka.Batch) error {
			return send(ctx, r.steps, step{site, batch.Next.Offset, batch.Records})
		})
	})
	if r.Complete != nil {
		group.Go(func() error { return r.followClaims(ctx, site) })
	}
	return group.Wait()
}

func (r *tailing) run(ctx context.Context) error {
	read := map[string]int64{}
	open, next := claim{}, r.claims
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case open = <-next:
			next = nil // one claim at a time
		case s := <-r.steps:
			if err := r.pass(s.records); err != nil {
				return err
			}
			read[s.site] = s.next
		}
		if next != nil || !open.isMet(read) {
			continue
		}
		if stop, err := r.Complete(open.mark, open.corrected); err != nil {
			return err
		} else if stop {
			return errStop
		}
		next = r.claims
	}
}

func (c *claim) isMet(read map[string]int64) bool {
	for site, end := range c.ends {
		if read[site] < end {
			return false
		}
	}
	return true
}

func (t *Tail) pass(records []*kafka.Record) error {
	if len(records) == 0 {
		return nil
	}
	detections := make([]Detection, len(records))
	for i, record := range records {
		var err error
		if detections[i], err = detectionOf(record); err != nil {
			return err
		}
	}
	return t.Detected(detections)
}

func detectionOf(record *kafka.Record) (Detection, error) {
	stamp := kafka.HeaderOf(record, wire.StampHeader)
	time, err := wire.StampTime(stamp)
	if err != nil {
		return Detection{}, fmt.Errorf("offset %d of %s has no header %s, so this insitu did not write it", record.Offset, record.Topic, wire.StampHeader)
	}
	return Detection{Time: time, Stamp: stamp, JSON: record.Value, Withdrawn: kafka.HeaderOf(record, wire.WithdrawnHeader)}, nil
}

// followClaims pairs each mark with the detections' high watermark, taken after
// it. A commit reaches the two topics at different moments, but its records are below that.
func (r *tailing) followClaims(ctx context.Context, site string) error {
	cluster := r.Cluster(site)
	span, err := awaitSpan(ctx, cluster, r.Names.Progress())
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
		ends, err := r.ends(ctx)
		if err != nil {
			return err
		}
		return send(ctx, r.claims, claim{progress.Mark, wire.CorrectedBy(progress.Mark, progress.Arrears), ends})
	})
}

// ends returns the high watermarks of the detections, at each site that is not gone.
func (r *tailing) ends(ctx context.Context) (map[string]int64, error) {
	l, _, _ := r.plans.Now() // a failure ends the tail
	ends := map[string]int64{}
	for _, site := range r.Holders(l) {
		cluster := r.Cluster(site)
		err := cluster.Retry(ctx, func() error {
			if l, _, _ := r.plans.Now(); r.isGone(l, site) {
				return nil
			}
			span, err := cluster.Span(ctx, r.Names.Detections(), 0)
			ends[site] = span.End
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return ends, nil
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
