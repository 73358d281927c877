package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"insitu/schemas/wire"
)

// MaxBatchBytes is the max.message.bytes of insitu's own topics. It is the most that hosted services allow.
const MaxBatchBytes = 8 << 20

// largestBatchBytes is for a topic that takes more, and for a record that fits once it is compressed.
const largestBatchBytes = wire.MaxRecordBytes + 1<<20

// BatchOverhead is more than the framing of a batch with one record.
const BatchOverhead = 256

// ErrNoTopic reports a topic that has not been created.
var ErrNoTopic = errors.New("the topic does not exist")

// CheckTransactions warns of brokers that cannot tell which transaction a delayed request was meant for.
func (c *Cluster) CheckTransactions(ctx context.Context) {
	if c.LacksSafeTransactions(ctx) {
		c.log.Warn(UnsafeTransactions, "of", c.Site)
	}
}

// UnsafeTransactions is the warning about such brokers.
const UnsafeTransactions = "the brokers lack transaction.version 2, which Kafka has from 4.0; all features work without it, " +
	"but only with it do the brokers rule out that a request which the network delays lands in a later transaction"

// LacksSafeTransactions is false if the brokers do not answer.
func (c *Cluster) LacksSafeTransactions(ctx context.Context) bool {
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName, request.ClientSoftwareVersion = "insitu", "1"
	response, err := request.RequestWith(ctx, c)
	return err == nil && !slices.ContainsFunc(response.FinalizedFeatures, func(f kmsg.ApiVersionsResponseFinalizedFeature) bool {
		return f.Name == "transaction.version" && f.MaxVersionLevel >= 2
	})
}

// Position is a place in a partition.
type Position struct {
	Topic     string
	Partition int32
	TopicID   []byte // empty, or zeros, accepts whichever topic has the name; see Identify
	Offset    int64
}

// Span is a partition from its first offset to its high watermark.
type Span struct {
	Position
	End int64
}

// Spans lists all partitions of the topics, in order.
func (c *Cluster) Spans(ctx context.Context, topics ...string) ([]Span, error) {
	client, err := c.client()
	if err != nil {
		return nil, err
	}
	described, err := describe(ctx, client, topics...)
	if err != nil {
		return nil, err
	}
	admin := kadm.NewClient(client)
	starts, err := admin.ListStartOffsets(ctx, topics...)
	if err != nil {
		return nil, err
	}
	ends, err := admin.ListEndOffsets(ctx, topics...)
	if err := errors.Join(err, starts.Error(), ends.Error()); err != nil {
		return nil, err
	}
	var spans []Span
	for _, topic := range described {
		for partition := range int32(len(topic.Partitions)) {
			start, hasStart := starts.Lookup(*topic.Topic, partition)
			end, hasEnd := ends.Lookup(*topic.Topic, partition)
			if !hasStart || !hasEnd {
				return nil, fmt.Errorf("partition %d of %s has no offsets yet", partition, *topic.Topic)
			}
			spans = append(spans, Span{Position{*topic.Topic, partition, topic.TopicID[:], start.Offset}, end.Offset})
		}
	}
	return spans, nil
}

// Span is Spans for one partition.
func (c *Cluster) Span(ctx context.Context, topic string, partition int32) (Span, error) {
	spans, err := c.Spans(ctx, topic)
	if err != nil {
		return Span{}, err
	}
	if int(partition) >= len(spans) {
		return Span{}, fmt.Errorf("topic %s has no partition %d", topic, partition)
	}
	return spans[partition], nil
}

// describe asks a broker, never a cache, and sorts the topics by name.
func describe(ctx context.Context, asked kmsg.Requestor, topics ...string) ([]kmsg.MetadataResponseTopic, error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, name := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	response, err := request.RequestWith(ctx, asked)
	if err != nil {
		return nil, err
	}
	for _, topic := range response.Topics {
		err := kerr.ErrorForCode(topic.ErrorCode)
		if errors.Is(err, kerr.UnknownTopicOrPartition) {
			err = ErrNoTopic
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", *topic.Topic, err)
		}
	}
	slices.SortFunc(response.Topics, func(a, b kmsg.MetadataResponseTopic) int { return strings.Compare(*a.Topic, *b.Topic) })
	return response.Topics, nil
}

// listBrokers asks a broker, or any of a client's.
func listBrokers(ctx context.Context, asked kmsg.Requestor) ([]kmsg.MetadataResponseBroker, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{} // nil would ask for all
	response, err := request.RequestWith(ctx, asked)
	if err != nil {
		return nil, err
	}
	return response.Brokers, nil
}

// OffsetAt returns the offset of a partition's first record whose timestamp is at least millis, or else its end.
func (c *Cluster) OffsetAt(ctx context.Context, topic string, partition int32, millis int64) (int64, error) {
	client, err := c.client()
	if err != nil {
		return 0, err
	}
	listed, err := kadm.NewClient(client).ListOffsetsAfterMilli(ctx, millis, topic)
	if err := errors.Join(err, listed.Error()); err != nil {
		return 0, err
	}
	found, ok := listed.Lookup(topic, partition)
	if !ok || found.Offset < 0 {
		return 0, fmt.Errorf("partition %d of %s has no offsets yet", partition, topic)
	}
	return found.Offset, nil
}

// Append writes a record to a topic's first partition, outside any transaction.
func (c *Cluster) Append(ctx context.Context, topic string, value []byte, headers ...Header) error {
	client, err := c.client()
	if err != nil {
		return err
	}
	err = client.ProduceSync(ctx, &kgo.Record{Topic: topic, Value: value, Headers: headers}).FirstErr()
	if errors.Is(err, kerr.MessageTooLarge) {
		return Finalf("%d bytes, even when compressed, are more than the max.message.bytes of topic %s at %s: %w", len(value), topic, c, err)
	}
	return err
}

// AppendAll writes records, each to its own topic and partition, outside any transaction.
func (c *Cluster) AppendAll(ctx context.Context, records ...*Record) error {
	client, err := c.client()
	if err != nil {
		return err
	}
	err = client.ProduceSync(ctx, records...).FirstErr()
	if errors.Is(err, kerr.UnknownTopicID) { // the topic was created again, and the next try is to find the new one
		for _, record := range records {
			client.PurgeTopicsFromProducing(record.Topic)
		}
	}
	return err
}

// Trim deletes a partition's records before an offset.
func (c *Cluster) Trim(ctx context.Context, topic string, partition int32, offset int64) error {
	client, err := c.client()
	if err != nil {
		return err
	}
	var offsets kadm.Offsets
	offsets.AddOffset(topic, partition, offset, -1)
	trimmed, err := kadm.NewClient(client).DeleteRecords(ctx, offsets)
	return errors.Join(err, trimmed.Error())
}

// BatchLimit returns a topic's max.message.bytes, or Kafka's default if the brokers do not tell.
func (c *Cluster) BatchLimit(ctx context.Context, topic string) int {
	const kafkaDefault = 1_000_000
	limit, err := strconv.Atoi(c.settingsOf(ctx, topic)["max.message.bytes"])
	if err != nil {
		return kafkaDefault
	}
	return min(limit, largestBatchBytes)
}

// Topics returns the number of partitions of each topic. It asks a broker, never a cache.
func (c *Cluster) Topics(ctx context.Context) (map[string]int, error) {
	response, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, c)
	if err != nil {
		return nil, err
	}
	topics := map[string]int{}
	for _, topic := range response.Topics {
		topics[*topic.Topic] = len(topic.Partitions)
	}
	return topics, nil
}

// Groups reports, for each consumer group, whether it has members.
func (c *Cluster) Groups(ctx context.Context) (map[string]bool, error) {
	client, err := c.client()
	if err != nil {
		return nil, err
	}
	listed, err := kadm.NewClient(client).ListGroups(ctx)
	groups := map[string]bool{}
	for name, group := range listed {
		groups[name] = group.State != "Empty" && group.State != "Dead"
	}
	return groups, err
}

// Fence ends the transaction, and the right to begin another, of whoever has a transactional id.
func (c *Cluster) Fence(ctx context.Context, id string) error {
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID, request.TransactionTimeoutMillis = &id, 1000
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.ErrorCode)
}

// RoundTrip returns the shortest of a few exchanges with a broker, so that neither connecting nor a hiccup counts.
func (c *Cluster) RoundTrip(ctx context.Context) (time.Duration, error) {
	client, err := c.client()
	if err != nil {
		return 0, err
	}
	var trip time.Duration
	for _, broker := range client.SeedBrokers() {
		trip, err = roundTrip(ctx, broker)
		if err == nil {
			break
		}
	}
	return trip, err
}

// roundTrip asks about no groups, which takes few bytes and needs no permission.
func roundTrip(ctx context.Context, broker kmsg.Requestor) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*dialTimeout)
	defer cancel()
	shortest := 2 * dialTimeout
	for range 3 {
		begun := time.Now()
		_, err := kmsg.NewPtrDescribeGroupsRequest().RequestWith(ctx, broker)
		shortest = min(shortest, time.Since(begun))
		if err != nil {
			return shortest, err
		}
	}
	return shortest, nil
}

// Delete removes the topics and the empty groups whose names are doomed.
func (c *Cluster) Delete(ctx context.Context, doomed func(name string) bool) error {
	client, err := c.client()
	if err != nil {
		return err
	}
	admin := kadm.NewClient(client)
	foreign := func(name string) bool { return !doomed(name) }
	topics, err := c.Topics(ctx)
	if names := slices.DeleteFunc(slices.Collect(maps.Keys(topics)), foreign); len(names) > 0 {
		deleted, failure := admin.DeleteTopics(ctx, names...)
		err = errors.Join(err, failure)
		for _, topic := range deleted.Sorted() {
			err = errors.Join(err, notDeleted("topic "+topic.Topic, topic.Err, topic.ErrMessage))
		}
	}
	groups, failure := admin.ListGroups(ctx)
	if names := slices.DeleteFunc(groups.Groups(), foreign); len(names) > 0 {
		deleted, failure := admin.DeleteGroups(ctx, names...)
		err = errors.Join(err, failure)
		for _, group := range deleted.Sorted() {
			err = errors.Join(err, notDeleted("group "+group.Group, group.Err, group.ErrMessage))
		}
	}
	return errors.Join(err, failure)
}

func notDeleted(what string, err error, message string) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot delete %s: %w", what, withMessage(err, message))
}
