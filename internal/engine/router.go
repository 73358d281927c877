package engine

import (
	"github.com/cespare/xxhash/v2"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// HomeShard is the shard that runs a unit which cannot be split.
func HomeShard(unit *ir.Unit, shards int) int { return unit.ID % shards }

// KeyShard is the shard that has a key, as a Picker gives it, of a unit which is split.
func KeyShard(key string, shards int) int { return int(xxhash.Sum64String(key) % uint64(shards)) }

// sharding assigns the events of a keyed statement to shards. Stored state depends on it.
type sharding struct {
	*inspector
	keys map[*event.Schema]keyFunc
}

func (in *inspector) sharding(source *ir.Statement) *sharding {
	c := in.compiler(source)
	s := &sharding{in, map[*event.Schema]keyFunc{}}
	for schema, exprs := range source.Keys {
		s.keys[schema] = c.keyAs(exprs, false)
	}
	return s
}

// key has an encoding that does not depend on the types of its parts. It is valid until the next call.
func (s *sharding) key(ev *event.Event) string {
	if key := s.keys[ev.Schema]; key != nil {
		return key(s.at(ev))
	}
	return ""
}

func (s *sharding) shard(ev *event.Event, shards int) int {
	return KeyShard(s.key(ev), shards)
}

// Router decides which shards of some stateful units need an event.
type Router struct {
	// Sees, if set, is asked once for each unit whose filters an event passes, and may withhold the event from it.
	Sees func(*ir.Unit, *event.Event) bool

	inspector *inspector
	filters   filterIndex
	shards    int
}

// NewRouter returns a router for the units, split into that many shards.
func NewRouter(program *ir.Program, units []*ir.Unit, shards int) *Router {
	in := newInspector()
	var filters []*filter
	for _, unit := range units {
		for _, source := range unit.Statements {
			filters = append(filters, in.routingFilters(source)...)
		}
		filters = append(filters, in.loadFilters(program.Units[unit.ID])...)
	}
	return &Router{inspector: in, filters: newFilterIndex(program, filters), shards: max(shards, 1)}
}

func (in *inspector) routingFilters(source *ir.Statement) (filters []*filter) {
	faulted := false
	c := in.compiler(source)
	c.Fault = func(*frame, error) { faulted = true }
	if source.Keys != nil {
		c.statement.sharding = in.sharding(source)
	}
	for _, f := range source.SourceFilters() {
		passes := c.Test(f.Where)
		// An event that makes a filter fault travels too, so that the statement can report it.
		travels := func(f *frame) bool {
			faulted = false
			return passes.Passes(f) || faulted
		}
		filters = append(filters, &filter{statement: c.statement, schema: f.Schema, fixed: f.Where.Conjuncts(), passes: travels})
	}
	return filters
}

// Route returns a bit for each shard that needs ev: none if it fails every filter.
func (r *Router) Route(ev *event.Event) (shards uint64) {
	var last *ir.Unit
	for _, f := range r.inspector.match(&r.filters, ev) {
		s := f.statement
		if s.Unit == last {
			continue // all filters of a unit send an event to one shard
		}
		last = s.Unit
		switch {
		case r.Sees != nil && !r.Sees(s.Unit, ev):
		case s.sharding != nil && r.shards > 1:
			shards |= 1 << s.sharding.shard(ev, r.shards)
		default:
			shards |= 1 << HomeShard(s.Unit, r.shards)
		}
	}
	return shards
}
