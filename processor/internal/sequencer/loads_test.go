package sequencer

import (
	"fmt"
	"strings"
	"testing"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

func loadAt(time int64) string { return fmt.Sprintf(`{"@type":"@load:T","@time":%d}`, time) }

func TestALoadAheadMakesNoEventLate(t *testing.T) {
	r := newRig(t, 1, Options{})
	r.give(0, at(10), at(10), loadAt(50), loadAt(50), at(20), at(20), loadAt(19))
	r.expect(20, 1, 10, 10)
	r.restart()
	r.give(0, clock(51))
	r.expect(51, 1, 10, 10, 20, 20, 50, 50)
}

func TestALoadFromBeforeTheStartWaitsForItThroughACrash(t *testing.T) {
	r := newRig(t, 1, Options{Timing: forAll(Timing{Lateness: 10})})
	r.give(0, loadAt(ir.BeforeStart), at(100), at(101))
	r.expect(event.NoMark, 0)
	r.restart()
	r.give(0, clock(101), loadAt(ir.BeforeStart))
	r.expect(101, 1, ir.BeforeStart, 100)
	if r.start != 100 {
		t.Errorf("time starts at %d", r.start)
	}
}

func TestLoadsFromBeforeTheStartCannotBlockTheBuffer(t *testing.T) {
	r := newRig(t, 1, Options{BufferBytes: 150})
	r.give(0, loadAt(ir.BeforeStart), loadAt(ir.BeforeStart), at(100))
	r.expect(100, 1, ir.BeforeStart)
	if !strings.Contains(r.dead[0].Reason, "buffer") {
		t.Errorf("the reason is %q", r.dead[0].Reason)
	}
}

func TestTheWallClockTakesNoLoadFromBeforeTheStart(t *testing.T) {
	r := newRig(t, 1, Options{Wall: true})
	r.now = 500
	r.give(0, loadAt(ir.BeforeStart))
	r.probe()
	r.commit()
	r.expect(500, 1)
}
