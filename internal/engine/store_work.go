package engine

import (
	"cmp"
	"fmt"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/engine/rows"
)

// storeWork is an insert into a named window, or a change that its followers have yet to see.
// With no store, it is a change of variables. Its rows last, since their unit is swept only at the end of the step.
type storeWork struct {
	store   *store
	root    record // of the rows that have changed
	by      *statement
	turn    int
	insert  *event.Event
	in, out []row
	offered []row // patterns see an insert even if the window holds it back or turns it away
	depth   int
	serial  uint64 // a follower that is younger has had the change when it started
	// partition names that whose timer has caused the work, if each numbers its own rows.
	partition string
}

func (u *unit) addStoreWork(by *statement, work storeWork) {
	step := u.step
	work.by = by
	work.turn = by.turn(step)
	work.depth = step.storeDepth + 1
	work.serial = u.engine.serial
	if by.StaysInPartition && step.class != noTimer && work.store != nil {
		work.partition = by.tenant.nameOf(u, work.root.Ref)
	}
	if work.depth > 2*MaxDepth {
		u.fault(by, fmt.Errorf("a chain of changes to named windows is longer than %d, and was cut here; do rules feed each other without end?", MaxDepth))
		return
	}
	step.storeWork = append(step.storeWork, work)
	u.fitsQueue(by, len(step.storeWork), "the queue of changes made by")
}

// runStoreWork does the work of each statement in turn, with all that it leads to.
func (e *Engine) runStoreWork() {
	step, all := &e.step, e.step.storeWork
	if len(all) == 0 {
		return
	}
	step.class = noTimer
	for len(all) > 0 {
		first := prefix(all, func(work storeWork) bool { return work.by == all[0].by })
		all = all[len(first):]
		slices.SortStableFunc(first, func(a, b storeWork) int { return cmp.Compare(a.partition, b.partition) })
		e.runRounds(first)
	}
	step.storeWork = nil
	step.responding = 0
	step.storeDepth = 0
}

// runRounds takes the work of one statement. The rows are counted afresh for each partition.
func (e *Engine) runRounds(list []storeWork) {
	step := &e.step
	for len(list) > 0 {
		round := prefix(list, func(work storeWork) bool { return work.partition == list[0].partition })
		step.responding = round[0].turn + 1
		step.storePartition = round[0].partition
		step.storeRows = 0
		step.storeRound++
		e.runWork(round)
		list = list[len(round):]
	}
}

// runWork shows each change to the followers before it makes the next insert.
func (e *Engine) runWork(list []storeWork) {
	for i := 0; i < len(list) && e.err == nil; i++ {
		work := &list[i]
		u := e.units[work.by.unit.index]
		e.step.storeWork = nil
		e.step.storeDepth = work.depth
		switch {
		case u.dormant: // it has just stopped
		case work.store == nil:
			u.recheckWindows(work.by)
			u.recheckOutputs()
		case work.insert != nil:
			work.store.admit(u, work.by, work.insert)
			u.fits(work.by, 0)
			u.sweepSoon()
		default:
			u.tellFollowers(work)
		}
		if e.err != nil {
			e.contain()
		}
		e.runWork(e.step.storeWork)
	}
}

// admit inserts an event into a named window.
func (st *store) admit(u *unit, by *statement, ev *event.Event) {
	for i := 0; i < len(st.rewriters) && ev != nil; i++ {
		ev = st.rewriters[i].apply(u, ev)
	}
	switch {
	case ev == nil:
	case st.scopes != nil:
		st.insertInScopes(u, by, ev)
	default:
		st.changeWindow(u, by, []row{u.Pack(st.shelf, ev)}, nil)
	}
}

func (u *unit) tellFollowers(work *storeWork) {
	u.origin = rows.None
	followers := slices.Clone(*work.store.followers.In(work.root).Open(&u.Arena))
	for len(followers) > 0 {
		s := followers[0].stream.statement
		own := prefix(followers, func(f follower) bool { return f.stream.statement == s })
		for _, f := range own {
			p := u.placeOf(f.part)
			stillFollows := *f.stream.following.In(p.at) != 0
			if stillFollows && f.serial <= work.serial && !u.dormant {
				f.stream.storeChanged(p, work.in, work.out)
			}
		}
		u.finish(s)
		followers = followers[len(own):]
		if s.Drops { // the statement that creates the window still delivers the change
			followers = slices.DeleteFunc(followers, func(f follower) bool { return f.stream.statement.Statement != work.store.Owner })
		}
	}
	e := u.engine
	if e.step.preloading {
		return // rows that were already there are no events
	}
	for _, r := range work.offered {
		if e.program.filters.hasAny(u.Schema(r)) {
			e.step.scope = work.root.Ref
			e.arrive(u.Event(r), inserted)
			e.dispatch(e.program.filters.match(e))
		}
	}
}
