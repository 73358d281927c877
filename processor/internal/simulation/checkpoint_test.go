package simulation

import (
	"slices"
	"strings"

	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// place is where a chunk stands in its chain.
type place struct {
	Index int  `json:"index"`
	Count int  `json:"count"`
	More  bool `json:"more"`
	Link  int  `json:"link"`
}

var placeFormat = wire.NewFormat[place]("chunk")

// noteCheckpoint counts what a transaction shows of a checkpoint.
func (w *writer) noteCheckpoint(records []*kafka.Record) {
	for _, record := range slices.Backward(records) {
		if !strings.HasPrefix(string(record.Key), "snapshot") {
			continue
		}
		last, err := placeFormat.Decode(record.Value)
		if err != nil {
			w.world.check(err)
			return
		}
		wasUnfinished := w.unfinished
		w.unfinished = last.More || last.Index < last.Count-1
		if wasUnfinished && w.unfinished && records[0].Topic != record.Topic {
			w.world.seen["output during a checkpoint"]++
		}
		if !w.unfinished && last.Link > 0 {
			w.world.seen["a checkpoint of changes"]++
		}
		return
	}
}
