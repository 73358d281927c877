package adaptation

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"

	"insitu/adaptation/cutover"
	"insitu/adaptation/status"
	"insitu/internal/analysis/rulediff"
	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/residency"
	"insitu/internal/lang"
	"insitu/optimizer"
	"insitu/optimizer/planning"
	"insitu/schemas/ledger"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// Rules is what Apply submits.
type Rules struct {
	Queries []diag.Source // with none, those of the live version
	Network diag.Source   // with no name, a full mesh
	// Sites, if set, are planned for instead of the configuration's.
	Sites    []string
	Shards   int    // zero is the configuration's
	Strategy string // empty lets the optimizer choose
	// Sample, if set, is events like those to come, on which the strategies are tried. It may be read more than once.
	Sample iter.Seq[event.Record]

	// Base is the version that the rules were edited from, or 0 for none. If it is nil, that is the live one.
	Base *int

	// residency is the configuration's policy, once its keys have been looked for.
	residency residency.Policy

	Warm  bool // fill the windows of changed rules from history
	Prune bool // allow rules and sites to be removed
	// MovesControl makes the configuration's control site that of the version, if it is another.
	MovesControl bool
	// MovesBack allows that to be a site which it has left, as an old copy of the configuration would say.
	MovesBack bool
	// Origin, if set, begins the version's reason.
	Origin string
}

// Outcome is what became of some rules.
type Outcome struct {
	*plan.Plan
	// Fresh is false if a version had them already, which Plan then is.
	Fresh bool
	// displaced is the starting version that has other rules than these, if these are live already.
	displaced *ledger.Version
}

// statusPatience bounds the wait for the sites' marks. An old one only makes the new version replay more.
const statusPatience = 2 * time.Second

// request asks for a first version if succession is nil.
func (c *Controller) request(rules Rules, control string, succession *planning.Succession) planning.Request {
	settings := c.deployment.Config
	r := planning.Request{
		// Every site and the console can read a plan, and adapters are run from a process's own file.
		Queries: lang.WithoutSecrets(rules.Queries),
		Network: rules.Network, Sites: rules.Sites, Shards: cmp.Or(rules.Shards, settings.Shards), Strategy: rules.Strategy,
		Sample: rules.Sample, Replayed: c.options.Replayed, Plugins: c.options.Plugins, Control: control,
		Timezone: settings.Timezone, Types: settings.Types(), Brokers: settings.Brokers(),
		CommitInterval: settings.CommitInterval, MarkInterval: settings.MarkInterval, Retention: settings.Retention,
		CorrectWithin: settings.Correctable(), Residency: rules.residency, Consumers: settings.ConsumerSites(),
	}
	if r.Sites == nil {
		r.Sites = settings.SiteNames()
	}
	if succession != nil {
		r.Succession = succession
		r.Succession.Warm = rules.Warm
		r.Succession.DrainLimit = settings.DrainLimit.Milliseconds()
	}
	return r
}

// First plans the rules as a first version, without touching the deployment.
func (c *Controller) First(rules Rules) (*plan.Plan, error) {
	if rules.Queries == nil {
		return nil, errors.New("no query: the deployment has no rules yet, so name a file of them with -q")
	}
	err := c.readPolicy(&rules, nil)
	if err != nil {
		return nil, err
	}
	p, err := optimizer.Plan(c.request(rules, c.deployment.Config.Control, nil))
	if err != nil {
		return nil, err
	}
	p.Reason = rules.reason("the first rules")
	return p, c.deployment.CheckSites(p)
}

func (r *Rules) reason(changes ...string) string {
	return strings.TrimPrefix(r.Origin+": "+strings.Join(changes, "; "), ": ")
}

// Draft plans the rules as Apply would, and changes nothing.
func (c *Controller) Draft(ctx context.Context, rules Rules) (Outcome, error) {
	l, err := c.Versions(ctx)
	if err != nil {
		return Outcome{}, err
	}
	rules.pinBase(l)
	if l.Live() == nil {
		if *rules.Base != 0 {
			return Outcome{}, fmt.Errorf("there is no version %d to begin from: the deployment has no rules yet", *rules.Base)
		}
		p, err := c.First(rules)
		return Outcome{Plan: p, Fresh: true}, err
	}
	if !c.options.Local {
		patience, cancel := context.WithTimeout(ctx, statusPatience)
		defer cancel()
		c.readStatuses(patience, c.board.Sites())
	}
	return c.successor(rules, c.Report())
}

// Versions returns the deployment's versions as they are now. There may be none.
func (c *Controller) Versions(ctx context.Context) (*ledger.Ledger, error) {
	l, err := c.ledger(ctx, c.deployment.FindLedger)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnknown, err)
	}
	return cmp.Or(l, &ledger.Ledger{}), nil
}

// pinBase makes rules that name no base begin from the live version.
func (r *Rules) pinBase(l *ledger.Ledger) {
	switch {
	case r.Base != nil:
	case l.Live() == nil:
		r.Base = new(0)
	default:
		r.Base = new(l.Live().Version)
	}
}

// ErrUnknown is wrapped by the error of a deployment whose plans cannot be read.
var ErrUnknown = errors.New("cannot tell whether the deployment has a plan")

func unfinishedDrop(lost []string) error {
	return fmt.Errorf("the drop of a site has not been finished: run insitu drop %s --yes again", strings.Join(lost, " "))
}

func (c *Controller) successor(rules Rules, report *status.Report) (Outcome, error) {
	l := report.Ledger
	if len(l.Unrecovered()) > 0 {
		return Outcome{}, unfinishedDrop(l.Unrecovered())
	}
	if rules.Queries == nil {
		rules.Queries = Standing(l, *rules.Base).Sources()
	}
	control, err := c.nextControl(rules, l)
	if err != nil {
		return Outcome{}, err
	}
	live := l.Live()
	err = c.readPolicy(&rules, live.Plan)
	if err != nil {
		return Outcome{}, err
	}
	r := c.request(rules, control, cutover.Succession(report))
	// A change of rules alone does not undo what measurements have moved.
	r.Succession.Rates = live.Rates
	if rules.Network.Text != string(live.Network.Text) {
		r.Succession.Rates = plan.AppliedRates
	}
	r.Succession.Stay = r.Succession.Rates == plan.MeasuredRates
	p, err := optimizer.Plan(r)
	if err != nil {
		return Outcome{}, err
	}
	err = checkBase(l, *rules.Base, p)
	if err != nil {
		return Outcome{}, err
	}
	for _, v := range []*ledger.Version{live, l.Pending()} {
		asksTheSame := v != nil && differences(v.Plan, p) == nil && gain(l, v.Plan, p) == ""
		if asksTheSame && (rules.Sample == nil || optimizer.SamePlacement(v.Plan, p)) {
			same := *v.Plan
			same.Fates = p.Fates
			outcome := Outcome{Plan: &same}
			if v == live {
				outcome.displaced = l.Pending()
			}
			return outcome, nil
		}
	}
	changes := differences(live.Plan, p)
	if changes == nil {
		changes = []string{cmp.Or(gain(l, live.Plan, p), "planned on a sample")}
	}
	p.Reason = rules.reason(changes...)
	return Outcome{Plan: p, Fresh: true}, c.deployment.CheckSites(p)
}

// gain says what a plan can do that an earlier one, which was asked for alike, cannot; or nothing.
func gain(l *ledger.Ledger, old, p *plan.Plan) string {
	switch {
	case l.WriteFormat() >= wire.LoadsFormat && !old.TakesLoads() && p.TakesLoads():
		return "planned to take loads"
	case p.CorrectWithin > old.CorrectWithin:
		return fmt.Sprintf("planned to correct within %s", time.Duration(p.CorrectWithin)*time.Millisecond)
	}
	return ""
}

// nextControl returns the control site of the version that the rules make.
func (c *Controller) nextControl(rules Rules, l *ledger.Ledger) (string, error) {
	current := l.Live().Control
	wanted := c.deployment.Config.Control
	if wanted == "" || wanted == current || !rules.MovesControl || l.Lost.Has(wanted) {
		return current, nil
	}
	if slices.Contains(l.Controls, wanted) && !rules.MovesBack {
		return "", fmt.Errorf("the configuration's control is %s, but the control site has moved from there to %s: "+
			"bring the configuration up to date, or move the detections back with --move-back", wanted, current)
	}
	return wanted, nil
}

// ErrPrune is wrapped by the error of a change that removes something without leave to.
var ErrPrune = errors.New("nothing was changed; if that is meant, give --prune")

// Removals returns an error if a new plan removes a statement or a site.
func (o Outcome) Removals() error {
	var gone []string
	for _, fate := range o.Fates {
		if fate.Fate == string(rulediff.Removed) {
			gone = append(gone, fate.Name)
		}
	}
	for _, site := range o.Sites {
		if site.Leaves {
			gone = append(gone, "site "+site.Name)
		}
	}
	if !o.Fresh || gone == nil {
		return nil
	}
	return fmt.Errorf("this would remove %s: %w", strings.Join(gone, ", "), ErrPrune)
}

// Apply proposes the rules as the next version, in place of any that is still starting. A first version is live at once.
// It refuses with ErrStale if that would undo a change made since their base.
func (c *Controller) Apply(ctx context.Context, rules Rules) (Outcome, error) {
	l, err := c.Versions(ctx)
	if err != nil {
		return Outcome{}, err
	}
	// The ledger takes a proposal only if no other has come since it was drafted. So each try
	// checks the base against all that is before it, and the base must stay that of the first.
	rules.pinBase(l)
	const tries = 5
	for range tries {
		outcome, err := c.Draft(ctx, rules)
		if err == nil && !rules.Prune {
			err = outcome.Removals()
		}
		if err != nil {
			return outcome, err
		}
		if !outcome.Fresh {
			return outcome, c.withdraw(ctx, outcome)
		}
		err = c.Submit(ctx, outcome.Plan)
		if errors.Is(err, wire.ErrUpgrade) {
			err = cmp.Or(c.finishUpgrade(ctx), errOvertaken) // it is drafted again
		}
		if !errors.Is(err, errOvertaken) {
			return outcome, err
		}
		_, err = c.follower().Await(ctx, func(l *ledger.Ledger) bool { return l.Pending() == nil || l.Pending().State != ledger.Holding })
		if err != nil {
			return Outcome{}, fmt.Errorf("another version is in the middle of its cutover: %w", err)
		}
	}
	return Outcome{}, errOvertaken
}

var errOvertaken = errors.New("another version was proposed at the same time, or another controller has taken the lead")

// Submit proposes a plan.
func (c *Controller) Submit(ctx context.Context, p *plan.Plan) error {
	if p.Base == 0 || p.Control != c.Report().Control {
		err := c.deployment.CreateControl(ctx, p.Control)
		if err != nil {
			return err
		}
	}
	c.followAt(p.Control)
	proposal := ledger.Proposal(p)
	l, err := c.record(ctx, proposal)
	if err != nil {
		return err
	}
	v := l.Version(p.Version)
	if v == nil || !bytes.Equal(v.Encode(), proposal.Plan) {
		return errOvertaken
	}
	c.createInputs(ctx, p)
	return nil
}

// withdraw aborts a version that is starting, if the live one's rules have been applied again.
func (c *Controller) withdraw(ctx context.Context, outcome Outcome) error {
	pending := outcome.displaced
	if pending == nil {
		return nil
	}
	why := fmt.Sprintf("the rules of version %d were applied again", outcome.Version)
	l, err := c.record(ctx, ledger.Entry{Step: ledger.Abort, Version: pending.Version, Reason: why})
	if err == nil && l.Version(pending.Version).Committed() {
		return fmt.Errorf("version %d has taken over meanwhile: apply these rules again", pending.Version)
	}
	return err
}

// Rollback returns the rules, network and shard count of an earlier version, to be applied again.
func (c *Controller) Rollback(ctx context.Context, version int) (Rules, error) {
	l, err := c.Versions(ctx)
	switch {
	case err != nil:
		return Rules{}, err
	case l.Version(version) == nil:
		return Rules{}, fmt.Errorf("deployment %s has no version %d; insitu versions lists them", c.deployment.Config.Name, version)
	}
	rules := rulesOf(l.Version(version).Plan)
	rules.Prune = true
	rules.Origin = fmt.Sprintf("rollback to version %d", version)
	rules.pinBase(l)
	return rules, nil
}

// createInputs lets clients write before a site first runs. A site that is away makes its topics itself.
func (c *Controller) createInputs(ctx context.Context, p *plan.Plan) {
	const patience = 5 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var creating sync.WaitGroup
	for _, site := range p.Sites {
		if p.Base > 0 && site.Since != plan.AtCutover {
			continue
		}
		creating.Go(func() {
			err := c.deployment.CreateSite(ctx, site.Name)
			if err != nil {
				c.deployment.Log.Warn("a site's topics will be created when it starts", "of", site.Name, "cause", err)
			}
		})
	}
	creating.Wait()
}
