package memory

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Go lets the heap double between two collections, so that their cost is spread over as much as they have to read.
// But a collection reads only what has pointers, and neither the rules' state nor a block has any.
// So the headroom follows what is read. It is never more than Go's own, nor less than a tenth of the heap.
const (
	baseHeadroom              = 8 << 20 // pays for what any collection costs
	leastPercent, mostPercent = 10, 100
)

// headroomPercent is by how much a heap may grow, given its live bytes and how many of them a collection reads.
func headroomPercent(live, scanned uint64) int {
	percent := 100 * (baseHeadroom + scanned) / max(live, 1)
	return int(min(max(percent, leastPercent), mostPercent))
}

// fitHeadroom sets the headroom now, and again after each collection.
func fitHeadroom() {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}}
	metrics.Read(samples)
	debug.SetGCPercent(headroomPercent(samples[0].Value.Uint64(), samples[1].Value.Uint64()))
	afterCollection(fitHeadroom)
}

func afterCollection(call func()) {
	garbage := new(*byte) // with a pointer, it shares its memory with nothing that lives longer
	runtime.AddCleanup(garbage, func(struct{}) { call() }, struct{}{})
}
