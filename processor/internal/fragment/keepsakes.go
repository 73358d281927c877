package fragment

import (
	"fmt"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/schemas/wire"
)

// A Keepsake names state that a task has kept for corrections. The zero value names none.
type Keepsake struct {
	Number  int64 // among those of the task
	Mark    int64
	Written int64 // a wall time that is no later than its records'
}

// Key returns that of its records.
func (k Keepsake) Key() string { return fmt.Sprintf("%d-at-%d-%d", k.Number, k.Mark, k.Written) }

func (k *Keepsake) transfer(c *event.Codec) {
	event.Int(c, &k.Number)
	event.Int(c, &k.Mark)
	event.Int(c, &k.Written)
}

// Keeping is state that is yet to be written. It has the form of a codicil.
type Keeping struct {
	Keepsake
	Records [][]byte
	state   *wire.Codicil
}

// A shelf has the keepsakes that have been used of late, so that each review need not fetch them again.
type shelf struct {
	count int64 // of all that the task has kept
	items map[Keepsake]*wire.Codicil
	bytes int
}

func (s *shelf) put(k Keepsake, state *wire.Codicil, budget int) {
	size := bytesOf(state.Clauses)
	if size > budget {
		return
	}
	if s.items == nil || s.bytes+size > budget {
		s.items, s.bytes = map[Keepsake]*wire.Codicil{}, 0
	}
	s.items[k] = state
	s.bytes += size
}

func bytesOf(pieces []wire.Clause) (size int) {
	const overhead, perKey = 128, 48
	for _, piece := range pieces {
		size += overhead + len(piece.State) + perKey*len(piece.Keys)
	}
	return size
}

// keep has the next commit write some pieces of state.
func (c *corrector) keep(mark int64, pieces []wire.Clause) Keepsake {
	c.shelf.count++
	next := Keeping{Keepsake: Keepsake{c.shelf.count, mark, c.wall.UnixMilli()}, state: &wire.Codicil{Clauses: pieces}}
	c.out.keepings = append(c.out.keepings, next)
	c.out.size += bytesOf(pieces)
	if c.isBehind() {
		c.shelf.put(next.Keepsake, next.state, c.CacheBytes)
	}
	return next.Keepsake
}

// recall returns a unit's pieces in a keepsake.
func (r *review) recall(k Keepsake, unit *ir.Unit) ([]wire.Clause, error) {
	if k == (Keepsake{}) {
		return nil, nil
	}
	kept, known := r.recalled[k]
	if i := slices.IndexFunc(r.out.keepings, func(own Keeping) bool { return own.Keepsake == k }); i >= 0 {
		kept, known = Kept{State: r.out.keepings[i].state}, true
	} else if !known {
		kept.State, known = r.shelf.items[k]
	}
	if !known {
		return nil, ask(NeedKept(k), func(answer Kept) error {
			if r.recalled[k] = answer; answer.Err == nil {
				r.shelf.put(k, answer.State, r.CacheBytes)
			}
			return nil
		})
	}
	if r.recalled[k] = kept; kept.Err != nil {
		return nil, kept.Err
	}
	return slices.DeleteFunc(slices.Clone(kept.State.Clauses), func(piece wire.Clause) bool { return piece.Heir != unit.ID }), nil
}
