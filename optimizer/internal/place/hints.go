package place

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"insitu/internal/analysis/locality"
	"insitu/internal/base/diag"
	"insitu/internal/base/ir"
	"insitu/internal/base/site/part"
	"insitu/schemas/plan"
)

// readHints gives each unit the hints that hold for it in this version.
func (pl *placer) readHints() error {
	for _, unit := range pl.program.Units {
		hints, err := pl.mergeHints(unit)
		if err != nil {
			return err
		}
		pl.hints = append(pl.hints, hints)
		if hints.Home != nil && !slices.ContainsFunc(unit.Splits, func(s ir.Split) bool { return s.IsAsked() }) {
			return errorAt(hints.Pos, "@home of %s must read nothing but a key that divides all of its state, which is a string or a whole number; %s",
				unit.Statements[0].Name, describeKeys(unit))
		}
		if hints.Home != nil {
			hints.Strategy = cmp.Or(hints.Strategy, string(plan.Home))
		}
		if hints.Strategy == string(plan.Combine) && !unit.Combines {
			return pl.refusal(unit, "it does not publish a row for each group with output last or output snapshot, over one time window or none")
		}
		if hints.Strategy == string(plan.Combine) {
			hints.Strategy = string(plan.Home)
		}
		if pl.Lost.Has(hints.Coordinator) {
			hints.Coordinator = ""
		}
		mustPush := pl.Forced == plan.Push || pl.mustPush(unit) != ""
		past := &pl.pasts[unit.ID]
		if hints.Home != nil && past.homes != nil && !unit.Splits[past.homes.split].IsAsked() && !past.stopped {
			past.homes = nil // it gets the homes that it asks for
		}
		isStuck := past.homes == nil && pl.whyStuck(unit) != ""
		if mustPush && pulls(pl.asked(unit)) || pl.Forced == plan.Push && sendsLess(pl.asked(unit)) || isStuck && pl.asked(unit) == plan.Home {
			hints.Strategy = string(plan.Push)
		}
		if past.pinned && past.bySite() && hints.Gathers() {
			return errorAt(hints.Pos, "%s has state at each site that cannot be rebuilt, so it must stay there; to reset it, give it another name",
				unit.Statements[0].Name)
		}
		_, err = pl.weights(hints)
		if err != nil {
			return err
		}
	}
	return nil
}

func describeKeys(unit *ir.Unit) string {
	var names []string
	for _, split := range unit.Splits {
		names = append(names, split.Name)
	}
	if names == nil {
		return "it has none"
	}
	return "it has " + list(names, "and")
}

// mergeHints joins the hints of a unit's statements, which must agree.
func (pl *placer) mergeHints(unit *ir.Unit) (*ir.Hints, error) {
	differ := func(a, b string) bool { return a != "" && b != "" && a != b }
	merged := &ir.Hints{}
	for _, s := range unit.Statements {
		own := &s.Hints
		err := pl.checkSite(own, own.Coordinator)
		if err != nil {
			return nil, err
		}
		if differ(merged.Strategy, own.Strategy) || differ(merged.Coordinator, own.Coordinator) {
			return nil, errorAt(own.Pos, "%s shares state, or a cycle, with the statement at %s, so both must have the same strategy and coordinator",
				s.Name, merged.Pos)
		}
		if merged.Latency == 0 || own.Latency > 0 && own.Latency < merged.Latency {
			merged.Latency = own.Latency
		}
		merged.Pos = cmp.Or(merged.Pos, own.Pos)
		merged.Strategy = cmp.Or(merged.Strategy, own.Strategy)
		merged.Coordinator = cmp.Or(merged.Coordinator, own.Coordinator)
		merged.Weights = own.Weights
		merged.Home = cmp.Or(merged.Home, own.Home)
	}
	return merged, nil
}

// asked returns the strategy that a unit asks for, if any.
func (pl *placer) asked(unit *ir.Unit) plan.Strategy {
	return plan.Strategy(pl.hints[unit.ID].Strategy)
}

func pulls(strategy plan.Strategy) bool { return strategy == plan.Pull || strategy == plan.Monitor }

func sendsLess(strategy plan.Strategy) bool {
	return pulls(strategy) || strategy == plan.Replicate || strategy == plan.Home
}

func (pl *placer) checkSite(hints *ir.Hints, site string) error {
	if site == "" || pl.Lost.Has(site) || pl.stays(site) {
		return nil
	}
	return errorAt(hints.Pos, "there is no site %q; the sites are %s", site, strings.Join(pl.Network.Sites(), ", "))
}

// weights returns a unit's own weights by site, or nil.
func (pl *placer) weights(hints *ir.Hints) ([]float64, error) {
	if hints.Weights == nil {
		return nil, nil
	}
	weights := make([]float64, len(pl.plan.Sites))
	for _, site := range slices.Sorted(maps.Keys(hints.Weights)) {
		err := pl.checkSite(hints, site)
		if err != nil {
			return nil, err
		}
		for i, planned := range pl.plan.Sites {
			if part.Site(planned.Name) == site {
				weights[i] = hints.Weights[site] / float64(pl.plan.Parts(site))
			}
		}
	}
	return weights, nil
}

// checkDecision refuses a unit whose strategy is not the one that it asks for, or whose window outlasts the history.
func (pl *placer) checkDecision(unit *ir.Unit, decision *plan.Statement) error {
	asked := pl.asked(unit)
	if asked != "" && asked != decision.Strategy && decision.Strategy != plan.Central {
		why := decision.Reason
		for _, other := range decision.Alternatives {
			if other.Strategy == asked {
				why = other.Reason
			}
		}
		return pl.refusal(unit, why)
	}
	if pl.Retention <= 0 || asked == plan.Push {
		return nil
	}
	for _, s := range unit.Statements {
		window := locality.Window(s)
		if window > pl.Retention.Milliseconds() {
			return errorAt(s.Pos, "%s has a window of %s, but history is kept for %s: "+
				"raise retention in the configuration, or give the rule the strategy push, which needs no history",
				s.Name, period(window), period(pl.Retention.Milliseconds()))
		}
	}
	return nil
}

func (pl *placer) refusal(unit *ir.Unit, why string) error {
	return errorAt(pl.hints[unit.ID].Pos, "%s cannot have the strategy %s: %s", unit.Statements[0].Name, pl.asked(unit), why)
}

func errorAt(pos diag.Pos, format string, args ...any) error {
	return diag.List{diag.Errorf(pos, format, args...)}
}
