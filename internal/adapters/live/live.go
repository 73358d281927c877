// Package live runs a site's producers and consumers beside a deployment.
//
// Of a site's processes, one at a time runs each adapter. It keeps its position in
// a topic, in the transactions that hold what it writes, so any other can go on from there.
package live

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"insitu/internal/config"
	"insitu/internal/deployment"
	"insitu/internal/intake"
	"insitu/internal/ir"
	"insitu/internal/kafka"
	"insitu/internal/part"
)

// The pause between attempts doubles from the first of these to the second.
const firstRetry, slowestRetry = 100 * time.Millisecond, 15 * time.Second

// Set is the adapters of one site.
type Set struct {
	deployment *deployment.Deployment
	site       string
	names      []string
	runs       []func(context.Context) error
}

// An adapter is what producers and consumers have in common.
type adapter struct {
	*config.Adapter
	deployment *deployment.Deployment
	site       string
	log        *slog.Logger
}

// New checks a site's configured adapters, and those of a program unless that is nil. A site's first part has them all.
func New(d *deployment.Deployment, site string, program *ir.Program) (*Set, error) {
	s := &Set{deployment: d, site: site}
	if part.Index(site) > 0 && program != nil {
		return nil, fmt.Errorf("adapters run in a site's first part, %s", part.Site(site))
	} else if part.Index(site) > 0 {
		return s, nil
	}
	var problems []error
	for _, settings := range d.Config.Sites[site].Producers {
		converter, err := intake.New(settings.Records, d.Config.Zone(), nil)
		if err == nil {
			err = s.addProducer(&settings, converter.Live)
		}
		problems = append(problems, s.problem(settings.Name, err))
	}
	for _, settings := range d.Config.Sites[site].Consumers {
		problems = append(problems, s.problem(settings.Name, s.addConsumer(&settings, ofTypes(settings.Statements))))
	}
	if program != nil {
		problems = append(problems, s.addProtons(program))
	}
	return s, errors.Join(problems...)
}

func (s *Set) problem(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("adapter %s of site %s: %w", name, s.site, err)
}

func (s *Set) newAdapter(settings *config.Adapter) (*adapter, error) {
	if slices.Contains(s.names, settings.Name) {
		return nil, fmt.Errorf("another adapter of the site is called %s too", settings.Name)
	}
	s.names = append(s.names, settings.Name)
	return &adapter{settings, s.deployment, s.site, s.deployment.Log.With("adapter", settings.Name)}, nil
}

// Run works until ctx ends. An adapter that fails says so in the log and tries again, and holds up nothing else.
func (s *Set) Run(ctx context.Context) error {
	group, running := errgroup.WithContext(ctx)
	for _, run := range s.runs {
		group.Go(func() error { return run(running) })
	}
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

// lead runs work, from the stored position, for as long as this process is the one to.
func (a *adapter) lead(ctx context.Context, work func(context.Context, *store) error) error {
	d := a.deployment
	if err := errors.Join(d.CreateSite(ctx, a.site), d.CreateAdapter(ctx, a.site, a.Name)); err != nil {
		return err
	}
	name := d.Names.Adapter(a.site, a.Name)
	return d.Cluster(a.site).Lead(ctx, name, name, d.Config.SessionTimeout, func(ctx context.Context) {
		a.log.Info("this process runs the adapter", "kind", a.Kind)
		// If a new leader fenced this one, the group says so within the pause, and this one does not fence it back.
		_ = a.retry(ctx, d.Config.SessionTimeout/5, func() error { // it ends only with ctx
			own, err := a.openStore(ctx)
			if err != nil {
				return err
			}
			defer own.close()
			return work(ctx, own)
		})
	})
}

// retry calls attempt until it succeeds. Its error is that of ctx.
func (a *adapter) retry(ctx context.Context, pause time.Duration, attempt func() error) error {
	const warnInterval = 10 * time.Second
	var warnedAt time.Time
	for ; ; pause = min(2*pause, slowestRetry) {
		err := attempt()
		if err == nil && !warnedAt.IsZero() {
			a.log.Info("the adapter works again")
		}
		if err == nil {
			return nil
		}
		if ctx.Err() == nil && time.Since(warnedAt) >= warnInterval {
			warnedAt = time.Now()
			a.log.Warn("the adapter has failed; retrying", "cause", err)
		}
		wait := pause
		if asked, ok := errors.AsType[busyError](err); ok {
			wait = max(wait, asked.pause)
		}
		if !kafka.Sleep(ctx, wait) {
			return ctx.Err()
		}
	}
}
