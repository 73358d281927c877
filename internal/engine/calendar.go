package engine

import (
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/base/wallclock"
)

// calendar evaluates a period that has months. It is nil for any other.
type calendar func(*frame) wallclock.Period

func (c *compiler) calendar(e *ir.Expr) calendar {
	if !e.HasMonths() {
		return nil
	}
	parts := c.Exprs(e.Args)
	return func(f *frame) wallclock.Period {
		return boundedPeriod(parts[0].Long(f, 0), parts[1].Long(f, 0), parts[2].Long(f, 0))
	}
}

// boundedPeriod keeps each part from zero to the span of all event times.
func boundedPeriod(months, days, millis int64) wallclock.Period {
	const years = 10_000
	within := func(n, most int64) int64 { return min(max(n, 0), most) }
	return wallclock.Period{Months: within(months, 12*years), Days: within(days, 366*years), Millis: within(millis, never)}
}

// length compiles how long a period with months is, if it begins now.
func (c *compiler) length(e *ir.Expr) eval {
	period := c.calendar(e)
	return func(f *frame) event.Value { return event.Long(f.after(f.now(), period(f)) - f.now()) }
}

func (u *unit) after(time int64, period wallclock.Period) int64 {
	return period.After(time, u.plan.program.Zone)
}

// nextOnCalendar is nextOnGrid for a period with months. Each time is one period after the last, so a grid from 31 January stays on the 28th.
func (u *unit) nextOnCalendar(now, reference int64, period wallclock.Period) int64 {
	if period.Months == 0 {
		return nextOnGrid(now, reference, max(u.after(0, period), 1))
	}
	now = min(max(now, event.MinTime), event.MaxTime)
	next := min(max(reference, event.MinTime), event.MaxTime)
	for next > now {
		next = u.after(next, period.Times(-1))
	}
	for next <= now {
		next = u.after(next, period)
	}
	return next
}

// after returns the time that lies the window's period after another.
func (w *windowBase) after(p place, time int64) int64 {
	if w.calendar == nil {
		return time + w.limits(p).period
	}
	return p.after(time, *w.months.In(p.at))
}

func (w *windowBase) before(p place, time int64) int64 {
	if w.calendar == nil {
		return time - w.limits(p).period
	}
	return p.after(time, w.months.In(p.at).Times(-1))
}

func (w *windowBase) nextOnGrid(p place, now, reference int64) int64 {
	if w.calendar == nil {
		return nextOnGrid(now, reference, w.limits(p).period)
	}
	return p.nextOnCalendar(now, reference, *w.months.In(p.at))
}

func transferPeriod(t *transfer, period *wallclock.Period) {
	event.Int(t.Codec, &period.Months)
	event.Int(t.Codec, &period.Days)
	event.Int(t.Codec, &period.Millis)
}
