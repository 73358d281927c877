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
func digestOf(offset int64) int64 {
	var text [8]byte
	binary.BigEndian.PutUint64(text[:], uint64(offset))
	return int64(xxhash.Sum64(text[:]))
}

// refuse remembers a record that is no event, if it will be read again.
func (p *partition) refuse(offset int64) {
	last := len(p.Refused) - 1
	switch {
	case p.held.len() == 0:
	case last >= 0 && p.Refused[last].To > p.held.last().offset:
		p.Refused[last].To = offset + 1
	case len(p.Refused) < maxRefusals:
		p.Refused = append(p.Refused, wire.Offsets{From: offset, To: offset + 1})
	}
}

func has(runs []wire.Offsets, offset int64) bool {
	i, _ := slices.BinarySearchFunc(runs, offset, func(run wire.Offsets, offset int64) int {
		if run.To <= offset {
			return -1
		}
		return 1
	})
	return i < len(runs) && runs[i].From <= offset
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
