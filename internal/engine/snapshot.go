package engine

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"insitu/internal/event"
)

// snapshotFormat is the first number in a snapshot. Any change to a transfer method needs a new one.
const snapshotFormat = 1

// checksumSize is the length of the hash that ends a snapshot.
const checksumSize = 8

// Snapshot returns the state. Call it after Start, Send or Advance, not after Import.
func (e *Engine) Snapshot() []byte {
	c := event.NewEncoder(nil)
	format, fingerprint := snapshotFormat, e.fingerprint()
	event.Int(c, &format)
	event.Int(c, &fingerprint)
	e.transfer(c)
	return binary.BigEndian.AppendUint64(c.Bytes(), xxhash.Sum64(c.Bytes()))
}

// Restore loads a snapshot of an engine with the same program, units and shard.
func (e *Engine) Restore(snapshot []byte) error {
	end := max(len(snapshot)-checksumSize, 0)
	c := event.NewDecoder(snapshot[:end], e.program.Schemas)
	var format int
	var fingerprint uint64
	event.Int(c, &format)
	event.Int(c, &fingerprint)
	switch {
	case end == 0 || binary.BigEndian.Uint64(snapshot[end:]) != xxhash.Sum64(snapshot[:end]):
		return fmt.Errorf("cannot restore the snapshot: %w", event.ErrDamaged)
	case format != snapshotFormat:
		return fmt.Errorf("cannot restore a snapshot of format %d: this release reads format %d, so use a newer one", format, snapshotFormat)
	case fingerprint != e.fingerprint():
		return errors.New("cannot restore the snapshot: it was taken with other rules, or of another shard")
	}
	// A checksum rules out accidents, but the bytes may still have been made up.
	err := guarded(func() error {
		e.transfer(c)
		return c.Finish()
	})
	if err != nil {
		return fmt.Errorf("cannot restore the snapshot: %w", event.ErrDamaged)
	}
	return e.err
}

func (e *Engine) fingerprint() uint64 {
	parts := fmt.Append(nil, e.options.Shard, e.options.Shards, len(e.program.Variables))
	for _, s := range e.statements {
		parts = binary.AppendUvarint(binary.AppendUvarint(parts, s.Identity), uint64(s.Rank))
	}
	for _, schema := range e.program.Schemas {
		for _, field := range schema.Fields {
			parts = append(append(parts, field.Name...), byte(field.Type.Kind))
		}
		parts = append(parts, ';')
	}
	return xxhash.Sum64(parts)
}

func (e *Engine) transfer(c *event.Codec) {
	event.Int(c, &e.now)
	event.Int(c, &e.serial)
	e.queue.transfer(c)
	for i := range e.variables {
		c.Value(&e.variables[i])
	}
	for _, st := range e.stores {
		if st != nil {
			st.transfer(c)
		}
	}
	for _, s := range e.statements {
		s.root.transfer(c)
	}
}
