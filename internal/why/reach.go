package why

import (
	"slices"

	"insitu/internal/analysis/locality"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// ever is the reach of a rule whose state may stem from any earlier event.
const ever = event.MaxTime - event.MinTime

// involved returns the units of some statements and all that feed them, producers first.
func involved(program *ir.Program, statements []*ir.Statement) []*ir.Unit {
	wanted := make([]bool, len(program.Units))
	for _, s := range statements {
		wanted[s.Unit.ID] = true
	}
	var units []*ir.Unit
	for _, u := range slices.Backward(program.Units) {
		if !wanted[u.ID] {
			continue
		}
		units = append(units, u)
		for _, input := range u.Inputs {
			for _, writer := range writersOf(program, input) {
				wanted[writer.Unit.ID] = true
			}
		}
	}
	slices.Reverse(units)
	return units
}

// writersOf takes a load's type too, which has none.
func writersOf(program *ir.Program, schema *event.Schema) []*ir.Statement {
	if schema.ID >= len(program.Writers) {
		return nil
	}
	return program.Writers[schema.ID]
}

// reach returns how long before a row of some statements a replay must begin, for the row to rest on what it really did.
// If isSure is false, such a replay may still give its rows at other times, since the statements hold some back.
func reach(program *ir.Program, statements []*ir.Statement) (millis int64, isSure bool) {
	fed := fedReaches(program, statements)
	isSure = true
	for _, s := range statements {
		own, sure := ownReach(s)
		millis = max(millis, min(fed[s.Unit.ID]+own, ever))
		isSure = isSure && sure
	}
	return millis, isSure || millis == ever
}

// fedReaches returns, by unit, the reach of its inputs.
func fedReaches(program *ir.Program, statements []*ir.Statement) []int64 {
	fed := make([]int64, len(program.Units))
	for _, u := range involved(program, statements) {
		for _, input := range u.Inputs {
			for _, writer := range writersOf(program, input) {
				own, isSure := ownReach(writer)
				if !isSure {
					own = ever
				}
				fed[u.ID] = max(fed[u.ID], min(fed[writer.Unit.ID]+own, ever))
			}
		}
	}
	return fed
}

func ownReach(s *ir.Statement) (millis int64, isSure bool) {
	if s.Unit.Shares || s.Unit.Cyclic {
		return ever, true
	}
	if horizon, ok := locality.Horizon(s); ok {
		return horizon + 1, true
	}
	if span, ok := locality.Span(s); ok {
		return span + outputPeriod(s) + 1, s.Select.Output == nil
	}
	if isPlainMatch(s) {
		return 2*locality.Window(s) + 1, false
	}
	return ever, true
}

// isPlainMatch reports whether each row rests on one match alone, and on no count of others.
func isPlainMatch(s *ir.Statement) bool {
	if s.Select == nil || s.Select.Aggregated() || len(s.Streams) != 1 || len(s.Subqueries) > 0 || s.LooksBack() {
		return false
	}
	return s.Streams[0].Pattern != nil || s.Streams[0].Recognize != nil
}

// outputPeriod is zero unless the statement has an output clause with a fixed period.
func outputPeriod(s *ir.Statement) int64 {
	if s.Select == nil || s.Select.Output == nil || s.Select.Output.Period == nil {
		return 0
	}
	return s.Select.Output.Period.Value.Long()
}
