package run

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/engine"
)

// A pipe cannot be sorted. So a run keeps its latest lines and detections, and runs them again when an event comes out of order.

const (
	// historyBytes is the most that it keeps, with the states to start from.
	historyBytes = 256 << 20
	// It takes such a state after an eighth of that, unless the state is over a quarter.
	imagesInHistory, largestImage = 8, 4
	keptOverhead                  = 96
)

// A history is all that a run has read and printed since its first image.
type history struct {
	budget int
	// Each era begins with an image, but for the first of all. There is none while the history is too long to keep.
	eras     []*era
	bytes    int
	keepsAll bool // for a while, whatever the budget
}

type era struct {
	image   []byte  // the engine's state, or nil at the start
	summary Summary // as of then
	lines   []Stamped
	rows    []printedRow
	bytes   int
}

type printedRow struct {
	text string
	id   string // under which it was printed, if that is not its own
}

func newHistory(budget int) *history { return &history{budget: budget, eras: []*era{{}}} }

// current returns nil if nothing is being kept. The history may be nil too.
func (h *history) current() *era {
	if h == nil || len(h.eras) == 0 {
		return nil
	}
	return h.eras[len(h.eras)-1]
}

func (h *history) grow(bytes int) {
	h.current().bytes += bytes + keptOverhead
	h.bytes += bytes + keptOverhead
	for h.bytes > h.budget && !h.keepsAll {
		h.bytes -= h.eras[0].bytes
		h.eras = slices.Delete(h.eras, 0, 1)
	}
}

func (h *history) addLine(stamp event.Stamp, data []byte) {
	if e := h.current(); e != nil {
		e.lines = append(e.lines, Stamped{Stamp: stamp, Data: data})
		h.grow(len(data))
	}
}

func (h *history) addRow(text []byte) {
	if e := h.current(); e != nil {
		e.rows = append(e.rows, printedRow{text: string(text)})
		h.grow(len(text))
	}
}

// eraOf returns the place of the last era that began before a time, or -1.
func (h *history) eraOf(time int64) int {
	for i, e := range slices.Backward(h.eras) {
		if e.image == nil || e.summary.End < time {
			return i
		}
	}
	return -1
}

// takeImage begins an era if one is due. Rules that change have no state which could be taken whole.
func (r *run) takeImage() {
	h := r.history
	e, isPlain := r.engine.(*engine.Engine)
	isDue := h.current() == nil || h.current().bytes-len(h.current().image) >= h.budget/imagesInHistory
	if !isDue || !isPlain || r.succession != nil || r.stopped != nil || e.StateBytes() > int64(h.budget/largestImage) {
		return
	}
	next := &era{image: e.Snapshot(), summary: r.summary}
	next.summary.Faults = slices.Clone(r.summary.Faults)
	h.eras = append(h.eras, next)
	h.grow(len(next.image))
}
