package cost

import (
	"math"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"insitu/internal/base/event"
	"insitu/schemas/wire"
)

// A meter learns the size of entries from its first blocks. The large blocks of the baseline need more entries.
const (
	sizedBlocks  = 200
	sizedEntries = 4000
	sizedWhole   = 40_000
)

// A meter counts the entries on a lane of each site. It writes the first of them into blocks, one for each beat, and
// compresses those. So it finds that small blocks compress badly.
type meter struct {
	beat  int64 // in milliseconds; 0 has no end
	limit int   // of the entries that are sized
	lanes []meteredLane

	sized, blocks, bytes int
}

type meteredLane struct {
	open    *wire.BlockWriter // nil if it has no entry
	last    int64             // the time of the last entry
	entries float64
	beats   float64 // that have entries
}

func newMeter(sites int, beat time.Duration) *meter {
	return &meter{beat: beat.Milliseconds(), limit: sizedEntries, lanes: make([]meteredLane, sites)}
}

// add takes a site's next entry. It asks for the data only if it sizes that.
func (m *meter) add(site int, stamp *event.Stamp, route int, data func() []byte) {
	lane := &m.lanes[site]
	if lane.entries == 0 || m.beat > 0 && stamp.Time/m.beat != lane.last/m.beat {
		m.flush(lane)
		lane.beats++
	}
	lane.entries++
	lane.last = stamp.Time
	if m.isFull() {
		return
	}
	if lane.open == nil {
		lane.open = &wire.BlockWriter{}
	}
	lane.open.Add(stamp, route, data())
	m.sized++
}

func (m *meter) isFull() bool { return m.sized >= m.limit || m.blocks >= sizedBlocks }

var compressor = sync.OnceValue(func() *zstd.Encoder {
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1)) // fails only for a bad option
	return encoder
})

// flush ends a lane's block. What a bare mark would take is left out, since the price of a lane covers that.
func (m *meter) flush(lane *meteredLane) {
	if lane.open == nil {
		return
	}
	blocks := lane.open.Flush(lane.last)
	bare := len(lane.open.Flush(lane.last)[0])
	for _, block := range blocks {
		packed := min(len(block), len(compressor().EncodeAll(block, nil)))
		m.bytes += max(1, packed-bare)
	}
	m.blocks++
	lane.open = nil
}

// size returns the bytes of an entry with its stamp, or 0 if there has been none.
func (m *meter) size() float64 {
	for site := range m.lanes {
		m.flush(&m.lanes[site])
	}
	return float64(m.bytes) / float64(max(1, m.sized))
}

// traffic returns what the lanes carry, if they were metered for so many seconds.
func (m *meter) traffic(seconds float64) Traffic {
	size := m.size()
	traffic := make(Traffic, len(m.lanes))
	for site, lane := range m.lanes {
		rate := lane.entries / seconds
		traffic[site] = Flow{size * rate, min(rate, m.scattered(lane.beats/seconds))}
	}
	return traffic
}

// scattered returns the rate at which entries, if they came at random, would fill so many beats a second.
// Entries that come in bursts need no more blocks or marks than those.
func (m *meter) scattered(beats float64) float64 {
	beat := float64(m.beat) / 1000
	if beat == 0 || beats*beat >= 1 {
		return math.Inf(1)
	}
	return -math.Log1p(-beats*beat) / beat
}
