package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// A large fetch lets a backlog cross a slow link in few round trips. From a broker nearby it would only take memory.
	farFetchBytes, nearFetchBytes = 4 << 20, 256 << 10
	// A broker sends a batch over the limit only for the first partition of a fetch. So that all move together,
	// a fetch of several leaves each room for the largest batch that Kafka takes by default.
	sharedFetchBytes = 1<<20 + 1<<10
	// responseBytes bounds a fetch of many partitions. The brokers give each its turn.
	responseBytes = 16 << 20
	// sharedWait is how long a fetch of several partitions waits for records. One that was held back can only join the next.
	sharedWait = 100 * time.Millisecond
	// seekInterval is how often a topic that is missing is looked for, while others are read.
	seekInterval = 250 * time.Millisecond
)

// Readers follows partitions through one client, so its connections depend on the brokers alone. Each partition
// is known by a number, and gives a batch only when asked. One that is not asked is fetched ahead only a little.
//
// Follow, More and Drop may be called while Next waits.
type Readers struct {
	cluster    *Cluster
	fetchBytes int32 // of one partition

	mu        sync.Mutex
	orders    []func() // for Next to carry out
	interrupt context.CancelFunc

	client           *kgo.Client
	cursors          []*cursor
	turn             int // in cursors, so that none is starved
	seekAt, warnedAt time.Time
}

// NewReaders is for the brokers of the caller's own site: with several partitions, it asks too often for a link
// between sites. It must be closed.
func (c *Cluster) NewReaders() *Readers { return &Readers{cluster: c, fetchBytes: nearFetchBytes} }

// Follow asks for a partition's first batch. No other number may stand for the partition.
func (r *Readers) Follow(index int, from Position) {
	r.order(func() {
		r.Close()
		r.cursors = append(r.cursors, &cursor{index: index, at: from, asked: true})
	})
}

// More asks for a partition's next batch.
func (r *Readers) More(index int) {
	r.order(func() {
		for _, c := range r.cursors {
			c.asked = c.asked || c.index == index
		}
	})
}

// Drop ends the following of a partition.
func (r *Readers) Drop(index int) {
	r.order(func() {
		r.Close()
		r.cursors = slices.DeleteFunc(r.cursors, func(c *cursor) bool { return c.index == index })
	})
}

func (r *Readers) order(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.orders = append(r.orders, change)
	if r.interrupt != nil {
		r.interrupt()
	}
}

// obey carries out the orders so far. The next one calls interrupt.
func (r *Readers) obey(interrupt context.CancelFunc) {
	r.mu.Lock()
	orders := r.orders
	r.orders, r.interrupt = nil, interrupt
	r.mu.Unlock()
	for _, change := range orders {
		change()
	}
}

// Close ends the connections. A later Next goes on where each partition was.
func (r *Readers) Close() {
	if r.client == nil {
		return
	}
	r.client.Close()
	r.client, r.seekAt = nil, time.Time{}
	for _, c := range r.cursors {
		c.disconnect()
	}
}

// Next waits until a partition that was asked has more, and returns a batch whose values have about size bytes
// at most. It waits for topics to exist, and retries through outages. It never skips: a position that is gone
// is a final ErrGone, of that partition alone. Any other error means that ctx has ended.
//
// A partition that is not asked for when Next is called counts as held back.
func (r *Readers) Next(ctx context.Context, size int) (index int, _ Batch, _ error) {
	var c *cursor
	err := r.cluster.Retry(ctx, func() (err error) {
		for c == nil && err == nil {
			c, err = r.advance(ctx)
		}
		return err
	})
	if err != nil {
		return 0, Batch{}, err
	}
	batch, err := c.give(size)
	if c.paused && c.queuedBytes < int(r.fetchBytes) {
		c.paused = false
		r.client.ResumeFetchPartitions(c.partition())
	}
	return c.index, batch, err
}

// advance returns a cursor that has something to give, or else fetches once.
func (r *Readers) advance(ctx context.Context) (*cursor, error) {
	waiting, interrupt := context.WithCancel(ctx)
	defer interrupt()
	r.obey(interrupt)
	for range r.cursors {
		r.turn = (r.turn + 1) % len(r.cursors)
		if c := r.cursors[r.turn]; c.ready() {
			return c, nil
		}
	}
	if !slices.ContainsFunc(r.cursors, func(c *cursor) bool { return c.asked }) {
		<-waiting.Done()
		return nil, ctx.Err()
	}
	if r.client == nil || slices.ContainsFunc(r.cursors, (*cursor).seeking) && !time.Now().Before(r.seekAt) {
		return nil, r.connect(ctx)
	}
	if err := r.fetch(waiting); err != nil {
		return nil, err
	}
	return nil, ctx.Err()
}

// connect gives the client the position of each partition whose topic can be found.
func (r *Readers) connect(ctx context.Context) (err error) {
	if r.client == nil {
		r.client, err = r.newClient()
	}
	if err != nil {
		return err
	}
	var failure error
	for _, topic := range r.soughtTopics() {
		failure = errors.Join(failure, r.seek(ctx, topic))
	}
	if failure == nil || !slices.ContainsFunc(r.cursors, func(c *cursor) bool { return c.connected }) {
		return failure
	}
	// The other partitions go on meanwhile.
	r.seekAt = time.Now().Add(seekInterval)
	if !errors.Is(failure, ErrNoTopic) && time.Since(r.warnedAt) >= warnInterval {
		r.warnedAt = time.Now()
		r.cluster.log.Warn("cannot read a topic; retrying", "of", r.cluster.Site, "cause", failure)
	}
	return nil
}

func (r *Readers) newClient() (*kgo.Client, error) {
	options := []kgo.Opt{
		kgo.ConsumeResetOffset(kgo.NoResetOffset()), kgo.KeepControlRecords(),
		kgo.FetchMaxPartitionBytes(r.fetchBytes), kgo.FetchMaxBytes(responseBytes),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{}), kgo.WithPools(&spares{}),
	}
	if len(r.cursors) > 1 {
		options = append(options, kgo.FetchMaxWait(sharedWait), kgo.FetchMaxPartitionBytes(sharedFetchBytes))
	}
	return r.cluster.NewClient(options...)
}

func (r *Readers) soughtTopics() (topics []string) {
	for _, c := range r.cursors {
		if c.seeking() && !slices.Contains(topics, c.at.Topic) {
			topics = append(topics, c.at.Topic)
		}
	}
	return topics
}

func (r *Readers) seek(ctx context.Context, topic string) error {
	described, err := describe(ctx, r.client, topic)
	if err != nil {
		return err
	}
	offsets := map[int32]kgo.Offset{}
	for _, c := range r.cursors {
		if c.at.Topic != topic || !c.seeking() {
			continue
		}
		c.identify(described[0].TopicID, r.cluster)
		if c.gone == nil {
			c.connected = true
			offsets[c.at.Partition] = c.offset()
		}
	}
	r.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: offsets})
	return nil
}

// fetch queues what the brokers have. It returns no error if ctx ends first.
func (r *Readers) fetch(ctx context.Context) error {
	for _, c := range r.cursors {
		if !c.paused && c.queuedBytes >= int(r.fetchBytes) {
			c.paused = true
			r.client.PauseFetchPartitions(c.partition())
		}
	}
	if slices.ContainsFunc(r.cursors, (*cursor).seeking) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, r.seekAt)
		defer cancel()
	}
	fetches := r.client.PollFetches(ctx)
	var failure error
	for _, failed := range fetches.Errors() {
		if !errors.Is(failed.Err, ctx.Err()) {
			failure = errors.Join(failure, r.fail(failed))
		}
	}
	for _, fetch := range fetches {
		for _, topic := range fetch.Topics {
			topic.EachPartition(func(p kgo.FetchPartition) { r.take(&topic, &p) })
		}
	}
	if failure != nil {
		r.Close() // records that came with an error are fetched again
	}
	return failure
}

// fail stops a partition's cursor from taking more from this client.
func (r *Readers) fail(failed kgo.FetchError) error {
	_, truncated := errors.AsType[*kgo.ErrDataLoss](failed.Err)
	for _, c := range r.cursors {
		if c.at.Topic != failed.Topic || c.at.Partition != failed.Partition {
			continue
		}
		c.disconnect()
		if truncated || errors.Is(failed.Err, kerr.OffsetOutOfRange) {
			c.gone = Finalf("%w: offset %d is not in partition %d of topic %s at %s, through retention or the loss of a broker's data",
				ErrGone, c.at.Offset, c.at.Partition, c.at.Topic, r.cluster)
		}
	}
	return fmt.Errorf("reading %s: %w", failed.Topic, failed.Err)
}

func (r *Readers) take(topic *kgo.FetchTopic, p *kgo.FetchPartition) {
	for _, c := range r.cursors {
		if c.connected && c.at.Partition == p.Partition && c.at.Topic == topic.Topic {
			c.identify(topic.TopicID, r.cluster)
			c.take(p)
		}
	}
}
