package ledger

import (
	"strings"
	"testing"
	"time"

	"insitu/internal/base/event"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

func sitesOf(names ...string) (sites []plan.Site) {
	for _, name := range names {
		sites = append(sites, plan.Site{Name: name})
	}
	return sites
}

// twoVersions has a cutover at 9000. The first version had something open until 9200, and is corrected until 9500.
func twoVersions(state State, edit func(first, second *Version)) *Ledger {
	l := &Ledger{Versions: []Version{
		{Plan: &plan.Plan{Version: 1, CorrectWithin: 5000, Sites: sitesOf("a", "b")}, State: state, Cutover: event.MinTime, Drained: 9200, Corrected: 9500},
		{Plan: &plan.Plan{Version: 2, Base: 1, CorrectWithin: 5000, Sites: sitesOf("a", "b")}, State: Live, Cutover: 9000},
	}}
	l.Versions[0].Reopened = event.NoMark
	l.Versions[1].DrainLimit = 2000
	if edit != nil {
		edit(&l.Versions[0], &l.Versions[1])
	}
	return l
}

func TestHowFarBackCorrectionsReach(t *testing.T) {
	leaves := func(_, second *Version) { second.Sites[1].Leaves = true }
	drains := func(_, second *Version) { second.Sites[1].Leaves, second.Drains = true, true }
	for i, c := range []struct {
		*Ledger
		mark, oldest int64
		why          string
	}{
		{&Ledger{}, 10_000, 2000, "correct_within is 8s"},
		{twoVersions(Retired, nil), 10_000, 5000, "correct_within is 5s"},
		{twoVersions(Retired, func(first, _ *Version) { first.CorrectWithin = 2000 }), 10_000, 8000, "shorter"},
		{twoVersions(Retired, func(first, _ *Version) { first.CorrectWithin = 0 }), 10_000, 9000, "without corrections"},
		{twoVersions(Retired, func(first, second *Version) { first.CorrectWithin, second.CorrectWithin = 0, 0 }), 10_000, 10_000, "insitu apply"},
		{twoVersions(Retired, func(first, _ *Version) { first.Discarded = true }), 10_000, 9000, "no longer kept"},
		{twoVersions(Retired, func(first, _ *Version) { first.Sites = sitesOf("b") }), 10_000, 9000, "joined"},
		{twoVersions(Retired, func(_, second *Version) { second.Sites = sitesOf("a", "b", "c") }), 10_000, 5000, "correct_within"},
		{twoVersions(Retired, func(_, second *Version) { second.Sites = sitesOf("a", "b", "b.1") }), 10_000, 9000, "split"},
		{twoVersions(Retired, func(_, second *Version) { second.Control = "b" }), 10_000, 9000, "control site"},
		{twoVersions(Draining, leaves), 8999, 3999, "correct_within"},
		{twoVersions(Draining, leaves), 10_000, 9000, "removed"},
		{twoVersions(Draining, drains), 10_000, 10_000, "version 2"},
		{twoVersions(Retired, drains), 10_000, 9201, "version 2"},
		{twoVersions(Retired, drains), 20_000, 15_000, "correct_within"},
	} {
		if oldest, why := c.Horizon("a", c.mark, 8*time.Second); oldest != c.oldest || !strings.Contains(why, c.why) {
			t.Errorf("case %d: %d, since %s; want %d, since %s", i, oldest, why, c.oldest, c.why)
		}
	}
}

func TestALateEventReopensAVersionUntilThatHasSeenIt(t *testing.T) {
	l := twoVersions(Retired, nil)
	expect := func(r wire.Recall, wantServed, wantClosed bool) {
		t.Helper()
		if served, closed := l.Serves(r); served != wantServed || (closed != nil) != wantClosed {
			t.Errorf("%+v in state %s: served is %t, and the closed version %v", r, l.Version(1).State, served, closed)
		}
	}
	add := func(e Entry, want State) {
		t.Helper()
		if l, _ = l.Add(&e); l.Version(1).State != want {
			t.Fatalf("after %+v it is %s, want %s", e, l.Version(1).State, want)
		}
	}
	late := wire.Recall{Time: 8999, Mark: 9500}
	expect(wire.Recall{Time: 9000, Mark: 9600}, true, false)
	expect(wire.Recall{Time: 8999, Mark: 9499}, true, false)
	expect(late, false, true)
	add(Entry{Step: Reopen, Version: 1, Time: 9499}, Retired)
	add(Entry{Step: Reopen, Version: 1, Time: 9500}, Correcting)
	expect(late, false, false)
	add(Entry{Step: Retire, Version: 1, Time: 9200, Corrected: 9500}, Correcting) // a driver that has not heard
	add(Entry{Step: Retire, Version: 1, Time: 9200, Corrected: 9501}, Retired)
	expect(late, true, false)
	if v := l.Version(1); l.IsBeyond(v, "a", 13_999) || !l.IsBeyond(v, "a", 14_000) || !v.IsKept() {
		t.Error("it is to be kept for as long as an event at 8999 counts")
	}
	add(Entry{Step: Discard, Version: 1}, Retired)
	add(Entry{Step: Reopen, Version: 1, Time: 9900}, Retired)
}
