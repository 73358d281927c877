package safezone

import (
	"slices"
	"strings"

	"insitu/internal/base/event"
	"insitu/internal/base/exact"
)

// Report says that a key had a trigger, or that its zone has changed. An empty zone is the site's share.
type Report struct {
	Time  int64
	Timer bool // it comes before the events of its time
	Key   string
	Zone  Zone
}

// Tick returns the report's tick.
func (r *Report) Tick() int64 {
	if r.Timer {
		return r.Time - 1
	}
	return r.Time
}

// Keeper is the gatekeeper of one monitored statement at one site.
//
// It checks a key's zone on every arrival and expiry. On a violation it takes a zone that holds
// the window again, and reports that. Later reviews give back what the key no longer needs.
type Keeper struct {
	rule   *Rule
	share  Zone
	report func(Report) // must not keep the zone

	keys    map[string]*window
	events  []due     // by expiry
	terms   []float64 // of each of events
	values  []string  // of each of events, one for each distinct measure
	reviews []due

	// These only save allocations.
	sums    []float64
	fitted  Zone
	touched []*window
	numbers []event.Value
}

// window is one key's part of the site's window.
type window struct {
	key       string
	events    int
	sums      []exact.Sum
	copies    map[heldValue]int64
	zone      Zone // nil is the share
	reviewDue bool
	touched   bool // it is in Keeper.touched
}

type due struct {
	time int64
	*window
}

// NewKeeper returns the keeper of a site that has a share.
func NewKeeper(rule *Rule, site int, report func(Report)) *Keeper {
	return &Keeper{
		rule:   rule,
		share:  rule.Shares[site],
		report: report,
		keys:   map[string]*window{},
		sums:   make([]float64, rule.width),
		fitted: make(Zone, rule.width),
	}
}

// Size counts the events and keys that it keeps.
func (k *Keeper) Size() int { return len(k.events) + len(k.keys) }

// Add takes an event with the watch's measures, once Advance has reached its time.
func (k *Keeper) Add(time int64, key string, measures []event.Value) {
	w := k.windowOf(key)
	k.events = append(k.events, due{k.rule.expiry(time), w})
	for _, measure := range k.rule.distinct {
		k.values = append(k.values, keyOfValue(measures[measure.place]))
	}
	k.numbers = append(k.numbers[:0], measures...)
	for _, place := range k.rule.Watch.Distinct {
		k.numbers[place] = event.Null
	}
	k.terms = k.rule.appendTerms(k.terms, k.numbers)
	k.change(w, len(k.events)-1, 1)
	if !k.rule.Watch.Batch { // a batch is checked as it ends
		k.check(w, time, false)
	}
}

// expiry returns when an event leaves its window.
func (r *Rule) expiry(time int64) int64 {
	length := r.Watch.Window
	if !r.Watch.Batch {
		return time + length
	}
	intoBatch := (time%length - r.Watch.Reference%length) % length
	if intoBatch < 0 {
		intoBatch += length
	}
	return time - intoBatch + length
}

func (k *Keeper) windowOf(key string) *window {
	w := k.keys[key]
	if w == nil {
		w = &window{key: strings.Clone(key), sums: make([]exact.Sum, k.rule.width)}
		k.keys[w.key] = w
	}
	return w
}

// change adds the event at a place in k.events to its window with the sign 1, or takes it away with -1.
func (k *Keeper) change(w *window, place int, sign int64) {
	w.events += int(sign)
	w.add(k.terms[place*k.rule.width:], sign)
	k.rule.changeValues(w, k.values[place*len(k.rule.distinct):], sign)
}

func (w *window) add(terms []float64, sign int64) {
	for i := range w.sums {
		w.sums[i].Add(terms[i], sign)
	}
}

// NextDue returns the next time at which Advance has work.
func (k *Keeper) NextDue() (time int64, ok bool) {
	switch {
	case len(k.events) > 0 && (len(k.reviews) == 0 || k.events[0].time < k.reviews[0].time):
		return k.events[0].time, true
	case len(k.reviews) > 0:
		return k.reviews[0].time, true
	}
	return 0, false
}

// Advance does what is due by a mark.
func (k *Keeper) Advance(mark int64) {
	for {
		now, ok := k.NextDue()
		if !ok || now > mark {
			return
		}
		k.expire(now)
		for len(k.reviews) > 0 && k.reviews[0].time == now {
			k.review(pop(&k.reviews), now)
		}
	}
}

func pop(queue *[]due) *window {
	w := (*queue)[0].window
	(*queue)[0] = due{} // so that the window can be collected
	*queue = (*queue)[1:]
	return w
}

// expire removes all events that are due before it checks a zone, as the statement's window does.
func (k *Keeper) expire(now int64) {
	for len(k.events) > 0 && k.events[0].time == now {
		w := pop(&k.events)
		if !w.touched {
			w.touched = true
			k.touched = append(k.touched, w)
			if k.rule.Watch.Batch && !k.inside(w, k.share) {
				k.report(Report{now, true, w.key, k.fit(false)})
			}
		}
		k.change(w, 0, -1)
		k.terms = k.terms[k.rule.width:]
		k.values = k.values[len(k.rule.distinct):]
	}
	for _, w := range k.touched {
		w.touched = false
		k.check(w, now, true)
		k.dropIfIdle(w)
	}
	clear(k.touched)
	k.touched = k.touched[:0]
}

// inside reports whether a window keeps a zone's promise. It leaves the window's sums in k.sums, for fit.
func (k *Keeper) inside(w *window, zone Zone) bool {
	for i := range w.sums {
		k.sums[i] = w.sums[i].Value()
	}
	return !slices.ContainsFunc(k.rule.shapes, func(s shape) bool { return !s.inside(k.sums, zone) })
}

func (k *Keeper) fit(room bool) Zone {
	for _, s := range k.rule.shapes {
		s.fit(k.fitted, k.sums, k.share, room)
	}
	return k.fitted
}

// check takes a wider zone if the window has left the one that it has.
func (k *Keeper) check(w *window, now int64, timer bool) {
	zone := w.zone
	if zone == nil {
		zone = k.share
	}
	if !k.inside(w, zone) {
		k.take(w, k.fit(true), now, timer)
		k.remind(w, now)
	}
}

// review gives back what a window no longer needs of its zone.
func (k *Keeper) review(w *window, now int64) {
	w.reviewDue = false
	if w.zone != nil {
		k.inside(w, w.zone)
		fitted := k.fit(true)
		if slices.ContainsFunc(k.rule.shapes, func(s shape) bool { return s.loose(w.zone, fitted, k.share) }) {
			k.take(w, fitted, now, true)
		}
	}
	k.remind(w, now)
	k.dropIfIdle(w)
}

func (k *Keeper) take(w *window, zone Zone, now int64, timer bool) {
	w.zone = nil
	if !slices.Equal(zone, k.share) {
		w.zone = slices.Clone(zone)
	}
	k.report(Report{now, timer, w.key, w.zone})
}

func (k *Keeper) remind(w *window, now int64) {
	if w.zone != nil && !w.reviewDue {
		w.reviewDue = true
		k.reviews = append(k.reviews, due{now + k.rule.reviewPeriod(), w})
	}
}

func (k *Keeper) dropIfIdle(w *window) {
	if w.events == 0 && !w.reviewDue {
		delete(k.keys, w.key)
	}
}

// Transfer writes the state, or reads it into a new keeper.
func (k *Keeper) Transfer(c *event.Codec) {
	last := int64(0)
	transferDue := func(d *due) {
		var key string
		if !c.Loading() {
			key = d.key
		}
		wait := d.time - last
		event.Int(c, &wait)
		c.String(&key)
		last += wait
		*d = due{last, k.windowOf(key)}
	}
	place := 0
	width, distinct := k.rule.width, len(k.rule.distinct)
	event.Slice(c, &k.events, func(d *due) {
		transferDue(d)
		if c.Loading() {
			k.terms = append(k.terms, make([]float64, width)...)
			k.values = append(k.values, make([]string, distinct)...)
		}
		for i := range width {
			c.Float(&k.terms[place*width+i])
		}
		for i := range distinct {
			c.String(&k.values[place*distinct+i])
		}
		if c.Loading() {
			k.change(d.window, place, 1)
		}
		place++
	})
	event.Slice(c, &k.reviews, func(d *due) {
		transferDue(d)
		d.reviewDue = true
		k.rule.transferZone(c, &d.zone)
	})
}

func (r *Rule) transferZone(c *event.Codec, zone *Zone) {
	event.Slice(c, (*[]float64)(zone), c.Float)
	if len(*zone) == 0 {
		*zone = nil
	} else if len(*zone) != r.width {
		c.Fail()
	}
}
