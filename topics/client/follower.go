package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"insitu/schemas/ledger"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// Follower keeps up with a topic of plans. It is safe for concurrent use.
type Follower struct {
	deployment *Deployment
	topic      string
	stop       context.CancelFunc
	done       chan struct{}

	mu      sync.Mutex
	ledger  *ledger.Ledger
	site    string         // where it reads
	at      kafka.Position // there, once that topic has given all of the ledger
	changed chan struct{}  // closed, and replaced, when any of these moves
	err     error
}

// FollowPlans follows the plans topic at the control site, and goes along when that moves. The follower must be closed.
func (d *Deployment) FollowPlans(control string) *Follower {
	return d.follow(control, d.Names.Plans(), (*Follower).followControl)
}

// FollowCopy follows a site's own copy of the plans topic. The follower must be closed.
func (d *Deployment) FollowCopy(site string) *Follower {
	return d.follow(site, d.Names.SitePlans(site), (*Follower).read)
}

func (d *Deployment) follow(site, topic string, run func(*Follower, context.Context) error) *Follower {
	ctx, stop := context.WithCancel(context.Background())
	f := &Follower{deployment: d, site: site, topic: topic, stop: stop, done: make(chan struct{}), ledger: &ledger.Ledger{}, changed: make(chan struct{})}
	go func() {
		defer close(f.done)
		err := run(f, ctx)
		f.publish(func() { f.err = err })
	}()
	return f
}

// Close ends the following.
func (f *Follower) Close() {
	f.stop()
	<-f.done
}

// A move is the error that ends the reading of a topic whose site no longer has the plans.
type move struct{ to string }

func (m move) Error() string { return "the control site is now " + m.to }

func (f *Follower) followControl(ctx context.Context) error {
	for {
		reading, end := context.WithCancelCause(ctx)
		var watching sync.WaitGroup
		watching.Go(func() { f.watchForHeir(reading, end) })
		err := f.read(reading)
		end(err)
		watching.Wait()
		moved, ok := errors.AsType[move](context.Cause(reading))
		if !ok && !errors.Is(err, kafka.ErrGone) { // a topic that has been restored is read again
			return err
		}
		f.publish(func() { f.site, f.at = cmp.Or(moved.to, f.site), kafka.Position{} })
	}
}

// watchForHeir asks the other sites while the control site is out of reach or dropped, since it could not tell of its heir.
func (f *Follower) watchForHeir(ctx context.Context, end context.CancelCauseFunc) {
	for kafka.Sleep(ctx, searchPatience) {
		own, site := f.position()
		if f.deployment.Cluster(site).Outage() == nil && !own.Lost.Has(site) {
			continue
		}
		patience, cancel := context.WithTimeout(ctx, 3*searchPatience)
		known, _ := f.deployment.KnownLedger(patience) // it is asked again
		cancel()
		if known != nil && known.Term > own.Term && known.Control != site {
			end(move{known.Control})
		}
	}
}

// read folds one topic from its beginning. Its ledger counts once it has all that is known.
func (f *Follower) read(ctx context.Context) error {
	d, l := f.deployment, &ledger.Ledger{}
	known, site := f.position()
	return follow(ctx, d.Cluster(site), kafka.Position{Topic: f.topic}, func(batch kafka.Batch) (err error) {
		for _, record := range batch.Records {
			if l, err = d.fold(l, record); err != nil {
				return err
			}
		}
		if l.Term < known.Term || l.Term == known.Term && len(l.Entries) < len(known.Entries) {
			return nil
		}
		// A topic has all earlier moves too. While a site is being dropped, its heir's topic still names it.
		hasMoved := f.topic == d.Names.Plans() && l.Term > known.Term && batch.Next.Offset >= batch.End && !l.Lost.Has(l.Control)
		if hasMoved && !d.ShareBrokers(site, l.Control) {
			f.publish(func() { f.ledger, f.site, f.at = l, l.Control, kafka.Position{} })
			return move{l.Control}
		}
		f.publish(func() { f.ledger, f.at = l, batch.Next })
		return nil
	})
}

func (f *Follower) position() (l *ledger.Ledger, site string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.ledger, f.site
}

func (f *Follower) publish(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	close(f.changed)
	f.changed = make(chan struct{})
}

// Fold adds a record of a plans topic to a ledger.
func Fold(l *ledger.Ledger, record *kafka.Record, log *slog.Logger) (*ledger.Ledger, error) {
	next, err := l.Read(record.Value)
	if errors.Is(err, wire.ErrFormat) {
		return l, kafka.Finalf("offset %d of %s: %w", record.Offset, record.Topic, err)
	} else if err != nil {
		log.Warn("ignoring a record that is no step of a plan", "topic", record.Topic, "offset", record.Offset, "cause", err)
	}
	return next, nil
}

// fold also learns the brokers of any new site, and the policy.
func (d *Deployment) fold(l *ledger.Ledger, record *kafka.Record) (*ledger.Ledger, error) {
	next, err := Fold(l, record, d.Log)
	if len(next.Versions) > len(l.Versions) {
		d.meet(next.Versions[len(l.Versions)].Plan)
	}
	d.noteLedger(next)
	return next, err
}

// Now returns the ledger as far as it has been read, a channel that is closed when there is more, and why no more will come.
func (f *Follower) Now() (*ledger.Ledger, <-chan struct{}, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.ledger, f.changed, f.err
}

// Await returns the ledger once it meets a condition.
func (f *Follower) Await(ctx context.Context, met func(*ledger.Ledger) bool) (*ledger.Ledger, error) {
	for {
		l, changed, err := f.Now()
		if err != nil || met(l) {
			return l, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			_, site := f.position()
			return l, errors.Join(ctx.Err(), f.deployment.Cluster(site).Outage())
		}
	}
}

// Sync returns the ledger with all that the topic has now.
func (f *Follower) Sync(ctx context.Context) (*ledger.Ledger, error) {
	for {
		_, site := f.position()
		span, err := awaitSpan(ctx, f.deployment.Cluster(site), f.topic)
		if err != nil {
			return nil, err
		}
		_, err = f.Await(ctx, func(*ledger.Ledger) bool {
			_, now := f.position()
			return now != site || f.hasRead(span.End)
		})
		if l, now := f.position(); err != nil || now == site {
			return l, err
		}
	}
}

// hasRead reports whether the topic has given all of the ledger, and all below an offset.
func (f *Follower) hasRead(offset int64) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.at.Offset >= offset && (f.at.Offset > 0 || len(f.ledger.Entries) == 0)
}

// Append writes an entry, and returns the ledger after it. That shows whether it had any effect.
func (f *Follower) Append(ctx context.Context, e ledger.Entry) (*ledger.Ledger, error) {
	// A new control site's topic takes an entry only once it has been given the past.
	if _, err := f.Await(ctx, func(*ledger.Ledger) bool { return f.hasRead(0) }); err != nil {
		return nil, err
	}
	l, site := f.position()
	e.Term = l.Term
	if e.Step != ledger.Raise && l.Live() != nil {
		needs := wire.Needs(ledger.Format.Append(nil, &e))
		if err := wire.CheckFormat("a change to the deployment", needs, l.WriteFormat()); err != nil {
			return nil, err
		}
	}
	if err := f.deployment.AppendEntry(ctx, site, e); err != nil {
		return nil, err
	}
	return f.Sync(ctx)
}

// AppendEntry writes an entry at the control site. It may be written twice, which does no harm.
func (d *Deployment) AppendEntry(ctx context.Context, control string, e ledger.Entry) error {
	e.Wall = time.Now().UnixMilli()
	record := ledger.Format.Append(nil, &e)
	if len(record) > wire.MaxRecordBytes {
		return kafka.Finalf("the plan, with its rules, is over the limit of %d MiB", wire.MaxRecordBytes>>20)
	}
	err := d.insist(ctx, control, d.Names.Plans(), record)
	if kafka.IsFinal(err) {
		return fmt.Errorf("the plan, with its rules, is too large: %w", err)
	}
	return err
}
