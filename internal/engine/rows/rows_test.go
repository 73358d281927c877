package rows_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"insitu/internal/base/event"
	"insitu/internal/engine/rows"
)

// Strings lie in a slot, after the columns or in a box, by their length and that of the others.
func TestARowGivesBackWhatWasPacked(t *testing.T) {
	schema := &event.Schema{Fields: []event.Field{
		{Name: "a", Type: event.StringType}, {Name: "b", Type: event.LongType}, {Name: "c", Type: event.AnyType}, {Name: "d", Type: event.StringType},
	}}
	catalog := rows.NewCatalog()
	catalog.KeepAll(schema)
	heap := rows.NewHeap(catalog)
	random := rand.New(rand.NewPCG(1, 2))
	text := func() string {
		return strings.Repeat("abcdefghijk", 400)[random.IntN(11):][:random.IntN([]int{10, 40, 4000}[random.IntN(3)])]
	}
	for range 5000 {
		others := []event.Value{event.Null, event.Bool(true), event.Double(-0.5), event.String(text()), event.Array([]event.Value{event.Long(1)})}
		ev := &event.Event{Schema: schema, Stamp: event.Stamp{Time: random.Int64(), Site: []string{"", "eu", "us"}[random.IntN(3)], Rank: random.Uint32()}}
		ev.Fields = []event.Value{event.String(text()), event.Long(random.Int64()), others[random.IntN(len(others))], event.String(text())}
		if random.IntN(2) == 0 {
			ev.Stamp.Depth = 3
			ev.Stamp.Path = text()
		}
		r := heap.Hold(heap.Pack(catalog.Plain, ev))
		heap.Sweep()
		slot := random.IntN(len(ev.Fields))
		ev.Fields[slot] = others[random.IntN(len(others))]
		heap.Replace(&r, heap.With(r, slot, ev.Fields[slot]))
		heap.Sweep()
		if got := heap.Event(r); got.Stamp != ev.Stamp || !event.Equal(event.Row(got), event.Row(ev)) {
			t.Fatalf("got %v at %v, want %v at %v", event.Row(got), got.Stamp, event.Row(ev), ev.Stamp)
		}
		heap.Drop(r)
		if heap.Sweep(); heap.Used() != 0 || heap.Items != 0 {
			t.Fatalf("%d bytes and %d items are left", heap.Used(), heap.Items)
		}
	}
}
