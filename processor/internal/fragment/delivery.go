package fragment

import (
	"time"

	"insitu/internal/engine"
	"insitu/internal/event"
	"insitu/internal/eventjson"
	"insitu/internal/ir"
	"insitu/internal/wire"
)

// A delivery copies detections from the result lanes without merging them, so
// that a lane from a site that is cut off delays no other.
//
// Its output cannot be told apart by a mark, so it relies on a snapshot at every commit.
type delivery struct {
	inputs
	program     *ir.Program
	detections  []Detection
	bytes       int
	mark, taken int64
	counts      wire.Counts
}

func (d *delivery) Receive(lane int, offset int64, block []byte) error {
	return d.receive(lane, offset, block, event.NoMark)
}

func (d *delivery) Wants(int) bool { return !d.Full() }
func (d *delivery) Full() bool     { return d.bytes >= CommitBytes }
func (d *delivery) Unsaved() bool  { return d.moved }
func (d *delivery) Mark() int64    { return d.mark }
func (d *delivery) StateSize() int { return 0 }

func (d *delivery) Step() (bool, error) {
	for _, l := range d.lanes {
		for _, block := range l.blocks {
			for _, entry := range block.Entries {
				if err := d.add(&entry); err != nil {
					return false, l.unreadable(err)
				}
			}
			block.Entries = nil
		}
		l.settle()
	}
	d.mark = d.lowestMark()
	return false, nil
}

func (d *delivery) add(entry *wire.Entry) error {
	if entry.Route >= len(d.program.Statements) {
		return wire.ErrDamaged
	}
	text, err := eventjson.Stamped(entry.Data, entry.Stamp.Time, engine.RowID(d.program, d.program.Statements[entry.Route], &entry.Stamp))
	d.detections, d.bytes = append(d.detections, Detection{entry.Stamp.AppendKey(nil), text}), d.bytes+len(text)
	return err
}

func (d *delivery) Due() (time.Time, bool) {
	return time.Time{}, d.detections != nil || d.mark > d.taken
}

func (d *delivery) Take(time.Time, bool) Output {
	d.counts.Detections += int64(len(d.detections))
	out := Output{Detections: d.detections, Mark: d.mark, Counts: d.counts}
	d.detections, d.bytes, d.taken = nil, 0, d.mark
	return out
}

func (d *delivery) Snapshot() []byte {
	d.moved = false
	return wire.ShardStateFormat.Append(nil, &wire.ShardState{Start: event.NoMark, Mark: d.mark, Cursors: d.Cursors()})
}
