package builtin

import (
	"math"
	"time"

	"insitu/internal/base/event"
	"insitu/internal/base/wallclock"
)

// dateMethods are Esper's methods on a long of epoch milliseconds.
func dateMethods(zone *time.Location) library {
	if zone == nil {
		zone = time.UTC
	}
	d := dates{zone}
	instant, number, flag := event.LongType, event.IntType, event.BoolType
	l := library{
		"get":      {d.ofField(number, func(t time.Time, f field, _ []event.Value) int64 { return int64(f.get(t)) })},
		"set":      {d.ofField(instant, func(t time.Time, f field, a []event.Value) int64 { return f.set(t, int(a[2].Long())).UnixMilli() }, number)},
		"withMin":  {d.ofField(instant, func(t time.Time, f field, _ []event.Value) int64 { return f.set(t, f.min()).UnixMilli() })},
		"withMax":  {d.ofField(instant, func(t time.Time, f field, _ []event.Value) int64 { return f.set(t, f.max(t)).UnixMilli() })},
		"withDate": {total(instant, d.withFields(year), instant, number, number, number).withNullArguments()},
		"withTime": {total(instant, d.withFields(hour), instant, number, number, number, number).withNullArguments()},

		"roundFloor":   {d.rounding(func(bool) bool { return false })},
		"roundCeiling": {d.rounding(func(bool) bool { return true })},
		"roundHalf":    {d.rounding(func(late bool) bool { return late })},

		"plus":   d.shifts(1),
		"minus":  d.shifts(-1),
		"before": distances(-1),
		"after":  distances(1),
		"between": {
			predicate(between, instant, instant, instant),
			predicate(between, instant, instant, instant, flag, flag),
		},
		"format": {
			fallible(event.StringType, d.format, instant),
			fallible(event.StringType, d.format, instant, event.StringType),
		},
	}
	// Java's Date and Calendar are their milliseconds here.
	for _, name := range []string{"toMillisec", "toDate", "toCalendar", "getTime", "getTimeInMillis"} {
		l[name] = []signature{total(instant, itself, instant)}
	}
	for name, get := range map[string]func(time.Time) int{
		"getYear": year.get, "getMonthOfYear": month.get, "getWeekyear": week.get, "getDayOfMonth": day.get,
		"getHourOfDay": hour.get, "getMinuteOfHour": minute.get, "getSecondOfMinute": second.get, "getMillisOfSecond": millisecond.get,
		"getDayOfYear": time.Time.YearDay,
		"getDayOfWeek": func(t time.Time) int { return int(t.Weekday()) + 1 },
		"getEra":       func(t time.Time) int { return min(max(t.Year(), 0), 1) },
	} {
		l[name] = []signature{total(number, func(a []event.Value) event.Value { return integer(get(d.time(a[0]))) }, instant)}
	}
	return l
}

type dates struct{ zone *time.Location }

func (d dates) time(v event.Value) time.Time { return time.UnixMilli(v.Long()).In(d.zone) }

// ofField is a method whose first argument names a field.
func (d dates) ofField(result event.Type, eval func(t time.Time, f field, args []event.Value) int64, more ...event.Type) signature {
	return fallible(result, func(a []event.Value) (event.Value, error) {
		f, err := parseField(a[1].Str())
		return event.Long(eval(d.time(a[0]), f, a)), err
	}, append([]event.Type{event.LongType, event.StringType}, more...)...)
}

// withFields sets neighbouring fields. A null leaves its field as it is.
func (d dates) withFields(first field) func([]event.Value) event.Value {
	return func(a []event.Value) event.Value {
		w := wallClockOf(d.time(a[0]))
		for i, value := range a[1:] {
			if !value.IsNull() {
				w[int(first)+i] = int(value.Long())
			}
		}
		return event.Long(w.in(d.zone).UnixMilli())
	}
}

func (d dates) rounding(upwards func(late bool) bool) signature {
	return fallible(event.LongType, func(a []event.Value) (event.Value, error) {
		f, err := parseField(a[1].Str())
		if f == week {
			return event.Null, errRoundToWeek
		}
		result, ceiling, late := f.bounds(d.time(a[0]))
		if upwards(late) {
			result = ceiling
		}
		return event.Long(result.UnixMilli()), err
	}, event.LongType, event.StringType)
}

// shifts take (milliseconds), (months, milliseconds) or (months, calendar days, milliseconds).
func (d dates) shifts(sign int64) []signature {
	shift := func(a []event.Value) event.Value {
		t := d.time(a[0])
		if len(a) > 2 {
			t = wallclock.AddMonths(t, int(sign*a[1].Long()))
		}
		if len(a) > 3 {
			t = wallclock.AddDays(t, int(sign*a[2].Long()))
		}
		return event.Long(t.UnixMilli() + sign*a[len(a)-1].Long())
	}
	return longForms(event.LongType, shift)
}

// distances test that the receiver follows another time by at least, and at most, so many milliseconds.
func distances(sign int64) []signature {
	return longForms(event.BoolType, func(a []event.Value) event.Value {
		low, high := int64(1), int64(math.MaxInt64)
		if len(a) > 2 {
			low = a[2].Long()
		}
		if len(a) > 3 {
			high = a[3].Long()
		}
		distance := sign * (a[0].Long() - a[1].Long())
		return event.Bool(distance >= min(low, high) && distance <= max(low, high))
	})
}

// longForms returns the forms with a receiver and one to three longs.
func longForms(result event.Type, eval func([]event.Value) event.Value) []signature {
	long := event.LongType
	return []signature{
		total(result, eval, long, long).narrowing(),
		total(result, eval, long, long, long).narrowing(),
		total(result, eval, long, long, long, long).narrowing(),
	}
}

// between takes its bounds in either order only if both are included, as Esper's does.
func between(a []event.Value) bool {
	t, low, high := a[0].Long(), min(a[1].Long(), a[2].Long()), max(a[1].Long(), a[2].Long())
	if len(a) == 3 {
		return t >= low && t <= high
	}
	return (t > low || t == low && a[3].IsTrue()) && (t < high || t == high && a[4].IsTrue())
}

func (d dates) format(a []event.Value) (event.Value, error) {
	pattern := "y-MM-dd HH:mm"
	if len(a) > 1 {
		pattern = a[1].Str()
	}
	text, err := formatDate(d.time(a[0]), pattern)
	return event.String(text), err
}
