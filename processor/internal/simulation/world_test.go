package simulation

import (
	"bytes"
	"cmp"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"insitu/adaptation/cutover"
	"insitu/adaptation/status"
	"insitu/internal/base/event"
	"insitu/internal/base/site/part"
	"insitu/internal/config"
	"insitu/internal/memory"
	"insitu/schemas/ledger"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
	"insitu/topics/client"
	"insitu/topics/kafka"
)

// A world is a deployment, and the faults that befall it.
type world struct {
	scheduler
	post
	border
	epoch  time.Time // the wall time at which it begins
	t      *testing.T
	log    *slog.Logger
	config *config.Config
	names  client.Names
	lives  []*life
	own    life // of the actors that no fault ends

	sites   map[string]*site
	order   []*site
	control *site
	plans   *ledger.Ledger // with no delay
	// plansLost is set while no plans topic can be written.
	plansLost    bool
	term         int // that the control site's topic is known to have reached
	budget       *memory.Budget
	chunkBytes   int    // of checkpoints
	doomed       *site  // to be dropped
	harm, harmed string // what has befallen which topic
	board        *status.Board
	bound        map[*plan.Plan]*plan.Bound
	empty        *ledger.Ledger
	folded       map[step]*ledger.Ledger

	stormy  bool           // faults still come
	seen    map[string]int // how many of each
	failure string
}

func newWorld(t *testing.T, random *rand.Rand, sites []string) *world {
	c := config.Default()
	c.Name, c.Clock, c.Lateness, c.SessionTimeout = "sim", config.EventClock, 0, 2*time.Second
	c.SnapshotInterval, c.MarkInterval, c.HistoryCacheMB = 3*time.Second, 300*time.Millisecond, random.IntN(2)
	w := &world{
		scheduler: scheduler{random: random}, t: t, log: slog.New(slog.DiscardHandler), config: c, sites: map[string]*site{},
		epoch: time.Unix(1_700_000_000, 0),
		plans: &ledger.Ledger{}, empty: &ledger.Ledger{}, folded: map[step]*ledger.Ledger{}, budget: memory.NewBudget(1 << 40), bound: map[*plan.Plan]*plan.Bound{}, stormy: true, seen: map[string]int{},
	}
	if w.names.Deployment, w.lives = "sim", []*life{&w.own}; *logged {
		w.log = slog.New(slog.NewTextHandler(t.Output(), nil))
	}
	for _, name := range sites {
		w.addSite(name)
	}
	w.control, w.board = w.order[0], status.NewBoard(c.Name, sites)
	return w
}

func (w *world) addSite(name string) {
	s := &site{cluster: newCluster(), world: w, name: name}
	if whole := w.sites[part.Site(name)]; whole != nil {
		s.cluster = whole.cluster
	}
	for _, topic := range []string{
		w.names.Input(part.Site(name)), w.names.Log(name), w.names.Dead(name), w.names.SitePlans(name), w.names.State(name, 0), w.names.Handover(part.Site(name), 0),
		w.names.Saved(name), w.names.Pseudonyms(name), w.names.Plans(), w.names.Detections(), w.names.Progress(),
	} {
		s.create(topic, 1)
	}
	w.sites[name], w.order, w.lives = s, append(w.order, s), append(w.lives, &s.life)
	s.startProcess()
	w.spawn(&s.life, s.coordinate)
}

func (w *world) wall() time.Time { return w.epoch.Add(w.now) }

func (w *world) linked(a, b *site) bool {
	return a.cluster == b.cluster || w.now >= max(a.cutUntil, b.cutUntil)
}

func (w *world) failf(format string, args ...any) {
	if w.failure == "" {
		w.failure = fmt.Sprintf("after %v: ", w.now) + fmt.Sprintf(format, args...)
	}
}

func (w *world) check(err error) {
	if err != nil {
		w.failf("%v", err)
	}
}

// bind compiles a plan once, though each ledger has it at another address.
func (w *world) bind(p *plan.Plan) (_ *plan.Bound, err error) {
	if w.bound[p] != nil {
		return w.bound[p], nil
	}
	for known, bound := range w.bound {
		if known.Version == p.Version && known.Control == p.Control && bytes.Equal(known.Encode(), p.Encode()) {
			w.bound[p] = bound
			return bound, nil
		}
	}
	w.bound[p], err = p.Bind(nil)
	return w.bound[p], err
}

// mayStop reports whether a task has a reason to.
func (w *world) mayStop(site *site, task *wire.TaskStatus) bool {
	return site == w.doomed || w.harm != "" && (task.Loss != 0 || !w.plans.Version(max(task.Version, 1)).Committed())
}

// complete returns the highest mark that a site's progress topic has.
func (w *world) complete(at *site) int64 {
	mark := event.NoMark
	for _, record := range at.all(w.names.Progress()) {
		progress, err := wire.ProgressFormat.Decode(record.Value)
		w.check(err)
		mark = max(mark, progress.Mark)
	}
	return mark
}

// record appends to the plans topic.
func (w *world) record(e ledger.Entry) { w.recordIn(w.plans.Term, e) }

// recordIn does nothing until a new control site has been given the past, since a writer reads the topic first.
func (w *world) recordIn(term int, e ledger.Entry) {
	if w.term < w.plans.Term {
		w.term = w.foldAll(w.control.all(w.names.Plans())).Term
	}
	if w.plansLost || w.term < w.plans.Term {
		return
	}
	e.Term = term
	w.checkRise(&e)
	value := ledger.Format.Append(nil, &e)
	next, err := w.plans.Read(value)
	w.check(err)
	w.check(w.control.append(&kafka.Record{Topic: w.names.Plans(), Value: value}, nil))
	if next.Term > w.plans.Term {
		w.control = w.sites[next.Control]
	}
	if next != w.plans && (e.Step == ledger.Reopen || e.Step == ledger.Discard) {
		w.seen["a version's "+string(e.Step)]++
	}
	if w.plans = next; *logged {
		w.t.Logf("%v: %s %d, round %d, at %d %s%s", w.now, e.Step, e.Version, e.Round, e.Time, e.Reason, e.Site)
	}
}

// pause is how much longer the controller waits for a report, if it hears only digests.
func (w *world) pause() time.Duration {
	if w.plans.Pending() != nil || w.plans.Unrecovered() != nil || w.plans.WriteFormat() < wire.DigestFormat {
		return 0
	}
	return client.DigestInterval
}

func (w *world) report() *status.Report {
	w.board.AllowPause(w.pause(), w.wall())
	w.board.SetLedger(w.plans, nil)
	return w.board.Report(w.wall())
}

// drive is a controller. What it decides may be stale by the time that it is written, and now and then it forgets all.
func (w *world) drive() {
	for driver := (cutover.Driver{StartTimeout: 20 * time.Second, Quiet: w.upTo(3 * time.Second)}); w.sleep(w.upTo(time.Second)); {
		if len(w.plans.Running()) < 2 && w.plans.Kept() == nil && w.plans.WriteFormat() == wire.NewestFormat {
			continue
		}
		e := cmp.Or(driver.Next(w.report(), w.wall()), cutover.Raise(w.report(), wire.NewestFormat))
		if w.stormy && w.chance(40) {
			w.seen["a controller's crash"]++
			driver, w.board = cutover.Driver{StartTimeout: driver.StartTimeout}, status.NewBoard(w.config.Name, nil)
			w.sleep(w.upTo(5 * time.Second))
		}
		if e != nil && w.sleep(w.upTo(wanDelay)) {
			w.record(*e)
		}
	}
}

// storm brings faults until it is calm.
func (w *world) storm() {
	for w.sleep(w.upTo(2500*time.Millisecond)) && w.stormy {
		s := w.order[w.random.IntN(len(w.order))]
		if len(s.processes) == 0 {
			continue
		}
		p := s.processes[w.random.IntN(len(s.processes))]
		if s.dead || p.dead || p.leaving || w.now < p.thawAt {
			continue
		}
		fault := []string{"a crash", "a freeze", "a stop", "a cut link", "a new process"}[w.random.IntN(5)]
		switch w.seen[fault]++; fault {
		case "a crash":
			p.kill()
		case "a freeze":
			p.quietSince, p.thawAt = w.now, w.now+time.Duration(w.random.IntN(3))*w.config.SessionTimeout+w.upTo(time.Second)
		case "a stop":
			p.leaving = true
		case "a cut link":
			s.cutUntil = max(s.cutUntil, w.now+w.upTo(10*time.Second))
		}
		working := slices.DeleteFunc(slices.Clone(s.processes), func(p *process) bool { return p.dead || p.leaving })
		if len(working) == 0 || len(working) < 3 && fault != "a cut link" {
			s.startProcess()
		}
	}
}

// runUntil fails if the deployment is stuck.
func (w *world) runUntil(done func() bool) {
	const patience = 10 * time.Minute
	for checked := w.now; w.failure == ""; w.turn() {
		if w.now-checked < time.Second {
			continue
		}
		if checked = w.now; done() {
			return
		}
		if w.now > patience {
			w.failf("the deployment is stuck\n%s%s", w.report(), w.describeArrears())
		}
	}
}

// end lets every coroutine return.
func (w *world) end() {
	for len(w.actors) > 0 { // one may start a process as it returns
		for _, s := range w.order {
			for _, p := range s.processes {
				p.kill()
			}
		}
		for _, l := range w.lives {
			l.dead = true
		}
		w.turn()
	}
}
