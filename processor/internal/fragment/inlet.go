package fragment

import (
	"insitu/internal/base/event"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// An Inlet says where an input lane of a task comes from.
type Inlet struct {
	Origin    Origin
	plan.Lane     // only if it is FromTask
	site      int // the place of From among the plan's sites
}

// Origin is a kind of input lane.
type Origin int

// The kinds of input lane.
const (
	FromTask Origin = iota // an outbox of a task of the same version
	FromLog                // the site's log, which a source reads
	FromBase               // the marks that the base's delivery hands on to the delivery
)

// Inlets returns a task's input lanes. An input or a need names one by its index.
func Inlets(p *plan.Bound, task plan.Task) []Inlet {
	kind := p.Fragments[task.Fragment].Kind
	if kind == plan.Source {
		return []Inlet{{Origin: FromLog}}
	}
	var inlets []Inlet
	lanes, _ := p.LanesOf(task)
	for _, lane := range lanes {
		inlets = append(inlets, Inlet{Origin: FromTask, Lane: lane, site: p.SiteIndex(lane.From)})
	}
	if kind == plan.Delivery && p.Base > 0 {
		inlets = append(inlets, Inlet{Origin: FromBase})
	}
	return inlets
}

// OldestOffset is a source's first cursor: wherever the log has the plan's From or, with none, its oldest.
const OldestOffset = -1

func (in Inlet) firstCursor() wire.Cursor {
	cursor := wire.Cursor{Mark: event.NoMark, Reached: event.NoMark, Partial: event.Forever}
	if in.Origin == FromLog {
		cursor.Offset = OldestOffset
	}
	return cursor
}

// leaves reports whether the lane comes from a site that leaves as the version begins.
func (in Inlet) leaves(p *plan.Bound) bool { return in.Origin == FromTask && p.Site(in.From).Leaves }
