package index

import (
	"cmp"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"golang.org/x/time/rate"

	"insitu/internal/base/event"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
	"insitu/topics/kafka/embedded"
)

var unpaced = rate.NewLimiter(rate.Inf, 1)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// An alert is a detection as the test knows it.
type alert struct {
	id, rule, user string
	time           int64
	amount         int
	isWithdrawn    bool
}

// A world is some holders, and all the alerts that they retain, in order.
type world struct {
	testing.TB
	*rand.Rand
	cluster *kafka.Cluster
	holders []Holder
	alerts  []*alert
}

func newWorld(t testing.TB) *world {
	broker, err := embedded.StartInMemory(embedded.AnyPort)
	check(t, err)
	t.Cleanup(broker.Close)
	w := &world{TB: t, Rand: rand.New(rand.NewPCG(1, 2)), cluster: kafka.NewCluster("north", broker.Addresses(), nil, slog.New(slog.DiscardHandler))}
	t.Cleanup(w.cluster.Close)
	return w
}

func (w *world) addHolder() {
	h := Holder{Cluster: w.cluster, Detections: fmt.Sprint("detections", len(w.holders)), Index: fmt.Sprint("index", len(w.holders))}
	check(w, w.cluster.Create(w.Context(), kafka.Topic{Name: h.Detections, Partitions: 1}, kafka.Topic{Name: h.Index, Partitions: Partitions}))
	w.holders = append(w.holders, h)
}

func (w *world) open() (holders []*Holder) {
	for _, h := range w.holders {
		check(w, h.Open(w.Context()))
		holders = append(holders, &h)
	}
	return holders
}

func (w *world) extend() { check(w, w.open()[len(w.holders)-1].Extend(w.Context(), unpaced)) }

// publish writes some records to the last holder. Time begins before 1970. One in fifty is late, and as many are withdrawals.
func (w *world) publish(count int) {
	var records []*kafka.Record
	for range count {
		n := len(w.alerts)
		a := &alert{id: fmt.Sprintf("%032x", n), rule: []string{"A", "B", "B"}[w.IntN(3)], user: fmt.Sprint("ann", w.IntN(3000)), amount: w.IntN(500)}
		a.time = int64(n-1000) * 100
		if w.IntN(50) == 0 {
			a.time -= w.Int64N(600_000)
		}
		value := fmt.Sprintf(`{"@type":%q,"@time":%d,"@id":%q,"user":%q,"amount":%d.0}`, a.rule, a.time, a.id, a.user, a.amount)
		if old := w.IntN(50 * (n + 1)); old < n && !w.alerts[old].isWithdrawn {
			a = w.alerts[old]
			a.isWithdrawn = true
			value = fmt.Sprintf(`{"@type":"@withdrawn","@time":%d,"@id":"w%s","rule":%q,"of":%[2]q}`, a.time, a.id, a.rule)
		} else {
			w.alerts = append(w.alerts, a)
		}
		stamp := kafka.Header{Key: wire.StampHeader, Value: wire.StampOf(&event.Stamp{Time: a.time}, nil, 0, 1)}
		records = append(records, &kafka.Record{Topic: w.holders[len(w.holders)-1].Detections, Value: []byte(value), Headers: []kafka.Header{stamp}})
	}
	for batch := range slices.Chunk(records, 500) {
		check(w, w.cluster.Retry(w.Context(), func() error { return w.cluster.AppendAll(w.Context(), batch...) }))
	}
}

func (w *world) searchAll(q Query) (found []string) {
	for holders := w.open(); ; {
		page, err := Search(w.Context(), holders, q)
		check(w, err)
		if len(page.Matches) > q.Limit {
			w.Fatalf("a page of %d has %d", q.Limit, len(page.Matches))
		}
		for _, m := range page.Matches {
			var e entry
			e.parse(m.Record)
			found = append(found, fmt.Sprint(e.id, m.IsWithdrawn))
		}
		if page.Next == nil {
			return found
		}
		q.Before, err = ParseCursor(page.Next.String())
		check(w, err)
	}
}

func (w *world) somePeriod() Period {
	from := w.alerts[w.IntN(len(w.alerts))].time
	return []Period{Always, {from, from + 1}, {from, from + 30_000}, {from, Always.To}}[w.IntN(4)]
}

// compare asks about random alerts, and works the answers out from the list.
func (w *world) compare() {
	w.Helper()
	for range 25 {
		like := w.alerts[w.IntN(len(w.alerts))]
		q := Query{Period: w.somePeriod(), Rule: []string{"", "A", "B"}[w.IntN(3)], Limit: 1 + w.IntN(8)}
		kind := w.IntN(5)
		q.Where = [][]Condition{{{"user", like.user}}, {{"", like.user}, {"amount", fmt.Sprint(like.amount)}}, {{"@id", like.id}}, {{"amount", like.user}}, nil}[kind]
		if q.Where == nil {
			q.Limit += 2000
		}
		var want []string
		for _, a := range slices.Backward(w.alerts) {
			holds := []bool{a.user == like.user, a.user == like.user && a.amount == like.amount, a == like, false, true}[kind]
			if holds && q.From <= a.time && a.time < q.To && cmp.Or(q.Rule, a.rule) == a.rule {
				want = append(want, fmt.Sprint(a.id, a.isWithdrawn))
			}
		}
		if got := w.searchAll(q); !slices.Equal(got, want) {
			w.Fatalf("%+v finds %d, want %d:\n%.300s\n%.300s", q, len(got), len(want), fmt.Sprint(got), fmt.Sprint(want))
		}
		w.compareRates(q.Period)
	}
}

func (w *world) compareRates(period Period) {
	w.Helper()
	rates, err := Count(w.Context(), w.open(), period)
	check(w, err)
	got, want := map[string]int64{}, map[string]int64{}
	end := rates.From
	for _, rule := range rates.Rules {
		end = rates.From + int64(len(rule.Counts))*rates.Step
		for i, count := range rule.Counts {
			if count != 0 {
				got[fmt.Sprint(rule.Name, i)] = count
			}
		}
	}
	for _, a := range w.alerts {
		isCovered := rates.From <= a.time && a.time < end
		if !a.isWithdrawn && (isCovered || period.has(a.time)) {
			want[fmt.Sprint(a.rule, (a.time-rates.From)/rates.Step)]++
		}
	}
	if !reflect.DeepEqual(got, want) || !rates.Complete {
		w.Fatalf("in %v, the counts are\n%v, want\n%v", period, got, want)
	}
}

func TestAnswersAreThoseOfAPlainList(t *testing.T) {
	w := newWorld(t)
	w.addHolder()
	w.publish(StretchOffsets + 700)
	w.compare() // with no index
	first, second := w.open()[0], w.open()[0]
	check(t, first.Extend(t.Context(), unpaced))
	check(t, second.Extend(t.Context(), unpaced)) // as a controller might that has lost the lead
	w.publish(2*StretchOffsets - 700)
	w.compare() // with an index that is behind
	w.extend()
	w.extend()
	if summaries := w.open()[0].index[summaryPartition].End; summaries != 4 {
		t.Errorf("three stretches, one of them written twice, have %d summaries", summaries)
	}
	w.addHolder()
	w.publish(StretchOffsets + 10)
	w.extend()
	w.compare() // across a move of the control site
}

func TestWhatIsDeletedIsNeitherFoundNorCounted(t *testing.T) {
	w := newWorld(t)
	w.addHolder()
	w.publish(2 * StretchOffsets)
	w.extend()
	h := w.holders[0]
	check(t, w.cluster.Trim(t.Context(), h.Detections, 0, 2*StretchOffsets-1))
	rates, err := Count(t.Context(), w.open(), Always)
	check(t, err)
	last := w.alerts[len(w.alerts)-1]
	if found := w.searchAll(Query{Period: Always, Limit: 5}); len(found) != 1 || !reflect.DeepEqual(rates.Rules, []RuleRate{{last.rule, []int64{1}}}) {
		t.Errorf("of one record, found %v and counted %v", found, rates)
	}

	check(t, w.cluster.Delete(t.Context(), func(name string) bool { return name == h.Detections }))
	check(t, w.cluster.Create(t.Context(), kafka.Topic{Name: h.Detections, Partitions: 1}))
	w.alerts = nil
	w.publish(2 * StretchOffsets)
	w.compare() // with the index of an earlier topic
}

func TestASearchReadsLittle(t *testing.T) {
	w := newWorld(t)
	w.addHolder()
	w.publish(40 * StretchOffsets)
	cost := func() int64 {
		before := w.cluster.Bytes()
		if found := w.searchAll(Query{Period: Always, Where: []Condition{{"@id", w.alerts[0].id}}, Limit: 5}); len(found) != 1 {
			t.Fatalf("found %v", found)
		}
		return w.cluster.Bytes() - before
	}
	without := cost()
	w.extend()
	if with := cost(); with > without/10 {
		t.Errorf("it reads %d bytes with the index, and %d without", with, without)
	}
}

// A stored filter that is read with other hashes or probes would hide detections.
func TestTheFiltersLayoutIsFixed(t *testing.T) {
	const hash = 0x44bc2cf5ad770999 // XXH64 of "abc"
	want := make(filter, 3)
	for probe := range uint64(8) {
		mixed := hash + probe*0xad77099944bc2cf5
		bit := int(float64(mixed) / (1 << 64) * 24)
		want[bit/8] |= 1 << (bit % 8)
	}
	if got := newFilter([]uint64{hashOf("abc")}); !slices.Equal(got, want) || partitionOf(hash) != 2 {
		t.Errorf("got %x in partition %d, want %x in 2", got, partitionOf(hash), want)
	}
}

func BenchmarkExtend(b *testing.B) {
	const stretches = 50
	w := newWorld(b)
	w.addHolder()
	w.publish(stretches * StretchOffsets)
	for b.Loop() {
		h := w.open()[0]
		h.index = nil // so it begins at the first
		check(b, h.Extend(b.Context(), unpaced))
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*stretches*StretchOffsets), "ns/detection")
}
