//go:build integration && upgrade

package integration

import (
	"flag"
	"testing"

	"insitu/schemas/ledger"
	"insitu/schemas/wire"
)

var released = flag.String("released", "", "the binary of the release to upgrade from")

func TestSitesAreUpgradedOneAtATimeUnderLoad(t *testing.T) {
	r := newRig(t, "upgrade", "mark_interval: 200ms", threeSites, nil)
	today := binary
	asReleased := func(start func()) {
		binary = *released
		defer func() { binary = today }()
		start()
	}
	asReleased(func() { r.startAll(shop("east", false, 2, 8)) })
	load := r.startTraffic(1)
	r.catchUp(load)

	for i, site := range r.sites {
		// The two releases share the site for a while, and the old one takes over from the new once.
		r.startSite(site)
		r.takeProcess(site).terminate(t)
		r.catchUp(load)
		asReleased(func() { r.startSite(site) })
		r.takeProcess(site).kill()
		r.catchUp(load)

		// The old release still reads all. It can make a change only while no process of the new one runs.
		asReleased(func() {
			change := r.apply(shop(r.sites[i], i == 1, 2, 8), "--wait", "--shards", "2")
			if i == 0 {
				change.finish(t, 0)
				r.awaitLedger("the first version to retire", func(l *ledger.Ledger) bool { return len(l.Running()) == 1 })
			} else {
				change.finish(t, 2)
				expectParts(t, change.stderr.String(), "finish the upgrade")
			}
			r.insitu("status").finish(t, 0)
		})
		if i == 1 {
			refused := r.apply(shop("west", false, 3, 9))
			refused.finish(t, 2)
			expectParts(t, refused.stderr.String(), "has a process of an earlier release", "finish the upgrade")
			expectParts(t, r.insitu("status").finish(t, 0), "format:     1, and not yet 2")
		}
		r.startSite(site)
		r.takeProcess(site).kill()
		r.catchUp(load)
	}

	r.controller.terminate(t)
	r.startController()
	r.awaitLedger("the format to rise", func(l *ledger.Ledger) bool { return l.WriteFormat() == wire.NewestFormat })
	r.apply(shop("west", false, 3, 9), "--wait").finish(t, 0)
	r.catchUp(load)

	// A process that was down while the format rose ends, and does no harm.
	asReleased(func() {
		late := spawn(t, binary, "site", "-c", r.configs["east"], "--site", "east")
		late.finish(t, 2)
		expectParts(t, late.stderr.String(), "a format that this insitu does not know")
	})
	r.catchUp(load)
	r.finish(load)
}
