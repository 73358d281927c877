package eventfile

import (
	"cmp"
	"time"

	"insitu/internal/format/eventjson"
	"insitu/internal/format/repeats"
)

// DefaultIDWithin is how far apart two records may be, and still be one. A deployment's correct_within has the same default.
const DefaultIDWithin = 24 * time.Hour

// A sieve drops the records that repeat an id. It comes after the sorting, so it needs only the ids of recent time.
// Until then, an event's data ends in its id, which costs nothing where there are none.
type sieve struct {
	memory             repeats.Memory
	dropped, forgotten int64
}

func newSieve(options *Options) *sieve {
	if options.IDFields == nil {
		return nil
	}
	within := cmp.Or(options.IDWithin, DefaultIDWithin)
	return &sieve{memory: repeats.Memory{Within: within.Milliseconds(), Limit: cmp.Or(options.IDLimit, repeats.DefaultLimit)}}
}

// idOf returns nil if the record needs none. Each site and type has its own ids.
func (p *parser) idOf(header eventjson.Header, members []eventjson.Member) ([]byte, error) {
	if p.options.IDFields == nil || header.Type == "" {
		return nil, nil
	}
	id, err := repeats.IDOf(p.origin.Site+" "+header.Type, members, p.options.IDFields)
	return id[:], err
}

// withoutID returns the entry's JSON.
func (e *entry) withoutID(options *Options) []byte {
	if options.IDFields == nil || e.typeName == "" {
		return e.data
	}
	return e.data[:len(e.data)-len(repeats.ID{})]
}

// drops takes the id off an entry, and reports whether that is a repeat.
func (s *sieve) drops(e *entry, options *Options) bool {
	if s == nil || e.typeName == "" {
		return false
	}
	json := e.withoutID(options)
	id := repeats.ID(e.data[len(json):])
	e.data = json
	if s.memory.Has(id, e.time) {
		s.dropped++
		return true
	}
	s.memory.Note(id, e.time)
	const pageIDs = 1024
	if s.memory.OpenBytes() >= min(pageIDs, s.memory.Limit)*repeats.EntryBytes {
		s.memory.Close()
		s.forgotten += s.memory.Forget(e.time)
	}
	return false
}

func (s *sieve) report(options *Options) {
	if s != nil && s.dropped > 0 {
		options.sum("records dropped because they repeat an id: %d", s.dropped)
	}
	if s != nil && s.forgotten > 0 {
		options.sum("ids forgotten before their time, so that a repeat of them would have counted: %d; raise --id-limit, which is %d", s.forgotten, s.memory.Limit)
	}
}
