package cep

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"insitu/internal/base/ir"
	"insitu/internal/engine"
)

// A snapshot is the magic, the version, a header, the core's snapshot and a checksum of all those.
const (
	snapshotMagic   = "insitu/cep"
	snapshotVersion = 1
	checksumBytes   = 8
)

type snapshotHeader struct {
	Fingerprint uint64
	Time        int64
	Rank        uint32
}

var errDamaged = errors.New("the snapshot is damaged")

// fingerprint covers all that gives a snapshot its meaning, but not comments or layout.
func fingerprint(program *ir.Program) uint64 {
	parts := []string{program.Zone.String()}
	for _, schema := range program.OwnSchemas() {
		parts = append(parts, fmt.Sprint(describe(schema.Name, schema)))
	}
	for _, variable := range program.Variables {
		parts = append(parts, variable.Name, variable.Type.String())
	}
	for _, store := range program.Stores {
		parts = append(parts, store.Name, fmt.Sprint(store.Key))
	}
	for _, s := range program.Statements {
		parts = append(parts, s.Text)
	}
	return xxhash.Sum64(fmt.Appendf(nil, "%q", parts))
}

// Snapshot returns the clock and all state. The clock must have started.
// Listeners and extensions are no part of it.
func (e *Engine) Snapshot() ([]byte, error) {
	if err := e.ready(); err != nil {
		return nil, err
	}
	if e.delivering {
		return nil, errors.New("a listener cannot take a snapshot, which would lose the rows not yet delivered")
	}
	data, err := binary.Append(append([]byte(snapshotMagic), snapshotVersion), binary.BigEndian, snapshotHeader{e.fingerprint, e.next.Time, e.next.Rank})
	data = append(data, e.core.Snapshot()...)
	return binary.BigEndian.AppendUint64(data, xxhash.Sum64(data)), err
}

// Restore replaces the clock and all state with a snapshot of the same rules
// and time zone. It also revives an engine that has stopped. If it fails, nothing changes.
func (e *Engine) Restore(snapshot []byte) error {
	if e.running || e.delivering {
		return errors.New("a listener or an extension cannot restore its engine")
	}
	header, state, err := openSnapshot(snapshot)
	if err != nil {
		return err
	}
	if header.Fingerprint != e.fingerprint {
		return errors.New("the snapshot is of other rules, or of another time zone")
	}
	core := engine.New(e.program, e.options)
	if err := core.Restore(state); err != nil {
		return fmt.Errorf("cannot restore the snapshot: %w", err)
	}
	e.core, e.next, e.stopped, e.waiting = core, stampAt(header.Time), nil, nil
	e.next.Rank = header.Rank
	return nil
}

func openSnapshot(snapshot []byte) (header snapshotHeader, state []byte, err error) {
	body, ok := bytes.CutPrefix(snapshot, []byte(snapshotMagic))
	switch {
	case !ok || len(body) == 0:
		return header, nil, errors.New("the data is not a snapshot")
	case body[0] != snapshotVersion:
		return header, nil, fmt.Errorf("the snapshot has format %d, and this release reads format %d", body[0], snapshotVersion)
	case len(body) < 1+binary.Size(header)+checksumBytes:
		return header, nil, errDamaged
	}
	end := len(snapshot) - checksumBytes
	if binary.BigEndian.Uint64(snapshot[end:]) != xxhash.Sum64(snapshot[:end]) {
		return header, nil, errDamaged
	}
	body = body[1 : len(body)-checksumBytes]
	size, err := binary.Decode(body, binary.BigEndian, &header)
	return header, body[size:], err
}
