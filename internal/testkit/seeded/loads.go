package seeded

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"insitu/internal/base/diag"
	"insitu/internal/base/ir"
	"insitu/internal/format/eventjson"
)

// loadedRules keep tables and named windows, of which Ranked, Barred and Paired are only searched by key.
// Any site can load those that its events write.
// Nothing else writes Recent, so its copies take loads only from their coordinator. Ranked can have homes.
const loadedRules = `
create table Listed (k string primary key, v int, hits count(*));
into table Listed select count(*) as hits from B(v = 1) group by k;
@name('OnList') select a.k as k, l.v as v, l.hits as hits, (select count(*) from Listed) as size from A as a unidirectional, Listed as l where a.k = l.k;

create window Watched#unique(k) (k string, v int);
on A(v = 2) as a delete from Watched as w where w.k = a.k;
@name('Watching') select irstream k, v from Watched;
@name('WatchedSum') select sum(v) as total from Watched;

create window Recent#WINDOW (k string, v int);
@name('Lately') @coordinator('FIRST') select k from A as a where exists (select * from Recent as r where r.k = a.k);
@name('RecentCount') select count(*) as n from Recent;

create table Ranked (k string primary key, v int);
on B(v = 2) as b update Ranked as r set v = r.v + 1 where r.k = b.k;
@name('Rank') HOME select k, Ranked[k].v as v from A(v < 3);

create window Barred#unique(k) (k string, v int);
insert into Barred select k, v from B(v = 0);
on B(v = 3) as b delete from Barred as w where w.k = b.k;
@name('Barring') select a.k as k, w.v as v from A as a unidirectional, Barred as w where w.k = a.k;

create table Paired (k string primary key, v int primary key);
on B(v = 1) as b merge Paired as p where p.k = b.k and p.v = b.v when matched then delete when not matched then insert select k, v;
@name('Pairing') select k from A as a where exists (select * from Paired as p where p.k = a.k and p.v = a.v);`

var loadedStores = []string{"Listed", "Watched", "Recent", "Ranked", "Barred", "Paired"}

// AddLoads adds rules with stores to every version, and loads of those. Some lie before the start, and some are cut short.
func (w *Workload) AddLoads(random *rand.Rand) {
	first := w.Sites[0]
	expires := random.IntN(2) == 0
	window := "length(4)"
	if expires {
		window = "time(900 msec)"
	}
	rules := diag.Source{Name: "loaded.epl", Text: strings.NewReplacer("FIRST", first, "WINDOW", window, "HOME", []string{"", "", "@home(k > 'k1')"}[random.IntN(3)]).Replace(loadedRules)}
	w.Queries = append(slices.Clone(w.Queries), rules)
	for i, change := range w.Changes {
		w.Changes[i].Queries = append(slices.Clone(change.Queries), rules)
	}
	records := w.Records()
	for number := range 1 + random.IntN(8) {
		store := loadedStores[random.IntN(len(loadedStores))]
		site := w.Sites[random.IntN(len(w.Sites))]
		if store == "Recent" {
			site = first
		}
		time := records[random.IntN(len(records))].Time // so that it often meets events and cutovers
		if time >= w.End || time < timeOf(w.Lines[site][0]) {
			continue
		}
		parts := drawLoad(random, store, number, time)
		at := slices.IndexFunc(w.Lines[site], func(line string) bool { return timeOf(line) > time })
		w.Lines[site] = slices.Insert(w.Lines[site], at, parts...)
	}
	for _, store := range loadedStores[:random.IntN(len(loadedStores)+1)] {
		if store != "Recent" || !expires {
			w.Lines[first] = append(drawLoad(random, store, 0, ir.BeforeStart), w.Lines[first]...)
		}
	}
}

func drawLoad(random *rand.Rand, store string, id int, time int64) (lines []string) {
	const keysInPart = 2
	parts := 1 + random.IntN(3)
	for part := range parts {
		var rows []string
		for i := range random.IntN(keysInPart + 1) {
			rows = append(rows, fmt.Sprintf(`{"k":"k%d","v":%d}`, keysInPart*part+i, random.IntN(3)))
		}
		lines = append(lines, fmt.Sprintf(`{"@type":"@load:%s","@time":%d,"load":"%d","part":%d,"parts":%d,"rows":[%s]}`,
			store, time, id, part+1, parts, strings.Join(rows, ",")))
	}
	if random.IntN(5) == 0 {
		return lines[:parts-1]
	}
	return lines
}

func timeOf(line string) int64 {
	header, _ := eventjson.ReadHeader([]byte(line))
	return header.Time
}
