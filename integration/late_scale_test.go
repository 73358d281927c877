//go:build integration && soak

package integration

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"insitu/schemas/plan"
	"insitu/topics/client"
	"insitu/topics/kafka"
)

// A hoard is what a site keeps.
type hoard struct {
	memory     float64 // MiB, at most
	head, kept int     // bytes of the rules task's snapshot besides the rules' state, and of the states in the kept topic
}

// TestMemoryForCorrectionsStaysFlat has one event in a thousand come up to five minutes late, for ten times the usual run.
func TestMemoryForCorrectionsStaysFlat(t *testing.T) {
	const usual, portion, keys, latest = 1_000_000, 100_000, 10_000, 300_000
	r := newRig(t, "hoard", "correct_within: 10m\nsnapshot_interval: 2s\nhistory_cache_mb: 4\n", threeSites[:1], nil)
	r.startAll(`create schema A (k long);
		@name('Recent') select k, count(*) as n from A#time(1 min) group by k having count(*) > 7;
		@name('Lasting') select k, count(*) as n from A group by k having count(*) = 50;`)
	s, random := r.newSource("hub"), rand.New(rand.NewPCG(1, 0))
	var hoards []hoard
	for s.sent < 10*usual {
		for i := 0; i < portion/1000 && s.sent > 0; i++ {
			check(t, s.producer.Write(t.Context(), fmt.Appendf(nil, `{"@type":"A","@time":%d,"k":%d}`, max(s.sent-1-random.Int64N(latest), 0), random.IntN(keys))))
		}
		r.detections(s.send(portion, keys, 1)-1, false) // the last millisecond waits for the corrections
		if s.sent == usual || s.sent%(5*usual) == 0 {
			hoards = append(hoards, r.hoard(s.sent))
		}
	}
	t.Logf("after 1, 5 and 10 times the usual run it has %+v", hoards)
	// The caches are full by half way. The kept topic is bounded by retention, so it may grow with the time and no faster.
	if half, last := hoards[1], hoards[2]; last.memory > 1.2*half.memory || last.head > 3*half.head/2 || last.kept > 5*half.kept/2 {
		t.Error("something has grown too much")
	}
}

func (r *rig) hoard(mark int64) (h hoard) {
	r.insitu("tail", "--settled", "--until", fmt.Sprint(mark)).finish(r.t, 0)
	ctx, cluster, p := r.t.Context(), r.client.Cluster("hub"), r.ledger().Live().Plan
	for _, task := range p.Tasks("hub") {
		if p.Fragments[task.Fragment].Kind != plan.Rules {
			continue
		}
		var state client.TaskState
		eventually(r.t, "a snapshot", func() bool {
			span, err := cluster.Span(ctx, r.client.Names.State("hub", 1), int32(p.TaskIndex(task)))
			check(r.t, err)
			state, err = client.ReadTaskState(ctx, cluster, span)
			return err == nil && state.Snapshot.Head != nil
		})
		h.head += len(state.Snapshot.Head)
	}
	span, err := cluster.Span(ctx, r.client.Names.Kept("hub", 1), 0)
	check(r.t, err)
	check(r.t, cluster.Read(ctx, span, func(record *kafka.Record) error {
		h.kept += len(record.Value)
		return nil
	}))
	h.memory = peakMemory(r.t, r.processes["hub"][0])
	return h
}
