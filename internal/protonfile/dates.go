package protonfile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"insitu/internal/builtin"
	"insitu/internal/event"
)

// datePattern is a pattern of Java's SimpleDateFormat, with English names.
// Unlike Java, it refuses 31 February, and text after the date.
type datePattern struct {
	source string
	zone   *time.Location
	syntax *regexp.Regexp
	fields []string // the letters of each group
	write  *builtin.Overload
}

// patternPart matches two quotes, quoted text, or one character.
var patternPart = regexp.MustCompile(`(?s)^(?:''|'(?:[^']|'')+'|.)`)

const numericLetters = "yYMLdDHkKhmsSuwWF"

func compileDatePattern(source string, zone *time.Location) (*datePattern, error) {
	p := &datePattern{source: source, zone: cmp.Or(zone, time.UTC)}
	var err error
	if p.write, err = builtin.Method("format", []event.Type{event.LongType, event.StringType}, p.zone); err == nil {
		err = builtin.CheckArgument(p.write, 1, source)
	}
	if err != nil {
		return nil, fmt.Errorf("dateFormat: %w", err)
	}
	syntax := "(?i)^"
	for rest := source; rest != ""; {
		part := patternPart.FindString(rest)
		if letter := part[0] | ' '; letter < 'a' || letter > 'z' {
			syntax, rest = syntax+regexp.QuoteMeta(unquote(part)), rest[len(part):]
			continue
		}
		after := strings.TrimLeft(rest, part)
		field := rest[:len(rest)-len(after)]
		syntax, rest, p.fields = syntax+"("+fieldSyntax(field, after)+")", after, append(p.fields, field)
	}
	if p.syntax, err = regexp.Compile(syntax + "$"); err != nil {
		return nil, fmt.Errorf("dateFormat: %.60q cannot be used to read dates", source)
	}
	return p, nil
}

func unquote(part string) string {
	if len(part) > len("''") && part[0] == '\'' {
		part = part[1 : len(part)-1]
	}
	return strings.ReplaceAll(part, "''", "'")
}

func isNumeric(field string) bool {
	isMonthName := strings.HasPrefix(field, "MMM") || strings.HasPrefix(field, "LLL")
	return field != "" && strings.Contains(numericLetters, field[:1]) && !isMonthName
}

func isZone(field string) bool { return strings.ContainsAny(field, "zZX") }

func fieldSyntax(field, after string) string {
	switch {
	case isNumeric(field) && isNumeric(after): // only the width tells them apart
		return fmt.Sprintf(`\d{%d}`, len(field))
	case isNumeric(field):
		return `\d{1,9}`
	case field[0] == 'a':
		return "AM|PM"
	case isZone(field):
		return `Z|UTC|GMT|(?:UTC|GMT)?[-+]\d\d(?::?\d\d)?|[A-Z]{3,5}`
	}
	return "[A-Z]{3,9}"
}

func (p *datePattern) format(millis int64) string {
	text, _ := p.write.Func.Eval([]event.Value{event.Long(millis), event.String(p.source)}) // the pattern has been checked
	return text.Str()
}

// dateParts holds the numbers that were read, by their letters.
type dateParts map[byte]int

func (p *datePattern) parse(text string) (millis int64, ok bool) {
	groups := p.syntax.FindStringSubmatch(strings.TrimSpace(text))
	if groups == nil {
		return 0, false
	}
	parts, zoneText := dateParts{'y': 1970, 'M': 1, 'd': 1}, ""
	for i, field := range p.fields {
		if isZone(field) {
			zoneText = strings.ToUpper(groups[i+1])
		} else if !parts.set(field, groups[i+1]) {
			return 0, false
		}
	}
	zone := p.zone
	if offset, isOffset := parseOffset(zoneText); isOffset {
		zone, zoneText = time.FixedZone("", offset), ""
	}
	if _, twelveHours := parts['h']; twelveHours {
		parts['H'] += 12 * parts['a']
	}
	date := time.Date(parts['y'], time.Month(parts['M']), parts['d'], parts['H'], parts['m'], parts['s'], 0, zone)
	if day, ok := parts['D']; ok {
		date = date.AddDate(0, 0, day-date.YearDay())
	}
	// An abbreviation is ambiguous, unless it is that of the zone in use.
	abbreviation, _ := date.Zone()
	lastDay := time.Date(parts['y'], time.Month(parts['M']+1), 0, 0, 0, 0, 0, time.UTC).Day()
	millis = date.UnixMilli() + int64(parts['S'])
	return millis, parts['d'] <= lastDay && (zoneText == "" || zoneText == abbreviation) && millis >= event.MinTime && millis <= event.MaxTime
}

var ranges = map[byte][2]int{
	'y': {1, 9999}, 'M': {1, 12}, 'd': {1, 31}, 'D': {1, 366}, 'H': {0, 23}, 'k': {1, 24}, 'K': {0, 11}, 'h': {1, 12}, 'm': {0, 59}, 's': {0, 59}, 'S': {0, 999},
}

var monthNames = strings.Fields("january february march april may june july august september october november december")

// set ignores the fields that the others imply, such as the day of the week.
func (parts dateParts) set(field, text string) bool {
	letter := cmp.Or(map[byte]byte{'Y': 'y', 'L': 'M'}[field[0]], field[0])
	n, _ := strconv.Atoi(text)
	switch text = strings.ToLower(text); {
	case letter == 'a' && text == "pm":
		n = 1
	case letter == 'M' && !isNumeric(field):
		n = 1 + slices.IndexFunc(monthNames, func(name string) bool { return text == name || text == name[:3] })
	case letter == 'y' && len(field) <= 2 && len(text) == 2: // Java's century moves with the wall clock; this one is POSIX's
		n = 1969 + (n+31)%100
	}
	if bounds, bounded := ranges[letter]; bounded && (n < bounds[0] || n > bounds[1]) {
		return false
	}
	switch parts[letter] = n; letter {
	case 'k':
		parts['H'] = n % 24
	case 'h', 'K':
		parts['H'], parts['h'] = n%12, n
	}
	return true
}

// parseOffset reads Z, UTC, +02, -0330 or GMT+02:00 as seconds.
func parseOffset(text string) (seconds int, ok bool) {
	if text == "Z" || text == "UTC" || text == "GMT" {
		return 0, true
	}
	digits := strings.ReplaceAll(strings.TrimLeft(text, "UTCGM"), ":", "") + "00"
	if digits[0] != '+' && digits[0] != '-' {
		return 0, false
	}
	n, _ := strconv.Atoi(digits[:len("+0200")])
	return n/100*3600 + n%100*60, true
}
