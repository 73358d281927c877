package safezone

import (
	"strings"

	"insitu/internal/base/event"
)

// maxAlibiBytes limits what Alibis store. Beyond it they forget the oldest, which costs pulls and never a row.
const maxAlibiBytes = 16 << 20

// Alibis remembers the keys that have had an event of a locality.Alibi at one site.
type Alibis struct {
	window int64
	ends   map[string]int64 // by key
	queue  []alibi          // by end
	bytes  int
}

type alibi struct {
	end int64
	key string
}

func (a alibi) bytes() int { return 16 + len(a.key) }

// NewAlibis returns alibis that each last so many milliseconds.
func NewAlibis(window int64) *Alibis { return &Alibis{window: window, ends: map[string]int64{}} }

// Size counts the events that it keeps.
func (a *Alibis) Size() int { return len(a.queue) }

// Add takes the events in time order.
func (a *Alibis) Add(time int64, key string) {
	a.keep(alibi{time + a.window, strings.Clone(key)})
	for len(a.queue) > 0 && (a.queue[0].end <= time || a.bytes > maxAlibiBytes) {
		a.forgetOldest()
	}
}

// Has reports whether a key has an alibi at a time.
func (a *Alibis) Has(time int64, key string) bool {
	end, known := a.ends[key]
	return known && time < end
}

func (a *Alibis) keep(latest alibi) {
	a.queue = append(a.queue, latest)
	a.ends[latest.key] = latest.end
	a.bytes += latest.bytes()
}

func (a *Alibis) forgetOldest() {
	oldest := a.queue[0]
	a.queue[0] = alibi{}
	a.queue = a.queue[1:]
	a.bytes -= oldest.bytes()
	if a.ends[oldest.key] == oldest.end {
		delete(a.ends, oldest.key)
	}
}

// Transfer writes the state, or reads it into new alibis.
func (a *Alibis) Transfer(c *event.Codec) {
	all := a.queue
	last := int64(0)
	event.Slice(c, &all, func(one *alibi) {
		wait := one.end - last
		event.Int(c, &wait)
		c.String(&one.key)
		last += wait
		if c.Loading() {
			a.keep(alibi{last, strings.Clone(one.key)})
		}
	})
}
