package fragment

import (
	"errors"
	"fmt"
	"slices"

	"insitu/internal/analysis/rulediff"
	"insitu/internal/base/event"
	"insitu/internal/format/eventjson"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// A reader decodes the events of a log, or of lanes that carry rows.
type reader struct {
	*setting
	site    *plan.Site
	decoder *eventjson.Decoder
	// A source decodes what lies before its cutover as the rules of that time would have.
	past  *rulediff.Decoder
	event event.Event
	// shapeTypes has the types of some shapes that no query declares.
	shapeTypes map[string]string
}

func newReader(s *setting) *reader {
	r := &reader{setting: s, site: s.plan.Site(s.fragment.Site)}
	if s.fragment.Kind == plan.Source {
		r.decoder = eventjson.NewDecoder(s.plan.Program)
		r.past = rulediff.NewDecoder(s.plan.Program, s.plan.Past)
	}
	return r
}

// read returns the entry's event, which is valid until the next call, or nil if the rules should not see it.
func (r *reader) read(l *lane, entry *wire.Entry) (*event.Event, error) {
	if l.Origin == FromLog {
		return r.readRaw(l, entry)
	}
	if err := r.readRow(l, entry); err != nil {
		return nil, l.unreadable(err)
	}
	r.out.count(&entry.Stamp).Events++
	return &r.event, nil
}

func (r *reader) readRow(l *lane, entry *wire.Entry) error { return r.decodeRow(l, entry, &r.event) }

func (r *reader) decodeRow(l *lane, entry *wire.Entry, into *event.Event) error {
	rows := r.plan.Rows[l.Channel]
	_, row, err := r.takersOf(l, entry)
	if err != nil || entry.Route >= len(rows) {
		return wire.ErrDamaged
	}
	into.Stamp = entry.Stamp
	return rows[entry.Route].Decode(row, into)
}

func (r *reader) readRaw(l *lane, entry *wire.Entry) (*event.Event, error) {
	inputs := l.blocks[0].Inputs
	if entry.Route >= len(inputs) {
		return nil, l.unreadable(wire.ErrDamaged)
	}
	if !r.takesPartAt(entry.Stamp.Time) {
		return nil, nil
	}
	declared, reason := r.decode(entry)
	if r.out.amendment != nil && r.plan.CorrectWithin == 0 { // it came before there were rules
		reason = errors.New("late: the live version was planned without corrections")
	}
	if r.life.isInForce(&entry.Stamp) { // otherwise the version in force counts it, or rejects it
		r.account(entry, inputs[entry.Route], declared, reason)
	}
	if reason != nil || !declared {
		return nil, nil
	}
	return &r.event, nil
}

// takesPartAt reports whether the site belongs to the deployment at a time.
func (r *reader) takesPartAt(time int64) bool {
	return time >= min(r.site.Since, r.life.begin) && time < r.life.leaves
}

// decode reports whether the rules declare an entry's type, or why the entry is to be rejected.
func (r *reader) decode(entry *wire.Entry) (declared bool, reason error) {
	r.event.Stamp = entry.Stamp
	switch {
	case entry.Stamp.Within(r.life.begin) && len(r.plan.Past) > 0:
		declared, reason = r.past.Decode(entry.JSON(), &r.event)
	case entry.Shape != nil:
		declared, reason = r.decoder.DecodeCut(entry.Shape, entry.Data, entry.Stamp.Time, &r.event)
	default:
		declared, reason = r.decoder.Decode(entry.Data, &r.event)
	}
	if reason == nil && declared {
		reason = r.admit(r.event.Schema)
	}
	return declared, reason
}

// admit says why an event of the type may not arise at the site.
func (r *reader) admit(schema *event.Schema) error {
	switch {
	case r.site.Admits(r.plan.Program, schema):
		return nil
	case !schema.IsLoad:
		return fmt.Errorf("%s is not among the types of site %s", schema.Name, r.site.Name)
	case !slices.Contains(r.plan.Loaders(schema.Name), r.site.Name):
		return fmt.Errorf("version %d has no way for %s from site %s", r.plan.Version, schema.Name, r.site.Name)
	}
	return nil
}

// account counts the entry that has just been decoded, or writes its dead letter.
func (r *reader) account(entry *wire.Entry, input wire.Input, declared bool, reason error) {
	counts := r.out.count(&entry.Stamp)
	switch {
	case reason != nil:
		origin := wire.Origin{Input: input, Place: entry.Place}
		r.out.reject(&entry.Stamp, wire.EncodeLetter(r.site.Name, origin, entry.JSON(), reason))
	case !declared:
		counts.Skip(r.typeOf(entry))
	case !r.event.Schema.IsLoad:
		counts.Events++
		r.out.countType(&r.event)
	}
}
