package safezone

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"

	"insitu/internal/base/agenda"
	"insitu/internal/base/event"
)

// Request is made in Tick, and asks every site for a key's events from the tick From to the tick Until.
// What lies before Tick is history. The requests of a key leave out what earlier ones have covered.
type Request struct {
	Rule              int
	Key               string
	Tick, From, Until int64
}

// Resolver makes sure that a request covers each tick in which a key can give a row.
type Resolver struct {
	rules   []*Rule
	request func(Request)
	keys    map[ruleKey]*pulled
	agenda  agenda.Agenda[*pulled]
	sizes   []int
}

type ruleKey struct {
	rule int
	key  string
}

// pulled is a key that has reported zones, or that was requested so lately that another request would overlap.
type pulled struct {
	ruleKey
	zones map[int]Zone // by site
	until int64
	timer agenda.Entry[*pulled]
}

// neverPulled is an until that is before all time, with room to add to it.
const neverPulled = math.MinInt64 / 2

// NewResolver returns a resolver of the rules that are not nil.
func NewResolver(rules []*Rule, request func(Request)) *Resolver {
	return &Resolver{rules: rules, request: request, keys: map[ruleKey]*pulled{}, sizes: make([]int, len(rules))}
}

// Size counts the keys that it keeps for a rule.
func (r *Resolver) Size(rule int) int { return r.sizes[rule] }

func (r *Resolver) find(id ruleKey) *pulled {
	p := r.keys[id]
	if p == nil {
		p = &pulled{ruleKey: ruleKey{id.rule, strings.Clone(id.key)}, until: neverPulled, zones: map[int]Zone{}}
		p.timer.Owner = p
		r.keys[p.ruleKey] = p
		r.sizes[id.rule]++
	}
	return p
}

// Report takes the reports of all sites in the order of their stamps, each once Advance has reached its tick.
func (r *Resolver) Report(rule, site int, tick int64, key string, zone Zone) error {
	if !r.has(rule) || len(zone) != 0 && len(zone) != r.rules[rule].width {
		return errors.New("the report fits no rule")
	}
	p := r.find(ruleKey{rule, key})
	if len(zone) == 0 {
		delete(p.zones, site)
	} else {
		p.zones[site] = slices.Clone(zone)
	}
	isTrigger := r.rules[rule].Watch == nil
	if isTrigger || p.until < tick && r.rules[rule].mayHold(p.zones) {
		r.extend(p, tick)
	}
	r.agenda.Set(&p.timer, max(p.until, tick)+1)
	return nil
}

func (r *Resolver) has(rule int) bool {
	return rule >= 0 && rule < len(r.rules) && r.rules[rule] != nil
}

// extend requests the ticks around one, less those that have been requested.
func (r *Resolver) extend(p *pulled, tick int64) {
	rule := r.rules[p.rule]
	until := tick + rule.After
	if until <= p.until {
		return
	}
	from := max(tick-rule.Before, p.until+1)
	r.request(Request{Rule: p.rule, Key: p.key, Tick: tick, From: min(tick, from), Until: until})
	p.until = until
}

// Knows reports whether a key has zones, or has been requested so lately that another request would leave something out.
func (r *Resolver) Knows(rule int, key string) bool { return r.keys[ruleKey{rule, key}] != nil }

// Cover has requests cover a key from a tick on, and until another. The caller sees to its history.
func (r *Resolver) Cover(rule int, key string, tick, until int64) {
	p := r.find(ruleKey{rule, key})
	if until > p.until {
		r.request(Request{Rule: rule, Key: p.key, Tick: tick, From: tick, Until: until})
		p.until = until
	}
	r.agenda.Set(&p.timer, p.until+1)
}

// NextDue returns the next mark at which Advance has work.
func (r *Resolver) NextDue() (mark int64, ok bool) { return r.agenda.Next() }

// Advance ends the ticks before a mark.
func (r *Resolver) Advance(mark int64) {
	for timer := r.agenda.Take(mark); timer != nil; timer = r.agenda.Take(mark) {
		now, _ := timer.Due()
		p := timer.Owner
		rule := r.rules[p.rule]
		if rule.Watch != nil && rule.Watch.Batch {
			clear(p.zones) // they were of the batch that has just ended
		}
		if now == p.until+1 && len(p.zones) > 0 && rule.mayHold(p.zones) {
			r.extend(p, p.until)
		}
		stale := rule.Stale(p.until)
		switch {
		case now <= p.until:
			r.agenda.Set(timer, p.until+1)
		case now < stale:
			r.agenda.Set(timer, stale)
		case len(p.zones) == 0:
			delete(r.keys, p.ruleKey)
			r.sizes[p.rule]--
		}
	}
}

// Stale returns the first tick whose request would not join up with one that lasted until a tick.
func (r *Rule) Stale(until int64) int64 { return until + r.Before + 2 }

// Transfer writes the state, or reads it into a new resolver.
func (r *Resolver) Transfer(c *event.Codec) {
	ids := slices.SortedFunc(maps.Keys(r.keys), func(a, b ruleKey) int {
		return cmp.Or(cmp.Compare(a.rule, b.rule), cmp.Compare(a.key, b.key))
	})
	event.Slice(c, &ids, func(id *ruleKey) {
		event.Int(c, &id.rule)
		c.String(&id.key)
		if !r.has(id.rule) {
			c.Fail()
			return
		}
		p := r.find(*id)
		event.Int(c, &p.until)
		due, set := p.timer.Due()
		if c.Flag(set) {
			event.Int(c, &due)
			r.agenda.Set(&p.timer, due)
		}
		sites := slices.Sorted(maps.Keys(p.zones))
		event.Slice(c, &sites, func(site *int) {
			event.Int(c, site)
			zone := p.zones[*site]
			r.rules[id.rule].transferZone(c, &zone)
			p.zones[*site] = zone
		})
	})
}
