package simulation

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"insitu/adaptation/cutover"
	"insitu/internal/testkit/seeded"
	"insitu/schemas/ledger"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// The other sites have not yet heard of the move when the drop begins.
func TestASiteIsDroppedJustAfterItBecameTheControlSite(t *testing.T) {
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		load := seeded.NewChanging(random, 100, 0)
		s := &scenario{world: newWorld(t, random, load.Sites), load: load, last: load.Sites[len(load.Sites)-1], parts: 1, lost: true}
		s.stormy = false
		s.do(func() {
			s.check(s.propose(s.request(load.Queries)))
			s.sleep(inputTime / 4)
			move := s.request(load.Queries)
			move.Control = s.last
			move.Succession = cutover.Succession(s.report())
			s.check(s.propose(move))
			s.wait(never, func() bool { return s.plans.Control == s.last })
			s.loseLast()
			s.recoverFromLoss()
		})
		s.goOn()
		s.end()
		if s.failure == "" {
			s.verify()
		}
		if s.failure != "" {
			t.Errorf("seed %d: %s", seed, s.failure)
		}
	}
}

func (w *world) foldAll(records []*kafka.Record) (l *ledger.Ledger) {
	l = w.empty
	for _, record := range records {
		var err error
		l, err = w.fold(l, record)
		w.check(err)
	}
	return l
}

func (w *world) copyAt(site string) *ledger.Ledger {
	return w.foldAll(w.sites[site].all(w.names.SitePlans(site)))
}

// drop gives up the last site as insitu drop does. Its brokers answer, or are gone with it.
func (s *scenario) drop() {
	lost, drop := s.sites[s.last], ledger.Entry{Step: ledger.Drop, Site: s.last}
	reachable := s.chance(2)
	var known []*ledger.Ledger
	if s.plans.Control == s.last && reachable {
		s.record(drop)
		known = append(known, s.plans)
	}
	s.plansLost = true
	heir, copies := s.appeal()
	if s.control.name != heir {
		s.seen["a lost control site"]++
	}
	s.control = s.sites[heir]
	for _, record := range cutover.Longest(append(known, copies...)).Copies() {
		s.check(s.control.append(&kafka.Record{Topic: s.names.Plans(), Value: record}, nil))
	}
	s.control.settleAll()
	s.plans, s.plansLost, s.term = s.foldAll(s.control.all(s.names.Plans())), false, 0
	s.record(drop)
	if s.plans.Undelivered() == nil {
		return
	}
	var last []ledger.Delivery
	if s.repeats = !reachable; reachable {
		drop.Term = s.copyAt(s.last).Term
		s.tell(lost, drop)
		last = s.lastDeliveries(lost)
	}
	s.record(cutover.Move(s.report(), heir, last))
}

func (s *scenario) appeal() (heir string, copies []*ledger.Ledger) {
	survivors := cutover.Survivors(s.plans, []string{s.last})
	wanted := survivors[s.random.IntN(len(survivors))]
	for done := false; !done; {
		copies = nil
		for _, site := range survivors {
			copies = append(copies, s.copyAt(site))
		}
		var entries map[int]ledger.Entry
		heir, entries, done = cutover.Appeals(copies, []string{s.last}, wanted)
		for _, i := range slices.Sorted(maps.Keys(entries)) {
			s.tell(s.sites[survivors[i]], entries[i])
		}
		done = done && cutover.Behind(copies, s.foldAll(s.sites[heir].all(s.names.Plans()))) < 0
		done = done || !s.sleep(s.upTo(time.Second))
	}
	return heir, copies
}

// settleAll makes readable what has been committed, as a reader to the high watermark waits for.
func (c *cluster) settleAll() {
	for _, id := range slices.Sorted(maps.Keys(c.producers)) {
		if p := c.producers[id]; p.last != nil && p.last.committed {
			p.settle()
		}
	}
}

// lastDeliveries fences the deliveries at a site, and returns their last commits.
func (s *scenario) lastDeliveries(at *site) (last []ledger.Delivery) {
	for _, v := range s.plans.Undelivered() {
		index := v.TaskIndex(v.DeliveryTask())
		at.fence(s.names.TransactionalID(at.name, v.Version, index))
		d, from := ledger.Delivery{Version: v.Version}, kafka.Position{Topic: s.names.State(at.name, v.Version), Partition: int32(index), Offset: kafka.Oldest}
		if at.partition(from.Topic, from.Partition) != nil {
			batch, err := at.fetch(from, 1<<30)
			s.check(err)
			var state wire.StateReader
			for _, record := range batch.Records {
				state.Add(record.Key, record.Value)
			}
			snapshot, err := state.Snapshot(0)
			s.check(err)
			if snapshot.Head != nil {
				d.Snapshot = snapshot.Head
				d.Pages = snapshot.Pages
				d.Progress = wire.ProgressFormat.Append(nil, state.Progress)
			}
		}
		last = append(last, d)
	}
	return last
}

// withoutRepeats is what a reader has who goes from the lost control site's topic to its heir's, and drops an id that it has seen.
func withoutRepeats(records []*kafka.Record) []*kafka.Record {
	seen := map[string]bool{}
	return slices.DeleteFunc(records, func(record *kafka.Record) bool {
		id := ids.FindString(string(record.Value))
		repeated := seen[id]
		seen[id] = true
		return repeated
	})
}
