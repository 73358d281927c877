package fragment

import (
	"cmp"

	"insitu/internal/base/event"
	"insitu/internal/engine"
	"insitu/schemas/wire"
)

// A replyReader turns the replies of time machines back into events.
type replyReader struct {
	*setting
	picker *engine.Picker
	picks  map[int]int // by unit
}

// newReplyReader returns one for the units that a task's lanes are for, all of which must be pulled.
func newReplyReader(s *setting) *replyReader {
	r := &replyReader{setting: s, picks: map[int]int{}}
	var picks []engine.Pick
	for _, l := range s.lanes {
		for _, unit := range s.plan.Channels[l.Channel].Readers {
			_, known := r.picks[unit]
			if !known {
				r.picks[unit] = len(picks)
				picks = append(picks, s.plan.Pulled[unit].Needed)
			}
		}
	}
	r.picker = engine.NewPicker(s.plan.Program, picks)
	return r
}

// read fills in an event from an entry whose unit has been checked.
func (r *replyReader) read(l *lane, entry *wire.Entry, ev *event.Event) error {
	site, err := r.sender(l, entry)
	if err != nil {
		return err
	}
	rows := r.plan.Pulled[entry.Route].Rows
	reply, err := wire.ReplyFormat.DecodeBare(entry.Data)
	if err != nil || reply.Route < 0 || reply.Route >= len(rows) {
		return l.unreadable(cmp.Or(err, wire.ErrDamaged))
	}
	ev.Stamp = event.Stamp{
		Time: entry.Stamp.Time - reply.Age, Site: r.plan.Sites[site].Whole(),
		Rank: uint32(reply.Rank), Depth: uint32(reply.Depth), Path: string(reply.Path),
	}
	if err := rows[reply.Route].Decode(reply.Row, ev); err != nil {
		return l.unreadable(err)
	}
	return nil
}

// key returns that of an event in a unit. It is valid until the next call.
func (r *replyReader) key(unit int, ev *event.Event) string { return r.picker.Key(r.picks[unit], ev) }
