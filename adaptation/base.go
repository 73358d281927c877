package adaptation

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"insitu/schemas/ledger"
	"insitu/schemas/plan"
)

// An aspect is one of the things that people ask of a plan. It says how a plan differs in that
// from an earlier one, or nothing. A version that only plans anew differs in none.
type aspect func(old, p *plan.Plan) string

var aspects = []aspect{rulesChange, networkChange, shardsChange, strategyChange, sitesChange, controlChange, residencyChange}

func rulesChange(old, p *plan.Plan) string {
	sameText := func(a, b plan.Query) bool { return bytes.Equal(a.Text, b.Text) }
	if slices.EqualFunc(old.Queries, p.Queries, sameText) {
		return ""
	}
	return "rules changed (" + p.CountFates() + ")"
}

func networkChange(old, p *plan.Plan) string {
	if bytes.Equal(old.Network.Text, p.Network.Text) {
		return ""
	}
	return "network changed"
}

func shardsChange(old, p *plan.Plan) string {
	if old.Shards == p.Shards {
		return ""
	}
	return fmt.Sprintf("shards %d to %d", old.Shards, p.Shards)
}

func strategyChange(old, p *plan.Plan) string {
	if old.Strategy == p.Strategy {
		return ""
	}
	return "strategy " + cmp.Or(string(p.Strategy), "auto")
}

func sitesChange(old, p *plan.Plan) string {
	has := func(p *plan.Plan, name string) bool { return p.Site(name) != nil && !p.Site(name).Leaves }
	var changes []string
	for _, site := range p.Sites {
		if has(p, site.Name) && !has(old, site.Name) {
			changes = append(changes, "site "+site.Name+" added")
		}
	}
	for _, site := range old.Sites {
		if has(old, site.Name) && !has(p, site.Name) {
			changes = append(changes, "site "+site.Name+" removed")
		}
	}
	return strings.Join(changes, "; ")
}

func controlChange(old, p *plan.Plan) string {
	if old.Control == p.Control {
		return ""
	}
	return "control site moved to " + p.Control
}

// differences says, for a person, how what was asked of a plan differs from what was asked of an earlier one.
func differences(old, p *plan.Plan) (changes []string) {
	for _, differs := range aspects {
		change := differs(old, p)
		if change != "" {
			changes = append(changes, change)
		}
	}
	return changes
}

// ErrStale is wrapped by the error of a change that would undo one which its author has not seen.
var ErrStale = errors.New("nothing was changed")

// Standing returns the version that gives a change from some base whatever that leaves out.
// It is the live one, unless the base is still starting.
func Standing(l *ledger.Ledger, base int) *ledger.Version {
	pending := l.Pending()
	if pending != nil && pending.Version == base {
		return pending
	}
	return l.Live()
}

// checkBase refuses a plan that would undo what has been asked for since its base.
func checkBase(l *ledger.Ledger, base int, p *plan.Plan) error {
	if base < 0 || base > len(l.Versions) {
		return fmt.Errorf("there is no version %d to begin from; insitu versions lists them", base)
	}
	newest := cmp.Or(l.Pending(), l.Live())
	undone := func(differs aspect) bool {
		return differs(newest.Plan, p) != "" && changedSince(l, base, newest, differs)
	}
	if !slices.ContainsFunc(aspects, undone) {
		return nil
	}
	origin := fmt.Sprint("version ", base)
	if base == 0 {
		origin = "a deployment with no rules"
	}
	return fmt.Errorf("this change began from %s, and would undo %s: %w; once it has what you want of that, give --base %d",
		origin, describeSince(l, base, newest), ErrStale, newest.Version)
}

// changedSince reports whether the newest version has something that whoever began from the base cannot have seen.
func changedSince(l *ledger.Ledger, base int, newest *ledger.Version, differs aspect) bool {
	known := l.Version(base)
	if known == nil {
		return true
	}
	if differs(known.Plan, newest.Plan) == "" {
		return false
	}
	// Nobody has made a change if the base was aborted, and the version before it simply went on.
	return known.State != ledger.Aborted || differs(l.Version(known.Base).Plan, newest.Plan) != ""
}

// describeSince names the latest versions after the base that asked for something, and were not aborted.
func describeSince(l *ledger.Ledger, base int, newest *ledger.Version) string {
	const most = 3
	var named []string
	for _, v := range l.Versions[base:] {
		previous := l.Version(v.Base)
		onlyReplans := previous != nil && differences(previous.Plan, v.Plan) == nil
		if v.State != ledger.Aborted && !onlyReplans {
			named = append(named, describe(&v))
		}
	}
	switch {
	case named == nil:
		return describe(newest)
	case len(named) > most:
		named = append([]string{fmt.Sprint(len(named)-most, " earlier versions")}, named[len(named)-most:]...)
	}
	return strings.Join(named, " and ")
}

func describe(v *ledger.Version) string {
	proposed := time.UnixMilli(v.Proposed).UTC().Format(time.RFC3339)
	return fmt.Sprintf("version %d (%s, proposed at %s: %s)", v.Version, v.State, proposed, v.Reason)
}
