package plan

import "slices"

// Cargo is what a channel carries.
type Cargo string

// The cargoes.
const (
	Events     Cargo = "events"
	Reports    Cargo = "reports"
	Requests   Cargo = "requests"
	Replies    Cargo = "replies"
	Claims     Cargo = "claims"
	Referrals  Cargo = "referrals"
	Dispatches Cargo = "dispatches" // events, with the units that have their keys at a home
	Detections Cargo = "detections"
)

// OfPull reports whether the cargo is a step of a pull.
func (c Cargo) OfPull() bool { return c == Reports || c == Requests || c == Replies }

// Relays reports whether a fragment of this kind only passes on what it gets. All of its channels have one cargo.
func (k Kind) Relays() bool { return k == Rekey || k == Collector }

// Cargo returns what a channel carries, which its ends decide.
func (p *Plan) Cargo(c *Channel) Cargo {
	from := p.Fragments[p.maker(c)].Kind
	to := p.Fragments[p.taker(c)].Kind
	switch {
	case to == Delivery:
		return Detections
	case to == Resolver:
		return Reports
	case from == Resolver:
		return Requests
	case from == History:
		return Replies
	case to == Directory:
		return Claims
	case from == Directory:
		return Referrals
	case from == Dispatcher:
		return Dispatches
	}
	return Events
}

// maker returns a fragment in which a channel's cargo arises, before any relays.
func (p *Plan) maker(c *Channel) int {
	if !p.Fragments[c.From].Kind.Relays() {
		return c.From
	}
	for i := range p.Channels {
		if p.Channels[i].To == c.From {
			return p.maker(&p.Channels[i])
		}
	}
	return c.From
}

// taker returns a fragment for which a channel's cargo is meant, after any relays.
func (p *Plan) taker(c *Channel) int {
	if !p.Fragments[c.To].Kind.Relays() {
		return c.To
	}
	for i := range p.Channels {
		if p.Channels[i].From == c.To {
			return p.taker(&p.Channels[i])
		}
	}
	return c.To
}

// Publisher returns the fragment from which the delivery gets a fragment's detections: its collector, or else itself.
func (p *Plan) Publisher(fragment int) int {
	i := slices.IndexFunc(p.Channels, func(c Channel) bool {
		return c.From == fragment && p.Fragments[c.To].Kind == Collector && p.Cargo(&c) == Detections
	})
	if i < 0 {
		return fragment
	}
	return p.Channels[i].To
}
