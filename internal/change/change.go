// Package change works out what a change of rules means for each statement. It is pure.
package change

import (
	"insitu/internal/engine"
	"insitu/internal/event"
	"insitu/internal/eventjson"
	"insitu/internal/ir"
)

// DefaultDrainLimit is how long an old version may go on finishing what is open: 7 days, in milliseconds.
const DefaultDrainLimit int64 = 7 * 24 * 60 * 60 * 1000

// Fate is what a change does to a statement.
type Fate string

// The fates.
const (
	Kept    Fate = "kept"
	Warmed  Fate = "warmed"
	Reset   Fate = "reset"
	Added   Fate = "added"
	Removed Fate = "removed"
)

// Entry is the fate of one statement.
type Entry struct {
	Name   string
	Fate   Fate
	Reason string
}

// Change is the step from one rule set to the next.
type Change struct {
	Old, New   *ir.Program
	Statements []Entry
	Removed    []Entry
	From       []*ir.Statement
	Retiring   []bool
}

func Compare(old, new *ir.Program, warm bool) *Change                       { return &Change{Old: old, New: new} }
func (c *Change) Donors(u *ir.Unit) []*ir.Unit                              { return nil }
func (c *Change) Draining() []bool                                          { return nil }
func (c *Change) Bequest() *engine.Bequest                                  { return nil }
func Horizons(p *ir.Program) []int64                                        { return nil }
func Starts(p *ir.Program, wanted []bool, births []int64, at int64) []int64 { return nil }

type Era struct {
	Until   int64
	Program *ir.Program
}

func SameInputs(a, b *ir.Program) bool { return false }

type Decoder struct{ current *eventjson.Decoder }

func NewDecoder(current *ir.Program, eras []Era) *Decoder {
	return &Decoder{eventjson.NewDecoder(current)}
}
func (d *Decoder) Decode(data []byte, ev *event.Event) (declared bool, err error) {
	return d.current.Decode(data, ev)
}
