package sequencer

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"insitu/internal/format/repeats"
	"insitu/schemas/wire"
)

// A documentRig has one partition, whose records are documents.
type documentRig struct {
	*rig
	documents [][]item
	pages     [][]byte
}

// An item with no time is no event.
type item struct {
	time int64
	id   int
}

func (r *documentRig) readDocuments(most int) {
	for ; most > 0 && r.next[0] < int64(len(r.documents)); most-- {
		var items []Record
		for i, it := range r.documents[r.next[0]] {
			record := line(r.next[0], at(it.time))
			if it.time == 0 {
				record = line(r.next[0], "broken")
			}
			record.Item = i + 1
			record.ID = repeats.ID{1, byte(it.id), byte(it.id >> 8)}
			items = append(items, record)
		}
		r.AddItems(0, r.next[0], items, 0)
		r.next[0]++
	}
}

func (r *documentRig) commitPages() {
	for _, page := range r.commit().IDPages {
		r.pages = append(r.pages, wire.IDPageFormat.Append(nil, &page))
	}
	r.PagesEndAt(int64(len(r.pages)))
}

func (r *documentRig) restartWithPages() {
	r.restart()
	r.PagesEndAt(int64(len(r.pages)))
	for offset := r.checkpoint().IDsFrom; offset < int64(len(r.pages)); offset++ {
		page, err := wire.IDPageFormat.Decode(r.pages[offset])
		if err != nil {
			r.t.Fatal(err)
		}
		r.RestorePage(offset, page)
	}
}

// randomDocuments has events that are punctual, late, too old and far ahead, broken items, and copies of recent events.
func randomDocuments(random *rand.Rand) (documents [][]item) {
	var sent []item
	for now := int64(1_000_000); len(documents) < 60; now += random.Int64N(4000) {
		var document []item
		for range random.IntN(6) {
			it := item{now + []int64{0, 0, 0, 0, 1, -500, -9000, -50_000, 500_000, -now}[random.IntN(10)], len(sent)}
			if len(sent) > 0 && random.IntN(3) == 0 {
				it = sent[len(sent)-1-random.IntN(min(len(sent), 30))]
			}
			sent = append(sent, it)
			document = append(document, it)
		}
		documents = append(documents, document)
	}
	return documents
}

func TestEachItemHasOneFateWhateverTheRestarts(t *testing.T) {
	const window = 30_000
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		options := Options{Timing: forAll(Timing{Lateness: 2000}), Horizon: within(window), IDWithin: window, IDLimit: 1000}
		r := &documentRig{rig: newRig(t, 1, options), documents: randomDocuments(random)}
		r.commitPages()
		for r.next[0] < int64(len(r.documents)) {
			r.readDocuments(random.IntN(8))
			if random.IntN(3) > 0 {
				r.commitPages()
			}
			if random.IntN(6) == 0 {
				r.restartWithPages()
			}
		}
		r.Add(0, line(r.next[0], clock(1<<40)), 0)
		r.commitPages()
		if err := r.checkFates(); err != nil || r.Err() != nil {
			t.Fatalf("seed %d: %v, %v", seed, err, r.Err())
		}
		if state := r.checkpoint(); state.IDsFrom != state.IDsUntil {
			t.Fatalf("seed %d: long after the last event, a restart would still read from page %d", seed, state.IDsFrom)
		}
	}
}

// checkFates wants each item logged, dead or dropped, no id logged twice, and none dropped that did not come before.
func (r *documentRig) checkFates() error {
	fates := map[wire.Place][]string{}
	for _, entry := range r.logged {
		fates[entry.Place] = append(fates[entry.Place], "logged")
	}
	for _, letter := range r.dead {
		fates[letter.Origin.Place] = append(fates[letter.Origin.Place], "dead")
	}
	var dropped int64
	earlier := map[int][]string{}
	for offset, document := range r.documents {
		for i, it := range document {
			own := fates[wire.Place{Offset: int64(offset), Item: i + 1}]
			isTwice := slices.Contains(own, "logged") && slices.Contains(earlier[it.id], "logged")
			if len(own) > 1 || isTwice || own == nil && (earlier[it.id] == nil || it.time == 0) {
				return fmt.Errorf("item %d at offset %d is %v, after %v", i+1, offset, own, earlier[it.id])
			}
			if own == nil {
				dropped++
			}
			earlier[it.id] = append(earlier[it.id], own...)
		}
	}
	if dropped != r.counts.Repeated || dropped == 0 {
		return fmt.Errorf("%d are dropped, and %d counted", dropped, r.counts.Repeated)
	}
	return nil
}

func TestNoItemMakesAnotherOfItsDocumentLate(t *testing.T) {
	r := &documentRig{rig: newRig(t, 1, Options{IDLimit: 10}), documents: [][]item{{{50, 1}, {60, 2}, {10, 3}, {10, 4}}}}
	r.readDocuments(1)
	r.commitPages()
	r.expect(50, 0, 10, 10)
	if first, second := r.logged[0], r.logged[1]; first.Item != 3 || second.Item != 4 || second.Stamp.Rank != 1 {
		t.Errorf("equal times should rank by item: %+v, %+v", first, second)
	}
}

func TestAtTheLimitTheOldestIDsGoAndAreCounted(t *testing.T) {
	r := &documentRig{rig: newRig(t, 1, Options{Timing: forAll(Timing{Lateness: 1000}), IDWithin: 1000, IDLimit: 2})}
	for _, id := range []int{1, 1, 2, 3, 3, 1} {
		r.documents = append(r.documents, []item{{5, id}})
		r.readDocuments(len(r.documents))
		r.commitPages()
		r.restartWithPages() // the first repeat stays dropped, though its id has gone
	}
	r.readDocuments(len(r.documents))
	r.Add(0, line(r.next[0], clock(6)), 0)
	r.commitPages()
	r.expect(6, 0, 5, 5, 5, 5)
	if r.counts.Repeated != 2 || r.counts.Forgotten != 2 || r.Err() != nil {
		t.Errorf("the counts are %+v: %v", r.counts, r.Err())
	}
}
