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
	client, err := c.client()
	if err != nil {
		return nil, err
	}
	described, err := describe(ctx, client, topic)
	if err != nil {
		return nil, err
	}
	for _, partition := range described[0].Partitions {
		if partition.Partition != 0 {
			continue
		}
		leader := client.Broker(int(partition.Leader))
		end, err := stableEnd(ctx, leader, topic)
		if err != nil {
			return nil, err
		}
		return fetchOnce(ctx, leader, &described[0], max(0, end-offsets))
	}
	return nil, fmt.Errorf("%s has no partitions yet", topic)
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

// fetchOnce neither waits for records nor opens a fetch session.
func fetchOnce(ctx context.Context, leader kmsg.Requestor, topic *kmsg.MetadataResponseTopic, offset int64) ([]*Record, error) {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.FetchOffset = offset
	partition.PartitionMaxBytes = probeBytes
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel = readCommitted
	request.Topics = []kmsg.FetchRequestTopic{{Topic: *topic.Topic, TopicID: topic.TopicID, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	response, err := request.RequestWith(ctx, leader)
	if err != nil {
		return nil, err
	}
	if len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		return nil, errNoAnswer
	}
	options := kgo.ProcessFetchPartitionOpts{Topic: *topic.Topic, Offset: offset, IsolationLevel: kgo.ReadCommitted()}
	fetched, _ := kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	return fetched.Records, fetched.Err
}
