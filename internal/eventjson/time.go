package eventjson

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"insitu/internal/event"
)

// ParseTime reads epoch milliseconds or a date and time, which is in UTC unless it has an offset.
func ParseTime(text string) (int64, error) {
	text = strings.TrimSpace(text)
	millis, ok := parseDateTime(text)
	if !ok {
		if millis, ok = parseWhole(text); !ok || roundedBySpreadsheet(text) {
			return 0, fmt.Errorf("%s is not a time: write whole epoch milliseconds, 2014-01-01T20:41:00Z or 2014-01-01 20:41:00", quote(text))
		}
	}
	if millis < event.MinTime || millis > event.MaxTime {
		return 0, fmt.Errorf("%s is outside the years 1 to 9999: a number is read as epoch milliseconds", quote(text))
	}
	return millis, nil
}

// ParseProtonDate reads dd/MM/yyyy-HH:mm:ss, with or without a fraction. A nil zone is UTC.
func ParseProtonDate(text string, zone *time.Location) (millis int64, ok bool) {
	parsed, err := time.ParseInLocation("2/1/2006-15:04:05", strings.TrimSpace(text), cmp.Or(zone, time.UTC))
	millis = parsed.UnixMilli()
	return millis, err == nil && millis >= event.MinTime && millis <= event.MaxTime
}

// FormatTime returns a time as messages show it.
func FormatTime(millis int64) string {
	return time.UnixMilli(millis).UTC().Format("2006-01-02T15:04:05.999Z")
}

// dateTimeLayouts lists the spellings by the character that follows the date.
// Each also reads a fraction after the seconds.
var dateTimeLayouts = map[byte][]string{'T': layoutsWith("T"), ' ': layoutsWith(" ")}

func layoutsWith(separator string) []string {
	var layouts []string
	for _, clock := range []string{"15:04:05", "15:04"} {
		for _, zone := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC"} {
			layouts = append(layouts, time.DateOnly+separator+clock+zone)
		}
	}
	return layouts
}

func parseDateTime(text string) (millis int64, ok bool) {
	const dateLength = len(time.DateOnly)
	if len(text) < dateLength || text[len("2006")] != '-' {
		return 0, false
	}
	text = strings.ToUpper(text)
	layouts := []string{time.DateOnly}
	if len(text) > dateLength {
		layouts = dateTimeLayouts[text[dateLength]]
	}
	// A failed attempt allocates, so the commonest spelling with a zone goes first.
	if len(layouts) > 1 && strings.ContainsAny(text[dateLength:], "Z+-") {
		layouts = layouts[1:]
	}
	for _, layout := range layouts {
		if parsed, err := time.Parse(layout, text); err == nil {
			return parsed.UnixMilli(), true
		}
	}
	return 0, false
}
