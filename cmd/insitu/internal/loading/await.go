package loading

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"insitu/internal/run/load"
	"insitu/schemas/ledger"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
	"insitu/topics/client"
)

var errLate = errors.New("the site's time passed the load's before all of it had arrived")

// checkLetters returns why the site has rejected a part of the load, if it has.
func (a *attempt) checkLetters(ctx context.Context) error {
	var reason string
	err := a.deployment.ReadDeadFrom(ctx, a.Site, a.letters, func(record []byte) error {
		if reason != "" || !bytes.Contains(record, []byte(a.id)) {
			return nil
		}
		letter, err := wire.DecodeLetter(record)
		if err == nil {
			reason = letter.Reason
		}
		return err
	})
	switch {
	case err != nil:
		return a.unconfirmed(err)
	case strings.HasPrefix(reason, "late:"):
		return errLate
	case reason != "":
		return fmt.Errorf("nothing was changed: site %s has rejected the load: %s", a.Site, reason)
	}
	return nil
}

// awaitForce returns once the tasks that keep the store have passed the load's time.
func (a *attempt) awaitForce(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, max(0, time.Until(time.UnixMilli(a.time)))+a.deployment.Config.UsualLateness()+a.Patience)
	defer cancel()
	passed := 0 // the version whose tasks have
	waiting := errors.New("the plans cannot be read")
	for {
		l, err := a.deployment.FindLedger(ctx)
		if err != nil || l == nil || ctx.Err() != nil {
			return a.unconfirmed(waiting)
		}
		v := inForce(l, a.time)
		keepers, err := a.keepers(v)
		if err != nil {
			return err
		}
		if v.Version == passed || v.State == ledger.Retired {
			return a.checkLetters(ctx)
		}
		err = a.awaitKeepers(ctx, keepers)
		behind, isBehind := errors.AsType[*behindError](err)
		switch {
		case isBehind:
			waiting = behind
		case err != nil:
			return err
		default:
			passed = v.Version
		}
	}
}

// inForce returns the version that gets the events of a time, as far as is known.
func inForce(l *ledger.Ledger, time int64) *ledger.Version {
	v := l.Live()
	for v.Cutover > time && v.Base != 0 {
		v = l.Version(v.Base)
	}
	return v
}

// A keeper is a task that has the store.
type keeper struct {
	site, name    string
	version, unit int
}

func (a *attempt) keepers(v *ledger.Version) (keepers []keeper, _ error) {
	bound, err := v.Bind(a.plugins)
	if err != nil {
		return nil, err
	}
	store, err := load.Find(bound.Program, a.Store.Name)
	if err != nil {
		return nil, fmt.Errorf("nothing was loaded, since version %d has taken over: %w", v.Version, err)
	}
	_, unit := bound.Program.LoadedBy(store.Load)
	for _, task := range v.TasksOf(unit) {
		keepers = append(keepers, keeperOf(v.Plan, task, unit.ID))
	}
	return keepers, nil
}

func keeperOf(p *plan.Plan, task plan.Task, unit int) keeper {
	return keeper{site: p.Fragments[task.Fragment].Site, name: p.TaskName(task), version: p.Version, unit: unit}
}

// A behindError says what a keeper is waiting for.
type behindError struct {
	keeper
	waiting string
}

func (e *behindError) Error() string {
	if e.waiting == "" {
		return fmt.Sprintf("%s/%s has not reached its time, and insitu status says why", e.site, e.name)
	}
	return fmt.Sprintf("%s/%s waits for %s", e.site, e.name, e.waiting)
}

// awaitKeepers gives up after a few statuses, since another version may have taken over.
func (a *attempt) awaitKeepers(ctx context.Context, keepers []keeper) error {
	for _, k := range keepers {
		err := a.awaitKeeper(ctx, k)
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *attempt) awaitKeeper(ctx context.Context, k keeper) error {
	ctx, cancel := context.WithTimeout(ctx, 2*client.StatusInterval)
	defer cancel()
	var last wire.TaskStatus
	settled := func() bool { return last.Name != "" && last.Mark > a.time || k.stopBy(&last, a.time) != nil }
	err := a.deployment.FollowNewStatuses(ctx, k.site, func(status *wire.Status) {
		i := slices.IndexFunc(status.Tasks, func(task wire.TaskStatus) bool { return task.Name == k.name && task.Version == k.version })
		if i >= 0 && !settled() {
			last = status.Tasks[i]
		}
		if settled() {
			cancel()
		}
	})
	stop := k.stopBy(&last, a.time)
	switch {
	case stop != nil:
		return fmt.Errorf("the load is not in force, since the rules of %s have stopped: %s; see insitu resume", a.Store.Name, stop.Cause)
	case settled():
		return nil
	case ctx.Err() == nil:
		return a.unconfirmed(err)
	}
	return &behindError{k, last.Waiting}
}

// stopBy returns the stop of the keeper's unit, if that has not got past a time.
func (k keeper) stopBy(status *wire.TaskStatus, time int64) *wire.Stop {
	for i, stop := range status.Stops {
		if stop.Unit == k.unit && stop.Mark <= time {
			return &status.Stops[i]
		}
	}
	return nil
}
