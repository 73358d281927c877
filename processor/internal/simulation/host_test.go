package simulation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"insitu/internal/base/event"
	"insitu/internal/config"
	"insitu/processor/internal/task"
	"insitu/schemas/ledger"
	"insitu/schemas/wire"
	"insitu/topics/foreign/intake"
	"insitu/topics/kafka"
)

// A process is the task.Host of its tasks.
var _ task.Host = (*process)(nil)

const homeDelay, wanDelay = 30 * time.Millisecond, 300 * time.Millisecond

var (
	errDead    = errors.New("the process is dead")
	errNoReply = errors.New("the reply was lost")
)

func (p *process) Now() time.Time      { return p.world.wall() }
func (p *process) Outage(string) error { return nil }

func (p *process) LastUnreachable(string) time.Time { return time.Time{} }

func (p *process) Shortcuts() *task.Shortcuts { return &p.shortcuts }

// await reports why it returned before the time or the condition.
func (p *process) await(ctx context.Context, until time.Duration, ready func() bool) error {
	if !p.world.wait(until, func() bool { return ctx.Err() != nil || ready != nil && ready() }) {
		return errDead
	}
	return ctx.Err()
}

func (p *process) Sleep(ctx context.Context, pause time.Duration) bool {
	return p.await(ctx, p.world.now+pause, nil) == nil
}

// travel is the way of a request to the site's brokers, or of its reply.
func (p *process) travel(ctx context.Context) error {
	return p.await(ctx, p.world.now+p.world.upTo(homeDelay), nil)
}

func (p *process) Spans(ctx context.Context, topics ...string) (spans []kafka.Span, _ error) {
	if err := p.travel(ctx); err != nil {
		return nil, err
	}
	for _, topic := range slices.Sorted(slices.Values(topics)) {
		if p.site.topics[topic] == nil {
			return nil, fmt.Errorf("%s: %w", topic, kafka.ErrNoTopic)
		}
		for i := range p.site.topics[topic] {
			span, _ := p.site.span(topic, int32(i)) // it is there
			spans = append(spans, span)
		}
	}
	return spans, nil
}

func (p *process) Span(ctx context.Context, site, topic string, partition int32) (kafka.Span, error) {
	there := p.world.sites[site]
	if err := p.travel(ctx); err != nil {
		return kafka.Span{}, err
	} else if !p.world.linked(p.site, there) {
		return kafka.Span{}, errNoReply
	}
	return there.span(topic, partition)
}

// Delivered is now and then the mark that the control site has.
func (p *process) Delivered() int64 {
	if w := p.world; w.chance(20) && w.linked(p.site, w.control) {
		return w.complete(w.control)
	}
	return event.NoMark
}

func (p *process) Read(ctx context.Context, span kafka.Span, visit func(*kafka.Record) error) error {
	for span.Offset < span.End {
		if err := cmp.Or(p.travel(ctx), p.await(ctx, never, func() bool { return p.site.partition(span.Topic, span.Partition).readable(span.Position) })); err != nil {
			return err
		}
		batch, err := p.site.fetch(span.Position, 1+p.world.random.IntN(200))
		for i := 0; err == nil && i < len(batch.Records); i++ {
			err = visit(batch.Records[i])
		}
		if span.Position = batch.Next; err != nil {
			return err
		}
	}
	return nil
}

func (p *process) Trim(ctx context.Context, at kafka.Position) error {
	err := p.travel(ctx)
	if partition := p.site.partition(at.Topic, at.Partition); err == nil && partition != nil {
		partition.start = max(partition.start, at.Offset)
	}
	return err
}

func (p *process) Seek(ctx context.Context, from int64) (kafka.Position, error) {
	at, err := kafka.Position{Topic: p.world.names.Log(p.site.name)}, p.travel(ctx)
	trimmed := p.site.partition(at.Topic, 0).start > 0
	for _, record := range p.site.all(at.Topic) {
		if block, _ := wire.DecodeBlock(record.Value); block.Mark < from { // the source finds any damage
			at.Offset = record.Offset + 1
		}
	}
	if trimmed && at.Offset == 0 {
		return at, kafka.Finalf("retention has taken some of %s", at.Topic)
	}
	return at, err
}

// errNotSimulated fails a run that comes to need what only patterns of topics need.
var errNotSimulated = kafka.Finalf("the simulation has no patterns among its inputs")

func (*process) Topics(context.Context) (map[string]int, error) { return nil, errNotSimulated }

// OffsetAt knows no timestamps, so it takes all records to be new.
func (p *process) OffsetAt(_ context.Context, topic string, partition int32, _ int64) (int64, error) {
	return p.site.partition(topic, partition).start, nil
}

func (*process) Convert(ctx context.Context, input *config.Input, record *kafka.Record) ([]intake.Event, error) {
	converter, err := intake.New(input.Records, nil, nil)
	if err != nil {
		return nil, err
	}
	return converter.Convert(ctx, record)
}

func (p *process) Ledger() *ledger.Ledger { return p.plans.Ledger }

func (p *process) SyncLedger(ctx context.Context) (*ledger.Ledger, error) {
	end := p.site.partition(p.plans.at.Topic, 0).end()
	err := p.await(ctx, never, func() bool { return p.plans.at.Offset >= end })
	return p.plans.Ledger, err
}

func (p *process) Suggest(_ context.Context, control string, e ledger.Entry) {
	p.world.spawn(p.life, func() {
		if p.world.sleep(p.world.upTo(wanDelay)) && p.world.linked(p.site, p.world.sites[control]) {
			p.world.recordIn(e.Term, e)
		}
	})
}

type writer struct {
	*process
	producer *producer
	epoch    int
	// unfinished is set while it has committed a part of a checkpoint.
	unfinished bool
}

func (p *process) Fence(ctx context.Context, id string, _ bool) (task.Writer, error) {
	if err := p.travel(ctx); err != nil {
		return nil, err
	}
	producer := p.site.fence(id)
	return &writer{process: p, producer: producer, epoch: producer.epoch}, p.travel(ctx)
}

func (w *writer) Close() {
	if w.unfinished && w.world.stormy {
		w.world.seen["a crash in a checkpoint"]++
	}
}

// Commit goes on after ctx has ended, as that of a process which is told to stop does.
func (w *writer) Commit(ctx context.Context, records []*kafka.Record) error {
	ctx, world, t := context.WithoutCancel(ctx), w.world, &transaction{}
	request := func() error {
		switch err := w.travel(ctx); {
		case err != nil:
			return err
		case w.producer.epoch != w.epoch:
			world.seen["a zombie's write"]++
			return errFenced
		}
		return nil
	}
	for i, record := range records {
		if i == 0 || record.Topic != records[i-1].Topic {
			if err := request(); err != nil {
				return err
			}
		}
		if i == 0 {
			w.producer.settle()
			w.producer.last = t
		}
		if err := w.site.append(record, t); err != nil {
			return err
		}
	}
	if err := request(); err != nil {
		return err
	}
	lost := world.stormy && world.chance(60)
	if t.committed = !lost || world.chance(2); t.committed {
		world.spawn(&w.site.life, func() {
			for more := true; more && world.sleep(world.upTo(homeDelay)); {
				more = t.mark(world.random.IntN(100))
			}
		})
	}
	if t.committed {
		w.noteCheckpoint(records)
	}
	if lost {
		world.seen["a lost reply"]++
		return errNoReply
	}
	return w.travel(ctx)
}

type fetcher struct {
	*process
	ctx      context.Context
	followed []*followed
	woken    bool
}

type followed struct {
	index      int
	from       *site
	at         kafka.Position
	asked      bool
	*partition // nil until it exists
}

func (p *process) NewFetcher(ctx context.Context) task.Fetcher { return &fetcher{process: p, ctx: ctx} }

func (f *fetcher) Follow(index int, site string, from kafka.Position) {
	again := func(own *followed) bool {
		return own.at.Topic == from.Topic && own.at.Partition == from.Partition && own.at.Offset < from.Offset
	}
	if slices.ContainsFunc(f.followed, again) {
		f.world.seen["a return from a shortcut"]++
	}
	f.followed = append(f.followed, &followed{index, f.world.sites[cmp.Or(site, f.world.control.name)], from, true, nil})
}

func (f *fetcher) find(index int) *followed {
	return f.followed[slices.IndexFunc(f.followed, func(own *followed) bool { return own.index == index })]
}

func (f *fetcher) More(index int) { f.find(index).asked = true }
func (f *fetcher) Drop(index int) { f.find(index).asked = false }
func (*fetcher) Close()           {}

func (f *fetcher) Wake() {
	f.woken = true
}

func (f *fetcher) due(own *followed) bool {
	if own.partition == nil || own.removed {
		own.partition = own.from.partition(own.at.Topic, own.at.Partition)
		f.world.noteFetch(own.from, f.site, own.at, own.partition)
	}
	return own.asked && own.readable(own.at) && f.world.linked(f.site, own.from)
}

func (f *fetcher) Next(deadline time.Time) (*task.Arrival, error) {
	w := f.world
	if err := f.await(f.ctx, max(w.now+1, deadline.Sub(w.epoch)), func() bool { return f.woken || slices.ContainsFunc(f.followed, f.due) }); err != nil {
		return nil, err
	}
	f.woken = false
	due := slices.DeleteFunc(slices.Clone(f.followed), func(own *followed) bool { return !f.due(own) })
	if len(due) == 0 {
		return nil, nil
	}
	own, delay := due[w.random.IntN(len(due))], homeDelay
	batch, err := own.from.fetch(own.at, 1+w.random.IntN(40))
	if own.at, own.asked = batch.Next, false; own.from != f.site {
		delay = wanDelay / 4
	}
	if err := f.await(f.ctx, w.now+w.upTo(delay), nil); err != nil {
		return nil, err
	}
	return &task.Arrival{Batch: batch, Index: own.index, Err: err}, nil
}
