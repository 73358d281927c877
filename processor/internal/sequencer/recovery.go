package sequencer

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"insitu/schemas/wire"
)

// maxRefusals is how many runs of rejected records a partition remembers. Past it, only the digest guards them.
const maxRefusals = 4096

// A record that is read again after a restart may convert otherwise: the settings, a schema file or the registry may have
// changed. So a checkpoint lists the records that were rejected, which stay so, and has a digest of those that waited.

// digestOf is a record's share in its partition's digest, which is their sum.
func digestOf(at wire.Place) int64 {
	var text [8]byte
	binary.BigEndian.PutUint64(text[:], uint64(at.Offset))
	return int64(xxhash.Sum64(text[:])) * int64(1+2*at.Item) // an odd factor loses no bits
}

// refuse remembers a record that is no event, if it may be read again.
func (p *partition) refuse(at wire.Place) {
	last := len(p.Refused) - 1
	switch {
	case p.held.len() == 0 && at.Item == 0:
	case last >= 0 && p.held.len() > 0 && p.Refused[last].End().Compare(p.held.last().place) > 0:
		p.Refused[last].Extend(at)
	case len(p.Refused) < maxRefusals:
		p.Refused = wire.AppendPlace(p.Refused, at)
	}
}

// holdAgain takes an event that was judged before a restart, if it still waits and the checkpoint has not held it itself.
func (s *Sequencer) holdAgain(p *partition, at wire.Place, time int64, body content) {
	isStray := func(stray wire.Stray) bool { return stray.Offset == at.Offset && stray.Item == at.Item }
	switch {
	case wire.HasPlace(p.Late, at):
		s.holdLate(p, at, time, body)
	case time >= s.mark && !wire.HasPlace(p.Refused, at) && !slices.ContainsFunc(p.Strays, isStray):
		s.accept(p, at, time, body)
	}
}

// pass notes that a partition has nothing more below next, which may end its recovery.
func (s *Sequencer) pass(p *partition, next int64) {
	differs := p.next < p.Read && next >= p.Read && p.digest != p.Waiting
	if differs && s.options.Forgives {
		s.lose(p)
	} else if differs && s.err == nil {
		s.err = fmt.Errorf("offsets %d to %d in partition %d of %s no longer give the events that waited when the site stopped",
			p.Resume, p.Read-1, p.Input.Partition, p.Input.Topic)
	}
	p.next = next
}

// Err says why recovery would lose or repeat events. Nothing may then be committed.
func (s *Sequencer) Err() error { return s.err }
