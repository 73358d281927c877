package status

import (
	"fmt"
	"slices"
	"time"

	"insitu/internal/base/site/part"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// Saving compares what a deployment has lately sent between its sites with its plan's baseline, for the same events.
// All are bytes a second.
type Saving struct {
	Bytes float64 `json:"bytes"`
	// Controller is the part of those with which the controller reads the sites' digests.
	// Only the controller can count that, while nobody watches. Otherwise it is the plan's estimate.
	Controller         float64 `json:"controller"`
	ControllerMeasured bool    `json:"controller_measured"`
	// Watching is what the controller takes beyond that, for a person or a cutover. It is not among the Bytes.
	Watching        float64 `json:"watching"`
	Central         float64 `json:"central"`
	CentralMeasured bool    `json:"central_measured"` // the sizes of its events are from a sample
}

func (s *Saving) describeBytes() string {
	controller := plan.Rate(s.Controller)
	if !s.ControllerMeasured {
		controller = "an estimated " + controller
	}
	return fmt.Sprintf("%s between sites, with %s for the controller", plan.Rate(s.Bytes), controller)
}

func (s *Saving) describeFactor() string {
	text := plan.Saving(s.Bytes, s.Central)
	if !s.CentralMeasured {
		text += ", by assumed sizes"
	}
	return text
}

const (
	// A rate is taken over two rest intervals, or over what there is from shortestSpan on.
	longestSpan, shortestSpan = 2 * plan.RestInterval, 5 * time.Second
	// staleAfter is how long a meter counts without a new reading.
	staleAfter = 45 * time.Second
)

// A reading is the counters of a process at some time.
type reading struct {
	at     time.Time
	bytes  int64
	events map[string]int64 // by type
}

// follows reports whether no counter has fallen, as one does at a restart.
func (r *reading) follows(earlier *reading) bool {
	for name, count := range earlier.events {
		if r.events[name] < count {
			return false
		}
	}
	return r.bytes >= earlier.bytes
}

// A meter turns the counters of one process into rates.
type meter struct {
	tasks   []taskID  // by which the process is known
	earlier []reading // at least shortestSpan apart, the oldest first
	last    reading
}

func (m *meter) add(next reading) {
	if !next.follows(&m.last) {
		m.earlier = nil
	}
	m.last = next
	if m.earlier == nil || next.at.Sub(m.earlier[len(m.earlier)-1].at) >= shortestSpan {
		m.earlier = append(m.earlier, next)
	}
	for len(m.earlier) > 1 && next.at.Sub(m.earlier[1].at) >= longestSpan {
		m.earlier = m.earlier[1:]
	}
}

func (m *meter) hasRates(now time.Time) bool {
	return m.earlier != nil && m.last.at.Sub(m.earlier[0].at) >= shortestSpan && now.Sub(m.last.at) < staleAfter
}

func (m *meter) rate(counter func(*reading) int64) float64 {
	first := &m.earlier[0]
	return float64(counter(&m.last)-counter(first)) / m.last.at.Sub(first.at).Seconds()
}

func bytesOf(r *reading) int64 { return r.bytes }

func readingOf(at time.Time, links []wire.Link) reading {
	r := reading{at: at, events: map[string]int64{}}
	for _, link := range links {
		r.bytes += link.Bytes
	}
	return r
}

// meterProcess gives a status to the meter of its process. When tasks have moved, their processes get new meters.
func (b *Board) meterProcess(status *wire.Status) {
	next := readingOf(time.UnixMilli(status.Time), status.Links)
	var tasks []taskID
	for _, task := range status.Tasks {
		if task.Version == 0 {
			continue
		}
		tasks = append(tasks, taskID{status.Site, task.Version, task.Name})
		for name, count := range task.Counts.Types {
			next.events[name] += count
		}
	}
	isOwn := func(id taskID) bool { return slices.Contains(tasks, id) }
	overlaps := func(m *meter) bool { return slices.ContainsFunc(m.tasks, isOwn) }
	meters := b.meters[status.Site]
	if tasks == nil || slices.ContainsFunc(meters, func(m *meter) bool { return overlaps(m) && next.at.Before(m.last.at) }) {
		return
	}
	own := &meter{tasks: tasks}
	for _, m := range meters {
		if len(m.tasks) == len(tasks) && !slices.ContainsFunc(m.tasks, func(id taskID) bool { return !isOwn(id) }) {
			own = m
		}
	}
	own.add(next)
	meters = slices.DeleteFunc(meters, func(m *meter) bool { return overlaps(m) || next.at.Sub(m.last.at) >= staleAfter })
	b.meters[status.Site] = append(meters, own)
}

// An ownMeter is that of the controller which has the board.
type ownMeter struct {
	meter
	watchedAt time.Time
	unwatched float64 // its last rate that no watching had a part in, or 0
}

// AddOwnLinks takes the counters of the controller, which may be watching all statuses.
func (b *Board) AddOwnLinks(links []wire.Link, now time.Time, watches bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	own := &b.own
	own.add(readingOf(now, links))
	if watches {
		own.watchedAt = now
	}
	if own.hasRates(now) && own.watchedAt.Before(own.earlier[0].at) {
		own.unwatched = own.rate(bytesOf)
	}
}

// saving returns nil if the plan has no baseline, or some site has not reported for long enough.
func (b *Board) saving(live *plan.Plan, now time.Time) *Saving {
	if live.Baseline.Centre == "" {
		return nil
	}
	s := &Saving{Controller: live.Estimate.Statuses, CentralMeasured: true}
	if b.own.unwatched > 0 {
		s.Controller = b.own.unwatched
		s.ControllerMeasured = true
	}
	if b.own.hasRates(now) {
		s.Watching = max(0, b.own.rate(bytesOf)-s.Controller)
	}
	s.Bytes = s.Controller
	for _, site := range b.activeSites() {
		if !b.isMetered(site, now) {
			return nil
		}
		for _, m := range b.meters[site] {
			s.Bytes += m.rate(bytesOf)
			if part.Site(site) != part.Site(live.Baseline.Centre) {
				s.addEvents(m, live.Baseline.Sizes)
			}
		}
	}
	return s
}

func (b *Board) isMetered(site string, now time.Time) bool {
	meters := b.meters[site]
	return meters != nil && !slices.ContainsFunc(meters, func(m *meter) bool { return !m.hasRates(now) })
}

func (s *Saving) addEvents(m *meter, sizes []plan.EventSize) {
	for _, size := range sizes {
		rate := m.rate(func(r *reading) int64 { return r.events[size.Type] })
		s.Central += rate * size.Bytes
		if rate > 0 && !size.Measured {
			s.CentralMeasured = false
		}
	}
}
