package fragment

import (
	"fmt"

	"insitu/internal/engine"
	"insitu/internal/event"
	"insitu/internal/eventjson"
	"insitu/internal/plan"
	"insitu/internal/wire"
)

// A reader decodes the events of a log, or of lanes that carry rows.
type reader struct {
	*setting
	site    *plan.Site
	decoder *eventjson.Decoder // of a source
	event   event.Event
}

func newReader(s *setting) *reader {
	r := &reader{setting: s, site: s.plan.Site(s.fragment.Site)}
	if s.fragment.Kind == plan.Source {
		r.decoder = eventjson.NewDecoder(s.plan.Program)
	}
	return r
}

// read returns the entry's event, which is valid until the next call, or nil if the rules should not see it.
func (r *reader) read(l *lane, entry *wire.Entry) (*event.Event, error) {
	if r.decoder != nil {
		return r.readRaw(l, entry)
	}
	if err := r.readRow(l.index, entry); err != nil {
		return nil, l.unreadable(err)
	}
	r.out.count(&entry.Stamp).Events++
	return &r.event, nil
}

func (r *reader) readRow(lane int, entry *wire.Entry) error {
	rows := r.plan.Rows[r.in[lane].Channel]
	if r.event.Stamp = entry.Stamp; entry.Route >= len(rows) {
		return wire.ErrDamaged
	}
	return rows[entry.Route].Decode(entry.Data, &r.event)
}

func (r *reader) readRaw(l *lane, entry *wire.Entry) (*event.Event, error) {
	inputs := l.blocks[0].Inputs
	if r.event.Stamp = entry.Stamp; entry.Route >= len(inputs) {
		return nil, l.unreadable(wire.ErrDamaged)
	}
	declared, reason := r.decoder.Decode(entry.Data, &r.event)
	if reason == nil && declared && !r.site.Admits(r.plan.Program, r.event.Schema) {
		reason = fmt.Errorf("%s is not among the types of site %s", r.event.Schema.Name, r.site.Name)
	}
	switch counts := r.out.count(&entry.Stamp); {
	case reason != nil:
		r.out.reject(&entry.Stamp, wire.EncodeLetter(r.site.Name, wire.Origin{Input: inputs[entry.Route], Offset: entry.Offset}, entry.Data, reason))
	case !declared:
		counts.Skipped++
	default:
		counts.Events++
		counts.Types[r.event.Schema.Name]++
		return &r.event, nil
	}
	return nil, nil
}

// A relay only passes events on.
type relay struct{ *reader }

func (r *relay) feed(l *lane, entry *wire.Entry) error {
	ev, err := r.read(l, entry)
	if ev != nil {
		r.out.route(ev)
	}
	return err
}

func (*relay) start(int64) error           { return nil }
func (*relay) nextDue() (int64, bool)      { return 0, false }
func (*relay) advance(int64) error         { return nil }
func (*relay) size() int                   { return 0 }
func (*relay) appendState(b []byte) []byte { return b }
func (*relay) restore([]byte, int64) error { return nil }

// rules runs a fragment's units in one engine.
type rules struct {
	*reader
	engine *engine.Engine
}

func newRules(s *setting, born func(*event.Event)) *rules {
	return &rules{newReader(s), engine.New(s.plan.Program, engine.Options{
		Units: s.plan.Units(s.fragment.Units), Shard: s.shard, Shards: s.fragment.Shards, StateLimit: s.StateLimit,
		Born: born, Detected: s.out.detect, Faulted: s.out.fault,
	})}
}

func (r *rules) feed(l *lane, entry *wire.Entry) error {
	switch ev, err := r.read(l, entry); {
	case ev == nil:
		return err
	case r.fragment.Kind == plan.Rules:
		return r.engine.Import(ev)
	default:
		return r.engine.Send(ev)
	}
}

func (r *rules) start(time int64) error              { return r.engine.Start(time) }
func (r *rules) nextDue() (int64, bool)              { return r.engine.NextDue() }
func (r *rules) advance(mark int64) error            { return r.engine.Advance(mark) }
func (r *rules) size() int                           { return r.engine.StateSize() }
func (r *rules) appendState(b []byte) []byte         { return append(b, r.engine.Snapshot()...) }
func (r *rules) restore(state []byte, _ int64) error { return r.engine.Restore(state) }
