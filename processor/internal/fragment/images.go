package fragment

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"insitu/internal/analysis/rulediff"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/schemas/wire"
)

// A circuit whose state reaches far back is run again from an image: its state at an earlier mark, which is kept in a topic.
// A correction spoils the images after the entries that it amends, and now and then renews them.

const (
	// An image is taken after so many entries, or as many as entriesPerItem times the state, which bounds its share of the work.
	leastImageEntries, entriesPerItem = 1 << 20, 8
	// It is also taken so many times within the time in which events are corrected, so that retention takes nothing that is needed.
	imagesWithin = 4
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

// Keeping is state that is yet to be written.
type Keeping struct {
	Keepsake
	Records [][]byte
	state   *wire.Bequest
}

// An origin is how a unit began in this version.
type origin struct {
	mark     int64
	inherits Keepsake
}

type image struct {
	mark    int64
	state   Keepsake
	spoiled bool
}

// images are those of a circuit, oldest first.
type images struct {
	all      []*image
	mayRenew bool // none has been renewed since the last was taken
}

// latestSound returns nil if none lies within a mark.
func (m *images) latestSound(mark int64) *image {
	for _, own := range slices.Backward(m.all) {
		if own.mark <= mark && !own.spoiled {
			return own
		}
	}
	return nil
}

// spoil is for a correction of what lies beyond a mark, which has to start at an earlier one.
// It returns the marks of the images that the correction is to renew, if one of them could have spared it work.
func (m *images) spoil(mark, start int64) (renewed []int64) {
	isInTheWay := func(own *image) bool { return own.mark > start && own.mark <= mark }
	renews := m.mayRenew && slices.ContainsFunc(m.all, isInTheWay)
	m.mayRenew = m.mayRenew && !renews
	for _, own := range m.all {
		own.spoiled = own.spoiled || own.mark > mark
		if renews && own.mark > start {
			renewed = append(renewed, own.mark)
		}
	}
	return renewed
}

func (m *images) put(next *image) {
	i, isThere := slices.BinarySearchFunc(m.all, next.mark, func(own *image, mark int64) int { return cmp.Compare(own.mark, mark) })
	if isThere {
		m.all[i] = next
	} else {
		m.all = slices.Insert(m.all, i, next)
	}
}

func (c *corrector) imageEntries() int64 { return cmp.Or(c.ImageEntries, leastImageEntries) }

// takeImages comes when the engine stands at a mark, and all corrections are done.
func (c *corrector) takeImages(mark int64) {
	if c.fed < c.nextImageFed && mark < c.nextImageMark || c.life.phase >= draining {
		return
	}
	interval := max(1, c.plan.CorrectWithin/imagesWithin)
	isFirst := c.nextImageMark == event.NoMark
	c.nextImageMark = mark + interval
	c.nextImageFed = c.fed + max(c.imageEntries(), entriesPerItem*int64(c.engine.StateSize()))
	for _, own := range c.circuits {
		isUnready := func(unit *ir.Unit) bool { return !c.engine.Awake(unit) && !c.isStopped(unit) }
		if isFirst || own.horizon != rulediff.NoHorizon || slices.ContainsFunc(own.stateful, isUnready) {
			continue
		}
		m := &own.images
		m.put(c.imageOf(own, c.engine, mark))
		m.mayRenew = true
		if oldest := m.latestSound(mark - c.plan.CorrectWithin); oldest != nil {
			m.all = m.all[slices.Index(m.all, oldest):]
		}
	}
}

func (c *corrector) imageOf(of *circuit, e *engine.Engine, mark int64) *image {
	var parcels []wire.Parcel
	for _, unit := range of.stateful {
		if !c.isStopped(unit) {
			parcels = append(parcels, wire.Parcel{Heir: unit.ID, State: e.Bequeath(c.identity(), unit, unit)})
		}
	}
	return &image{mark: mark, state: c.keep(mark, parcels)}
}

// keep has the next commit write some parcels.
func (c *corrector) keep(mark int64, parcels []wire.Parcel) Keepsake {
	c.keepsakes++
	next := Keeping{Keepsake: Keepsake{c.keepsakes, mark, c.wall.UnixMilli()}, state: &wire.Bequest{Parcels: parcels}}
	c.out.keepings = append(c.out.keepings, next)
	for _, parcel := range parcels {
		c.out.size += len(parcel.State)
	}
	return next.Keepsake
}

func (c *corrector) wake(unit *ir.Unit, parcels [][]byte) error {
	if c.engine.Awake(unit) {
		return nil
	}
	o := &origin{mark: c.engine.Now()}
	var inherited []wire.Parcel
	for _, parcel := range parcels {
		inherited = append(inherited, wire.Parcel{Heir: unit.ID, State: parcel})
	}
	if inherited != nil {
		o.inherits = c.keep(o.mark, inherited)
	}
	c.origins[unit.ID] = o
	return c.rules.wake(unit, parcels)
}

// A waking is how a unit gets its state in a correction.
type waking struct {
	unit    *ir.Unit
	mark    int64
	parcels [][]byte
}

// wakings returns none for a correction whose units start with its engines.
func (c *corrector) wakings(of *circuit, from int64) (wakings []waking, err error) {
	for _, unit := range of.stateful {
		o := c.origins[unit.ID]
		if of.due.base != nil {
			o = &origin{from, of.due.base.state}
		} else if from != event.NoMark {
			return nil, nil
		}
		if o == nil || c.isStopped(unit) {
			continue
		}
		w := waking{unit: unit, mark: o.mark}
		if w.parcels, err = c.recall(of.due, o.inherits, unit); err != nil {
			return nil, err
		}
		wakings = append(wakings, w)
	}
	return wakings, nil
}

// recall returns a unit's parcels in a keepsake.
func (c *corrector) recall(due *correction, k Keepsake, unit *ir.Unit) (parcels [][]byte, _ error) {
	if k == (Keepsake{}) {
		return nil, nil
	}
	kept, known := due.recalled[k]
	if i := slices.IndexFunc(c.out.keepings, func(own Keeping) bool { return own.Keepsake == k }); i >= 0 {
		kept, known = Kept{State: c.out.keepings[i].state}, true
	}
	if !known {
		return nil, ask(NeedKept(k), func(answer Kept) error {
			due.recalled[k] = answer
			return nil
		})
	}
	if kept.Err != nil {
		return nil, kept.Err
	}
	for _, parcel := range kept.State.Parcels {
		if parcel.Heir == unit.ID {
			parcels = append(parcels, parcel.State)
		}
	}
	return parcels, nil
}

func (c *corrector) transferPast(codec *event.Codec) {
	event.Int(codec, &c.keepsakes)
	event.Int(codec, &c.nextImageMark)
	if codec.Loading() {
		c.nextImageFed = c.imageEntries()
	}
	units := slices.Sorted(maps.Keys(c.origins))
	event.Slice(codec, &units, func(unit *int) {
		event.Int(codec, unit)
		if codec.Loading() {
			c.origins[*unit] = &origin{}
		}
		event.Int(codec, &c.origins[*unit].mark)
		c.origins[*unit].inherits.transfer(codec)
	})
	for _, own := range c.circuits {
		event.Int(codec, &own.started)
		codec.Bool(&own.images.mayRenew)
		event.Slice(codec, &own.images.all, func(m **image) {
			if codec.Loading() {
				*m = &image{}
			}
			event.Int(codec, &(*m).mark)
			(*m).state.transfer(codec)
			codec.Bool(&(*m).spoiled)
		})
	}
}
