package engine

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
)

// Lookahead is by how many events Expect should come before Send. That leaves time for a chain of five records.
const Lookahead = 5 * arena.StepsPerRound

// cachedBytes is the state that stays in a processor's own cache while events stream through. Fetching it early would gain nothing.
var cachedBytes int64 = 1 << 20

// fetchers fetch the state that is soon to be used: by the events that are expected, by timers, and by a loop.
type fetchers struct{ events, timers, loop arena.Fetcher }

// lookup is a search that each event which passes a filter will cause.
type lookup struct {
	family *arena.Family
	store  *store // whose root is the parent; if it is nil, the statement's is
	key    keyFunc
}

// Expect says that an event will be sent soon, so that the state of its keys is fetched into the cache meanwhile.
// It changes no result. A caller that has several events at hand should call it for each.
func (e *Engine) Expect(ev *event.Event) {
	if e.fetchers != nil {
		e.expect(ev)
	}
}

func (e *Engine) expect(ev *event.Event) {
	e.step.event = ev
	var latest *arena.Family
	for _, f := range e.program.filters.sift(ev) {
		u := e.units[f.unit]
		for i := 0; i < len(f.lookups) && u.isLarge; i++ {
			l := &f.lookups[i]
			if l.family != latest {
				latest = l.family
				e.fetchers.events.Member(&u.Arena, l.family, l.parent(u, f.statement), l.key(u.onEvent()))
			}
		}
	}
	e.fetchers.events.Step()
}

func (l *lookup) parent(u *unit, s *statement) record {
	if l.store != nil {
		return l.store.root(u).at
	}
	return u.of(s).root
}

// noteSize has a unit that has outgrown the cache fetch early.
func (u *unit) noteSize() {
	u.isLarge = u.reported > cachedBytes
	if u.isLarge && u.engine.fetchers == nil {
		u.engine.fetchers = &fetchers{timers: arena.Fetcher{Removes: true}}
	}
}

// expect notes that a stream's events search a family by some expressions over stream 0.
// It does nothing unless those need only the event, and there is just one parent: a statement's root, or a store's.
func (c *compiler) expect(by *stream, family *arena.Family, st *store, exprs []*ir.Expr, isText bool) {
	s := c.statement
	if by == nil || by.filter == nil || by.recognizer != nil || st == nil && s.leaf != s.root || s.tenant != nil || !canForesee(exprs) {
		return
	}
	if !family.Single() && !slices.ContainsFunc(by.filter.lookups, func(l lookup) bool { return l.family == family }) {
		by.filter.lookups = append(by.filter.lookups, lookup{family, st, c.quiet().onEvent().keyAs(exprs, isText)})
	}
}

// canForesee reports whether evaluating some expressions over stream 0 early, and once more, has no effect.
func canForesee(exprs []*ir.Expr) bool {
	return !slices.ContainsFunc(exprs, func(e *ir.Expr) bool { return !e.OfEventAlone(0) || e.HasOp(ir.OpCall) })
}

// firstStream returns nil if the expressions at hand have none.
func (c *compiler) firstStream() *stream {
	if len(c.streams) == 0 {
		return nil
	}
	return c.streams[0]
}
