package optimizer_test

import (
	"maps"
	"strings"
	"testing"

	"insitu/schemas/plan"
)

const pushedCalls = `@strategy('push') ` + manyCalls

// marksBetweenSites returns the MarkMillis of the channels between sites, by their cargo.
func marksBetweenSites(t *testing.T, p *plan.Plan) map[plan.Cargo]int64 {
	t.Helper()
	marks := map[plan.Cargo]int64{}
	for _, lane := range p.Lanes() {
		c := &p.Channels[lane.Channel]
		if !lane.Remote() {
			continue
		}
		other, known := marks[p.Cargo(c)]
		if known && other != c.MarkMillis {
			t.Errorf("%s have marks of %d and %d ms", p.Cargo(c), other, c.MarkMillis)
		}
		marks[p.Cargo(c)] = c.MarkMillis
	}
	return marks
}

// A commit takes 100 ms. From a, the control site, the longest path takes 20 ms, and from c 30 ms.
func TestALatencyBoundSetsTheBeats(t *testing.T) {
	type marks = map[plan.Cargo]int64
	pull := func(millis int64) marks {
		return marks{plan.Reports: millis, plan.Requests: millis, plan.Replies: millis}
	}
	for name, c := range map[string]struct {
		rules   string
		marks   marks
		latency int64
	}{
		// Four commits, three paths and a beat.
		"a push":         {pushedCalls, marks{plan.Events: 0}, 460 + 1000},
		"a tight push":   {`@latency('1 sec') ` + pushedCalls, marks{plan.Events: 500}, 460 + 500},
		"a loose push":   {`@latency('5 sec') ` + pushedCalls, marks{plan.Events: 3750}, 460 + 3750},
		"the loosest":    {`@latency('1 hour') ` + pushedCalls, marks{plan.Events: 10_000}, 460 + 10_000},
		"beside another": {`@latency('1 hour') ` + pushedCalls + pushedCalls, marks{plan.Events: 0}, 460 + 1000},
		"behind a filter": {
			`@latency('1 hour') insert into Dear select caller from CallPOPDWH(cost > 9);
			@latency('3 sec') @strategy('push') select count(*) from Dear;`,
			marks{plan.Events: 2500},
			460 + 2500,
		},
		// Eight commits, nine paths, a beat of three mark intervals, and two lulls of half a one.
		"a pull":       {rareInTheMiddle, pull(0), 980 + 4*1000},
		"a tight pull": {`@latency('2 sec') ` + rareInTheMiddle, pull(250), 980 + 4*250},
		"a loose pull": {`@latency('1 hour') ` + rareInTheMiddle, pull(2500), 980 + 4*2500},
		// The detections take a path and a lull more. Their channel has its interval even if that is the usual one.
		"afar":         {`@coordinator('c') ` + pushedCalls, marks{plan.Events: 0, plan.Detections: 0}, 510 + 1500},
		"bounded afar": {`@coordinator('c') @latency('2100 msec') ` + pushedCalls, marks{plan.Events: 0, plan.Detections: 1000}, 510 + 1500},
		// Three commits, a path and a beat.
		"a filter": {`@latency('1 sec') select cell from Alarm;`, marks{plan.Detections: 625}, 320 + 625},
	} {
		p := mustPlan(t, busy(c.rules))
		got := marksBetweenSites(t, p)
		latency := p.Statements[len(p.Statements)-1].Latency
		if !maps.Equal(got, c.marks) || latency != c.latency {
			t.Errorf("%s: got %v and %d ms, want %v and %d ms", name, got, latency, c.marks, c.latency)
		}
	}
}

func TestABoundThatCannotBeKeptIsNamed(t *testing.T) {
	s := mustPlan(t, busy(`@latency('50 msec') `+rareInTheMiddle)).Statements[0]
	if !strings.Contains(s.Reason, "cannot keep its latency bound of 50 msec") {
		t.Errorf("got %+v", s)
	}
}

func TestALooseBoundSavesBlocks(t *testing.T) {
	// Each of two lanes has a block of 357 bytes in ten seconds, and no longer in each.
	const want = 2 * 357 * 0.9
	saved := mustPlan(t, busy(pushedCalls)).Estimate.Bytes - mustPlan(t, busy(`@latency('1 min') `+pushedCalls)).Estimate.Bytes
	if saved < want-1 || saved > want+1 {
		t.Errorf("it saves %v bytes a second, want %v", saved, want)
	}
}
