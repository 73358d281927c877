package cost

import (
	"math"
	"time"

	"insitu/schemas/plan"
)

// This file prices the lanes between sites, apart from their entries. It follows plan.Pace and the tasks' asking,
// and takes entries to come at random.

// Pace is how a deployment moves through event time, which sets what its lanes cost.
type Pace struct {
	Commit, Mark time.Duration // the intervals
	// A replay of so many Events covers so many Seconds as fast as it can. A live deployment has neither.
	Events, Seconds float64
}

// What a live deployment pays, measured on the sockets of Apache Kafka.
const (
	blockBytes = 357 // for a bare mark, with its commit marker and its fetch
	askBytes   = 290
	// idleBytes is for the fetches that find nothing, and statusBytes for a site's statuses and chores. Both are for a second.
	idleBytes   = 2.7
	statusBytes = 55
)

// What a replay pays.
const (
	commitBytes  = 330
	connectBytes = 3000
	// replayedPerCommit is about how many events a replay gets through between two commits on a lane.
	replayedPerCommit = 300_000
)

// IsReplay reports whether event time goes as fast as it can, so that blocks are large and few.
func (p Pace) IsReplay() bool { return p.Seconds > 0 }

// Beat returns the event time that one block covers on a lane whose beat has so many mark intervals. In a replay it is 0, for no limit.
func (p Pace) Beat(marks int, mark time.Duration) time.Duration {
	if p.IsReplay() {
		return 0
	}
	return max(time.Duration(marks)*mark, p.Commit)
}

// Statuses returns the bytes with which the control site and so many others keep in touch.
func (p Pace) Statuses(others int) float64 {
	if p.IsReplay() {
		return 0
	}
	return statusBytes * float64(others)
}

// A Lane leads from one site to another.
type Lane struct {
	Entries float64
	// Needs is how often its reader, or a task further on, has something that must wait for a mark.
	Needs float64
	Beat  time.Duration
	// Flush, if it is set, is the shortest beat of its writer's lanes. Entries leave with the first commit.
	Flush time.Duration
}

// Needs returns those of rules that get so many entries. Each waits for a mark, and so does the timer that it starts.
func Needs(entries float64) float64 { return 2 * entries }

// Lane returns the bytes of a lane's blocks and asks, without its entries.
func (p Pace) Lane(l Lane) float64 {
	if p.IsReplay() {
		return (connectBytes + commitBytes*(1+p.Events/replayedPerCommit)) / p.Seconds
	}
	beat := l.Beat.Seconds()
	flush := beat
	if l.Flush > 0 {
		flush = min(beat, l.Flush.Seconds())
	}
	asks, marks := asking(l.Needs, beat)
	blocks := max(marks, chance(l.Entries*flush)/flush)
	emptyBeats := max(0, 1-blocks*beat)
	blocks += emptyBeats / plan.RestInterval.Seconds()
	return blockBytes*blocks + askBytes*asks + idleBytes*emptyBeats
}

// chance returns that of something which is expected so many times to happen at all.
func chance(expected float64) float64 { return -math.Expm1(-expected) }

// asking returns the asks that so many needs cause, and the marks that answer them.
//
// An ask within two beats of the last order's end becomes a standing order. The first such lasts until a multiple of
// a fifth of the rest interval, and those that follow until a multiple of the whole.
func asking(needs, beat float64) (asks, marks float64) {
	if needs <= 0 {
		return 0, 0
	}
	long := plan.RestInterval.Seconds()
	brief := long / 5
	again := chance(2 * beat * needs)
	// The parts of all asks that are the second of a run, the third, and any later one.
	second := again * (1 - again)
	third := again * second
	later := again * again * again
	standing := second*brief/2 + third*long/2 + later*long // for how long an order stands, on average
	asks = 1 / (standing + 1/needs)
	return asks, min(asks*(1+standing/beat), 1/beat)
}

// Exchange is what a pull sends, by the site that it gets events from.
type Exchange struct {
	Reports, Requests, Replies Traffic
	Pulled                     float64 // how many keys are pulled at a time, on average
}

// NewExchange returns one that sends nothing.
func NewExchange(sites int) Exchange {
	return Exchange{Reports: make(Traffic, sites), Requests: make(Traffic, sites), Replies: make(Traffic, sites)}
}

// Add adds all that another sends.
func (e *Exchange) Add(other Exchange) {
	for site := range e.Replies {
		e.Reports.Add(site, other.Reports[site])
		e.Requests.Add(site, other.Requests[site])
		e.Replies.Add(site, other.Replies[site])
	}
	e.Pulled += other.Pulled
}

// Traffic returns the sum of its three ways.
func (e Exchange) Traffic() Traffic {
	traffic := make(Traffic, len(e.Replies))
	for site := range traffic {
		traffic[site] = e.Reports[site].Add(e.Requests[site]).Add(e.Replies[site])
	}
	return traffic
}

// Needs returns those of the lanes for requests and replies. While any key is pulled, the time machines wait in every beat.
func (e Exchange) Needs(beat time.Duration) float64 {
	if beat == 0 {
		return 0
	}
	requests := 0.0
	for _, flow := range e.Requests { // each site gets them all
		requests = max(requests, flow.Entries)
	}
	return requests + Needs(e.Replies.Sum().Entries) + e.Pulled/beat.Seconds()
}
