package simulation

import (
	"maps"
	"slices"
	"strings"
	"time"

	"insitu/adaptation/cutover"
	"insitu/schemas/ledger"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// damage ends a site's processes, does some harm to its topics while they are down, and starts one again.
func (s *scenario) damage() {
	s.sleep(inputTime/4 + time.Duration(s.random.Int64N(int64(inputTime/2))))
	s.wait(never, func() bool { return len(s.plans.Running()) == 1 })
	site := s.order[s.random.IntN(len(s.order))]
	// What its input has lost before a site first reads it is none of the deployment's.
	s.wait(never, func() bool { return site.hasCommitted(s.names.State(site.name, 0)) })
	s.stormy = false
	for _, p := range site.processes {
		p.kill()
	}
	s.sleep(3 * time.Second)
	for _, id := range slices.Sorted(maps.Keys(site.producers)) {
		site.fence(id)
	}
	version := s.plans.Running()[0].Version
	states := []string{s.names.State(site.name, 0), s.names.State(site.name, version)}
	histories := []string{s.inputOf(site), s.names.Log(site.name)}
	for _, topic := range slices.Sorted(maps.Keys(site.topics)) {
		if strings.Contains(topic, ".to.") {
			histories = append(histories, topic)
		}
	}
	pick := func(topics []string) string { return topics[s.random.IntN(len(topics))] }
	s.harm = []string{"a lost state topic", "a damaged snapshot", "retention", "a lost topic"}[s.random.IntN(4)]
	switch s.seen[s.harm]++; s.harm {
	case "a lost state topic":
		s.harmed = pick(states)
		site.recreate(s.harmed)
	case "a damaged snapshot":
		s.harmed = pick(states)
		site.spoil(s.harmed, s.random.Int())
	case "retention":
		s.harmed = pick(append(histories, histories[0], histories[0]))
		for _, p := range site.topics[s.harmed] {
			p.start = min(p.end()-s.random.Int64N(min(p.end()-p.start, 3)+1), s.lastMark(site, p))
		}
	case "a lost topic":
		s.harmed = pick(append(histories, s.names.SitePlans(site.name)))
		site.recreate(s.harmed)
	}
	if *logged {
		s.t.Logf("%v: %s: %s", s.now, s.harm, s.harmed)
	}
	site.startProcess()
}

// lastMark returns the offset of the last block if the partition is a log, and otherwise its end.
// Retention leaves that block, since the input here ends and no later mark would come.
func (s *scenario) lastMark(site *site, p *partition) int64 {
	if p != site.partition(s.names.Log(site.name), 0) {
		return p.end()
	}
	for i, e := range slices.Backward(p.entries) {
		if e.Record != nil && e.of.committed {
			return int64(i)
		}
	}
	return p.end()
}

func (c *cluster) hasCommitted(topic string) bool {
	return slices.ContainsFunc(c.topics[topic], func(p *partition) bool {
		return slices.ContainsFunc(p.entries, func(e entry) bool { return e.Record != nil && e.of.committed })
	})
}

// spoil cuts the last chunk of a snapshot short, in one of a topic's partitions.
func (c *cluster) spoil(topic string, which int) {
	partitions := c.topics[topic]
	for i := 0; len(partitions) > 0 && i < len(partitions[which%len(partitions)].entries); i++ {
		e := &partitions[which%len(partitions)].entries[i]
		if e.Record != nil && strings.HasPrefix(string(e.Key), "snapshot") {
			e.Value = e.Value[:len(e.Value)-1]
		}
	}
}

// acceptLosses is an operator who accepts each loss, some time after it is reported.
func (s *scenario) acceptLosses() {
	for s.sleep(s.upTo(3 * time.Second)) {
		for _, task := range s.report().Losses() {
			s.seen["an accepted loss"]++
			s.tell(s.sites[task.Site()], cutover.Acceptance(task))
			if s.plans.WriteFormat() == wire.NewestFormat { // a sequencer that has stopped copies no plans
				s.tell(s.sites[task.Site()], ledger.Entry{Step: ledger.Raise, Format: wire.NewestFormat})
			}
		}
	}
}

// tell writes to a site's own copy of the plans.
func (w *world) tell(site *site, e ledger.Entry) {
	if *logged {
		w.t.Logf("%v: to %s: %s %s%s", w.now, site.name, e.Step, e.Reason, e.Site)
	}
	w.check(site.append(&kafka.Record{Topic: w.names.SitePlans(site.name), Value: ledger.Format.Append(nil, &e)}, nil))
}

// verifyDamage checks that all that may be wrong is marked, and that nothing is if the lanes could make up for it.
func (s *scenario) verifyDamage() {
	got, want := s.detections(), s.expected(s.load.Lines).Detections
	rebuilt := s.harm == "a lost state topic" || s.harm == "a damaged snapshot"
	if rebuilt && len(s.plans.Versions) == 1 || strings.HasSuffix(s.harmed, ".plans") {
		s.compare("the detections", got, want)
		return
	}
	// An event's id has its rank within its millisecond, of which some may be gone.
	if strings.HasSuffix(s.harmed, ".input") || s.harmed == feedTopic {
		for _, list := range [][]string{got, want} {
			for i := range list {
				list[i] = ids.ReplaceAllString(list[i], "id")
			}
		}
	}
	s.verifySound(got, want)
}

func (s *scenario) hasLostEvents() bool {
	return (s.harm == "retention" || s.harm == "a lost topic") && !strings.HasSuffix(s.harmed, ".plans")
}
