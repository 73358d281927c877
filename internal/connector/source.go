package connector

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"insitu/internal/event"
	"insitu/internal/eventjson"
)

// entry is a Record whose site and file are given by the index of its input.
type entry struct {
	time        int64
	input, line int
	typeName    string
	data        []byte
}

func (e *entry) compare(other *entry) int {
	if e.time != other.time {
		return cmp.Compare(e.time, other.time)
	}
	return cmp.Or(cmp.Compare(e.input, other.input), cmp.Compare(e.line, other.line))
}

// A source returns entries and then io.EOF.
type source interface {
	next() (entry, error)
}

// arena hands out bytes that are never reused, from chunks that the collector frees as their records go.
type arena struct{ free []byte }

const chunkBytes = 64 << 10

func (a *arena) take(n int) []byte {
	if n > len(a.free) {
		if n > chunkBytes/8 {
			return make([]byte, n)
		}
		a.free = make([]byte, chunkBytes)
	}
	taken := a.free[:n:n]
	a.free = a.free[n:]
	return taken
}

// maxHeadlessLines is how many records without a type or time a file may begin with, before it is refused whole.
const maxHeadlessLines = 1000

// parser yields the accepted records of one input, as they come.
type parser struct {
	input   int
	origin  Input
	name    string
	raw     io.Reader
	options *Options

	objects objects
	line    int
	space   []byte
	arena   arena
	pace    pace
	drops   func(json []byte, time int64) bool
	queued  *entry

	// While onTrial, every record has lacked a type or time, which a flag would cure.
	onTrial bool
	held    []object
}

func (p *parser) next() (entry, error) {
	if queued := p.queued; queued != nil {
		p.queued = nil
		return *queued, nil
	}
	for {
		o, err := p.nextObject()
		if len(p.held) > 0 && errors.Is(err, io.EOF) || len(p.held) == maxHeadlessLines {
			return entry{}, fmt.Errorf("%s:%d: %w", p.name, p.held[0].line, p.held[0].rejected)
		}
		if err != nil {
			return entry{}, p.explain(err)
		}
		p.line = o.line
		var header eventjson.Header
		var waited bool
		if o.rejected == nil {
			o.json, header, waited, o.rejected = p.normalise(o)
		}
		if p.onTrial && (errors.Is(o.rejected, eventjson.ErrNoTime) || errors.Is(o.rejected, eventjson.ErrNoType)) {
			p.held = append(p.held, o)
			continue
		}
		for _, held := range p.held {
			p.options.Reject(p.name, held.line, held.rejected)
		}
		p.onTrial, p.held = false, nil
		switch dropped := o.rejected == nil && p.drops != nil && p.drops(o.json, header.Time); {
		case o.rejected != nil:
			p.options.Reject(p.name, o.line, o.rejected)
		case waited:
			if !dropped {
				p.queued = new(p.keep(o, header))
			}
			return p.startUpLine(o.line), nil
		case !dropped:
			return p.keep(o, header), nil
		}
	}
}

func (p *parser) nextObject() (object, error) {
	if p.objects == nil {
		lines, err := openText(p.raw)
		if err != nil {
			return object{}, err
		}
		if p.objects, err = detectFormat(lines, p.origin, p.options); err != nil {
			return object{}, err
		}
		p.space = make([]byte, 0, chunkBytes/8)
	}
	return p.objects.next()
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

func (p *parser) keep(o object, header eventjson.Header) entry {
	kept := p.arena.take(len(header.Type) + len(o.json))
	split := copy(kept, header.Type)
	copy(kept[split:], o.json)
	return entry{time: header.Time, input: p.input, line: o.line, typeName: event.View(kept[:split]), data: kept[split:]}
}

// stream is an input that cannot be sorted, since its end may never come.
type stream struct {
	*parser
	latest entry
}

func (s *stream) next() (entry, error) {
	for {
		e, err := s.parser.next()
		if err != nil || s.latest.line == 0 || e.time >= s.latest.time {
			s.latest = e
			return e, err
		}
		s.options.Reject(s.name, e.line, fmt.Errorf(
			"its time, %s, is before that of line %d, %s: a pipe must be in time order; sort it, or save it and give the file, which may be in any order",
			eventjson.FormatTime(e.time), s.latest.line, eventjson.FormatTime(s.latest.time)))
	}
}
