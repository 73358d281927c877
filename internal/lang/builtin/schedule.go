package builtin

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/base/wallclock"
)

// Schedule reads ISO 8601 text, such as R3/2027-01-01T09:00:00Z/P1D, into the array that ir.PatternNode.Schedule describes.
func Schedule(zone *time.Location) *ir.Func {
	return &ir.Func{Name: "timer:schedule", Eval: func(a []event.Value) (event.Value, error) { return parseSchedule(a[0].Str(), zone) }}
}

// ScheduleDate reads the date of a schedule. One with no offset is in the zone.
func ScheduleDate(zone *time.Location) *ir.Func {
	return &ir.Func{Name: "timer:schedule date", Eval: func(a []event.Value) (event.Value, error) { return parseISODate(a[0].Str(), zone) }}
}

func parseSchedule(text string, zone *time.Location) (_ event.Value, err error) {
	parts := make([]event.Value, ir.ScheduleParts)
	fields := strings.Split(strings.TrimSpace(text), "/")
	if count, repeats := strings.CutPrefix(fields[0], "R"); repeats && len(fields) > 1 {
		n, err := strconv.ParseInt(cmp.Or(count, "-1"), 10, 64)
		if err != nil {
			return event.Null, fmt.Errorf("%s is not R, or R and a number of repetitions", quoted(fields[0]))
		}
		parts[ir.ScheduleRepetitions], fields = event.Long(n), fields[1:]
	}
	if !strings.HasPrefix(fields[0], "P") {
		parts[ir.ScheduleDate], err = parseISODate(fields[0], zone)
		fields = fields[1:]
	}
	switch {
	case err != nil:
	case len(fields) == 1:
		err = parseISOPeriod(fields[0], parts)
	case len(fields) > 1 || !parts[ir.ScheduleRepetitions].IsNull():
		err = fmt.Errorf("%s is not a schedule such as R3/2027-01-01T09:00:00Z/P1D", quoted(text))
	}
	return event.Array(parts), err
}

func parseISODate(text string, zone *time.Location) (event.Value, error) {
	for _, layout := range []string{"2006-01-02T15:04:05", time.DateOnly} {
		t, err := time.Parse(layout+"Z07:00", text)
		if err != nil {
			t, err = wallclock.Parse(layout, text, zone)
		}
		if err == nil {
			return event.Long(t.UnixMilli()), nil
		}
	}
	return event.Null, fmt.Errorf("%s is not a date such as 2027-01-01T09:00:00Z", quoted(text))
}

var isoPeriod = regexp.MustCompile(`^P(?:(\d{1,9})Y)?(?:(\d{1,9})M)?(?:(\d{1,9})W)?(?:(\d{1,9})D)?(?:T(?:(\d{1,9})H)?(?:(\d{1,9})M)?(?:(\d{1,9})S)?)?$`)

// isoUnits says, for each number in isoPeriod, which part of a schedule it adds to, and how much.
var isoUnits = []struct{ part, size int64 }{
	{ir.ScheduleMonths, 12},
	{ir.ScheduleMonths, 1},
	{ir.ScheduleDays, 7},
	{ir.ScheduleDays, 1},
	{ir.ScheduleMillis, 3_600_000},
	{ir.ScheduleMillis, 60_000},
	{ir.ScheduleMillis, 1000},
}

func parseISOPeriod(text string, parts []event.Value) error {
	numbers := isoPeriod.FindStringSubmatch(text)
	var total int64
	for i := 1; i < len(numbers); i++ {
		n, _ := strconv.ParseInt(numbers[i], 10, 64) // one that is missing is zero
		unit := isoUnits[i-1]
		parts[unit.part] = event.Long(parts[unit.part].Long() + n*unit.size)
		total += n
	}
	if total == 0 {
		return fmt.Errorf("%s is not a period above zero, such as P1M, P2W or P1DT12H30M15S", quoted(text))
	}
	return nil
}
