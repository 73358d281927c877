package fragment

import (
	"cmp"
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
	// Once late events have come, a short way from the last is worth more of that.
	leastImageEntries, entriesPerItem, entriesPerItemInUse = 1 << 20, 8, 2
	// It is also taken so many times within the time in which events are corrected, so that retention takes nothing that is needed.
	imagesWithin = 4
)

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

// toRenew is for a correction of what lies beyond a mark, which has to start at an earlier one.
// It returns the marks of the images that the correction is to renew, if one of them could have spared it work.
func (m *images) toRenew(mark, start int64) (marks []int64) {
	isInTheWay := func(own *image) bool { return own.mark > start && own.mark <= mark }
	if !m.mayRenew || !slices.ContainsFunc(m.all, isInTheWay) {
		return nil
	}
	for _, own := range m.all {
		if own.mark > start {
			marks = append(marks, own.mark)
		}
	}
	return marks
}

// spoil follows a correction of what lies beyond a mark.
func (m *images) spoil(mark int64, renewed []*image) {
	for _, own := range m.all {
		own.spoiled = own.spoiled || own.mark > mark
	}
	for _, own := range renewed {
		m.put(own)
		m.mayRenew = false
	}
}

func (m *images) put(next *image) {
	i, isThere := slices.BinarySearchFunc(m.all, next.mark, func(own *image, mark int64) int { return cmp.Compare(own.mark, mark) })
	if isThere {
		m.all[i] = next
	} else {
		m.all = slices.Insert(m.all, i, next)
	}
}

func (m *images) transfer(c *event.Codec) {
	c.Bool(&m.mayRenew)
	event.Slice(c, &m.all, func(own **image) {
		if c.Loading() {
			*own = &image{}
		}
		event.Int(c, &(*own).mark)
		(*own).state.transfer(c)
		c.Bool(&(*own).spoiled)
	})
}

func (c *corrector) imageEntries() int64 {
	if c.Strained {
		return 8
	}
	return leastImageEntries
}

func (c *corrector) advance(mark int64) error {
	err := c.rules.advance(mark)
	if err == nil && (c.fed >= c.nextImageFed || mark >= c.nextImageMark) && c.review == nil && c.life.phase < draining {
		c.takeImages(mark)
	}
	return err
}

func (c *corrector) takeImages(mark int64) {
	isFirst := c.nextImageMark == event.NoMark
	c.nextImageMark = mark + max(1, c.plan.CorrectWithin/imagesWithin)
	perItem := int64(entriesPerItem)
	if c.noted.Mark != event.NoMark {
		perItem = entriesPerItemInUse
	}
	c.nextImageFed = c.fed + max(c.imageEntries(), perItem*int64(c.engine.StateSize()))
	for _, own := range c.circuits {
		isUnready := func(unit *ir.Unit) bool { return !c.engine.Awake(unit) }
		if isFirst || own.horizon != rulediff.NoHorizon || slices.ContainsFunc(c.running(own.stateful), isUnready) {
			continue
		}
		if own.awaitsImage() && c.committed != nil {
			continue
		} else if own.awaitsImage() {
			own.soundFrom = mark
		}
		m := &own.images
		m.put(c.imageOf(own, c.engine, mark))
		m.mayRenew = true
		if oldest := m.latestSound(min(mark, max(c.owed, event.MinTime), c.corrected()) - c.plan.CorrectWithin); oldest != nil {
			m.all = m.all[slices.Index(m.all, oldest):]
		}
	}
}

func (c *corrector) imageOf(of *circuit, e *engine.Engine, mark int64) *image {
	var pieces []wire.Clause
	for _, unit := range c.running(of.stateful) {
		pieces = append(pieces, wire.Clause{Heir: unit.ID, Split: wire.NoSplit, State: e.Bequeath(c.identity(), unit, unit)})
	}
	return &image{mark: mark, state: c.keep(mark, pieces)}
}

// hurryImages has them taken at the next mark, if a circuit can correct nothing until then.
func (c *corrector) hurryImages() {
	if slices.ContainsFunc(c.circuits, (*circuit).awaitsImage) {
		c.nextImageFed = c.fed
	}
}
