package wiretap

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A part is what a frame says about one partition.
type part struct {
	Partition
	batches []byte
}

// topicNames has the topics by their ids, which later versions of the protocol send instead of names.
type topicNames map[[16]byte]string

func (n topicNames) partition(topic string, id [16]byte, number int32) Partition {
	if topic == "" {
		topic = n[id]
	}
	return Partition{topic, number}
}

func (n topicNames) learn(metadata *kmsg.MetadataResponse) {
	for _, topic := range metadata.Topics {
		if topic.Topic != nil {
			n[topic.TopicID] = *topic.Topic
		}
	}
}

// partsOf returns the partitions that a fetch or a produce names. From metadata it learns the topics' ids.
func (n topicNames) partsOf(f *Frame) (parts []part, _ error) {
	if f.API != kmsg.Fetch && f.API != kmsg.Produce && f.API != kmsg.Metadata {
		return nil, nil
	}
	message, err := f.decode()
	if err != nil {
		return nil, err
	}
	switch message := message.(type) {
	case *kmsg.MetadataResponse:
		n.learn(message)
	case *kmsg.FetchRequest:
		for _, topic := range message.Topics {
			for _, p := range topic.Partitions {
				parts = append(parts, part{n.partition(topic.Topic, topic.TopicID, p.Partition), nil})
			}
		}
	case *kmsg.FetchResponse:
		for _, topic := range message.Topics {
			for _, p := range topic.Partitions {
				parts = append(parts, part{n.partition(topic.Topic, topic.TopicID, p.Partition), p.RecordBatches})
			}
		}
	case *kmsg.ProduceRequest:
		for _, topic := range message.Topics {
			for _, p := range topic.Partitions {
				parts = append(parts, part{n.partition(topic.Topic, topic.TopicID, p.Partition), p.Records})
			}
		}
	}
	return parts, nil
}

// A message is a request or a response, without its header.
type message interface {
	SetVersion(int16)
	IsFlexible() bool
	ReadFrom([]byte) error
}

func (f *Frame) decode() (m message, _ error) {
	header := kbin.Reader{Src: f.Bytes}
	if f.IsResponse {
		m = f.API.Response()
		header.Span(8) // the size and the correlation id
	} else {
		m = f.API.Request()
		header.Span(12)         // those, the API and its version
		header.NullableString() // the client's id
	}
	m.SetVersion(f.Version)
	if m.IsFlexible() {
		kmsg.SkipTags(&header)
	}
	return m, m.ReadFrom(header.Src)
}

// The bits of a batch's attributes.
const codecBits, controlBit = 0x07, 0x20

// cutBatch returns nil at the end, where a fetch may have only the beginning of a batch.
func cutBatch(data []byte) (batch *kmsg.RecordBatch, rest []byte) {
	const beforeLength = 12 // the bytes that a batch's length leaves out
	batch = &kmsg.RecordBatch{}
	if batch.ReadFrom(data) != nil {
		return nil, nil
	}
	return batch, data[beforeLength+batch.Length:]
}

var decompressor = kgo.DefaultDecompressor()

func decompress(batch *kmsg.RecordBatch) ([]byte, error) {
	return decompressor.Decompress(batch.Records, kgo.CompressionCodecType(batch.Attributes&codecBits))
}

// recordsOf also returns their size before compression.
func recordsOf(batch *kmsg.RecordBatch) (records []kmsg.Record, size int, _ error) {
	data, err := decompress(batch)
	if err != nil {
		return nil, 0, err
	}
	size = len(data)
	records = make([]kmsg.Record, batch.NumRecords)
	for i := range records {
		err := records[i].ReadFrom(data)
		if err != nil {
			return nil, 0, err
		}
		length, lengthBytes := binary.Varint(data)
		data = data[lengthBytes+int(length):]
	}
	return records, size, nil
}

// contentBytes is a record's size without its framing.
func contentBytes(record *kmsg.Record) int {
	size := len(record.Key) + len(record.Value)
	for _, header := range record.Headers {
		size += len(header.Key) + len(header.Value)
	}
	return size
}
