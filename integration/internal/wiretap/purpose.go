package wiretap

import (
	"strings"

	"insitu/schemas/plan"
	"insitu/schemas/wire"
	"insitu/topics/client"
)

// Purpose is what a byte was sent for.
type Purpose string

// The purposes.
const (
	Events     Purpose = "events"   // that are pushed, pulled or sent home
	Requests   Purpose = "requests" // of pulls, with the reports that cause them, and claims with their answers
	Marks      Purpose = "marks"    // that ride on no data, and the asking for them
	Detections Purpose = "detections"
	Statuses   Purpose = "statuses"
	Protocol   Purpose = "protocol" // all else: framing, batch headers, commit markers, empty fetches, metadata
)

// Purposes are all of them, in the order of a report.
var Purposes = []Purpose{Events, Requests, Marks, Detections, Statuses, Protocol}

var purposeOfCargo = map[plan.Cargo]Purpose{
	plan.Events:     Events,
	plan.Replies:    Events,
	plan.Dispatches: Events,
	plan.Claims:     Requests,
	plan.Referrals:  Requests,
	plan.Reports:    Requests,
	plan.Requests:   Requests,
	plan.Detections: Detections,
}

// Partition is one of a topic.
type Partition struct {
	Topic  string
	Number int32
}

// Lanes says what the partitions of a deployment's outboxes carry.
type Lanes map[Partition]plan.Cargo

// Add takes in the lanes of a version.
func (l Lanes) Add(names client.Names, p *plan.Plan) {
	for _, lane := range p.Lanes() {
		outbox := names.Outbox(lane.From, lane.Addressee, p.Version)
		l[Partition{outbox, lane.Partition}] = p.Cargo(&p.Channels[lane.Channel])
	}
}

// purposeOf says what a record is for.
func (l Lanes) purposeOf(partition Partition, value []byte) Purpose {
	cargo, isLane := l[partition]
	switch {
	case isLane && hasEntries(value):
		return purposeOfCargo[cargo]
	case isLane, strings.Contains(partition.Topic, ".asks"):
		return Marks
	case strings.HasSuffix(partition.Topic, ".status"), strings.HasSuffix(partition.Topic, ".digest"):
		return Statuses
	}
	return Protocol
}

func hasEntries(value []byte) bool {
	block, err := wire.ReadBlock(value)
	return err == nil && block.Len() > 0
}
