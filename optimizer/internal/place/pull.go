package place

import (
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/schemas/plan"
)

// The stages of a pull, which follow the sources.
const (
	resolverStage = 1 + iota
	historyStage
	evaluatorStage
)

// pull joins the sources to an evaluator: reports go to the resolver, its requests to each site's
// time machine, and their replies to the evaluator. All units of one coordinator and wing share these channels.
func (pl *placer) pull(unit *ir.Unit, coordinator string, sources []*node) (err error) {
	wing := pl.wing(unit, sources)
	shards := pl.pinnedShards(unit)
	resolver := pl.node(address{kind: plan.Resolver, site: coordinator, stage: resolverStage, shards: shards, wing: wing})
	evaluator := pl.node(address{kind: plan.Evaluator, site: coordinator, stage: evaluatorStage, shards: shards, wing: wing})
	resolver.like = evaluator
	carry := func(from, to *node) *edge {
		e := to.feed(from)
		e.readers = append(e.readers, unit)
		e.longBeat = true
		return e
	}
	carry(resolver, evaluator)
	var replied []*event.Schema
	for _, source := range sources {
		history := pl.node(address{kind: plan.History, site: source.site, stage: historyStage, serves: coordinator, shards: shards, wing: wing})
		types := source.arising(unit.Inputs)
		replied = append(replied, types...)
		events := carry(source, history)
		events.types = ir.SortedSet(append(events.types, types...))
		rate := pl.rate(source, unit)
		carry(source, resolver).rate += rate
		carry(resolver, history)
		carry(history, evaluator).rate += rate
	}
	pl.settle(evaluator, unit, sources)
	pulling := pl.choices[unit.ID].pulling
	pulling.Routes, err = pl.routes(&edge{types: ir.SortedSet(replied), readers: []*ir.Unit{unit}})
	pl.plan.Pulls = append(pl.plan.Pulls, pulling)
	return err
}
