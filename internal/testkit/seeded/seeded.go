// Package seeded gives the processor's tests seeded rules and events, and what one engine detects in them.
package seeded

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/format/eventfile"
	"insitu/internal/format/eventjson"
	"insitu/internal/lang"
	"insitu/internal/run"
)

// Sites are where the events arise.
var Sites = []string{"east", "north", "west"}

// Types confines C to one site.
var Types = map[string][]string{"east": {"A", "B"}, "west": {"A", "B"}}

const schemas = `create schema A (k string, v int, tags string[]);
create schema B (k string, v int);
create schema C (k string, v double);
`

// Each group of rules stands alone, and is there for what its comment says.
var groups = []string{
	// Stateless rules at the sources, before a keyed window.
	`insert into Big select k, v, tags from A(v > 4);
	@name('Biggest') select k, tags from Big(v = 9);
	@name('Sum') select irstream k, sum(v) as total from Big#time(3 sec) group by k;`,
	// Timers in a keyed rule, whose rows pass a stateless rule and then a rule with another key.
	`insert into Missed select a.k as k, a.v as v from pattern [every a=A -> (timer:interval(400 msec) and not B(k = a.k))];
	@name('MissedHigh') insert into MissedHigh select k, v from Missed(v > 5);
	@name('ByValue') select v, count(*) as n, last(k) as k from MissedHigh#time(5 sec) group by v;`,
	// A rule that reads both raw events and the rows that other shards derive from them.
	`insert into Count select k, count(*) as n from B#time(2 sec) group by k;
	@name('Then') select c.k as k, c.n as n, a.v as v from pattern [every c=Count(n > 1) -> a=A(v = c.n) where timer:within(1 sec)];`,
	// A rule that each site runs, beside one that gathers the same type from all, and one that reads it.
	`@name('PerSite') insert into PerSite select @site as site, count(*) as n from A#time(1 sec) group by @site;
	@name('Everywhere') select count(*) as n from A(v = 0)#length(5);
	@name('Busiest') select max(n) as most from PerSite#length_batch(20);`,
	// The start time, in a rule with no input.
	`@name('Tick') select current_timestamp() as at from pattern [every timer:interval(1700 msec)];`,
	// The start time, in a rule whose input may be confined to a site that starts later.
	`@name('Quiet') select current_timestamp() as at from pattern [every (timer:interval(130 msec) and not C)];
	@name('Every') select count(*) as n from C output last every 900 msec;`,
	// Types that are confined to one site.
	`@name('Confined') select k, avg(v) as mean from C#time(2 sec) group by k;`,
	// Grouping does not make these splittable.
	`@name('Batch') select k, count(*) as n from B#time_batch(1300 msec) group by k;
	@name('Top') select k, sum(v) as total from B#time(2 sec) group by k output last every 1 sec order by total desc, k limit 2;`,
	// Shared state, a join, and whole events inside rows.
	`create variable int bar = 3;
	on B(v > 7) set bar = v - 5;
	@name('Over') select k from A(v > bar + 3);
	insert into Pair select a, b from A#time(300 msec) as a, B#time(300 msec) as b where a.k = b.k;
	@name('Pairs') select a.tags as tags, b.v as v, count(*) as n from Pair#time(1 sec) group by b.v;`,
	// A pull, with a second trigger inside the span of the first, and rules on its rows.
	`@strategy('pull') @name('Pulled') insert into Pulled select a.k as k, b.v as v from pattern [every a=A -> (C(k = a.k, v > 7) -> b=B(k = a.k)) where timer:within(600 msec)];
	@name('PulledSum') select sum(v) as total from Pulled(v > 1)#time(4 sec);`,
	// Safe zones, over a sliding window and a batch.
	`@strategy('monitor') @name('Burst') select irstream k, count(*) as n from A#time(900 msec) group by k having count(*) > 3;
	@strategy('monitor') @name('Wide') select k, stddev(v) as spread from B#time_batch(1500 msec, 0L) group by k having stddev(v) > 4;`,
	// A cycle.
	`create schema Loop (k string, v int);
	insert into Loop select k, v from B(v < 3);
	@name('Again') insert into Loop select k, v + 1 as v from Loop(v < 3);`,
}

// Workload is rules and events.
type Workload struct {
	Queries []diag.Source
	Sites   []string
	Network diag.Source // with no name, a full mesh
	// Lines are each site's records in time order. The last is a clock line at End.
	Lines map[string][]string
	End   int64

	Changes    []Change
	DrainLimit int64
	InForce    bool // as in lang.Options
}

// New draws some rules, and that many events. With all, it takes every rule.
func New(random *rand.Rand, events int, all bool) *Workload {
	rules := slices.Clone(groups)
	random.Shuffle(len(rules), func(i, j int) { rules[i], rules[j] = rules[j], rules[i] })
	if !all {
		rules = rules[:1+random.IntN(len(rules))]
	}
	w := &Workload{Queries: []diag.Source{{Name: "rules.epl", Text: schemas + strings.Join(rules, "\n")}}, Sites: Sites, Lines: map[string][]string{}, End: 1_000_000}
	for _, site := range Sites { // so that they start at different times
		w.Lines[site] = []string{fmt.Sprintf(`{"@time":%d}`, w.End-random.Int64N(1000))}
	}
	for range events {
		w.End += 100 * random.Int64N(3) * random.Int64N(2) // round times, so that events and timers often meet
		site, eventType, value := Sites[random.IntN(len(Sites))], []string{"A", "A", "B", "C", "Other"}[random.IntN(5)], fmt.Sprint(random.IntN(10))
		if eventType == "C" {
			site = "north"
		}
		if random.IntN(40) == 0 {
			value = `"bad"`
		}
		w.Lines[site] = append(w.Lines[site], fmt.Sprintf(`{"@type":%q,"@time":%d,"k":"k%d","v":%s,"tags":["t%d"]}`, eventType, w.End, random.IntN(6), value, random.IntN(99)))
	}
	w.end(2000)
	return w
}

func (w *Workload) end(pause int64) {
	w.End += pause
	for _, site := range w.Sites {
		w.Lines[site] = append(w.Lines[site], fmt.Sprintf(`{"@time":%d}`, w.End))
	}
}

// Start returns the time of the first line of some sites.
func (w *Workload) Start(sites []string) int64 {
	records := w.Records()
	starts := func(r event.Record) bool { return slices.Contains(sites, r.Site) && r.Time != ir.BeforeStart }
	return records[slices.IndexFunc(records, starts)].Time
}

// Records returns the lines of all sites in time order.
func (w *Workload) Records() (records []event.Record) {
	for _, site := range w.Sites {
		for _, line := range w.Lines[site] {
			header, _ := eventjson.ReadHeader([]byte(line))
			records = append(records, event.Record{Site: site, Type: header.Type, Time: header.Time, Data: []byte(line)})
		}
	}
	slices.SortStableFunc(records, func(a, b event.Record) int { return cmp.Compare(a.Time, b.Time) })
	return records
}

// Outcome is what one engine makes of a workload.
type Outcome struct {
	Detections       []string // in order
	Events, Rejected int64
}

// Expected runs the workload in one engine, through files in dir.
func (w *Workload) Expected(ctx context.Context, dir string) (*Outcome, error) {
	program, err := lang.Compile(w.Queries, lang.Options{InForce: w.InForce})
	if err != nil {
		return nil, err
	}
	var inputs []eventfile.Input
	for _, site := range w.Sites {
		path := filepath.Join(dir, site+".jsonl")
		if err := os.WriteFile(path, []byte(strings.Join(w.Lines[site], "\n")), 0o600); err != nil {
			return nil, err
		}
		inputs = append(inputs, eventfile.Input{Site: site, Path: path})
	}
	var changes []run.Change
	for _, change := range w.Changes {
		next, err := lang.Compile(change.Queries, lang.Options{InForce: w.InForce})
		if err != nil {
			return nil, err
		}
		changes = append(changes, run.Change{At: change.At, Program: next, Warm: change.Warm, Lacks: change.Lacks})
	}
	var outcome Outcome
	var output bytes.Buffer
	summary, err := run.Run(ctx, program, inputs, run.Options{Output: &output, Changes: changes, DrainLimit: w.DrainLimit, Input: eventfile.Options{
		Reject: func(string, int, error) { outcome.Rejected++ },
	}})
	seen := map[string]bool{}
	for line := range strings.Lines(output.String()) {
		outcome.Detections = append(outcome.Detections, strings.TrimSuffix(line, "\n"))
		_, rest, _ := strings.Cut(line, `"@id":`)
		id, _, _ := strings.Cut(rest, ",")
		if seen[id] {
			return nil, fmt.Errorf("two detections have the @id %s", id)
		}
		seen[id] = true
	}
	outcome.Events = summary.Events
	return &outcome, err
}
