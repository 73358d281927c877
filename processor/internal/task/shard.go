package task

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"insitu/internal/deployment"
	"insitu/internal/engine"
	"insitu/internal/event"
	"insitu/internal/kafka"
	"insitu/internal/ledger"
	"insitu/internal/plan"
	"insitu/internal/wire"
	"insitu/processor/internal/fragment"
)

const (
	// tinySnapshot is the size up to which a snapshot goes with every commit.
	tinySnapshot = 16 << 10
	// reportInterval is how often a task with nothing to do looks again at what it waits for.
	reportInterval = time.Second
	// A task whose mark moves backlogSpeed times as fast as the clock is in a backlog. It commits
	// once its mark has rested for backlogPause commit intervals, or after backlogHold mark intervals.
	backlogSpeed, backlogPause, backlogHold = 10, 5, 5
)

// Version runs the tasks of a plan at a site.
type Version struct {
	Plan    *plan.Bound
	Plans   *deployment.Follower // the site's own copy
	Bind    func(*plan.Plan) (*plan.Bound, error)
	Faulted func(engine.Fault)
	// IsLast reports whether no mark will follow this one, so that nothing is gained by holding it back.
	IsLast func(mark int64) bool
}

// A sharding is one run of a task's machine.
type sharding struct {
	*store
	*Version
	kind    plan.Kind
	in, out []plan.Lane
	remote  bool // some of out lead to other sites
	machine fragment.Machine
	feeds   *feeds

	committedAt, savedAt, movedAt, measuredAt time.Time
	savedBytes                                int
}

// Work is the Work of a version's group.
func (v *Version) Work(ctx context.Context, t *Task) error {
	task := v.Plan.Tasks(t.Site)[t.index]
	s := &sharding{Version: v, kind: v.Plan.Fragments[task.Fragment].Kind, feeds: newFeeds(ctx), savedAt: time.Now()}
	defer s.feeds.close()
	s.in, s.out = v.Plan.LanesOf(task)
	compression := kgo.SnappyCompression()
	if s.remote = slices.ContainsFunc(s.out, func(lane plan.Lane) bool { return lane.To != lane.From }); s.remote {
		compression = kgo.ZstdCompression()
	}
	var err error
	if s.store, err = t.open(ctx, compression); err != nil {
		return err
	}
	defer s.close()
	if err := s.restore(ctx, task); err != nil {
		return err
	}
	for ctx.Err() == nil {
		if err := s.turn(ctx); err != nil {
			return err
		}
	}
	if l, _, _ := s.Plans.Now(); !s.machine.Unsaved() || !l.Version(v.Plan.Version).Runs() {
		return nil
	}
	return s.flush(ctx, true) // so that the next owner has nothing to replay
}

func (s *sharding) outbox(lane plan.Lane) kafka.Position {
	return kafka.Position{Topic: s.Names.Outbox(lane.From, lane.To, s.Plan.Version), Partition: lane.Partition}
}

func (s *sharding) restore(ctx context.Context, task plan.Task) (err error) {
	options := fragment.Options{
		StateLimit: s.Config.StateLimit, MarkInterval: s.Config.MarkInterval, Faulted: s.Faulted, CacheBytes: s.Config.HistoryCacheMB << 20,
		Replay: func(lane int, offset int64, visit func([]byte) (bool, error)) error {
			return s.feeds.replay(lane, offset, visit)
		},
		Inherit: func(site string, task int) (*wire.Bequest, error) { return s.inherit(ctx, site, task) },
		Successor: func(version int) (*plan.Bound, error) {
			l, err := s.Plans.Await(ctx, func(l *ledger.Ledger) bool { return l.Version(version) != nil })
			if err != nil {
				return nil, err
			}
			return s.Bind(l.Version(version).Plan)
		},
	}
	log := kafka.Position{Topic: s.Names.Log(s.Site), Offset: kafka.Oldest}
	if s.kind == plan.Source && s.progress == nil {
		if log, options.Cutovers, err = s.logStart(ctx); err != nil {
			return err
		}
	}
	if s.machine, err = fragment.New(s.Plan, task, options, s.snapshot, s.progress); err != nil {
		return s.badState(err)
	}
	s.savedBytes = len(s.snapshot)
	var outputs []kafka.Position
	for _, lane := range s.out { // the first commit writes to each
		outputs = append(outputs, s.outbox(lane))
	}
	if s.kind == plan.Delivery && s.progress == nil && s.Plan.Base == 0 {
		outputs = []kafka.Position{{Topic: s.Names.Detections()}, {Topic: s.Names.Progress()}}
	}
	if err := s.checkOutputs(ctx, outputs, s.progress != nil); err != nil {
		return err
	}
	for i, cursor := range s.machine.Cursors() {
		cluster, at := s.home(), log
		if i < len(s.in) {
			cluster, at = s.Cluster(s.in[i].From), s.outbox(s.in[i])
		} else if s.kind == plan.Delivery {
			at = s.baseMarks()
		}
		if cursor.Offset != fragment.OldestOffset {
			at.TopicID, at.Offset = cursor.TopicID, cursor.Offset
		}
		s.feeds.add(cluster, at)
	}
	return nil
}

// turn steps the machine, commits if that is due, and takes in what has been fetched.
// A transaction is open only inside flush, so it never waits for input.
func (s *sharding) turn(ctx context.Context) error {
	more, err := s.step()
	if err != nil {
		return err
	}
	if at, ok := s.due(); ok && !time.Now().Before(at) {
		if err := s.flush(ctx, false); err != nil {
			return err
		}
	}
	s.report(s.feeds.lag(), int64(s.machine.StateSize()), s.waitingFor(), nil)
	s.measure()
	for i, feed := range s.feeds.all {
		if s.machine.Over(i) {
			feed.drop()
		}
	}

	deadline := time.Now()
	if !more {
		deadline = deadline.Add(reportInterval)
	}
	if at, ok := s.due(); ok {
		deadline = earlier(deadline, at)
	}
	batch, err := s.feeds.next(s.machine.Wants, deadline)
	if ctx.Err() != nil {
		return nil
	} else if batch == nil {
		return err
	}
	for _, record := range batch.Records {
		if err := s.machine.Receive(batch.index, record.Offset, record.Value); err != nil {
			return kafka.Finalf("partition %d of %s, %w; %s", record.Partition, record.Topic, err, startAfresh)
		}
	}
	s.machine.Reach(batch.index, batch.Next.TopicID, batch.Next.Offset)
	return nil
}

// measure passes on the statistics of an epoch that has ended.
func (s *sharding) measure() {
	if time.Since(s.measuredAt) < s.Config.Epoch || s.machine.Mark() == event.NoMark {
		return
	}
	s.measuredAt = time.Now()
	if epoch := s.machine.Epoch(); epoch.From != event.NoMark && epoch.To > epoch.From && epoch.To != event.Forever {
		epoch.Task = s.Status().Name
		s.Measured(epoch)
	}
}

// step's errors are final, since a replay would meet them again.
func (s *sharding) step() (more bool, err error) {
	before := s.machine.Mark()
	if more, err = s.machine.Step(); s.machine.Mark() != before {
		s.movedAt = time.Now()
	}
	switch {
	case errors.Is(err, engine.ErrStateLimit):
		err = kafka.Finalf("%w (state_limit is %d)", err, s.Config.StateLimit)
	case err != nil:
		err = kafka.Finalf("%w", err)
	}
	return more, err
}

// due returns the time of the next commit.
func (s *sharding) due() (time.Time, bool) {
	at, ok := s.machine.Due()
	if ok && (s.machine.Full() || s.machine.Urgent() || s.IsLast(s.machine.Mark())) {
		return time.Time{}, true
	}
	if ok && s.catchingUp() {
		pause := s.movedAt.Add(backlogPause * s.Config.CommitInterval)
		at = later(s.committedAt.Add(s.Config.MarkInterval), earlier(pause, s.committedAt.Add(backlogHold*s.Config.MarkInterval)))
	}
	// Cursors that only passed markers are saved too, before retention takes what they point at.
	if save := s.savedAt.Add(s.Config.SnapshotInterval); s.machine.Unsaved() && (!ok || save.Before(at)) {
		at, ok = save, true
	}
	if earliest := s.committedAt.Add(s.Config.CommitInterval); at.Before(earliest) {
		at = earliest
	}
	return at, ok
}

// catchingUp reports whether the task writes to other sites, and is going through a backlog.
// Nobody then waits for any one event, and each commit costs bytes.
func (s *sharding) catchingUp() bool {
	if !s.remote || s.progress == nil || s.progress.Mark == event.NoMark {
		return false
	}
	return s.machine.Mark()-s.progress.Mark > backlogSpeed*max(s.movedAt.Sub(s.committedAt), s.Config.MarkInterval).Milliseconds()
}

func (s *sharding) flush(ctx context.Context, stopping bool) error {
	now := time.Now()
	out := s.machine.Take(now, stopping || s.IsLast(s.machine.Mark()))
	var snapshot []byte
	if stopping || out.Save || s.savedBytes <= tinySnapshot || now.Sub(s.savedAt) >= s.Config.SnapshotInterval {
		snapshot = s.machine.Snapshot()
		s.savedBytes, s.savedAt = len(snapshot), time.Now()
	}
	progress := out.Progress()
	records := appendRecords(nil, s.Names.Dead(s.Site), 0, out.Letters)
	records = appendRecords(records, s.Names.Handover(s.Site, s.Plan.Version), int32(s.index), out.Handover)
	for i, lane := range s.out {
		records = appendRecords(records, s.outbox(lane).Topic, lane.Partition, out.Blocks[i])
	}
	for _, d := range out.Detections {
		records = append(records, &kgo.Record{Topic: s.Names.Detections(), Value: d.JSON, Headers: []kgo.RecordHeader{{Key: wire.StampHeader, Value: d.Stamp}}})
	}
	if out.Complete != event.NoMark {
		complete := wire.Progress{Mark: out.Complete, Drained: event.NoMark}
		records = append(records, &kgo.Record{Topic: s.Names.Progress(), Key: []byte(progressKey), Value: wire.ProgressFormat.Append(nil, &complete)})
	}
	s.committedAt = now
	err := s.commit(ctx, records, snapshot, progress)
	if err == nil {
		s.noteOffsets(s.feeds)
	}
	return err
}

func (s *sharding) waitingFor() string {
	if s.kind == plan.Source {
		return s.Site + "/" + wire.SequencerTask
	}
	if s.machine.Slowest() == len(s.in) {
		return fmt.Sprintf("%s/v%d/%s", s.Site, s.Plan.Base, plan.Delivery)
	}
	lane := s.in[s.machine.Slowest()]
	name := lane.From + "/" + s.Plan.TaskName(lane.Writer)
	if outage := s.Cluster(lane.From).Outage(); outage != nil {
		return fmt.Sprintf("%s (%v)", name, outage)
	}
	return name
}
