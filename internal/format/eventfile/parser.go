package eventfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"insitu/internal/base/event"
	"insitu/internal/format/avro"
	"insitu/internal/format/envelope"
	"insitu/internal/format/eventjson"
	"insitu/internal/format/repeats"
)

// A file that begins with this many records, or bytes of them, whose type or time cannot be told is refused whole.
const (
	maxHeadlessLines = 1000
	maxHeadlessBytes = 64 << 20
)

// parser yields the accepted records of one input, as they come.
type parser struct {
	input   int
	origin  Input
	name    string
	raw     io.Reader
	file    *os.File // nil for standard input
	spool   *os.File // a copy of what can only be read with jumps, or nil
	live    bool     // what lies ahead may not have been written yet
	options *Options
	types   *declared
	// avroVersions returns the schemas of all inputs whose aliases apply to this one.
	avroVersions func() []*avro.Schema
	// fileType is the type that the file's name gives to records that have no other.
	fileType string

	objects     objects
	dialect     dialect
	format      Format // of the current record
	conventions conventions
	epoch       epoch

	line    int
	members []eventjson.Member
	space   []byte
	arena   arena
	pace    pace
	drops   func(json []byte, time int64) bool
	queued  *entry

	// While onTrial, every record has lacked a type or time, which a flag would cure.
	onTrial   bool
	held      []object
	heldBytes int
	advice    string // from the first of them
}

func newParser(input Input, options *Options, types *declared) *parser {
	p := &parser{origin: input, name: input.name(), options: options, types: types, format: options.Format, conventions: newConventions()}
	switch {
	case options.TypeField != "":
	case options.untimed:
		p.fileType = typeFromStem(input)
	case input.Path != Stdin:
		p.fileType = types.nameLike(input.stem())
	}
	return p
}

// Close closes the file, any copy, and any second reading of it.
func (p *parser) Close() error {
	err := p.conventions.close()
	if p.spool != nil {
		err = errors.Join(err, p.spool.Close())
		_ = os.Remove(p.spool.Name()) // gone already, except on Windows
	}
	if p.file != nil {
		err = errors.Join(err, p.file.Close())
	}
	return err
}

func (p *parser) next() (entry, error) {
	if queued := p.queued; queued != nil {
		p.queued = nil
		return *queued, nil
	}
	for {
		o, err := p.nextObject()
		if len(p.held) > 0 && errors.Is(err, io.EOF) || len(p.held) == maxHeadlessLines || p.heldBytes > maxHeadlessBytes {
			return entry{}, fmt.Errorf("%s:%d: %w%s", p.name, p.held[0].line, p.held[0].rejected, p.advice)
		}
		if err != nil {
			return entry{}, err
		}
		var json []byte
		var header eventjson.Header
		var waited bool
		if o.rejected == nil {
			json, header, waited, o.rejected = p.normalise(&o)
		}
		if p.onTrial && p.hold(o) {
			continue
		}
		dropped := o.rejected == nil && p.drops != nil && p.drops(json, header.Time)
		switch {
		case o.rejected != nil:
			p.refuse(&o, o.rejected)
		case waited:
			if !dropped {
				p.queued = new(p.keep(&o, json, header))
			}
			return p.startUpLine(o.line), nil
		case !dropped:
			return p.keep(&o, json, header), nil
		}
	}
}

func (p *parser) refuse(o *object, reason error) {
	p.options.Refuse(&event.Record{File: p.name, Line: o.line, Item: o.item, Data: o.text}, reason)
}

// hold keeps back a record whose type or time cannot be told. Any other ends the trial.
func (p *parser) hold(o object) bool {
	_, badTime := errors.AsType[timeError](o.rejected)
	if !badTime && !lacksField(o.rejected) {
		for _, held := range p.held {
			p.refuse(&held, held.rejected)
		}
		p.onTrial = false
		p.held = nil
		return false
	}
	if len(p.held) == 0 && !badTime && !errors.Is(o.rejected, errNoProtonTime) && o.members != nil {
		p.advice = adviceOn(o.members) + p.dialect.advice
	}
	p.held = append(p.held, object{line: o.line, item: o.item, rejected: o.rejected, text: bytes.Clone(o.text)})
	p.heldBytes += len(o.text)
	return true
}

// lacksField reports whether a record has nothing where a flag says, or should.
func lacksField(err error) bool {
	_, noRecords := errors.AsType[*envelope.NoRecordsError](err)
	return noRecords || slices.ContainsFunc(missingFields, func(missing error) bool { return errors.Is(err, missing) })
}

var missingFields = []error{eventjson.ErrNoTime, eventjson.ErrNoType, repeats.ErrNoID, envelope.ErrNoChange, envelope.ErrNotConnects}

func adviceOn(members []eventjson.Member) string {
	advice := fmt.Sprintf(" (the fields are %s)", listKeys(members))
	for _, m := range members {
		if bytes.HasPrefix(m.Value, []byte("[")) && bytes.HasPrefix(bytes.TrimSpace(m.Value[1:]), []byte("{")) {
			return advice + fmt.Sprintf("; if the events are the items of %.60q, give --records %.60[1]q", m.Key)
		}
	}
	return advice
}

// nextObject's error names the input, unless it is io.EOF.
func (p *parser) nextObject() (o object, err error) {
	if p.objects == nil {
		if p.objects, err = p.detectFormat(); err != nil {
			return object{}, p.explain(err)
		}
		needsTypes := p.dialect.loose || cmp.Or(p.options.Zone, time.UTC) != time.UTC
		if needsTypes && p.options.Program == nil && !p.options.untimed {
			p.options.note("", "%s: no rules are known, so names and values stay as they are written; give -q to fit them to the declared types", p.name)
		}
	}
	if o, err = p.objects.next(); err != nil {
		return object{}, p.explain(err)
	}
	p.line = o.line
	return o, nil
}

func (p *parser) explain(err error) error {
	switch {
	case errors.Is(err, io.EOF):
		return io.EOF
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("%s: the compressed data is cut off after line %d", p.name, p.line)
	case p.line > 0:
		return fmt.Errorf("%s: cannot read past line %d: %w", p.name, p.line, err)
	}
	return fmt.Errorf("%s: %w", p.name, err)
}

// takeApart gives a record its members, and finds those of its header. It clears o.json if that no longer says the same.
func (p *parser) takeApart(o *object) (found eventjson.Found, err error) {
	if o.members == nil {
		if p.members, err = eventjson.Split(p.members[:0], o.json); err != nil {
			return found, err
		}
		o.members = p.members
	}
	for i := 0; i < len(o.members) && len(p.options.Nulls) > 0; i++ {
		if text, isText := eventjson.Text(o.members[i].Value); isText && slices.Contains(p.options.Nulls, text) {
			o.members[i].Value = null
			o.json = nil
		}
	}
	if p.options.Type == "" && p.options.TypeField == "" {
		p.format.Type = o.name
	}
	return p.format.Find(o.members)
}

// normalise returns a record as a site's input topic takes it, and whether it is the first, and comes after start-up.
func (p *parser) normalise(o *object) (json []byte, header eventjson.Header, waited bool, err error) {
	found, err := p.takeApart(o)
	if err == nil {
		header, waited, err = p.header(o, &found)
	}
	if err == nil {
		o.id, err = p.idOf(header, o.members)
	}
	if err != nil {
		return nil, header, false, err
	}
	changed, err := p.conform(header.Type, o.members)
	if err != nil || o.json != nil && !changed && found.Spells(header) {
		return o.json, header, waited, err
	}
	json, err = eventjson.Join(p.space[:0], header, o.members)
	if err == nil {
		p.space = json
	}
	return json, header, waited, err
}

func (p *parser) typeOf(found *eventjson.Found) (string, error) {
	name, err := p.format.TypeName(found)
	if p.fileType != "" && errors.Is(err, eventjson.ErrNoType) {
		return p.fileType, nil
	}
	return name, err
}

func (p *parser) keep(o *object, json []byte, header eventjson.Header) entry {
	kept := p.arena.take(len(header.Type) + len(json) + len(o.id))
	split := copy(kept, header.Type)
	copy(kept[split:], json)
	copy(kept[split+len(json):], o.id)
	return entry{time: header.Time, input: p.input, line: o.line, item: o.item, typeName: event.View(kept[:split]), data: kept[split:]}
}
