package sequencer

import (
	"testing"

	"insitu/schemas/wire"
)

func TestEachTopicHasItsOwnLatenessAndIdleTimeout(t *testing.T) {
	timings := map[string]Timing{"prompt": {Lateness: 10, IdleTimeout: 50}, "tardy": {Lateness: 300, IdleTimeout: 5000}}
	s := New(Options{Site: "s", Wall: true, BufferBytes: DefaultBufferBytes, Timing: func(topic string) Timing { return timings[topic] }})
	for i, topic := range []string{"prompt", "tardy"} {
		s.AddPartition(wire.Input{Topic: topic}, nil, 0, 2000)
		s.Add(i, line(0, at(int64(1000+1000*i))), 2000)
		s.Add(i, line(1, at(int64(1000+1000*i))), 2000)
	}
	for _, step := range [][2]int64{{2010, 1000 - 10}, {2100, 2100 - 300}, {3000, 2000}, {7000, 7000 - 300}} {
		if s.Probe([]int64{2, 2}, step[0]); s.mark != step[1] {
			t.Errorf("at %d the mark is %d, want %d", step[0], s.mark, step[1])
		}
	}
}

func TestASparseInputWaitsOnlyForTheLateness(t *testing.T) {
	r := newRig(t, 1, Options{Wall: true, Timing: forAll(Timing{Lateness: 2000, IdleTimeout: 2000})})
	probeAt := func(now int64) {
		r.now = now
		r.probe()
		r.commit()
	}
	probeAt(10_000)
	r.expect(8000, 0)
	r.give(0, at(9990))
	probeAt(11_000)
	r.expect(8990, 0) // the clock, less the last record's delay and the lateness
	r.now = 11_500
	r.give(0, at(11_490))
	probeAt(12_001)
	r.expect(9991, 0, 9990)
	probeAt(13_500)
	r.expect(11_500, 0, 9990, 11_490)
}

func TestAPauseShorterThanTheIdleTimeoutMakesNothingLate(t *testing.T) {
	for _, timing := range []Timing{{Lateness: 100, IdleTimeout: 60_000}, {Lateness: 100, IdleTimeout: -1}} {
		r := newRig(t, 1, Options{Wall: true, Timing: forAll(timing)})
		r.now = 10_000
		r.give(0, at(9990), at(9995))
		r.now = 50_000
		r.probe()
		r.give(0, at(9995), at(50_000), at(50_000))
		r.expect(49_900, 0, 9990, 9995, 9995)
	}
}

func TestHistoryThatComesInBurstsKeepsItsWholeLateness(t *testing.T) {
	r := newRig(t, 1, Options{Wall: true, Timing: forAll(Timing{Lateness: 2000, IdleTimeout: 2000})})
	r.now = 1_000_000
	r.give(0, at(5000), at(5000))
	r.now += 1999
	r.probe()
	r.give(0, at(3000), at(7001), at(7001))
	r.expect(5001, 0, 3000, 5000, 5000)
}
