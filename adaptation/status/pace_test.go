package status

import (
	"strings"
	"testing"
	"time"

	"insitu/internal/base/event"
	"insitu/schemas/ledger"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// A link is a board on which site a's delivery reads site b's source, whose mark follows the clock.
type link struct {
	*Board
	now time.Time
}

const linkStart = 1_000_000

func newLink(format int) *link {
	l := &link{NewBoard("d", []string{"a", "b"}), time.UnixMilli(linkStart)}
	l.Pace = Pace{Beat: 3 * time.Second, Rest: 30 * time.Second}
	p := &plan.Plan{Version: 1, Control: "a", Sites: []plan.Site{{Name: "a"}, {Name: "b"}}, Fragments: []plan.Fragment{
		{Name: "source", Kind: plan.Source, Site: "b", Shards: 1}, {Name: "delivery", Kind: plan.Delivery, Site: "a", Shards: 1},
	}}
	plans := &ledger.Ledger{Control: "a", Versions: []ledger.Version{{Plan: p, State: ledger.Live}}}
	plans, _ = plans.Add(&ledger.Entry{Step: ledger.Raise, Format: format}) // a raise cannot fail
	l.SetLedger(plans, nil)
	return l
}

// report has both sites report, with the delivery at a mark.
func (l *link) report(mark, wants int64) *Report {
	millis := l.now.UnixMilli()
	sequencer := wire.TaskStatus{Name: wire.SequencerTask, State: wire.Running, Mark: millis, Drained: event.NoMark, Waiting: "the clock"}
	source := wire.TaskStatus{Name: "source", Version: 1, State: wire.Running, Mark: millis, Drained: event.NoMark, Waiting: "b/sequencer"}
	delivery := wire.TaskStatus{Name: "delivery", Version: 1, State: wire.Running, Mark: mark, Wants: wants, Drained: event.NoMark, Waiting: "b/source"}
	l.Add(&wire.Status{Site: "a", Time: millis, Tasks: []wire.TaskStatus{sequencer, delivery}})
	l.Add(&wire.Status{Site: "b", Time: millis, Tasks: []wire.TaskStatus{sequencer, source}})
	return l.Report(l.now)
}

func blamesTheLink(r *Report) bool { return strings.HasPrefix(r.HeldBy, "nothing comes over the link") }

func TestALinkAtRestIsNotBlamed(t *testing.T) {
	for _, pause := range []time.Duration{time.Second, 15 * time.Second} {
		l := newLink(2)
		for ; l.now.Before(time.UnixMilli(linkStart + 200_000)); l.now = l.now.Add(pause) {
			sent := l.now.Add(-2 * time.Second).Truncate(l.Pace.Rest)
			r := l.report(sent.UnixMilli(), 0)
			if blamesTheLink(r) {
				t.Fatalf("with a report every %s, it is at %s", pause, l.now.Sub(sent))
			}
		}
	}
}

// A writer's mark is sampled once in the stall time, so each bound is the delay, rounded up to that, and one stall more.
func TestACutLinkIsBlamed(t *testing.T) {
	for name, c := range map[string]struct {
		format int
		wants  int64
		after  time.Duration
	}{
		"where all marks are sent":    {1, 0, 10 * time.Second},
		"with a mark that is wanted":  {2, linkStart + 1, 10 * time.Second},
		"with a later one that is":    {2, linkStart + 10_000, 20 * time.Second},
		"with no mark that is wanted": {2, 0, 40 * time.Second},
	} {
		l := newLink(c.format)
		for !blamesTheLink(l.report(linkStart, c.wants)) && l.now.UnixMilli() < 2*linkStart {
			l.now = l.now.Add(time.Second)
		}
		if after := l.now.Sub(time.UnixMilli(linkStart)); after != c.after {
			t.Errorf("%s: after %s, want %s", name, after, c.after)
		}
	}
}

func TestAMarkIsUnsentOnlyIfAskingCanHelp(t *testing.T) {
	l := newLink(2)
	if mark, unsent := l.report(linkStart-20_000, 0).Unsent(); !unsent || mark != linkStart {
		t.Errorf("at rest: %d, %v", mark, unsent)
	}
	if _, unsent := l.Report(l.now.Add(time.Minute)).Unsent(); unsent {
		t.Error("with no process")
	}
	if _, unsent := l.report(linkStart-3000, 0).Unsent(); unsent {
		t.Error("within a beat")
	}
	if _, unsent := newLink(1).report(linkStart-20_000, 0).Unsent(); unsent {
		t.Error("in the first format")
	}
}
