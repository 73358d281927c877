package fragment

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"insitu/internal/analysis/rulediff"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// setting is a core's surroundings.
type setting struct {
	Options
	*inputs
	plan     *plan.Bound
	task     plan.Task
	fragment *plan.Fragment
	shard    int
	life     *life
	out      *outputs
	journal  *journal
	same     *engine.Bequest // nil until it is needed
	wall     time.Time       // of the step at hand
	stops    []wire.Stop
	changes  int                // counts the stops and holes, each of which needs a snapshot
	charged  map[*ir.Unit]int64 // the bytes that the memory has been told of, for each pulled unit
}

func newSetting(in *inputs, life *life, task plan.Task, options Options, committed *wire.Progress) *setting {
	s := &setting{
		Options: options, inputs: in, life: life, plan: life.plan, task: task, fragment: life.fragment, shard: task.Shard,
		stops: slices.Clone(committed.Stops), charged: map[*ir.Unit]int64{},
	}
	s.journal = newJournal(len(in.lanes), options)
	s.out = newOutputs(s, committed)
	return s
}

func (s *setting) isCollector() bool { return s.fragment.Kind == plan.Collector }

// identity returns the bequest by which the rules inherit from themselves.
func (s *setting) identity() *engine.Bequest {
	if s.same == nil {
		s.same = rulediff.Compare(s.plan.Program, s.plan.Program).Bequest()
	}
	return s.same
}

// keyBytes is what a gatekeeper or a resolver keeps for an item.
const keyBytes = 150

// limit stops a pulled unit for which the task keeps too much.
func (s *setting) limit(unit *ir.Unit, items int, bytes int64) error {
	allowedBytes := s.charge(unit, bytes)
	allowedItems := cmp.Or(s.StateLimit, ir.DefaultStateLimit)
	if bytes <= allowedBytes && items <= allowedItems {
		return nil
	}
	passed := &engine.LimitError{Unit: unit, What: fmt.Sprintf("the %s of statement %s", s.fragment.Kind, unit.Statements[0].Name)}
	if bytes > allowedBytes {
		passed.Bytes = max(allowedBytes, 1)
	} else {
		passed.Items = int64(allowedItems)
	}
	return passed
}

// charge tells the memory what a pulled unit takes now, if that is far from what it last heard.
func (s *setting) charge(unit *ir.Unit, bytes int64) (allowed int64) {
	const step = 64 << 10
	change := bytes - s.charged[unit]
	if s.Memory == nil || change > -step && change < step {
		return math.MaxInt64
	}
	s.charged[unit] = bytes
	return s.Memory.Resize(change)
}

// room lets an engine see what is left of the memory, without being counted.
func (s *setting) room() engine.Memory {
	if s.Memory == nil {
		return nil
	}
	return uncounted{s.Memory}
}

type uncounted struct{ engine.Memory }

func (u uncounted) Resize(int64) int64 { return u.Memory.Resize(0) }

// pulled returns the unit that an entry of a pull is for.
func (s *setting) pulled(l *lane, entry *wire.Entry) (*ir.Unit, error) {
	_, known := slices.BinarySearch(s.plan.Channels[l.Channel].Readers, entry.Route)
	if !known {
		return nil, l.unreadable(wire.ErrDamaged)
	}
	return s.plan.Program.Units[entry.Route], nil
}

// cargo returns what a lane from another task carries.
func (s *setting) cargo(l *lane) plan.Cargo { return s.plan.Cargoes[l.Channel] }
