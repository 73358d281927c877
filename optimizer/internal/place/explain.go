package place

import (
	"fmt"
	"slices"
	"strings"

	"insitu/internal/analysis/locality"
	"insitu/internal/base/ir"
	"insitu/schemas/plan"
)

const pushAsked = "push was asked for"

// period writes milliseconds as a rule would.
func period(millis int64) string {
	units := []struct {
		millis    int64
		one, many string
	}{{86_400_000, "day", "days"}, {3_600_000, "hour", "hours"}, {60_000, "min", "min"}, {1000, "sec", "sec"}}
	for _, unit := range units {
		if millis == unit.millis {
			return "1 " + unit.one
		}
		if millis > 0 && millis%unit.millis == 0 {
			return fmt.Sprint(millis/unit.millis, " ", unit.many)
		}
	}
	return fmt.Sprint(millis, " msec")
}

func list(names []string, and string) string {
	const most = 6
	switch {
	case len(names) > most:
		return fmt.Sprintf("%s %s %d more", strings.Join(names[:most/2], ", "), and, len(names)-most/2)
	case len(names) > 1:
		return strings.Join(names[:len(names)-1], ", ") + " " + and + " " + names[len(names)-1]
	}
	return strings.Join(names, "")
}

// explain fills in why a unit whose events arise at several sites has its strategy and no other.
func (pl *placer) explain(decision *plan.Statement, unit *ir.Unit, sites []string) {
	where := "is the cheapest place to gather them"
	if pl.hints[unit.ID].Coordinator != "" {
		where = "was asked for"
	} else if c := pl.Confines[unit.ID]; c != nil && c.gathered != nil {
		where = fmt.Sprintf("is the cheapest place that is allowed, since %s", c.gathered[0].Stay)
	}
	decision.Reason = fmt.Sprintf("it reads events from %s, and %s %s", list(sites, "and"), decision.Coordinator, where)
	switch decision.Strategy {
	case plan.Home:
		decision.Reason = fmt.Sprintf("it reads events from %s. %s", list(sites, "and"), describeHomes(pl.choices[unit.ID], decision.Coordinator))
	case plan.Pull:
		decision.Reason += ". " + describePull(pl.choices[unit.ID])
	case plan.Monitor:
		decision.Reason += ". " + describeMonitor(pl.choices[unit.ID])
	case plan.Replicate:
		decision.Reason += ". " + describeCopies(pl.choices[unit.ID])
	}
	for _, other := range []plan.Strategy{plan.Local, plan.Monitor, plan.Pull, plan.Replicate, plan.Home, plan.Push} {
		isBesideThePoint := other == plan.Replicate && !unit.Shares || other == plan.Home && decision.Strategy != plan.Push
		if other != decision.Strategy && (!isBesideThePoint || pl.asked(unit) == other) {
			decision.Alternatives = append(decision.Alternatives, plan.Alternative{Strategy: other, Reason: pl.whyNot(other, unit)})
		}
	}
}

func (pl *placer) whyNot(strategy plan.Strategy, unit *ir.Unit) string {
	c := pl.choices[unit.ID]
	switch {
	case strategy == plan.Local:
		return pl.whyNotLocal(unit)
	case c == nil && pl.asked(unit) == plan.Push:
		return pushAsked
	case c == nil:
		return "some of its events come from a rule that keeps state, and only those of a site's log can be replayed"
	case c.forced && (strategy == plan.Push || c.whyNot[strategy] == ""):
		return string(c.strategy) + " was asked for"
	}
	return c.whyNot[strategy]
}

func (pl *placer) whyNotLocal(unit *ir.Unit) string {
	switch {
	case pl.hints[unit.ID].Gathers():
		return "it was asked to run at one site"
	case !unit.BySite:
		return "it combines the events of several sites; if each may be judged alone, key it by @site"
	case pl.Forced == plan.Push:
		return pushAsked
	}
	return "some of its events come from a rule that keeps state"
}

func describePull(c *choice) string {
	var types []string
	filters := locality.Filters(c.Statements[0])
	for _, place := range c.pulling.Triggers {
		name := filters[place].Schema.Name
		if filters[place].Where != nil {
			name = "matching " + name
		}
		if !slices.Contains(types, name) {
			types = append(types, name)
		}
	}
	whose := "all events"
	if c.trigger.Split.Keys != nil {
		whose = "the events of its key"
	}
	text := fmt.Sprintf("Each %s pulls %s, from %s before it until %s after", list(types, "or"), whose, period(c.pulling.Before), period(c.pulling.After))
	if c.pulling.Alibis {
		text += fmt.Sprintf(", unless its own site has the %s that rules out its row", c.trigger.Alibi.Filter.Schema.Name)
	}
	return text
}

func describeMonitor(c *choice) string {
	const mostShares = 6
	text := fmt.Sprintf("A site reports a key only when its %s window leaves its safe zone, "+
		"and the key is pulled only while the zones allow a detection", period(c.watch.Window))
	bound := c.watch.Bounds[0]
	isOneCount := c.watch.Condition.Parts == nil && bound.Kind == locality.Whole
	if !isOneCount || len(c.pulling.Shares) > mostShares {
		return text
	}
	var shares []string
	for _, zone := range c.pulling.Shares {
		if zone != nil {
			shares = append(shares, fmt.Sprint(zone[0]))
		}
	}
	return text + fmt.Sprintf(". Of a safe total of %v, the sites' shares are %s", bound.Limit, list(shares, "and"))
}
