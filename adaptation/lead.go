package adaptation

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"insitu/adaptation/status"
	"insitu/internal/config"
	"insitu/schemas/ledger"
)

// Run drives versions and adapts the plan, or stands by while another controller does, until ctx ends.
// A leader calls chore, unless that is nil, about once a second.
func (c *Controller) Run(ctx context.Context, chore func(context.Context)) error {
	err := c.run(ctx, chore)
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func (c *Controller) run(ctx context.Context, chore func(context.Context)) error {
	if chore != nil {
		chore(ctx) // there may be no version yet, and so no lead to take
	}
	l, err := c.awaitVersion(ctx, chore)
	if err != nil {
		return err
	}
	c.deployment.Log.Info("following the plans", "version", l.Live().Version, "control", l.Control)
	var attending sync.WaitGroup
	defer attending.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	attending.Go(func() { c.attend(ctx) })
	attending.Go(func() { c.keepIndex(ctx) })
	log := &journal{Logger: c.deployment.Log, ledger: l, movedAt: time.Now()}
	for err == nil {
		err = c.serve(ctx, c.Report().Control, log, chore)
	}
	return err
}

// serve stands for election at the control site, and leads if it is elected. It returns nil once that site is another.
func (c *Controller) serve(ctx context.Context, control string, log *journal, chore func(context.Context)) error {
	var elected atomic.Bool
	leave, err := c.stand(ctx, control, &elected)
	if err != nil {
		return err
	}
	defer leave()
	choredAt := time.Now()
	return c.followBy(ctx, c.deployment.FollowDigests, func(report *status.Report) (bool, error) {
		log.note(report)
		if report.Control != control {
			c.deployment.Log.Info("the control site has moved", "control", report.Control)
			return true, nil
		}
		leads, err := c.lead(ctx, report.Ledger, elected.Load())
		if !leads {
			return false, err
		}
		stepped, err := c.Drive(ctx)
		if stepped {
			return false, err
		}
		if chore != nil && time.Since(choredAt) >= time.Second {
			choredAt = time.Now()
			chore(ctx)
		}
		err = c.relieve(ctx, report)
		if err != nil && ctx.Err() == nil {
			c.deployment.Log.Warn("cannot resume a rule without loss", "cause", err)
		}
		if c.deployment.Config.Adapt == config.AutoAdapt {
			_, err = c.Adapt(ctx)
			if err != nil && ctx.Err() == nil {
				c.deployment.Log.Warn("cannot plan for the measured load", "cause", err)
			}
		}
		return false, nil
	})
}

func (c *Controller) awaitVersion(ctx context.Context, chore func(context.Context)) (*ledger.Ledger, error) {
	for chore != nil {
		l, err := c.ledger(ctx, c.deployment.FindLedger)
		if l != nil || err != nil {
			return l, err
		}
		select {
		case <-time.After(time.Second):
			chore(ctx)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return c.ledger(ctx, c.deployment.AwaitLedger)
}

// stand joins the group in which the member that gets the plans' one partition is elected.
func (c *Controller) stand(ctx context.Context, control string, elected *atomic.Bool) (leave func(), err error) {
	d := c.deployment
	lose := func(_ context.Context, _ *kgo.Client, taken map[string][]int32) {
		if len(taken) > 0 {
			elected.Store(false)
		}
	}
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	client, err := d.Cluster(control).NewClient(kgo.WithContext(life),
		kgo.ConsumerGroup(d.Names.Controllers()), kgo.ConsumeTopics(d.Names.Plans()), kgo.DisableAutoCommit(), kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()),
		kgo.SessionTimeout(d.Config.SessionTimeout), kgo.HeartbeatInterval(d.Config.SessionTimeout/10), kgo.RebalanceTimeout(2*d.Config.SessionTimeout),
		kgo.OnPartitionsRevoked(lose), kgo.OnPartitionsLost(lose),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, given map[string][]int32) {
			if len(given) > 0 {
				elected.Store(true)
			}
		}))
	if err != nil {
		end()
		return nil, err
	}
	client.PauseFetchTopics(d.Names.Plans())
	var polling sync.WaitGroup
	polling.Go(func() {
		for !client.PollFetches(life).IsClientClosed() && life.Err() == nil { // it only has errors to give
			time.Sleep(tick)
		}
	})
	return func() {
		defer time.AfterFunc(d.Config.SessionTimeout/2, end).Stop()
		client.Close()
		end()
		polling.Wait()
	}, nil
}

// lead takes the lead in the ledger once it is elected, which fences the leader before it.
func (c *Controller) lead(ctx context.Context, l *ledger.Ledger, elected bool) (leads bool, err error) {
	c.mu.Lock()
	leads = c.author != "" && c.author == l.Leader
	if leads {
		c.fencedAt = time.Time{}
	} else if c.author != "" && c.fencedAt.IsZero() {
		c.fencedAt = time.Now()
	}
	// One that was fenced may not know yet that it has lost the election. It will within a session.
	taking := elected && !leads && time.Since(c.fencedAt) > c.deployment.Config.SessionTimeout
	if taking {
		c.author = rand.Text()
		c.fencedAt = time.Time{}
	}
	c.mu.Unlock()
	if !taking {
		return leads && elected, nil
	}
	c.deployment.Log.Info("this controller leads; any other stands by")
	_, err = c.record(ctx, ledger.Entry{Step: ledger.Lead})
	return false, err
}
