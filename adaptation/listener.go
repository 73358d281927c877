package adaptation

import (
	"context"
	"maps"
	"slices"
	"sync"

	"insitu/schemas/wire"
)

// A feed passes on some of a site's reports until ctx ends.
type feed func(ctx context.Context, site string, visit func(*wire.Status)) error

// A listener has the controller hear one feed of each of some sites. It must be closed.
type listener struct {
	*Controller
	feed    feed
	sites   map[string]context.CancelFunc
	running sync.WaitGroup
}

func (c *Controller) newListener(f feed) *listener {
	return &listener{Controller: c, feed: f, sites: map[string]context.CancelFunc{}}
}

// adjust makes it listen to these sites alone.
func (l *listener) adjust(ctx context.Context, sites []string) {
	if l.options.Local {
		return
	}
	maps.DeleteFunc(l.sites, func(site string, stop context.CancelFunc) bool {
		if slices.Contains(sites, site) {
			return false
		}
		stop()
		return true
	})
	for _, site := range sites {
		if l.sites[site] != nil {
			continue
		}
		ctx, stop := context.WithCancel(ctx)
		l.sites[site] = stop
		l.running.Go(func() {
			err := l.feed(ctx, site, l.Hear)
			if ctx.Err() == nil {
				l.deployment.Log.Error("cannot follow a site's reports", "of", site, "cause", err)
			}
		})
	}
}

func (l *listener) close() {
	for _, stop := range l.sites {
		stop()
	}
	l.running.Wait()
}
