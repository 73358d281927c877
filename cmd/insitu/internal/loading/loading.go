// Package loading writes a load to a site of a deployment, and sees it through.
//
// All parts of a load have one event time, which must not be late when the last arrives. So the time is chosen
// ahead of the site's mark. If it turns out too near, the parts never add up, and the load is written again.
package loading

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"insitu/internal/analysis/lineage"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/config"
	"insitu/internal/format/eventjson"
	"insitu/internal/run/load"
	"insitu/schemas/ledger"
	"insitu/schemas/wire"
	"insitu/topics/client"
)

const (
	// attempts is how often a load is written before it is given up as late.
	attempts = 3
	// The first attempt allows leastLead, and the time that its bytes take at assumedRate a second.
	leastLead   = 500 * time.Millisecond
	assumedRate = 8 << 20
)

// ErrUnconfirmed is wrapped by the error of a load that has been written whole, and may still take effect.
var ErrUnconfirmed = errors.New("the load is written, but not yet in force")

// Target is a store of a deployment's live rules, and the site through which it is loaded.
type Target struct {
	Program *ir.Program
	Store   *ir.Store
	Site    string

	deployment *client.Deployment
	plugins    *ir.Plugins
	cutover    int64 // of the live version
}

// Find returns the target for a store's name. With no site, it takes the control site if it can, and otherwise another.
func Find(ctx context.Context, d *client.Deployment, plugins *ir.Plugins, name, site string) (*Target, error) {
	l, err := d.FindLedger(ctx)
	if err != nil {
		return nil, err
	}
	if l == nil {
		return nil, errors.New("no rules have been applied: run insitu apply first")
	}
	live := l.Live()
	bound, err := live.Bind(plugins)
	if err != nil {
		return nil, err
	}
	t := &Target{Program: bound.Program, deployment: d, plugins: plugins, cutover: live.Cutover}
	t.Store, err = load.Find(bound.Program, name)
	if err != nil {
		return nil, err
	}
	err = wire.CheckFormat("a load", wire.LoadsFormat, l.WriteFormat())
	if err != nil {
		return nil, err
	}
	site, err = t.checkResidency(site)
	if err != nil {
		return nil, err
	}
	t.Site, err = t.chooseSite(l, site)
	return t, err
}

// checkResidency returns the site that is asked for. Rows that may have to stay go to none by default.
func (t *Target) checkResidency(asked string) (string, error) {
	policy := t.deployment.Policy()
	if policy.IsEmpty() {
		return asked, nil
	}
	l := lineage.Of(t.Program)
	asked = cmp.Or(asked, t.deployment.Here())
	for slot := range t.Store.Schema.Fields {
		for _, stay := range policy.Stays {
			if asked == "" && l.Field(t.Store.Schema, slot).Meets(l.Named(stay.Field)) {
				return "", fmt.Errorf("%s, and %s can hold such values: say with --site where these rows belong", &stay, t.Store.Name)
			}
		}
	}
	return asked, l.CheckLoad(t.Store, policy)
}

func (t *Target) chooseSite(l *ledger.Ledger, asked string) (string, error) {
	live := l.Live()
	loaders := live.Loaders(t.Store.Load.Name)
	if loaders == nil {
		return "", fmt.Errorf("version %d was planned by a release that had no loads: run insitu apply --wait with the same rules, and load again", live.Version)
	}
	loaders = slices.DeleteFunc(loaders, func(site string) bool { return live.Site(site).Leaves || l.Lost.Has(site) })
	usable := slices.DeleteFunc(slices.Clone(loaders), func(site string) bool {
		return t.deployment.CheckSite(site) != nil || !t.deployment.Config.Sites[site].HasOwnInput()
	})
	switch {
	case len(usable) == 0:
		return "", fmt.Errorf("a load of %s must enter at %s, which has only topics that insitu may not write: give it own_input: true, and restart it",
			t.Store.Name, strings.Join(loaders, " or "))
	case slices.Contains(usable, asked):
		return asked, nil
	case asked != "":
		return "", fmt.Errorf("site %s has no input of its own from which the rules of %s get events: give --site %s",
			asked, t.Store.Name, strings.Join(usable, " or "))
	case slices.Contains(usable, l.Control):
		return l.Control, nil
	}
	return usable[0], nil
}

// Options are the settings of Write.
type Options struct {
	At       *int64        // the load's time; nil chooses one
	Patience time.Duration // for each thing that is awaited
	Note     func(message string)
}

// Outcome is what has become of a load that the site has accepted.
type Outcome struct {
	Time int64
	// InForce is false if the load waits for an event clock, which only further input moves.
	InForce bool
}

// An attempt is one writing of a load.
type attempt struct {
	*Target
	Options
	id      string
	time    int64
	letters int64 // the end of the site's dead letters before it
}

// Write returns once the rows are in force or, under an event clock, once they can no longer be late.
func (t *Target) Write(ctx context.Context, l *load.Load, options Options) (Outcome, error) {
	lead := leastLead + time.Duration(l.Bytes)*time.Second/assumedRate
	for tried := 1; ; tried++ {
		a := &attempt{Target: t, Options: options, id: rand.Text()}
		began := time.Now()
		err := a.hand(ctx, l, lead)
		switch {
		case err == nil && t.deployment.Config.Clock == config.WallClock:
			return Outcome{a.time, true}, a.awaitForce(ctx)
		case !errors.Is(err, errLate):
			return Outcome{Time: a.time}, err
		case tried == attempts || options.At != nil:
			return Outcome{}, fmt.Errorf("nothing was changed: %w; give --at with a time that is further ahead", err)
		}
		options.Note(err.Error() + ", so it is written again")
		lead = 2 * max(lead, time.Since(began))
	}
}

// hand writes the load, and returns once the site has read it.
func (a *attempt) hand(ctx context.Context, l *load.Load, lead time.Duration) error {
	producer, err := a.prepare(ctx, lead)
	if err != nil {
		return fmt.Errorf("nothing was written: %w", err)
	}
	defer producer.Close()
	for record := range l.Records(a.id, a.time) {
		err = a.patiently(ctx, func(ctx context.Context) error { return producer.WriteNow(ctx, record) })
		if err != nil {
			return fmt.Errorf("the load was cut short, which changes nothing unless its last part has arrived: %w", err)
		}
	}
	return a.patiently(ctx, func(ctx context.Context) error {
		_, err := a.deployment.AwaitRead(ctx, a.Site)
		if err != nil {
			return a.unconfirmed(err)
		}
		return a.checkLetters(ctx)
	})
}

// prepare chooses the time.
func (a *attempt) prepare(ctx context.Context, lead time.Duration) (*client.Producer, error) {
	ctx, cancel := context.WithTimeout(ctx, a.Patience)
	defer cancel()
	d := a.deployment
	producer, err := d.NewProducer(ctx, a.Site)
	if err != nil {
		return nil, err
	}
	state, err := d.AwaitRead(ctx, a.Site)
	if err == nil {
		a.letters, err = d.DeadEnd(ctx, a.Site)
	}
	if err == nil {
		a.time, err = a.chooseTime(state, lead)
	}
	if err == nil && a.time == ir.BeforeStart && a.Store.Expires() {
		err = fmt.Errorf("time has not started, and %s has a time window: give --at with the time from which its rows are to age", a.Store.Name)
	}
	if err != nil {
		producer.Close()
		return nil, err
	}
	return producer, nil
}

func (a *attempt) chooseTime(state *wire.SequencerState, lead time.Duration) (int64, error) {
	earliest := max(state.Mark, a.cutover, ir.BeforeStart)
	c := a.deployment.Config
	switch {
	case a.At != nil && *a.At < earliest:
		return 0, fmt.Errorf("--at is %s, but the earliest that site %s can still take is %s", eventjson.FormatTime(*a.At), a.Site, eventjson.FormatTime(earliest))
	case a.At != nil:
		return *a.At, nil
	case c.Clock == config.WallClock:
		return max(time.Now().UnixMilli(), earliest) + lead.Milliseconds(), nil
	}
	after := max(earliest, state.Clock) // all that the site has been given
	for _, p := range state.Partitions {
		after = max(after, p.Previous+1)
	}
	return min(after, event.MaxTime), nil
}

func (a *attempt) patiently(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, a.Patience)
	defer cancel()
	return do(ctx)
}

func (a *attempt) unconfirmed(cause error) error {
	return fmt.Errorf("%w: %w; it takes effect %s unless the site rejects it, which insitu tail --dead would show", ErrUnconfirmed, cause, When(a.time))
}

// When says, for a person, at which time a load takes effect.
func When(time int64) string {
	if time == ir.BeforeStart {
		return "before the first event"
	}
	return "at " + eventjson.FormatTime(time)
}
