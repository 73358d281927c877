package engine

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
)

// Lookahead is by how many events Expect should come before Send.
const Lookahead = 6

// cachedBytes is the state that a processor's own cache holds. Fetching it early would gain nothing.
var cachedBytes int64 = 1 << 20

// lookup is a search that each event which passes a filter will cause.
type lookup struct {
	family *arena.Family
	parent func(*unit) record
	key    keyFunc
}

// forecasts are those of the latest events that have been expected.
type forecasts struct {
	wanted  bool // some unit has outgrown the cache
	count   uint
	byEvent [8][]arena.Forecast
}

// Expect says that an event will be sent soon, so that the state of its keys is fetched into the cache meanwhile.
// It changes no result. A caller that has several events at hand should call it for each.
func (e *Engine) Expect(ev *event.Event) {
	if e.forecasts.wanted {
		e.expect(ev)
	}
}

func (e *Engine) expect(ev *event.Event) {
	e.forecasts.count++
	own := e.forecasts.earlier(0)
	*own = (*own)[:0]
	e.step.event = ev
	e.program.filters.sift(ev)
	for _, found := range e.program.filters.found {
		u := e.units[found.filter.statement.unit.index]
		for i := 0; i < len(found.filter.lookups) && u.reported > cachedBytes; i++ {
			l := &found.filter.lookups[i]
			if forecast, ok := l.family.Forecast(&u.Arena, l.parent(u), l.key(u.onEvent())); ok {
				*own = append(*own, forecast)
			}
		}
	}
	for i, all := 0, *e.forecasts.earlier(Lookahead / 3); i < len(all); i++ {
		all[i].FetchMember()
	}
	for i, all := 0, *e.forecasts.earlier(2 * Lookahead / 3); i < len(all); i++ {
		all[i].FetchLeads()
	}
}

func (f *forecasts) earlier(events uint) *[]arena.Forecast {
	return &f.byEvent[(f.count-events)%uint(len(f.byEvent))]
}

// expect notes that a stream's events search a family by some expressions over stream 0.
// It does nothing unless those need only the event, and there is just one parent: a statement's root, or a store's.
func (c *compiler) expect(by *stream, family *arena.Family, st *store, exprs []*ir.Expr, isText bool) {
	s := c.statement
	needsMore := func(e *ir.Expr) bool { return !e.OfEventAlone(0) || e.HasOp(ir.OpCall) }
	if by == nil || by.filter == nil || by.recognizer != nil || st == nil && s.leaf != s.root || slices.ContainsFunc(exprs, needsMore) {
		return
	}
	parent := s.rootOf
	if st != nil {
		parent = func(u *unit) record { return st.root(u).at }
	}
	if !slices.ContainsFunc(by.filter.lookups, func(l lookup) bool { return l.family == family }) {
		by.filter.lookups = append(by.filter.lookups, lookup{family, parent, c.quiet().onEvent().keyAs(exprs, isText)})
	}
}

// firstStream returns nil if the expressions at hand have none.
func (c *compiler) firstStream() *stream {
	if len(c.streams) == 0 {
		return nil
	}
	return c.streams[0]
}

func (s *statement) rootOf(u *unit) record { return u.of(s).root }
