package host

import (
	"context"
	"sync"

	"insitu/processor/internal/task"
	"insitu/schemas/wire"
)

// listeners follows each other site's asks once for the whole process, for as long as any task wants them.
type listeners struct {
	mu     sync.Mutex
	bySite map[string]*listener
}

type listener struct {
	users int
	stop  context.CancelFunc
}

// Demand implements task.Host.
func (k *Kafka) Demand() *task.Demand { return &k.demand }

// Ask implements task.Host.
func (k *Kafka) Ask(ctx context.Context, site string, ask wire.Ask) {
	k.errands.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, k.deployment.Config.SessionTimeout)
		defer cancel()
		_ = k.deployment.WriteAsk(ctx, k.Site, site, &ask) // the task asks again
	})
}

// Listen implements task.Host.
func (k *Kafka) Listen(ctx context.Context, site string) {
	k.listeners.mu.Lock()
	defer k.listeners.mu.Unlock()
	l := k.listeners.bySite[site]
	if l == nil {
		l = k.startListener(site)
		k.listeners.bySite[site] = l
	}
	l.users++
	context.AfterFunc(ctx, func() { k.listeners.leave(site) })
}

func (k *Kafka) startListener(site string) *listener {
	ctx, stop := context.WithCancel(context.Background())
	k.errands.Go(func() {
		err := k.deployment.FollowAsks(ctx, site, k.Site, func(ask *wire.Ask) { k.demand.Hear(site, *ask) })
		if ctx.Err() == nil {
			k.deployment.Log.Error("cannot hear which marks a site waits for, so its rules will be slow", "of", site, "cause", err)
		}
	})
	return &listener{stop: stop}
}

func (ls *listeners) leave(site string) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.bySite[site]
	l.users--
	if l.users == 0 {
		l.stop()
		delete(ls.bySite, site)
	}
}
