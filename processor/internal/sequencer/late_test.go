package sequencer

import (
	"slices"
	"strings"
	"testing"

	"insitu/internal/base/event"
	"insitu/schemas/wire"
)

func within(millis int64) Horizon {
	return func(mark int64) (int64, string) { return mark - millis, "it is too old" }
}

func (r *rig) amended() (times []int64) {
	for _, entry := range r.logged {
		if entry.IsCarrier() {
			a, err := entry.Amendment()
			if err != nil || a.Change != wire.Added || string(a.Data) != at(a.Stamp.Time) {
				r.t.Fatalf("the amendment is %+v: %v", a, err)
			}
			times = append(times, a.Stamp.Time)
		}
	}
	return times
}

func (r *rig) idleUntil(now int64) {
	for ; r.now < now; r.now += 250 {
		r.probe()
		r.commit()
	}
}

func TestALateEventIsLoggedOnceThoughTheSequencerRestarts(t *testing.T) {
	r := newRig(t, 1, Options{Wall: true, Horizon: within(60_000)})
	r.now = 100_250
	r.idleUntil(100_500)
	r.give(0, at(90_000), at(40_000), at(80_000))
	if r.amended() != nil || len(r.dead) != 1 || !strings.HasSuffix(r.dead[0].Reason, "it is too old") {
		t.Fatalf("before the batch ends, the log has %v, with %d dead letters", r.amended(), len(r.dead))
	}
	for _, until := range []int64{101_000, 103_000, 105_000} {
		r.restart()
		r.give(0)
		r.idleUntil(until)
	}
	if !slices.Equal(r.amended(), []int64{80_000, 90_000}) || len(r.dead) != 1 || r.counts.Late != 2 || r.counts.TooOld != 1 {
		t.Errorf("the log has %v, with %d dead letters and the counts %+v", r.amended(), len(r.dead), r.counts)
	}
}

func TestTheLastClockLineCoversTheLateEventsBeforeIt(t *testing.T) {
	r := newRig(t, 1, Options{Horizon: within(60_000)})
	r.give(0, at(100), clock(200))
	r.Reach(0, 2, 4, 0) // both of the next records have been written
	r.give(0, at(150), clock(300))
	if !slices.Equal(r.amended(), []int64{150}) || !r.logged[1].Stamp.Within(r.mark) {
		t.Errorf("at the mark %d the log is %+v", r.mark, r.logged)
	}
}

func TestALostCheckpointNeitherLosesNorRepeatsALateEvent(t *testing.T) {
	r := newRig(t, 1, Options{Horizon: within(60_000)})
	lost := wire.PartitionState{Input: wire.Input{Topic: "in"}, Progress: event.NoMark, Previous: event.NoMark, Judged: 5, Unsure: 1, Logged: []wire.Offsets{{From: 2, To: 4}}}
	r.state = wire.SequencerStateFormat.Append(nil, &wire.SequencerState{Mark: 100_000, Clock: event.NoMark, Partitions: []wire.PartitionState{lost}})
	r.restart()
	r.give(0, at(90_000), at(91_000), at(92_000), at(5), at(6), clock(101_000))
	if !slices.Equal(r.amended(), []int64{91_000}) || len(r.dead) != 1 {
		t.Errorf("the log has gained %v, with %d dead letters", r.amended(), len(r.dead))
	}
}

var automatic = Timing{Lateness: UsualLateness, IdleTimeout: 2000, Auto: true}

// flow has a punctual producer send four events a second, and another as many with a delay, unless that is 0.
func (r *rig) flow(millis, delay int64) {
	for until := r.now + millis; r.now < until; r.now += 250 {
		if r.give(0, at(r.now)); delay > 0 {
			r.give(0, at(r.now-delay))
		}
		r.probe()
	}
}

func TestTheLatenessFollowsAProducerThatIsAlwaysSlow(t *testing.T) {
	r := newRig(t, 1, Options{Wall: true, Horizon: within(3_600_000), Timing: forAll(automatic)})
	r.now = 10_000_000
	if r.flow(20_000, 0); r.Lateness() != leastLateness {
		t.Errorf("with punctual events it is %d", r.Lateness())
	}
	r.give(0, at(r.now-9000), at(r.now-600_000))
	if r.flow(30_000, 0); r.Lateness() != leastLateness || r.counts.Late != 2 {
		t.Errorf("after two stragglers it is %d, and %d were late", r.Lateness(), r.counts.Late)
	}
	r.flow(20_000, 5000)
	learnt := r.counts.Late
	if r.flow(300_000, 5000); r.counts.Late != learnt || r.Lateness() > 6500 {
		t.Errorf("with a slow producer it is %d, and %d more were late", r.Lateness(), r.counts.Late-learnt)
	}
	if r.flow(70_000, 0); r.Lateness() != leastLateness {
		t.Errorf("once that is gone it is %d", r.Lateness())
	}
}

func TestTheLatenessIgnoresStragglersOfWhichItCouldWaitForOnlyAFew(t *testing.T) {
	r := newRig(t, 1, Options{Wall: true, Horizon: within(3_600_000), Timing: forAll(automatic)})
	r.now = 10_000_000
	for range 60 {
		r.give(0, at(r.now-12_000), at(r.now-600_000))
		r.flow(1000, 0)
	}
	if r.Lateness() != leastLateness {
		t.Errorf("it is %d", r.Lateness())
	}
}

func TestTheLatenessIsLongerWhileNothingCanBeCorrected(t *testing.T) {
	r := newRig(t, 1, Options{Wall: true, Timing: forAll(automatic)})
	r.now = 10_000_000
	if r.flow(20_000, 0); r.Lateness() != UsualLateness {
		t.Errorf("it is %d", r.Lateness())
	}
}

func TestAfterAnOutageTheMarkWaitsForAllProducers(t *testing.T) {
	r := newRig(t, 1, Options{Wall: true, Horizon: within(3_600_000), Timing: forAll(automatic)})
	r.now = 10_000_000
	r.flow(20_000, 0)
	down := r.now
	r.now += 60_000
	r.AwaitRetries(r.now + Grace(60_000))
	for range 3 { // each brings its own minute, five seconds after the last
		for time := down; time < down+60_000; time += 1000 {
			r.give(0, at(time))
		}
		r.idleUntil(r.now + 5000)
	}
	if r.flow(10_000, 0); r.counts.Late != 0 || r.mark < r.now-2*leastLateness {
		t.Errorf("%d events were late, and the mark is %d behind", r.counts.Late, r.now-r.mark)
	}
}
