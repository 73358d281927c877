package wiretap

import (
	"bytes"
	"maps"
	"reflect"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"insitu/internal/base/event"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
	"insitu/topics/client"
)

const outbox = "insitu.shop.south.to.north.v1"

var (
	route = Route{From: "north", To: "south"}
	id    = [16]byte{7}
	begin = time.Unix(1000, 0)
	end   = begin.Add(time.Minute)
)

// southToNorth has a lane of each cargo in one outbox.
func southToNorth() Lanes {
	p := &plan.Plan{Version: 1}
	for _, ends := range [][2]plan.Kind{
		{plan.Source, plan.Rules},
		{plan.Source, plan.Resolver},
		{plan.Resolver, plan.History},
		{plan.History, plan.Evaluator},
		{plan.Rules, plan.Delivery},
	} {
		p.Channels = append(p.Channels, plan.Channel{From: len(p.Fragments), To: len(p.Fragments) + 1})
		p.Fragments = append(p.Fragments, plan.Fragment{Kind: ends[0], Site: "south", Shards: 1}, plan.Fragment{Kind: ends[1], Site: "north", Shards: 1})
	}
	lanes := Lanes{}
	lanes.Add(client.Names{Deployment: "shop"}, p)
	return lanes
}

func block(entries int) []byte {
	var w wire.BlockWriter
	for rank := range uint32(entries) {
		w.Add(&event.Stamp{Time: 5, Site: "south", Rank: rank}, 0, []byte("a row that repeats"))
	}
	return w.Flush(10)[0]
}

func TestARecordsPurpose(t *testing.T) {
	for _, c := range []struct {
		Partition
		value []byte
		want  Purpose
	}{
		{Partition{outbox, 0}, block(1), Events},
		{Partition{outbox, 1}, block(1), Requests},
		{Partition{outbox, 2}, block(1), Requests},
		{Partition{outbox, 3}, block(1), Events},
		{Partition{outbox, 4}, block(1), Detections},
		{Partition{outbox, 4}, block(0), Marks},
		{Partition{outbox, 0}, []byte("no block"), Marks},
		{Partition{"insitu.shop.south.to.north.asks", 0}, nil, Marks},
		{Partition{"insitu.shop.south.status", 0}, nil, Statuses},
		{Partition{"insitu.shop.south.digest", 0}, nil, Statuses},
		{Partition{"insitu.shop.plans", 0}, nil, Protocol},
	} {
		if got := southToNorth().purposeOf(c.Partition, c.value); got != c.want {
			t.Errorf("%v, %d bytes: got %s, want %s", c.Partition, len(c.value), got, c.want)
		}
	}
}

// batchHeaderBytes is from Kafka's description of its format.
const batchHeaderBytes = 61

func batch(attributes int16, values ...[]byte) []byte {
	b := kmsg.RecordBatch{Magic: 2, Attributes: attributes, NumRecords: int32(len(values))}
	for _, value := range values {
		record := kmsg.Record{Value: value}
		record.Length = int32(len(record.AppendTo(nil)) - 1)
		b.Records = record.AppendTo(b.Records)
	}
	if attributes == int16(kgo.CodecZstd) {
		zstd, _ := kgo.DefaultCompressor(kgo.ZstdCompression()) // it knows that codec
		b.Records, _ = zstd.Compress(&bytes.Buffer{}, b.Records)
	}
	b.Length = int32(batchHeaderBytes - 12 + len(b.Records))
	return b.AppendTo(nil)
}

func request(r kmsg.Request) Frame {
	data := kmsg.NewRequestFormatter(kmsg.FormatterClientID("north")).AppendRequest(nil, r, 1)
	return Frame{Route: route, At: begin, API: kmsg.Key(r.Key()), Version: r.GetVersion(), Bytes: data}
}

func response(r kmsg.Response) Frame {
	body := r.AppendTo(make([]byte, 5)) // after a correlation id, and no tags
	data := append(kbin.AppendInt32(nil, int32(len(body))), body...)
	return Frame{Route: route, At: begin, API: kmsg.Key(r.Key()), Version: r.GetVersion(), IsResponse: true, Bytes: data}
}

// metadata gives the outbox its id, before the bill begins.
func metadata() Frame {
	f := response(&kmsg.MetadataResponse{Version: 12, Topics: []kmsg.MetadataResponseTopic{{Topic: kmsg.StringPtr(outbox), TopicID: id}}})
	f.At = begin.Add(-time.Second)
	return f
}

func fetched(partition int32, batches ...[]byte) Frame {
	partitions := []kmsg.FetchResponseTopicPartition{{Partition: partition, RecordBatches: bytes.Join(batches, nil)}}
	return response(&kmsg.FetchResponse{Version: 16, Topics: []kmsg.FetchResponseTopic{{TopicID: id, Partitions: partitions}}})
}

func itemise(t *testing.T, frames ...Frame) Bill {
	t.Helper()
	bill, err := Itemise(frames, begin, end, southToNorth())
	if err != nil {
		t.Fatal(err)
	}
	return bill
}

func TestAFetchIsSplitByPurpose(t *testing.T) {
	cutShort := batch(0, block(3))[:70]
	answer := fetched(4, batch(0, block(2), block(0)), batch(controlBit, []byte("commit")), cutShort)
	next := request(&kmsg.FetchRequest{Version: 16}) // within a session, it names no partition
	late := fetched(4, batch(0, block(1)))
	late.At = end

	bill := itemise(t, metadata(), answer, next, late)

	protocol := len(answer.Bytes) + len(next.Bytes) - len(block(2)) - len(block(0))
	want := &Usage{Requests: 1, Records: 2, Markers: 1, Bytes: map[Purpose]int{Detections: len(block(2)), Marks: len(block(0)), Protocol: protocol}}
	if got := bill[Item{route, kmsg.Fetch, Partition{outbox, 4}}]; len(bill) != 1 || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v among %d items, want only %+v", got, len(bill), want)
	}
}

func TestACompressedBatchCountsAsItWasSent(t *testing.T) {
	compressed := batch(int16(kgo.CodecZstd), block(1000))
	answer := fetched(0, compressed)

	sum := itemise(t, metadata(), answer).Sum()

	// The record's framing is less than a thousandth of it, and so has at most a byte and the rounding.
	payload := len(compressed) - batchHeaderBytes
	if events := sum.Bytes[Events]; events > payload || events < payload-2 || sum.Total() != len(answer.Bytes) {
		t.Errorf("got %v, want %d bytes of events among %d", sum.Bytes, payload, len(answer.Bytes))
	}
}

func TestAProduceIsSplitByPurpose(t *testing.T) {
	partitions := []kmsg.ProduceRequestTopicPartition{{Records: batch(0, []byte("well"))}}
	produce := request(&kmsg.ProduceRequest{Version: 9, Topics: []kmsg.ProduceRequestTopic{{Topic: "insitu.shop.south.status", Partitions: partitions}}})
	hello := request(&kmsg.ApiVersionsRequest{})

	got := itemise(t, produce, hello).Sum().Bytes

	want := map[Purpose]int{Statuses: len("well"), Protocol: len(produce.Bytes) + len(hello.Bytes) - len("well")}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
