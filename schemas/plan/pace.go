package plan

import (
	"slices"
	"time"

	"insitu/internal/base/ir"
	"insitu/internal/base/site/part"
)

// RestInterval is how often a lane between sites gets a mark that nobody has asked for.
const RestInterval = 30 * time.Second

// LongBeat is how many mark intervals the beat of a pull or a home has. Those have three times the lanes of a push, or more.
const LongBeat = 3

// Pace is how often a channel may be written.
//
// Event time is cut into beats, and a lane gets one block in each at most. The beats of all lanes begin
// together, so what has waited for one lane's beat passes the later lanes at once.
type Pace struct {
	Beat time.Duration // 0 holds nothing back
	// Lull is how long a writer's mark must have stood still before it stops waiting for the next beat.
	Lull time.Duration
}

// Pace returns that of a channel, in a deployment with a mark interval.
func (b *Bound) Pace(channel int, mark time.Duration) Pace {
	c := &b.Channels[channel]
	if c.MarkMillis > 0 {
		mark = time.Duration(c.MarkMillis) * time.Millisecond
	} else if b.Cargoes[channel] == Detections && b.hasLatencyBound(b.maker(c)) {
		return Pace{} // the first release's plans have left no time for detections to wait
	}
	return Pace{Beat: time.Duration(b.Marks(c)) * mark, Lull: mark / 2}
}

// Marks returns how many mark intervals a channel's beat has. With homes, all but those for detections have the long beat.
// One source with a shorter one would send its claims as often, and so would every lane after those.
func (p *Plan) Marks(c *Channel) int {
	taker := p.Fragments[p.taker(c)].Kind
	if taker == Resolver || taker == History || taker == Evaluator || p.Domains != nil && taker != Delivery {
		return LongBeat
	}
	return 1
}

func (b *Bound) hasLatencyBound(fragment int) bool {
	isBounded := func(s *ir.Statement) bool { return s.Hints.Latency > 0 }
	for _, unit := range b.Units(b.Fragments[fragment].Units) {
		if slices.ContainsFunc(unit.Statements, isBounded) {
			return true
		}
	}
	return false
}

// A Crossing is a channel between two sites, which are named without their parts.
type Crossing struct {
	Channel  int
	From, To string
}

// Crossings returns the last channels between sites on the ways to a channel's end.
// Marks move freely within a site, so only those can keep one back.
func (p *Plan) Crossings(channel int) []Crossing {
	c := &p.Channels[channel]
	from := part.Site(p.Fragments[c.From].Site)
	to := part.Site(p.Fragments[c.To].Site)
	if from != to {
		return []Crossing{{channel, from, to}}
	}
	return p.CrossingsTo(c.From)
}

// CrossingsTo is Crossings for all channels that lead to a fragment, in the order of the channels.
func (p *Plan) CrossingsTo(fragment int) (crossings []Crossing) {
	for i := range p.Channels {
		if p.Channels[i].To == fragment {
			crossings = append(crossings, p.Crossings(i)...)
		}
	}
	slices.SortFunc(crossings, func(a, b Crossing) int { return a.Channel - b.Channel })
	return slices.Compact(crossings)
}

// ChannelsByWriter groups crossings by the site that writes them.
func ChannelsByWriter(crossings []Crossing) map[string][]int {
	channels := map[string][]int{}
	for _, crossing := range crossings {
		if !slices.Contains(channels[crossing.From], crossing.Channel) {
			channels[crossing.From] = append(channels[crossing.From], crossing.Channel)
		}
	}
	return channels
}
