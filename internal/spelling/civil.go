package spelling

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// civil is a date and time as a clock shows it.
type civil struct {
	wall int64  // epoch milliseconds, were the clock in UTC
	zone string // as written, in capitals
}

// newCivil refuses what time.Date would carry over, such as 31 February.
func newCivil(year, month, day, hour, minute, second, millis int) (civil, bool) {
	date := time.Date(year, time.Month(month), day, hour, minute, second, 0, time.UTC)
	_, m, d := date.Date()
	return civil{wall: date.UnixMilli() + int64(millis)}, int(m) == month && d == day && hour < 24 && minute < 60 && second < 60
}

// These errors follow the text that they are about.
var (
	errOutOfRange  = errors.New("is outside the years 1 to 9999")
	errClockChange = errors.New("write its offset, or give a --timezone that keeps one offset, such as Etc/GMT-1 for +01:00")
)

// in returns the one instant at which the zone's clocks show c, unless c has its own offset.
func (c civil) in(zone *time.Location) (millis int64, err error) {
	zone = cmp.Or(zone, time.UTC)
	if offset, isOffset := parseOffset(c.zone); isOffset || c.zone == "" && zone == time.UTC {
		millis = c.wall - 1000*int64(offset)
	} else if millis, err = c.local(zone); err != nil {
		return 0, err
	}
	if !inRange(millis) {
		return 0, errOutOfRange
	}
	return millis, nil
}

func (c civil) local(zone *time.Location) (millis int64, err error) {
	found := false
	for _, near := range [...]int64{c.wall - millisPerDay, c.wall + millisPerDay} {
		_, offset := time.UnixMilli(near).In(zone).Zone()
		instant := c.wall - 1000*int64(offset)
		// An abbreviation is ambiguous, unless it is that of the zone in use.
		if abbreviation, actual := time.UnixMilli(instant).In(zone).Zone(); actual != offset || c.zone != "" && c.zone != abbreviation {
			continue
		}
		if found && instant != millis {
			return 0, fmt.Errorf("happens twice in %s, where the clocks go back: %w", zone, errClockChange)
		}
		millis, found = instant, true
	}
	switch {
	case found:
		return millis, nil
	case c.zone != "":
		return 0, fmt.Errorf("is in %s, which %s does not use then: write an offset, or name the zone with --timezone", c.zone, zone)
	}
	return 0, fmt.Errorf("never happens in %s, where the clocks go forward: %w", zone, errClockChange)
}

// zoneSyntax matches an offset or an abbreviation.
const zoneSyntax = `Z|UTC|GMT|(?:UTC|GMT)?[-+](?:[01]\d|2[0-3])(?::?[0-5]\d)?|[A-Z]{3,5}`

// parseOffset reads Z, UTC, +02, -0330 or GMT+02:00 as seconds.
func parseOffset(text string) (seconds int, ok bool) {
	if text == "" || text == "Z" || text == "UTC" || text == "GMT" {
		return 0, text != ""
	}
	signed := strings.ReplaceAll(strings.TrimLeft(text, "UTCGM"), ":", "") + "00"
	if signed[0] != '+' && signed[0] != '-' {
		return 0, false
	}
	n, _ := strconv.Atoi(signed[:len("+0200")])
	return n/100*3600 + n%100*60, true
}
