package fragment

import (
	"insitu/internal/base/event"
	"insitu/internal/engine"
	"insitu/schemas/wire"
)

// previewEntries is how many entries a block must have left to be worth a preview.
const previewEntries = 4 * engine.Lookahead

// A preview decodes a block's rows a little before their turn, so that the engine can fetch their keys' state meanwhile.
type preview struct {
	ahead wire.BlockReader                 // at the first entry that is not decoded
	rows  [engine.Lookahead + 2]decodedRow // a ring
}

type decodedRow struct {
	event event.Event
	err   error // which counts only when the row's turn comes
}

// at returns the place of the entry at which a reader of the block stands.
func (p *preview) at(block *wire.BlockReader) *decodedRow {
	return &p.rows[uint(block.Len())%uint(len(p.rows))]
}

// readAhead is read for a lane that carries rows. It shows the engine those that follow.
func (r *rules) readAhead(l *lane, entry *wire.Entry) (*event.Event, error) {
	if r.out.onlyNotes {
		return r.read(l, entry)
	}
	block := &l.blocks[0]
	if block.preview == nil {
		if block.Len() < previewEntries {
			return r.read(l, entry)
		}
		block.preview = &preview{ahead: *block.BlockReader}
	}
	p := block.preview
	for p.ahead.Len() > 0 && block.Len()-p.ahead.Len() <= engine.Lookahead {
		row := p.at(&p.ahead)
		row.err = wire.ErrDamaged // which an amendment is, as a row
		if !p.ahead.Entry.IsCarrier() {
			row.err = r.decodeRow(l, &p.ahead.Entry, &row.event)
		}
		if row.err == nil {
			r.engine.Expect(&row.event)
		}
		p.ahead.Next()
	}
	row := p.at(block.BlockReader)
	if row.err != nil {
		return nil, l.unreadable(row.err)
	}
	r.out.count(&entry.Stamp).Events++
	return &row.event, nil
}
