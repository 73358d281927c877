package memory

import (
	"cmp"
	"math"
	"os"
	"runtime/debug"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/prometheus/procfs"
)

// Available is the lowest of GOMEMLIMIT, the limits of the process and of its container, and the machine's memory.
var Available = sync.OnceValue(func() int64 {
	lowest := uint64(debug.SetMemoryLimit(-1))
	for _, limit := range []memlimit.Provider{memlimit.FromSystem, memlimit.FromCgroup, fromUlimit} {
		if bytes, err := limit(); err == nil && bytes > 0 {
			lowest = min(lowest, bytes)
		}
	}
	return int64(lowest)
})

// fromUlimit leaves out the addresses that the runtime has reserved, which hold nothing,
// and a third of the rest: these limits also count the holes in the heap, which Go never unmaps.
func fromUlimit() (uint64, error) {
	self, err := procfs.Self()
	if err != nil {
		return 0, err
	}
	limits, err := self.Limits()
	if err != nil {
		return 0, err
	}
	stat, err := self.Stat()
	if err != nil {
		return 0, err
	}
	addresses := min(limits.DataSize, limits.AddressSpace-uint64(stat.VirtualMemory()))
	return addresses / 3 * 2, nil
}

// CollectInTime has the garbage collector keep the process within what is available, unless GOMEMLIMIT does,
// and close to what it needs, unless GOGC says how close.
func CollectInTime() {
	available := Available()
	if debug.SetMemoryLimit(-1) == math.MaxInt64 {
		debug.SetMemoryLimit(available / 5 * 3)
	}
	if os.Getenv("GOGC") == "" {
		fitHeadroom()
	}
}

// budgets has that of the sites by its size, since several sites may run in one process.
var budgets sync.Map

// ForSites returns the budget of all sites in this process. With no size it is a fifth of
// what is available, which leaves the rest for snapshots, buffers and the garbage collector.
func ForSites(bytes int64) *Budget {
	bytes = cmp.Or(bytes, Available()/5)
	budget, _ := budgets.LoadOrStore(bytes, NewBudget(bytes))
	return budget.(*Budget)
}

// ForRun returns the budget of an engine that takes no snapshots.
func ForRun() *Budget { return NewBudget(Available() / 2) }
