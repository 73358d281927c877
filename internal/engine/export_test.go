package engine

import "insitu/internal/base/event"

// The tests fetch early however little state there is.
func init() { cachedBytes = -1 }

// Leaked frees all state, and returns the items and bytes that are then still in use. The engine is of no further use.
func (e *Engine) Leaked() (items int, bytes int64) {
	for _, u := range e.units {
		for _, s := range u.plan.statements {
			s.tops(u, func(top place) {
				if s.keys != nil {
					s.keys.remove(top)
				} else {
					s.freePartition(top, 0)
				}
			})
		}
		u.freeEndedScopes()
		for _, st := range u.plan.stores {
			if st.scopes == nil {
				st.thawAll(u)
				st.free(u)
			}
		}
		u.Sweep()
	}
	e.firstLineBy(event.Forever) // drops the lines that are empty
	for _, u := range e.units {
		items += u.Items + u.awaited
		bytes += u.Used() - newUnit(e, u.plan).Used()
	}
	return items, bytes
}
