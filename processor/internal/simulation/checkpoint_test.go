package simulation

import (
	"slices"
	"strings"

	"insitu/schemas/plan"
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
		w.checkEngineFormat(record)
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

// checkEngineFormat fails the run if a task with an engine saves its state while the first release may have to read that.
func (w *writer) checkEngineFormat(chunk *kafka.Record) {
	world := w.world
	if world.plans.WriteFormat() > wire.FirstFormat {
		return
	}
	for _, v := range world.plans.Versions {
		if chunk.Topic != world.names.State(w.site.name, v.Version) {
			continue
		}
		f := v.Fragments[v.Tasks(w.site.name)[chunk.Partition].Fragment]
		isSource := f.Kind == plan.Source && v.Strategy != plan.Central
		if isSource || f.Kind == plan.Rules || f.Kind == plan.Evaluator || f.Kind == plan.Gather {
			world.failf("%s has saved an engine before the format rose", f.Name)
		}
	}
}
