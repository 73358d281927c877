package why

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"insitu/internal/format/eventjson"
)

// sortFindings puts them in time order, after those that have no time.
func (x *Explanation) sortFindings() {
	slices.SortStableFunc(x.Findings, func(a, b *Finding) int {
		switch {
		case a.Time != nil && b.Time != nil:
			return cmp.Compare(*a.Time, *b.Time)
		case a.Time == b.Time:
			return 0
		case a.Time == nil:
			return -1
		}
		return 1
	})
}

// String returns it for a terminal, without its notes.
func (x *Explanation) String() string {
	var lines []string
	say := func(format string, args ...any) { lines = append(lines, Printable(fmt.Sprintf(format, args...))) }
	version := ""
	if x.Version > 0 {
		version = fmt.Sprintf(", version %d", x.Version)
	}
	say("%s (%s%s)", x.Rule, x.Place, version)
	if header, err := eventjson.ReadHeader(x.Detection); err == nil {
		say("fired at %s: %s", eventjson.FormatTime(header.Time), fieldsOf(x.Detection))
	}
	if len(x.Events) > 0 {
		say("")
		say("Events")
	}
	for _, ev := range x.Events {
		origin := "at " + ev.Site
		if ev.DerivedBy != "" {
			origin = "from " + ev.DerivedBy
		}
		say("%4d  %s  %s %s  %s", ev.Number, eventjson.FormatTime(ev.Time), ev.Type, origin, fieldsOf(ev.Record))
		for _, role := range ev.Roles {
			say("        %s%s", role.Text, x.origin(role.Rule, role.Place))
		}
	}
	if len(x.Findings) > 0 {
		say("")
		say("Findings")
	}
	for _, f := range x.Findings {
		when := ""
		if f.Time != nil {
			when = eventjson.FormatTime(*f.Time) + "  "
		}
		say("  %s%s%s%s", when, eventsText(f.Events), f.Text, x.origin(f.Rule, f.Place))
	}
	return strings.Join(lines, "\n") + "\n"
}

func (p *Place) String() string {
	if p == nil {
		return "built in"
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// origin names a place, and its rule if that is another.
func (x *Explanation) origin(rule string, place *Place) string {
	var parts []string
	if rule != x.Rule && rule != "" {
		parts = append(parts, rule)
	}
	if place != nil {
		parts = append(parts, place.String())
	}
	if parts == nil {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

func eventsText(numbers []int) string {
	const mostNamed = 8
	var parts []string
	for _, number := range numbers[:min(len(numbers), mostNamed)] {
		parts = append(parts, strconv.Itoa(number))
	}
	switch {
	case len(numbers) == 0:
		return ""
	case len(numbers) == 1:
		return "event " + parts[0] + ": "
	case len(numbers) > mostNamed:
		parts = append(parts, fmt.Sprintf("and %d more", len(numbers)-mostNamed))
	}
	return "events " + strings.Join(parts, ", ") + ": "
}

// Printable keeps an event's text from steering the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
