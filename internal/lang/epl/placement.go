package epl

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"insitu/internal/base/diag"
	"insitu/internal/base/ir"
)

// placementAnnotations are requests to the optimizer.
var placementAnnotations = []string{"strategy", "coordinator", "latency", "home"}

func isPlacement(note annotation) bool {
	return slices.Contains(placementAnnotations, strings.ToLower(note.text))
}

// placementHints reads the placement annotations, and passes over all others.
func placementHints(annotations []annotation) (hints ir.Hints) {
	seen := map[string]bool{}
	for _, note := range annotations {
		if !isPlacement(note) {
			continue
		}
		key := strings.ToLower(note.text)
		if seen[key] {
			fail(note.pos, "@%s is given twice; keep one", key)
		}
		if len(seen) == 0 {
			hints.Pos = note.pos
		}
		seen[key] = true
		if key == "home" { // placeAtHome reads it
			continue
		}
		switch text := strings.TrimSpace(annotationText(note)); key {
		case "strategy":
			hints.Strategy = strategyNamed(text, note.args[0].start())
		case "coordinator":
			if hints.Coordinator = text; text == "" {
				fail(note.args[0].start(), "@coordinator takes the name of a site, as in @coordinator('north')")
			}
		default:
			hints.Latency = latencyMillis(text, note.args[0].start())
		}
	}
	return hints
}

// placeAtHome reads @home, which needs the statement's streams. What it uses is no part of the statement's identity.
func (c *checker) placeAtHome(annotations []annotation) {
	i := slices.IndexFunc(annotations, func(note annotation) bool { return strings.EqualFold(note.text, "home") })
	if i < 0 {
		return
	}
	note, s := annotations[i], c.statement
	filters := s.Filters()
	const usage = "@home takes one expression on the rule's key, without quotes, as in @home(card.substring(0, 6))"
	if len(note.args) != 1 || filters == nil {
		fail(note.pos, usage)
	}
	home := c.scope("").over(streamName{schema: filters[0].Schema}, "@home").check(note.args[0])
	if !home.OfStream(0) {
		fail(note.args[0].start(), usage)
	}
	s.Hints.Home = home
	s.Hints.HomeText = note.argsText
}

func strategyNamed(text string, pos diag.Pos) string {
	strategy, known := strings.ToLower(text), []string{"local", "push", "pull", "monitor", "home", "combine", "replicate", "auto"}
	if !slices.Contains(known, strategy) {
		fail(pos, "%q is not local, push, pull, monitor, home, combine, replicate or auto%s", text, diag.Suggest(text, known))
	}
	if strategy == "auto" {
		return ""
	}
	return strategy
}

// latencyUnits are EPL's units of fixed length, and Go's.
var latencyUnits = func() map[string]float64 {
	units := map[string]float64{"ns": 1e-6, "us": 1e-3, "µs": 1e-3, "ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000}
	maps.Copy(units, unitMillis)
	maps.DeleteFunc(units, func(_ string, millis float64) bool { return millis == 0 })
	return units
}()

var latencyPart = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)\s*(\pL+)\s*`)

func latencyMillis(text string, pos diag.Pos) int64 {
	var millis float64
	for rest := text; rest != "" || text == ""; {
		part := latencyPart.FindStringSubmatch(rest)
		if part == nil {
			fail(pos, "@latency takes a period above zero with a unit, such as '500 msec', '1 min 30 sec' or '2s', not %q", text)
		}
		factor, known := latencyUnits[strings.ToLower(part[2])]
		if !known {
			fail(pos, "%q is not a unit of time (msec, sec, min, hours, days or weeks)%s", part[2], diag.Suggest(part[2], keysOf(latencyUnits)))
		}
		amount, _ := strconv.ParseFloat(part[1], 64) // too large a number is infinite, and capped below
		millis, rest = millis+float64(amount*factor), rest[len(part[0]):]
	}
	if millis < 1 {
		fail(pos, "a latency must be above zero, and at least 1 msec; for no bound, leave @latency out")
	}
	return int64(min(math.Round(millis), maxPeriod))
}
