// Package explain answers `why` for a deployment, from its sites' logs. It writes nothing to Kafka.
package explain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"insitu/cmd/insitu/internal/query"
	"insitu/cmd/insitu/internal/replay"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/format/eventjson"
	"insitu/internal/memory"
	"insitu/internal/run"
	"insitu/internal/why"
	"insitu/schemas/ledger"
	"insitu/schemas/plan"
	"insitu/topics/client"
)

// ErrNotFound says that there is no such detection or rule.
var ErrNotFound = errors.New("not found")

type notFound struct{ error }

func (notFound) Is(target error) bool { return target == ErrNotFound }

// Explainer has what each question needs. All is required, but Plugins.
type Explainer struct {
	Deployment *client.Deployment
	Plugins    *ir.Plugins
	Timeout    time.Duration // of each exchange with the brokers
	Progress   func(done, total int64)
}

// A past is a deployment's versions and logs, as they were when a question came.
type past struct {
	*Explainer
	ledger *ledger.Ledger
	replay.Extent
	sites  []string // whose logs may be read here
	closed []error  // why each other may not
}

func (p *past) open(ctx context.Context, from, to int64) (*replay.Replay, error) {
	return replay.Open(ctx, p.Deployment, replay.Options{Sites: p.sites, From: from, To: to, Timeout: p.Timeout, Note: func(string) {}, Progress: p.Progress})
}

func (e *Explainer) past(ctx context.Context) (*past, error) {
	bounded, cancel := context.WithTimeout(ctx, e.Timeout)
	defer cancel()
	l, err := e.Deployment.FindLedger(bounded)
	if err != nil {
		return nil, err
	}
	if l == nil {
		return nil, notFound{fmt.Errorf("deployment %q has no rules yet", e.Deployment.Config.Name)}
	}
	p := &past{Explainer: e, ledger: l}
	if p.sites, p.closed, err = e.Deployment.SitesThatPass(e.Deployment.CheckLog); err != nil {
		return nil, err
	}
	logs, err := p.open(ctx, event.MinTime, event.MaxTime)
	if err != nil {
		return nil, err
	}
	p.Extent = logs.Extent()
	return p, nil
}

// history has a version's rules, and the events before a time. Of the late ones it has those that were logged soon enough after a replay's end.
func (p *past) history(v *ledger.Version, before int64, soon time.Duration) (*why.History, error) {
	bound, err := v.Bind(p.Plugins)
	if err != nil {
		return nil, err
	}
	h := &why.History{Program: bound.Program, Start: max(p.Start, p.Kept), StateLimit: p.Deployment.Config.StateLimit, Memory: memory.ForRun()}
	h.Births = make([]int64, len(h.Program.Units))
	for _, s := range v.Statements {
		h.Births[s.Unit] = plan.Resolve(s.Born, v.Cutover)
	}
	if h.Spans, err = p.spans(v); err != nil {
		return nil, err
	}
	h.Read = func(ctx context.Context, from, to int64, visit run.Visitor) error {
		logs, err := p.open(ctx, from, min(to+1, before))
		if err != nil {
			return err
		}
		return logs.Scan(ctx, h.Program, soon, visit)
	}
	h.Present = func(ctx context.Context, unit *ir.Unit) [][]byte { return p.present(ctx, h.Program, unit) }
	return h, nil
}

// spans returns, by rank, what each statement of a version was filled with in the version that began its state.
func (p *past) spans(v *ledger.Version) ([]int64, error) {
	spans := make([]int64, len(v.Statements))
	for _, earlier := range p.committed(v.Cutover) {
		var own []int64
		for rank, s := range earlier.Statements {
			if s.Born != plan.AtCutover || s.From == plan.AtCutover {
				continue
			}
			heir := slices.IndexFunc(v.Statements, func(other plan.Statement) bool { return isSameRule(other, s) })
			if heir < 0 || plan.Resolve(v.Statements[heir].Born, v.Cutover) != earlier.Cutover {
				continue
			}
			if own == nil {
				bound, err := earlier.Bind(p.Plugins)
				if err != nil {
					return nil, err
				}
				own = bound.Spans()
			}
			spans[heir] = own[rank]
		}
	}
	return spans, nil
}

// present returns nil if the state cannot be had, since the logs may do without it.
func (p *past) present(ctx context.Context, program *ir.Program, unit *ir.Unit) [][]byte {
	live, err := p.ledger.Live().Bind(p.Plugins)
	var parcels [][]byte
	if err == nil {
		parcels, err = query.Inherit(ctx, p.Deployment, live, p.Plugins, program, unit)
	}
	if err != nil {
		p.Deployment.Log.Warn("the present rows cannot be read, so they are sought in the logs", "cause", err)
	}
	return parcels
}

// committed returns the versions that have been in force by a time, newest first.
func (p *past) committed(time int64) (versions []*ledger.Version) {
	for i := range slices.Backward(p.ledger.Versions) {
		if v := &p.ledger.Versions[i]; v.Committed() && v.Cutover <= time {
			versions = append(versions, v)
		}
	}
	return versions
}

// Detection explains the one with an id. For a withdrawal, that is the detection which it withdraws.
func (e *Explainer) Detection(ctx context.Context, id string) (*why.Explanation, error) {
	p, err := e.past(ctx)
	if err != nil {
		return nil, err
	}
	found, err := e.Deployment.FindDetection(ctx, id)
	if err != nil {
		return nil, err
	}
	if found == nil {
		return nil, notFound{fmt.Errorf("no detection that is retained has the @id %q", id)}
	}
	record := found.JSON
	if found.Withdrawn != nil {
		record = found.Withdrawn
	}
	x, err := p.explain(ctx, record, found.Time)
	if err == nil && (found.Withdrawn != nil || found.IsWithdrawn) {
		x.Notes = append(x.Notes, "this detection has been withdrawn, since a late event has changed it")
	}
	return x, err
}

// usualDelay is how long after a detection the late events are first looked for. To find all, the log must be read much further.
const usualDelay = 20 * time.Second

// explain tries the late events that have come soon after the detection, then all, and then none that may have withdrawn it.
func (p *past) explain(ctx context.Context, record []byte, at int64) (*why.Explanation, error) {
	for _, soon := range []time.Duration{usualDelay, p.Deployment.Config.Correctable(), 0} {
		for _, v := range p.authors(at) {
			h, err := p.history(v, event.MaxTime, soon)
			if err != nil {
				return nil, err
			}
			x, err := h.Explain(ctx, record)
			if errors.Is(err, why.ErrNotGiven) {
				continue
			}
			if err != nil {
				return nil, err
			}
			x.Version = v.Version
			p.noteRetention(x)
			p.noteClosed(x)
			return x, nil
		}
	}
	return nil, p.excuse(at)
}

// authors returns the version that was in force at a time, and those with other rules that were still finishing.
func (p *past) authors(at int64) (authors []*ledger.Version) {
	for i, v := range p.committed(at) {
		wasDraining := v.State == ledger.Draining || v.Drained >= at
		if i == 0 || wasDraining && !slices.EqualFunc(v.Statements, authors[0].Statements, isSameRule) {
			authors = append(authors, v)
		}
	}
	return authors
}

func isSameRule(a, b plan.Statement) bool { return a.Identity == b.Identity }

func (p *past) noteRetention(x *why.Explanation) {
	if x.IsFromStart && p.Kept != event.NoMark {
		x.Notes = append(x.Notes, "retention has taken the events before "+eventjson.FormatTime(p.Kept)+", so what the rule had kept of those is missing here")
	}
}

// excuse says why the logs do not give a detection again.
func (p *past) excuse(at int64) error {
	if p.closed != nil {
		return p.closed[0]
	}
	var causes []string
	if p.Kept != event.NoMark {
		causes = append(causes, "retention has taken the events before "+eventjson.FormatTime(p.Kept))
	}
	if len(p.committed(at)) > 1 {
		causes = append(causes, "earlier rules may have left state that these do not build")
	}
	causes = append(causes, "late events may have changed it more than once", "a site may have been lost")
	return fmt.Errorf("the logs do not give this detection again: %s", strings.Join(causes, "; or "))
}
