package wiretap

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Item is a line of a bill. Only fetches and produces have a partition.
type Item struct {
	Route
	API kmsg.Key
	Partition
}

// Usage is what passed for an item, both ways.
type Usage struct {
	Requests, Records, Markers int // the last end transactions
	Bytes                      map[Purpose]int
}

// Total returns the bytes of all purposes.
func (u *Usage) Total() (total int) {
	for _, bytes := range u.Bytes {
		total += bytes
	}
	return total
}

// Bill has every byte of some frames once.
type Bill map[Item]*Usage

// Sum adds up the items.
func (b Bill) Sum() *Usage {
	sum := &Usage{Bytes: map[Purpose]int{}}
	for _, usage := range b {
		sum.Requests += usage.Requests
		sum.Records += usage.Records
		sum.Markers += usage.Markers
		for purpose, bytes := range usage.Bytes {
			sum.Bytes[purpose] += bytes
		}
	}
	return sum
}

// Itemise returns the bill for the frames that passed between two times. It needs the earlier ones too, to know the topics.
//
// A request and its framing go to the first partition that it names. A frame that names none, such as a fetch
// within a session, goes to the one that was last named on its connection.
func Itemise(frames []Frame, since, until time.Time, lanes Lanes) (Bill, error) {
	type conversation struct {
		connection int
		api        kmsg.Key
	}
	subjects := map[conversation]Partition{}
	names := topicNames{}
	bill := Bill{}
	for _, f := range frames {
		parts, err := names.partsOf(&f)
		if err != nil {
			return nil, fmt.Errorf("a frame of %s from %s to %s: %w", f.API.Name(), f.From, f.To, err)
		}
		within := conversation{f.Connection, f.API}
		if len(parts) > 0 {
			subjects[within] = parts[0].Partition
		}
		if f.At.Before(since) || !f.At.Before(until) {
			continue
		}
		err = bill.addFrame(&f, subjects[within], parts, lanes)
		if err != nil {
			return nil, err
		}
	}
	return bill, nil
}

func (b Bill) usage(item Item) *Usage {
	if b[item] == nil {
		b[item] = &Usage{Bytes: map[Purpose]int{}}
	}
	return b[item]
}

func (b Bill) addFrame(f *Frame, subject Partition, parts []part, lanes Lanes) error {
	framing := len(f.Bytes)
	for _, p := range parts {
		if len(p.batches) == 0 {
			continue
		}
		framing -= len(p.batches)
		err := b.usage(Item{f.Route, f.API, p.Partition}).addBatches(p, lanes)
		if err != nil {
			return fmt.Errorf("a batch of %s: %w", p.Topic, err)
		}
	}
	usage := b.usage(Item{f.Route, f.API, subject})
	usage.Bytes[Protocol] += framing
	if !f.IsResponse {
		usage.Requests++
	}
	return nil
}

// addBatches shares the bytes of a compressed batch among its records by their sizes.
func (u *Usage) addBatches(p part, lanes Lanes) error {
	framing := len(p.batches)
	for batch, rest := cutBatch(p.batches); batch != nil; batch, rest = cutBatch(rest) {
		if batch.Attributes&controlBit != 0 {
			u.Markers++
			continue
		}
		records, size, err := recordsOf(batch)
		if err != nil {
			return err
		}
		u.Records += len(records)
		for _, record := range records {
			share := contentBytes(&record) * len(batch.Records) / size
			u.Bytes[lanes.purposeOf(p.Partition, record.Value)] += share
			framing -= share
		}
	}
	u.Bytes[Protocol] += framing
	return nil
}
