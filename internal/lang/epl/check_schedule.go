package epl

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/lang/builtin"
)

var scheduleParameters = wordSet("iso repetitions date period")

// schedule lowers the arguments of timer:schedule: ISO 8601 text, or any of repetitions, date and period.
func (s scope) schedule(e *expr) *ir.Expr {
	given := map[string]*expr{}
	for _, arg := range e.args {
		label, value := "iso", arg
		if arg.kind == exprNamed {
			label, value = arg.text, arg.args[0]
		}
		if given[label] != nil || !scheduleParameters[label] {
			fail(arg.pos, "timer:schedule takes iso:, or any of repetitions:, date: and period:, each once")
		}
		given[label] = value
	}
	partsType := event.ArrayOf(event.LongType)
	switch iso := given["iso"]; {
	case iso != nil && len(given) > 1:
		fail(e.pos, "iso: is a whole schedule, and cannot stand beside other parameters")
	case iso != nil:
		return fold(ir.Call(builtin.Schedule(s.program.Zone), partsType, s.typed(iso, event.StringType, "a schedule")), iso.pos)
	case given["date"] == nil && given["period"] == nil:
		fail(e.pos, "timer:schedule needs a date or a period, as in timer:schedule(period: 1 day, repetitions: -1)")
	}
	parts := slices.Repeat([]*ir.Expr{ir.Const(event.LongType, event.Null)}, ir.ScheduleParts)
	if repetitions := given["repetitions"]; repetitions != nil {
		parts[ir.ScheduleRepetitions] = s.typed(repetitions, event.LongType, "the number of repetitions")
	}
	if date := given["date"]; date != nil {
		parts[ir.ScheduleDate] = s.scheduleDate(date)
	}
	if period := given["period"]; period != nil {
		copy(parts[ir.ScheduleMonths:], s.period(period, true))
	}
	return ir.New(ir.OpArray, partsType, parts...)
}

func (s scope) scheduleDate(e *expr) *ir.Expr {
	date := s.check(e)
	if date.Type.Kind == event.KindString {
		return fold(ir.Call(builtin.ScheduleDate(s.program.Zone), event.LongType, date), e.pos)
	}
	return assignable(date, event.LongType, e.pos, "the date of a schedule")
}
