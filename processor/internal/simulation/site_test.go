package simulation

import (
	"context"
	"slices"
	"strings"
	"time"

	"insitu/internal/engine"
	"insitu/processor/internal/task"
	"insitu/schemas/ledger"
	"insitu/schemas/wire"
	"insitu/topics/client"
	"insitu/topics/kafka"
)

// A site is a cluster, some processes, and the consumer groups that deal its tasks to those.
type site struct {
	*cluster
	life
	world     *world
	name      string
	cutUntil  time.Duration
	processes []*process
	slots     []*slot
	started   int  // the highest version that has slots
	outdated  bool // so are the processes that it starts
}

// A slot is a task of a version, and who runs it.
type slot struct {
	version, index int
	*run
}

type run struct {
	owner *process
	task  *task.Task
	stop  context.CancelFunc
	actor *actor
}

type process struct {
	*life
	world     *world
	site      *site
	plans     *follower
	runs      []*run
	shortcuts task.Shortcuts
	demand    task.Demand
	listens   []string
	// quietSince is when it was last heard of, if it is dead or frozen. One that leaves gets no more tasks.
	quietSince      time.Duration
	leaving, urgent bool
	outdated        bool // it says that it reads only the first format
}

// A follower folds a plans topic, a little late.
type follower struct {
	*ledger.Ledger
	at kafka.Position
}

func (w *world) follow(l *life, c *cluster, topic string) *follower {
	f := &follower{w.empty, kafka.Position{Topic: topic}}
	w.spawn(l, func() {
		for w.wait(never, func() bool { return c.partition(topic, 0).readable(f.at) }) && w.sleep(w.upTo(homeDelay)) {
			batch, err := c.fetch(f.at, 1<<30)
			if err != nil { // only what stands for the consumer groups outlives the loss of the copy
				f.at = kafka.Position{Topic: topic}
				continue
			}
			for i := 0; err == nil && i < len(batch.Records); i++ {
				f.Ledger, err = w.fold(f.Ledger, batch.Records[i])
			}
			w.check(err)
			f.at = batch.Next
		}
	})
	return f
}

// A step is a ledger and a record. Remembering what they give spares each process the decoding of each plan.
type step struct {
	*ledger.Ledger
	record string
}

func (w *world) fold(l *ledger.Ledger, record *kafka.Record) (_ *ledger.Ledger, err error) {
	key := step{l, string(record.Value)}
	if w.folded[key] == nil {
		w.folded[key], err = client.Fold(l, record, w.log)
	}
	return w.folded[key], err
}

func (s *site) startProcess() {
	w := s.world
	p := &process{life: &life{}, world: w, site: s, outdated: s.outdated}
	p.plans, s.processes, w.lives = w.follow(p.life, s.cluster, w.names.SitePlans(s.name)), append(s.processes, p), append(w.lives, p.life)
	w.spawn(p.life, p.publish)
}

func (p *process) kill() {
	p.dead, p.quietSince = true, p.world.now
	for _, r := range p.runs {
		r.stop()
	}
}

// member reports whether the groups still count on the process.
func (p *process) member() bool {
	return !p.dead && p.world.now >= p.thawAt || p.world.now-p.quietSince < p.world.config.SessionTimeout
}

func (p *process) status() wire.Status {
	status := wire.Status{Site: p.site.name, Time: p.world.wall().UnixMilli(), Reads: wire.NewestFormat}
	if p.outdated {
		status.Reads = 0
	}
	p.runs = slices.DeleteFunc(p.runs, func(r *run) bool { return r.actor.done })
	for _, r := range p.runs {
		own := r.task.Status()
		beganInFormat1 := p.plans.Entries == nil || p.plans.Entries[0].Format == 0
		switch {
		case strings.Contains(own.Waiting, wire.ErrUpgrade.Error()) && beganInFormat1:
			p.world.seen[waitsForFormat]++
		case strings.Contains(own.Waiting, cannotStopAlone) && beganInFormat1:
			p.world.seen[cannotStopAlone]++
		case own.State == wire.Stopped && !p.world.mayStop(p.site, &own):
			p.world.failf("%s/v%d/%s has stopped: %s", p.site.name, own.Version, own.Name, own.Waiting)
		}
		status.Tasks = append(status.Tasks, own)
	}
	return status
}

// publish tells the board only of digests while no cutover is under way, so versions are planned and retired on those.
func (p *process) publish() {
	var digestAt time.Duration
	for w := p.world; w.wait(w.now+w.upTo(2*time.Second), func() bool { return p.urgent }); {
		isDigest := p.urgent || w.now >= digestAt
		if isDigest {
			digestAt = w.now + client.DigestInterval
		}
		p.urgent = false
		status := p.status()
		if w.inside != nil || w.pseudonyms != nil {
			w.inspect("a status", 0, status.Encode(wire.NewestFormat))
		}
		if w.sleep(w.upTo(wanDelay)) && w.now >= p.site.cutUntil && (isDigest || w.pause() == 0) {
			w.board.Add(&status)
		}
	}
}

// knows reports whether the process has heard of a task.
func (p *process) knows(own *slot) bool {
	v := p.plans.Version(own.version)
	return own.version == 0 || v != nil && own.index < len(v.Tasks(p.site.name))
}

func (p *process) start(version, index int) *run {
	w := p.world
	role := &task.Role{
		Host: p, Config: w.config, Names: w.names, Log: w.log.With("site", p.site.name, "version", version), Site: p.site.name, Version: version,
		TaskName: func(int) string { return wire.SequencerTask }, Work: task.Sequence,
		Changed: func(urgent bool) { p.urgent = p.urgent || urgent }, Measured: func(wire.Epoch) {},
		ChunkBytes: w.chunkBytes, Pseudonyms: task.Pseudonyms{Replacer: w.pseudonyms},
	}
	if v := p.plans.Version(version); v != nil {
		bound, err := w.bind(v.Plan)
		w.check(err)
		role.TaskName = func(i int) string { return v.TaskName(v.Tasks(p.site.name)[i]) }
		role.Work = (&task.Version{Plan: bound, Bind: w.bind, Budget: w.budget, OnDemand: w.onDemand, Strained: w.chunkBytes > 0, Faulted: func(engine.Fault) {}, IsLast: func(int64) bool { return false }}).Work
	}
	ctx, stop := context.WithCancel(context.Background())
	r := &run{owner: p, task: role.NewTask(index), stop: stop}
	r.actor, p.runs = w.spawn(p.life, func() { r.task.Run(ctx) }), append(p.runs, r)
	return r
}

// coordinate is the site's consumer groups, and the creation and deletion of each version's topics.
func (s *site) coordinate() {
	w := s.world
	plans := w.follow(&s.life, s.cluster, w.names.SitePlans(s.name))
	for s.slots = []*slot{{}}; w.sleep(w.config.SessionTimeout / 10); {
		for ; s.started < len(plans.Versions); s.started++ {
			s.createVersion(&plans.Versions[s.started])
		}
		for _, v := range plans.Running() {
			if v.Moved != nil || v.State == ledger.Correcting {
				s.createVersion(v)
			}
		}
		s.slots = slices.DeleteFunc(s.slots, func(own *slot) bool { return s.sweep(plans.Version(own.version), own) })
		for i := range plans.Versions {
			s.deleteIfGone(&plans.Versions[i])
		}
		s.processes = slices.DeleteFunc(s.processes, func(p *process) bool { return p.dead && !p.member() })
		for _, own := range s.slots {
			s.assign(own)
		}
		for _, p := range s.processes {
			if p.leaving && !slices.ContainsFunc(p.runs, func(r *run) bool { return !r.actor.done }) {
				p.dead = true
			}
		}
	}
}

func (s *site) createVersion(v *ledger.Version) {
	if v.Site(s.name) == nil {
		return
	}
	names, tasks := s.world.names, len(v.Tasks(s.name))
	s.create(names.State(s.name, v.Version), tasks)
	s.create(names.Handover(s.name, v.Version), tasks)
	s.create(names.Kept(s.name, v.Version), 1)
	s.create(names.Codicils(s.name, v.Version), v.CodicilPartitions(s.name))
	if v.GivesShares(s.name) {
		s.create(names.Shares(s.name, v.Version), len(v.Sites))
	}
	for _, lane := range v.Lanes() {
		if lane.From == s.name {
			s.create(names.Outbox(s.name, lane.Addressee, v.Version), int(lane.Partition)+1)
		}
	}
	for index := range tasks {
		if !slices.ContainsFunc(s.slots, func(own *slot) bool { return own.version == v.Version && own.index == index }) {
			s.slots = append(s.slots, &slot{version: v.Version, index: index})
		}
	}
}

// sweep reports whether a slot's version is over. If so it fences its task.
func (s *site) sweep(v *ledger.Version, own *slot) bool {
	if v == nil || v.Runs() {
		return false
	}
	if s.fence(s.world.names.TransactionalID(s.name, own.version, own.index)); own.run != nil {
		own.stop()
	}
	return true
}

// deleteIfGone does so even under a task that has yet to hear of it.
func (s *site) deleteIfGone(v *ledger.Version) {
	if v.IsGone() {
		s.remove(s.world.names.State(s.name, v.Version))
		s.remove(s.world.names.Kept(s.name, v.Version))
	}
}

func (s *site) assign(own *slot) {
	w := s.world
	switch old := own.run; {
	case old == nil || old.actor.done && (!old.owner.dead || !old.owner.member()):
	case !old.owner.member():
		// The group has dropped it. If it was only frozen, it goes on for a while before it learns that.
		w.spawn(old.owner.life, func() {
			w.sleep(w.upTo(3 * w.config.SessionTimeout))
			old.stop()
		})
	default:
		if old.owner.leaving || w.stormy && len(s.processes) > 1 && w.chance(300) {
			w.seen["a rebalance"]++
			old.stop()
		}
		return
	}
	if own.run = nil; len(s.processes) == 0 {
		return
	}
	if p := s.processes[w.random.IntN(len(s.processes))]; p.member() && !p.leaving && !p.dead && p.knows(own) {
		own.run = p.start(own.version, own.index)
	}
}
