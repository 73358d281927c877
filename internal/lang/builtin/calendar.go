package builtin

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"insitu/internal/base/wallclock"
)

// A field is a part of a date, as in Java's Calendar: months count from 0.
type field int

const (
	year field = iota
	month
	day
	hour
	minute
	second
	millisecond
	week
)

var fieldNames = map[string]field{
	"year": year, "years": year, "month": month, "months": month, "week": week, "weeks": week,
	"day": day, "days": day, "hour": hour, "hours": hour, "min": minute, "minute": minute, "minutes": minute,
	"sec": second, "second": second, "seconds": second,
	"msec": millisecond, "millisecond": millisecond, "milliseconds": millisecond,
}

func parseField(name string) (field, error) {
	f, ok := fieldNames[strings.ToLower(strings.TrimSpace(name))]
	if !ok {
		return 0, fmt.Errorf("%s is not a date field: use year, month, week, day, hour, minute, second or msec", quoted(name))
	}
	return f, nil
}

// wallClock is a date by field. Values beyond a field's range carry over.
type wallClock [week]int

var lowest = wallClock{year: 1, day: 1}

func wallClockOf(t time.Time) wallClock {
	y, m, d := t.Date()
	h, mins, s := t.Clock()
	return wallClock{y, int(m) - 1, d, h, mins, s, t.Nanosecond() / int(time.Millisecond)}
}

// in reads a time that occurs twice as the later one, and moves a skipped time forward, as Java does.
func (w wallClock) in(zone *time.Location) time.Time {
	wall := time.Date(w[year], time.Month(w[month]+1), w[day], w[hour], w[minute], w[second], w[millisecond]*int(time.Millisecond), time.UTC)
	return wallclock.Last(wall, zone)
}

func (w wallClock) daysInMonth() int {
	return time.Date(w[year], time.Month(w[month]+2), 0, 0, 0, 0, 0, time.UTC).Day()
}

// endOfWeek returns the Saturday of t's week. Week 1 is the one that holds 1 January.
func endOfWeek(t time.Time) time.Time {
	y, m, d := t.Date()
	return time.Date(y, m, d+int(time.Saturday-t.Weekday()), 0, 0, 0, 0, time.UTC)
}

func (f field) get(t time.Time) int {
	if f == week {
		return (endOfWeek(t).YearDay()-1)/7 + 1
	}
	return wallClockOf(t)[f]
}

func (f field) set(t time.Time, value int) time.Time {
	w := wallClockOf(t)
	if f == week {
		newYear := time.Date(w[year], time.January, 1, 0, 0, 0, 0, time.UTC)
		w[month], w[day] = 0, 1+int(t.Weekday()-newYear.Weekday())+7*(value-1)
	} else {
		w[f] = value
	}
	return w.in(t.Location())
}

func (f field) min() int {
	if f == week {
		return 1
	}
	return lowest[f]
}

// maxYear is the last year that a long of milliseconds reaches.
const maxYear = 292_278_994

func (f field) max(t time.Time) int {
	if f == week {
		nextYear := time.Date(t.Year()+1, time.January, 1, 0, 0, 0, 0, time.UTC)
		return week.get(nextYear.AddDate(0, 0, -7))
	}
	return wallClock{maxYear, 11, wallClockOf(t).daysInMonth(), 23, 59, 59, 999}[f]
}

var errRoundToWeek = errors.New("cannot round to a week")

// bounds returns the start of the field's unit that holds t, the start of the
// next, and whether t is in the unit's second half.
func (f field) bounds(t time.Time) (floor, ceiling time.Time, late bool) {
	w := wallClockOf(t)
	switch f {
	case millisecond:
		return t, t, false
	case hour, minute, second:
		unit := [...]time.Duration{hour: time.Hour, minute: time.Minute, second: time.Second}[f]
		_, offset := t.Zone()
		local := t.Add(time.Duration(offset) * time.Second)
		past := local.Sub(local.Truncate(unit))
		return t.Add(-past), t.Add(unit - past), past >= unit/2
	}
	finer := f + 1
	late = w[finer]-finer.min() > (finer.max(t)-finer.min())/2
	copy(w[finer:], lowest[finer:])
	floor = w.in(t.Location())
	w[f]++
	return floor, w.in(t.Location()), late
}
