package change

import (
	"cmp"
	"fmt"
	"slices"

	"insitu/internal/event"
	"insitu/internal/ir"
	"insitu/internal/locality"
)

// warm has each changed or added statement that keeps state warmed, or says why it is not.
func (c *Change) warm() {
	horizons := Horizons(c.New)
	// cold names, for a stream, a statement on the way to it that starts empty.
	cold := map[*event.Schema]string{}
	for _, u := range c.New.Units {
		var coldFeeder string
		for _, input := range u.Inputs {
			coldFeeder = cmp.Or(coldFeeder, cold[input])
		}
		for _, s := range u.Statements {
			entry := &c.Statements[s.Rank]
			if entry.Fate == Kept || s.KeepsNothing() {
				continue
			}
			obstacle := warmingObstacle(s, horizons[u.ID], coldFeeder)
			if obstacle == "" {
				entry.Fate = Warmed
				continue
			}
			if coldFeeder = cmp.Or(coldFeeder, s.Name); entry.Reason != "" {
				entry.Reason += "; "
			}
			entry.Reason += "it cannot be warmed, because " + obstacle
		}
		for _, output := range u.Outputs {
			cold[output] = cmp.Or(cold[output], coldFeeder)
		}
	}
}

func warmingObstacle(s *ir.Statement, horizon int64, coldFeeder string) string {
	_, bounded := locality.Horizon(s)
	switch {
	case hasMatches(s):
		return "the old rules finish open matches and contexts, which would be reported twice"
	case !bounded:
		return "its state can depend on events of any age"
	case horizon == noHorizon:
		return "it reads a statement whose state can depend on events of any age"
	case coldFeeder != "":
		return fmt.Sprintf("it reads %s, which starts empty", coldFeeder)
	}
	return ""
}

func hasMatches(s *ir.Statement) bool {
	return s.Agent != nil ||
		slices.ContainsFunc(s.Context, func(level *ir.ContextLevel) bool { return level.Kind == ir.ContextTemporal }) ||
		slices.ContainsFunc(s.Streams, func(stream *ir.Stream) bool { return stream.Pattern != nil || stream.Recognize != nil })
}

// WarmStarts is Starts for the warmed units, given the births of the old ones as for Births. It is nil if none is warmed.
func (c *Change) WarmStarts(oldBirths []int64, at int64) []int64 {
	wanted, births := make([]bool, len(c.New.Units)), c.Births(oldBirths, at)
	for _, s := range c.New.Statements {
		wanted[s.Unit.ID] = c.Statements[s.Rank].Fate == Warmed
	}
	if !slices.Contains(wanted, true) {
		return nil
	}
	return Starts(c.New, wanted, births, at)
}
