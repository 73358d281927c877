package wallclock

import "time"

// Period is a stretch of the calendar, whose length depends on where it begins.
type Period struct{ Months, Days, Millis int64 }

// After returns the end of the period that begins at a time, in epoch milliseconds.
func (p Period) After(millis int64, zone *time.Location) int64 {
	t := AddMonths(time.UnixMilli(millis).In(zone), int(p.Months))
	return AddDays(t, int(p.Days)).UnixMilli() + p.Millis
}

// Times returns so many of the period in one. With -1 it leads back in time.
func (p Period) Times(n int64) Period { return Period{n * p.Months, n * p.Days, n * p.Millis} }

// AddMonths stays in the month that it reaches: a month after 31 January is in February.
func AddMonths(t time.Time, months int) time.Time {
	if months == 0 {
		return t
	}
	wall := Of(t)
	year, month, day := wall.Date()
	month += time.Month(months)
	day = min(day, time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day())
	return Last(time.Date(year, month, day, wall.Hour(), wall.Minute(), wall.Second(), wall.Nanosecond(), time.UTC), t.Location())
}
