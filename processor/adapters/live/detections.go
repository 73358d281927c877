package live

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"insitu/schemas/ledger"
	"insitu/schemas/wire"
	"insitu/topics/client"
	"insitu/topics/kafka"
)

// A place is a position in the detections at one site.
type place struct {
	// Site is empty in a position that was stored without one. That is in the first control site's topic.
	Site    string `json:"site"`
	TopicID []byte `json:"topic_id"`
	Offset  int64  `json:"offset"`
}

// A position is what a consumer or an output stores: a place for each site that has been the control site.
type position struct {
	place
	Later []place `json:"later,omitempty"`
}

func (p *position) at(site string) *place {
	if p.Site == site {
		return &p.place
	}
	i := slices.IndexFunc(p.Later, func(at place) bool { return at.Site == site })
	if i < 0 {
		i = len(p.Later)
		p.Later = append(p.Later, place{Site: site, Offset: kafka.Oldest})
	}
	return &p.Later[i]
}

// A feed follows the detections for a consumer or an output. It must be closed.
type feed struct {
	*adapter
	plans   *client.Follower
	batches chan batch
	stop    context.CancelFunc
	done    chan struct{}
	err     error // once it is done
}

// A batch is some detections, and the place after them.
type batch struct {
	records []*kafka.Record
	after   place
}

// openFeed goes on from a stored position, or else from the oldest detection, and returns that position.
func (a *adapter) openFeed(ctx context.Context, stored []byte) (*feed, position, error) {
	at := position{place: place{Offset: kafka.Oldest}}
	if len(stored) > 0 && json.Unmarshal(stored, &at) != nil {
		return nil, at, errors.New("the stored position is not a consumer's; give the adapter another name")
	}
	f := &feed{adapter: a, plans: a.deployment.FollowCopy(a.site), batches: make(chan batch), done: make(chan struct{})}
	l, err := f.plans.Await(ctx, func(l *ledger.Ledger) bool { return l.Live() != nil })
	if err != nil {
		f.plans.Close()
		return nil, at, err
	}
	if at.Site == "" {
		at.Site = l.Controls[0]
	}
	from := position{at.place, slices.Clone(at.Later)}
	ctx, f.stop = context.WithCancel(ctx)
	go func() {
		defer close(f.done)
		f.err = a.deployment.EachHolder(ctx, f.plans, func(ctx context.Context, site string) error {
			own := position{from.place, slices.Clone(from.Later)}
			return f.follow(ctx, *own.at(site))
		})
	}()
	return f, at, nil
}

func (f *feed) follow(ctx context.Context, at place) error {
	if f.role == wire.Output && !f.deployment.ShareBrokers(f.site, at.Site) { // it copies what is at its own site
		return nil
	}
	cluster := f.deployment.Cluster(at.Site)
	from := kafka.Position{Topic: f.deployment.Names.Detections(), TopicID: at.TopicID, Offset: at.Offset}
	if mayRead, err := f.mayRead(at.Site); !mayRead {
		return err
	}
	if err := f.probe(ctx, cluster, from); err != nil {
		return err
	}
	reader := cluster.NewReader(from)
	defer reader.Close()
	for {
		next, err := reader.Next(ctx)
		if errors.Is(err, kafka.ErrGone) {
			return fmt.Errorf("%w; to go on from the oldest detection that is left, delete the topic %s", err, f.topic)
		} else if err != nil {
			return err
		}
		select {
		case f.batches <- batch{next.Records, place{Site: at.Site, TopicID: next.Next.TopicID, Offset: next.Next.Offset}}:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// probe says why the control site's topic cannot be reached, which a reader would only wait out. An earlier one's holds up nothing.
func (f *feed) probe(ctx context.Context, cluster *kafka.Cluster, from kafka.Position) error {
	if l, _, _ := f.plans.Now(); f.role != wire.Output && !f.deployment.ShareBrokers(cluster.Site, l.Control) {
		return nil
	}
	defer f.awaits("the brokers of site " + cluster.Site)()
	span, err := cluster.Span(ctx, from.Topic, 0)
	switch {
	case err != nil:
		return fmt.Errorf("cannot read the detections at site %s: %w", cluster.Site, err)
	case from.Offset == span.End, from.Offset == kafka.Oldest && span.Offset == span.End:
		f.works()
	}
	return nil
}

func (f *feed) close() {
	f.stop()
	<-f.done
	f.plans.Close()
}

// next waits for more detections, and returns them with the place after them.
func (f *feed) next() ([]*kafka.Record, place, error) {
	select {
	case next := <-f.batches:
		return next.records, next.after, nil
	case <-f.done:
		return nil, place{}, f.err
	}
}

// mayRead passes over the detections that must stay at a former control site, and fails for those at the present one.
func (f *feed) mayRead(holder string) (bool, error) {
	l, _, _ := f.plans.Now() // a failure ends the feed
	err := f.deployment.CheckDetections(l, holder, f.site)
	if holder != l.Control {
		return err == nil, nil
	}
	return err == nil, err
}
