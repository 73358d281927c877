package fragment

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/schemas/wire"
)

// A combiner is the collector of homes. Of the rows that they offer for one report, it gives those that one engine would,
// with that engine's stamps. It passes other detections on as they are. It keeps nothing past a mark.
type combiner struct {
	*relay
	statement *ir.Statement // whose report is being gathered
	cause     event.Stamp
	offers    []offer

	amended  map[int64]bool // the marks before the reports that must be made again
	revision *revision      // that does so
	twins    [views]*combiner
}

type offer struct {
	ir.Place
	text []byte
}

// appendPlace writes what comes before the text of an offer at some time.
func appendPlace(b []byte, place ir.Place, time int64) []byte {
	c := event.NewEncoder(b)
	place.Origin.Time -= time
	transferPlace(c, &place)
	return c.Bytes()
}

// transferPlace has the origin's time as a distance from that of the report, which takes fewer bytes.
func transferPlace(c *event.Codec, place *ir.Place) {
	c.Values(&place.Order)
	c.Stamp(&place.Origin)
}

func (c *combiner) feed(l *lane, entry *wire.Entry) error {
	statements := c.plan.Program.Statements
	if entry.Route >= len(statements) {
		return l.unreadable(wire.ErrDamaged)
	}
	s := statements[entry.Route]
	cause := event.Stamp{Time: entry.Stamp.Time, Site: entry.Stamp.Site}
	if s != c.statement || cause != c.cause {
		c.report()
	}
	if !s.Unit.Combines {
		return c.relay.feed(l, entry)
	}
	if entry.Stamp.Within(c.out.committed) || c.lacksHome(s.Unit, &entry.Stamp) {
		return nil
	}
	var next offer
	decoder := event.NewDecoder(slices.Clone(entry.Data), c.plan.Program.Schemas)
	transferPlace(decoder, &next.Place)
	next.text = decoder.Bytes()
	if len(next.text) == 0 || len(next.Order) != len(s.Select.OrderBy) {
		return l.unreadable(wire.ErrDamaged)
	}
	c.statement = s
	c.cause = cause
	c.offers = append(c.offers, next)
	return nil
}

// lacksHome reports whether one of a unit's homes has stopped, so that no report can be whole.
func (c *combiner) lacksHome(unit *ir.Unit, stamp *event.Stamp) bool {
	return slices.ContainsFunc(c.out.notices, func(n wire.Notice) bool { return n.Stops && n.Unit == unit.ID && !stamp.Within(n.From) })
}

func (c *combiner) report() {
	s := c.statement
	if s == nil {
		return
	}
	slices.SortFunc(c.offers, func(a, b offer) int {
		return cmp.Or(ir.CompareBy(s.Select.OrderBy, a.Order, b.Order), a.Origin.Compare(&b.Origin))
	})
	for i, row := range c.offers[:min(len(c.offers), s.Select.MostRows())] {
		stamp := c.cause.Child(event.Hop{Step: s.TimerRank, Index: i})
		c.out.scratch = append(c.out.scratch[:0], row.text...)
		c.out.add(c.out.results, &stamp, s.Rank) // it has fitted once
		c.out.counts.Detections++
	}
	c.statement = nil
	c.offers = nil
}

// amend passes on that of a detection. One of an offer has its report made again.
func (c *combiner) amend(l *lane, a *wire.Amendment) error {
	c.report()
	if !c.isOffer(l, &a.Entry) {
		return c.out.amending(a.Change, a.Carrier, func() error { return c.relay.feed(l, &a.Entry) })
	}
	if c.amended == nil {
		c.amended = map[int64]bool{}
	}
	c.amended[wire.MarkBefore(&a.Stamp)] = true
	return nil
}

func (c *combiner) isOffer(_ *lane, entry *wire.Entry) bool {
	statements := c.plan.Program.Statements
	return entry.Route < len(statements) && statements[entry.Route].Unit.Combines
}

func (c *combiner) advance(mark int64) error {
	c.report()
	if c.amended == nil {
		return nil
	}
	err := c.reportAgain(mark)
	if errors.Is(err, errPastGone) {
		c.changes++
		c.addGaps(mark, mark, func(unit *ir.Unit) bool { return unit.Combines && c.plan.IsHomed(unit) })
		err = nil
	}
	if err == nil {
		c.amended, c.revision, c.twins = nil, nil, [views]*combiner{}
	}
	return err
}

func (c *combiner) isAmended(l *lane, entry *wire.Entry) bool {
	return c.isOffer(l, entry) && c.amended[wire.MarkBefore(&entry.Stamp)]
}

// reportAgain makes the amended reports in both views, and writes the difference. It goes on where a need has stopped it.
func (c *combiner) reportAgain(mark int64) error {
	if c.revision == nil {
		marks := slices.Sorted(maps.Keys(c.amended))
		c.revision = c.journal.revise(c.lanes, marks[0], marks[len(marks)-1]+1, [views]int64{mark - 1, mark}, c.isAmended)
		c.twins = [views]*combiner{{relay: newRelay(c.twin(marks[0]))}, {relay: newRelay(c.twin(marks[0]))}}
	}
	entry, err := c.revision.next()
	for ; entry != nil; entry, err = c.revision.next() {
		for view, twin := range c.twins {
			if entry.count[view] <= 0 || !c.isAmended(entry.lane, entry.Entry) {
				continue
			}
			if err := twin.feed(entry.lane, entry.Entry); err != nil {
				return err
			}
		}
	}
	if err != nil {
		return err
	}
	c.twins[before].report()
	c.twins[after].report()
	return c.out.amendBy(c.twins[before].out, c.twins[after].out, mark)
}
