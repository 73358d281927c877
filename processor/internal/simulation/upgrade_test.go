package simulation

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"insitu/adaptation/status"
	"insitu/internal/testkit/seeded"
	"insitu/schemas/ledger"
	"insitu/schemas/wire"
)

// An outdated process runs today's code, but says that it reads only the first format. The run fails if
// a record in a later one is written before the format rises, or if that rises while such a process works.
func TestSitesAreUpgradedOneAtATimeUnderFaults(t *testing.T) {
	files, _ := filepath.Glob("testdata/format-1*.json.gz") // the pattern is sound
	waited, refused := 0, 0
	for _, file := range files {
		for seed := range 1 + *seeds/100 {
			s := load(t, file, *firstSeed+seed)
			s.crowded = strings.Contains(file, "steady") || seed%2 == 1 && strings.Contains(file, "holding")
			s.runUpgrade()
			if s.failure == "" {
				s.verify()
			}
			if s.failure != "" {
				t.Errorf("%s, seed %d: %s", file, *firstSeed+seed, s.failure)
			}
			waited += s.seen[waitsForFormat]
			refused += s.seen[cannotStopAlone]
		}
	}
	if waited == 0 || refused == 0 {
		t.Errorf("a task was seen to wait for the format %d times, and to keep a rule from stopping alone %d times", waited, refused)
	}
}

const waitsForFormat, cannotStopAlone = "a task that waits for the format", "no rule can stop alone"

// makeRoom is an operator who raises the limit, and restarts a site, when a whole task has stopped at that.
func (s *scenario) makeRoom() {
	for s.sleep(3 * time.Second) {
		for _, site := range s.report().Sites {
			if slices.ContainsFunc(site.Tasks, func(t status.Task) bool { return strings.Contains(t.Waiting, cannotStopAlone) }) {
				s.config.StateLimit *= 2
				s.sites[site.Name].upgrade()
			}
		}
	}
}

func (s *scenario) runUpgrade() {
	defer s.end()
	s.stormy = true
	for _, site := range s.order {
		site.outdated = true
		site.processes[0].outdated = true
	}
	upgrading := true
	s.do(func() {
		for _, site := range s.order {
			s.sleep(s.upTo(inputTime / 3))
			site.upgrade()
		}
		s.wait(never, func() bool { return s.plans.WriteFormat() == wire.NewestFormat })
		s.change(seeded.Change{Queries: s.plans.Live().Sources()})
		upgrading = false
	})
	if s.crowded {
		s.config.StateLimit = 4 + s.random.IntN(30)
		s.spawn(&s.own, s.makeRoom)
		s.do(func() {
			s.wait(never, func() bool { return !upgrading })
			s.resumeAll(&upgrading)
		})
	}
	s.spawn(&s.own, s.storm)
	s.goOn()
}

// upgrade starts a process of this release, and ends the others.
func (s *site) upgrade() {
	old := slices.Clone(s.processes)
	s.outdated = false
	s.startProcess()
	s.world.sleep(s.world.upTo(2 * time.Second))
	for _, p := range old {
		if !p.dead {
			p.kill()
		}
	}
	if !slices.ContainsFunc(s.processes, func(p *process) bool { return !p.dead && !p.leaving }) {
		s.startProcess() // the storm has ended the new one, since the old ones were there
	}
}

// checkRise looks at all that has been written, just before the format rises.
func (w *world) checkRise(e *ledger.Entry) {
	if e.Step != ledger.Raise || w.plans.WriteFormat() >= e.Format {
		return
	}
	for _, site := range w.order {
		if site.outdated {
			w.failf("the format rises before site %s is upgraded", site.name)
		}
	}
	formats := map[string]bool{}
	w.noteFormats(formats)
	for name := range formats {
		if strings.HasSuffix(name, fmt.Sprintf(".%d.avsc", e.Format)) {
			w.failf("a record of %s was written before the format rose", name)
		}
	}
}
