package cost

import (
	"slices"
	"time"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/internal/format/eventjson"
)

// enoughDetections ends the running of the rules, which may give many rows for each event.
const enoughDetections = 100_000

// A detector runs all rules on a sample, and meters their detections. A nil one does nothing.
type detector struct {
	engine  *engine.Engine // nil once it has ended
	meters  []*meter       // by unit
	seconds float64        // for which it has run
	count   int
	site    int // of the event at hand
	text    []byte
}

func newDetector(program *ir.Program, sites int, beat time.Duration) *detector {
	d := &detector{}
	for range program.Units {
		d.meters = append(d.meters, newMeter(sites, beat))
	}
	d.engine = engine.New(program, engine.Options{Detected: d.detect, Stopped: func(*engine.LimitError) {}})
	return d
}

func (d *detector) start(time int64) {
	if d != nil && d.engine.Start(time) != nil {
		d.engine = nil
	}
}

// send takes an event that comes so many seconds into the sample.
func (d *detector) send(ev *event.Event, site int, seconds float64) {
	if d == nil || d.engine == nil {
		return
	}
	d.site = site
	d.seconds = seconds
	err := d.engine.Send(ev)
	if err != nil || d.count >= enoughDetections { // a fault is reported when the rules are run
		d.engine = nil
	}
}

// detect puts the rows of a unit that may run at each site on that site's lane, and those of any other on one.
func (d *detector) detect(detection *ir.Detection) {
	unit := detection.Statement.Unit
	lane := 0
	if unit.Stateless || unit.BySite {
		lane = d.site
	}
	d.count++
	d.meters[unit.ID].add(lane, &detection.Row.Stamp, detection.Statement.Rank, func() []byte {
		d.text, _ = eventjson.AppendUnstamped(d.text[:0], detection) // one that is too large is not sent
		return d.text
	})
}

// Detections are measured, unless the sample is of a replay.
func (s *Sample) Detections(u *ir.Unit, sites []int, reads float64) (flow Flow) {
	if s.detected == nil {
		return s.Assumed.Detections(u, sites, reads)
	}
	onOneLane := !u.Stateless && !u.BySite
	for site, own := range s.detected[u.ID] {
		if onOneLane || sites == nil || slices.Contains(sites, site) {
			flow = flow.Add(own)
		}
	}
	return flow
}

// traffic returns that of each unit, or nil if no event has come.
func (d *detector) traffic() (units []Traffic) {
	if d == nil || d.seconds == 0 {
		return nil
	}
	for _, m := range d.meters {
		units = append(units, m.traffic(d.seconds))
	}
	return units
}
