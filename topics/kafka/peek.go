package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// readCommitted is the isolation level as requests spell it.
const readCommitted = 1

// Peek returns the committed records in the last offsets of a topic's first partition, below any open transaction.
// It is for small records at another site: it takes three requests, where a Reader would open a client.
func (c *Cluster) Peek(ctx context.Context, topic string, offsets int64) ([]*Record, error) {
	p, err := c.locate(ctx, topic, 0)
	if err != nil {
		return nil, err
	}
	end, err := stableEnd(ctx, p.leader, topic)
	if err != nil {
		return nil, err
	}
	records, _, err := p.fetch(ctx, max(0, end-offsets), probeBytes, nil)
	return records, err
}

// firstScanBytes is the size of a Scan's first fetch. Each one after it is twice as large, up to farFetchBytes.
const firstScanBytes = 64 << 10

var scanSpares spares

// Scan passes on the committed records of a span and no others, up to any open transaction. Each lasts only for its call.
// Unlike Read it opens no client, fetches little beyond the end, does not retry, and does not join records in pieces.
func (c *Cluster) Scan(ctx context.Context, span Span, visit func(*Record) error) error {
	if span.Offset >= span.End {
		return nil
	}
	p, err := c.locate(ctx, span.Topic, span.Partition)
	if err != nil {
		return err
	}
	for size := int32(firstScanBytes); span.Offset < span.End; size = min(2*size, farFetchBytes) {
		records, next, err := p.fetch(ctx, span.Offset, size, &scanSpares)
		if err != nil || next <= span.Offset {
			return err
		}
		batch := Batch{Records: records}
		err = batch.Each(func(record *Record) error {
			if record.Offset >= span.End {
				return nil
			}
			return visit(record)
		})
		batch.Recycle()
		if err != nil {
			return err
		}
		span.Offset = next
	}
	return nil
}

// A located is a partition whose leader is known.
type located struct {
	topic     *kmsg.MetadataResponseTopic
	partition int32
	leader    kmsg.Requestor
}

func (c *Cluster) locate(ctx context.Context, topic string, partition int32) (*located, error) {
	client, err := c.client()
	if err != nil {
		return nil, err
	}
	described, err := describe(ctx, client, topic)
	if err != nil {
		return nil, err
	}
	for _, p := range described[0].Partitions {
		if p.Partition == partition {
			return &located{&described[0], partition, client.Broker(int(p.Leader))}, nil
		}
	}
	return nil, fmt.Errorf("%s has no partition %d yet", topic, partition)
}

func stableEnd(ctx context.Context, leader kmsg.Requestor, topic string) (int64, error) {
	const latest = -1
	partition := kmsg.NewListOffsetsRequestTopicPartition()
	partition.Timestamp = latest
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = readCommitted
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{partition}}}
	response, err := request.RequestWith(ctx, leader)
	if err != nil {
		return 0, err
	}
	if len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		return 0, errNoAnswer
	}
	listed := &response.Topics[0].Partitions[0]
	return listed.Offset, kerr.ErrorForCode(listed.ErrorCode)
}

var errNoAnswer = errors.New("the broker's answer lacks the partition")

// fetch neither waits for records nor opens a fetch session. It also returns the offset to go on from.
func (p *located) fetch(ctx context.Context, offset int64, size int32, pool *spares) (_ []*Record, next int64, _ error) {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition = p.partition
	partition.FetchOffset = offset
	partition.PartitionMaxBytes = size
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel = readCommitted
	request.Topics = []kmsg.FetchRequestTopic{{Topic: *p.topic.Topic, TopicID: p.topic.TopicID, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	response, err := request.RequestWith(ctx, p.leader)
	if err != nil {
		return nil, 0, err
	}
	if len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		return nil, 0, errNoAnswer
	}
	options := kgo.ProcessFetchPartitionOpts{Topic: *p.topic.Topic, Partition: p.partition, Offset: offset, IsolationLevel: kgo.ReadCommitted()}
	if pool != nil {
		options.Pools = []kgo.Pool{pool}
	}
	fetched, next := kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], kgo.DefaultDecompressor(options.Pools...), nil)
	return fetched.Records, next, fetched.Err
}
