package kafka

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A cursor is one partition of a Readers: how far it has been fetched, and what waits to be asked for.
type cursor struct {
	index int
	at    Position // after the queue
	asked bool
	gone  error // why nothing follows the queue

	queue       Batch
	queued      bool // the queue has moved the position, even if it has no records
	queuedBytes int
	pieces      joiner

	connected, paused bool // in the present client
}

func (c *cursor) ready() bool   { return c.asked && (c.queued || c.gone != nil) }
func (c *cursor) seeking() bool { return !c.connected && c.gone == nil }

func (c *cursor) disconnect() {
	c.connected, c.paused = false, false
	c.pieces = joiner{} // they are fetched again
}

func (c *cursor) partition() map[string][]int32 {
	return map[string][]int32{c.at.Topic: {c.at.Partition}}
}

func (c *cursor) offset() kgo.Offset {
	if c.at.Offset == Oldest {
		return kgo.NoResetOffset().AtStart()
	}
	return kgo.NoResetOffset().At(c.at.Offset)
}

func (c *cursor) identify(id [16]byte, cluster *Cluster) {
	same := c.at.Identify(id[:])
	if !same {
		c.gone = Finalf("%w: topic %s at %s was deleted and created again", ErrGone, c.at.Topic, cluster)
	}
}

// take queues a fetch's records. The position passes a record in pieces only once that is whole.
func (c *cursor) take(p *kgo.FetchPartition) {
	if c.gone != nil {
		return
	}
	c.queue.Records = slices.Grow(c.queue.Records, len(p.Records))
	for _, fetched := range p.Records {
		if len(fetched.Headers) == 0 && c.pieces.isBetweenRecords() {
			c.enqueue(fetched)
			c.at.Offset = fetched.Offset + 1
			continue
		}
		for _, record := range c.pieces.add(fetched) {
			c.enqueue(record)
		}
		if c.pieces.empty() {
			c.at.Offset = fetched.Offset + 1
		}
	}
	c.queue.Next, c.queue.End = c.at, p.HighWatermark
	c.queued = true
}

func (c *cursor) enqueue(record *Record) {
	if !record.Attrs.IsControl() {
		c.queue.Records = append(c.queue.Records, record)
		c.queuedBytes += footprint(record)
	}
}

// give answers the asking with the front of the queue.
func (c *cursor) give(size int) (Batch, error) {
	c.asked = false
	if !c.queued {
		return Batch{}, c.gone
	}
	front := c.queue.Cut(size)
	c.queued = len(c.queue.Records) > 0
	for _, record := range front.Records {
		c.queuedBytes -= footprint(record)
	}
	return front, nil
}

// footprint is about the memory that a record takes.
func footprint(record *Record) int {
	const structBytes = 160
	return structBytes + len(record.Key) + len(record.Value)
}
