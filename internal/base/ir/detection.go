package ir

import (
	"crypto/sha256"
	"encoding/binary"

	"insitu/internal/base/event"
)

// Detection is a published row.
type Detection struct {
	Program   *Program
	Statement *Statement
	Type      string       // its @type
	Row       *event.Event // its stamp is unique, and holds its @time
	Remove    bool
	Place     *Place // set only by a home, for a unit that Combines
}

// ID returns the detection's @id, which is the same in every run and plan.
func (d *Detection) ID() [16]byte { return d.Program.RowID(d.Statement, &d.Row.Stamp) }

// RowID returns the @id of the statement's row with this stamp.
func (p *Program) RowID(s *Statement, stamp *event.Stamp) [16]byte {
	var space [128]byte
	name := stamp.AppendIdentity(binary.BigEndian.AppendUint64(space[:0], s.Identity), func(step int, timed bool) uint64 {
		if s := p.StatementAt(step, timed); s != nil {
			return p.Incarnation(s) + uint64(step/StoreSteps)
		}
		return uint64(step)
	})
	sum := sha256.Sum256(name)
	return [16]byte(sum[:16])
}

// StatementAt returns the statement whose turn a hop's step is, or nil.
func (p *Program) StatementAt(step int, timed bool) *Statement {
	rank := step % StoreSteps
	if p == nil || rank >= len(p.Statements) {
		return nil
	}
	if timed {
		rank = p.Statements[rank].TimerRank
	}
	return p.Statements[rank]
}

// StoreSteps is added to the step of rows that follow from a change to a named
// window, which puts them after the rows of every statement.
const StoreSteps = 1 << 20
