package task

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"insitu/internal/base/event"
	"insitu/internal/base/site/part"
	"insitu/processor/internal/fragment"
	"insitu/schemas/ledger"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// asking is a task's part in the demand for marks. It asks other sites for the marks that it lacks, and gives its
// machine their orders. Nothing of it is committed: an ask that is lost only delays rows until it is repeated.
type asking struct {
	watcher *watcher       // nil unless it listens to other sites
	plans   *ledger.Ledger // as it was when the machine last got its orders
	ordered []wire.Order   // by other sites, of all its lanes

	sources []source // by inlet
	wants   int64    // the first mark that it has asked for and lacks, or 0
	askedAt time.Time
	repeats int // since its mark last moved
}

// A source is where the marks of an inlet can be held back.
type source struct {
	channels map[string][]int // by the site that writes them
	given    wire.Order       // for all of those
	beat     time.Duration    // of the inlet
}

// answerTime allows for an ask's way to the sources, and the mark's way back.
const answerTime = 3 * time.Second

// asks reports whether the deployment sends marks on demand. The processes of an earlier release would never ask.
func (s *sharding) asks() bool { return s.OnDemand && s.Ledger().WriteFormat() >= wire.AsksFormat }

// followOrders gives the machine the orders for its lanes, if those have changed.
func (s *sharding) followOrders(ctx context.Context) {
	if !s.remote || !s.asks() {
		return
	}
	if s.watcher == nil {
		s.listen(ctx)
	}
	l := s.Ledger()
	hasNews := s.Demand().hasNews(s.watcher)
	if !hasNews && l == s.plans {
		return
	}
	s.plans = l
	s.ordered = nil
	for i, lane := range s.out {
		if !lane.Remote() {
			continue
		}
		orders := s.Demand().orders(part.Site(lane.To), s.Plan.Version, lane.Channel, s.state.Sent[i])
		s.ordered = append(s.ordered, orders...)
		s.tell(fragment.Orders{Lane: i, Orders: append(orders, cutoverOrder(l, s.Plan.Version))})
	}
}

func (s *sharding) listen(ctx context.Context) {
	s.watcher = s.Demand().watch(s.feeds.Wake)
	for _, lane := range s.out {
		if lane.Remote() {
			s.Listen(ctx, part.Site(lane.To))
		}
	}
}

// cutoverOrder has all marks flow while a version starts, and until its cutover, or the reopening of one, is well behind.
// Every site knows of a change from the plans, so nobody has to ask.
func cutoverOrder(l *ledger.Ledger, version int) wire.Order {
	if l.Pending() != nil || len(l.Unrecovered()) > 0 {
		return fragment.AllMarks
	}
	return wire.Order{From: event.NoMark, Until: max(l.Live().Cutover, l.Version(version).Reopened) + plan.RestInterval.Milliseconds()}
}

// lacking returns the marks that the task lacks for itself, or for the sites that have asked it.
// No mark is ahead of the clock, so a timer's is left out until the task may not wake again in time.
func (s *sharding) lacking() wire.Order {
	lacking := fragment.NoMarks
	own := s.state.Wanted
	if own.From <= s.Now().Add(reportInterval).UnixMilli() {
		lacking = own
	}
	for _, order := range s.ordered {
		if order.Until > s.state.Mark {
			lacking = lacking.With(order)
		}
	}
	return lacking
}

// ask has other sites send the marks that the task lacks.
func (s *sharding) ask(ctx context.Context) {
	s.wants = 0
	if !s.asks() {
		return
	}
	lacking := s.lacking()
	if lacking.Until <= s.state.Mark {
		return
	}
	again := s.isUnanswered()
	for i, lane := range s.state.Lanes {
		if lane.Mark >= lacking.Until || len(s.sources[i].channels) == 0 {
			continue
		}
		s.wants = max(lacking.From, s.state.Mark+1)
		s.askFor(ctx, &s.sources[i], wire.Order{From: max(lacking.From, lane.Mark+1), Until: lacking.Until}, again)
	}
}

func (s *sharding) askFor(ctx context.Context, from *source, order wire.Order, again bool) {
	if !again && from.given.Covers(order.From) && from.given.Covers(order.Until) {
		return
	}
	s.askedAt = s.Now()
	from.given = fragment.AllMarks
	for _, site := range slices.Sorted(maps.Keys(from.channels)) {
		wanted := wire.Ask{Version: s.Plan.Version, Channels: from.channels[site], Order: order}
		ask, given := s.Demand().place(site, wanted, 2*from.beat)
		from.given = wire.Order{From: given.From, Until: min(from.given.Until, given.Until)}
		if again {
			ask.Channels = wanted.Channels
			ask.Order.Until = given.Until
		}
		if ask.Channels != nil {
			s.Ask(ctx, site, ask)
		}
	}
}

// isUnanswered reports whether the task is to repeat its asks, since its mark has stood still for too long.
// A mark may be asked for before the lateness is over, and then wait for a beat.
func (s *sharding) isUnanswered() bool {
	if s.movedAt.After(s.askedAt) {
		s.repeats = 0
	}
	slowest := slices.MaxFunc(s.sources, func(a, b source) int { return cmp.Compare(a.beat, b.beat) })
	patience := s.Config.UsualLateness() + slowest.beat + answerTime
	patience = min(time.Duration(1+s.repeats)*patience, max(patience, plan.RestInterval))
	if s.askedAt.IsZero() || s.Now().Sub(later(s.askedAt, s.movedAt)) < patience {
		return false
	}
	s.repeats++
	return true
}

func sourcesOf(p *plan.Bound, inlets []fragment.Inlet, markInterval time.Duration) []source {
	sources := make([]source, len(inlets))
	for i, inlet := range inlets {
		sources[i].given = fragment.NoMarks
		if inlet.Origin == fragment.FromTask {
			sources[i].channels = plan.ChannelsByWriter(p.Crossings(inlet.Channel))
			sources[i].beat = p.Pace(inlet.Channel, markInterval).Beat
		}
	}
	return sources
}
