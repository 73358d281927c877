package task

import (
	"context"
	"slices"
	"strconv"
	"time"

	"insitu/internal/base/event"
	"insitu/processor/internal/fragment"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

const (
	// A task whose mark moves backlogSpeed times as fast as the clock is in a backlog. It commits
	// once its mark has rested for backlogPause commit intervals, or after backlogHold mark intervals.
	backlogSpeed = 10
	backlogPause = 5
	backlogHold  = 5
)

// due returns the time of the next commit, and false if there is nothing to commit.
func (s *sharding) due() (at time.Time, owes bool) {
	at = s.state.Due
	owes = s.state.Owes
	if owes && (s.state.Urgent || s.IsLast(s.state.Mark)) {
		return time.Time{}, true
	}
	if owes && s.catchingUp() {
		rested := s.movedAt.Add(backlogPause * s.Config.CommitInterval)
		held := s.committedAt.Add(backlogHold * s.Config.MarkInterval)
		at = later(s.committedAt.Add(s.Config.MarkInterval), earlier(rested, held))
	}
	// Cursors that only passed markers are saved too, before retention takes what they point at.
	save := s.savedAt.Add(s.Config.SnapshotInterval)
	if s.state.Unsaved && s.canSave() && (!owes || save.Before(at)) {
		at = save
		owes = true
	}
	return later(at, s.committedAt.Add(s.Config.CommitInterval)), owes
}

// catchingUp reports whether the task writes to other sites, and is going through a backlog.
// Nobody then waits for any one event, and each commit costs bytes.
func (s *sharding) catchingUp() bool {
	if !s.remote || s.progress == nil || s.progress.Mark == event.NoMark {
		return false
	}
	behind := s.Now().Sub(time.UnixMilli(s.state.Mark)).Abs()
	if behind < s.Config.UsualLateness()+plan.RestInterval { // a mark that had been at rest has only jumped to the present
		return false
	}
	elapsed := max(s.movedAt.Sub(s.committedAt), s.Config.MarkInterval)
	return s.state.Mark-s.progress.Mark > backlogSpeed*elapsed.Milliseconds()
}

// commitWhatIsDue commits the machine's output, or else goes on with a checkpoint.
func (s *sharding) commitWhatIsDue(ctx context.Context) error {
	s.format = s.Ledger().WriteFormat()
	if s.draft != nil {
		s.savedAt = s.Now() // the interval lies between two checkpoints
	}
	at, owes := s.due()
	if !owes || s.Now().Before(at) {
		return s.writePages(ctx)
	}
	err := s.flush(ctx, false)
	s.state = s.machine.Status()
	return err
}

// leave saves the state, so that the next owner has nothing to replay. It gives up before that owner would have to wait.
func (s *sharding) leave(ctx context.Context) error {
	deadline := s.Now().Add(s.Config.SessionTimeout / 2)
	if err := s.writePagesUntil(ctx, deadline); err != nil {
		return err
	}
	s.state = s.machine.Status()
	if !s.state.Unsaved {
		return nil
	}
	s.savedAt = time.Time{} // a checkpoint is due
	if err := s.flush(ctx, true); err != nil {
		return err
	}
	return s.writePagesUntil(ctx, deadline)
}

func (s *sharding) writePagesUntil(ctx context.Context, deadline time.Time) (err error) {
	for err == nil && s.draft != nil && s.Now().Before(deadline) {
		err = s.writePages(ctx)
	}
	return err
}

// flush commits the machine's output, and begins a checkpoint if one is due.
func (s *sharding) flush(ctx context.Context, stopping bool) error {
	now := s.Now()
	out := s.machine.Take(now, stopping || s.IsLast(s.state.Mark))
	progress := out.Progress
	if err := s.checkStops(progress.Stops); err != nil {
		return err
	}
	if err := s.restoreOriginals(ctx, out.Letters); err != nil {
		return err
	}
	s.committedAt = now
	stopped := s.Status().Stops
	records := s.recordsOf(&out)
	mustSave := out.Save || s.chain.bytes == 0
	commit := s.commitAndGoOn
	if mustSave {
		commit = s.commitSaved
	}
	if err := commit(ctx, slices.Clip(records), progress); err != nil {
		return err
	}
	for _, lane := range s.out {
		if !lane.Remote() {
			s.passOn(records, s.outbox(lane))
		}
	}
	s.noteOffsets(s.feeds)
	s.noteStops(stopped, progress.Stops)
	return nil
}

// commitAndGoOn leaves for later what does not fit of a checkpoint.
func (s *sharding) commitAndGoOn(ctx context.Context, records []*kafka.Record, progress wire.Progress) error {
	due := s.isTiny() || s.Now().Sub(s.savedAt) >= s.Config.SnapshotInterval
	if due && s.draft == nil && s.canSave() {
		if err := s.beginCheckpoint(); err != nil {
			return err
		}
	}
	return s.commitSome(ctx, records, progress)
}

// commitSaved is for output that must not count without the state that goes with it.
func (s *sharding) commitSaved(ctx context.Context, records []*kafka.Record, progress wire.Progress) error {
	err := wire.CheckFormat("to start or hand over a version, or to stop a rule alone,", s.machine.Format(), s.format)
	for err == nil && s.draft != nil { // so that the next can leave out what this one has
		err = s.writePages(ctx)
	}
	if err != nil {
		return err
	}
	if err := s.beginCheckpoint(); err != nil {
		return err
	}
	return s.commitFinished(ctx, records, progress)
}

func (s *sharding) beginCheckpoint() error {
	s.savedAt = s.Now()
	hasShrunk := s.state.StateSize < s.wholeItems/2
	c := s.machine.Checkpoint(hasShrunk || s.needsWhole())
	if !c.OnlyChanges {
		s.wholeItems = s.state.StateSize
	}
	return s.begin(c)
}

func (s *sharding) recordsOf(out *fragment.Output) []*kafka.Record {
	records := appendRecords(nil, s.Names.Dead(s.Site), 0, out.Letters)
	records = appendRecords(records, s.Names.Handover(s.Site, s.Plan.Version), int32(s.index), out.Handover)
	records = s.appendShares(records, out.Shares)
	records = s.appendKeepings(records, out.Keepings)
	records = s.appendCodicils(records, out.Codicils)
	records = s.appendSavings(records, out.Savings)
	for i, lane := range s.out {
		records = appendRecords(records, s.outbox(lane).Topic, lane.Partition, out.Blocks[i])
	}
	records = s.appendDetections(records, out.Detections)
	if out.Complete == event.NoMark {
		return records
	}
	complete := wire.ProgressFormat.Append(nil, &wire.Progress{Mark: out.Complete, Drained: event.NoMark, Arrears: out.Arrears})
	return append(records, &kafka.Record{Topic: s.Names.Progress(), Key: []byte(wire.ProgressKey), Value: complete})
}

// appendShares keys them by the task, since all of the site's tasks write to one partition.
func (s *sharding) appendShares(records []*kafka.Record, shares []fragment.Share) []*kafka.Record {
	for _, share := range shares {
		for _, chunk := range share.Records {
			records = append(records, &kafka.Record{
				Topic: s.Names.Shares(s.Site, share.Version), Partition: share.Partition, Key: []byte(strconv.Itoa(s.index)), Value: chunk,
			})
		}
	}
	return records
}

// appendDetections notes on each detection the outputs that are to copy it.
func (s *sharding) appendDetections(records []*kafka.Record, detections []fragment.Detection) []*kafka.Record {
	due := wire.Due{Version: s.Plan.Version}
	for _, output := range s.Config.Outputs {
		due.Outputs = append(due.Outputs, output.Topic)
	}
	note := kafka.Header{Key: wire.DueHeader, Value: due.Encode()}
	for _, d := range detections {
		headers := []kafka.Header{{Key: wire.StampHeader, Value: d.Stamp}}
		if d.Withdrawn != nil {
			headers = append(headers, kafka.Header{Key: wire.WithdrawnHeader, Value: d.Withdrawn})
		}
		if due.Outputs != nil {
			headers = append(headers, note)
		}
		records = append(records, &kafka.Record{Topic: s.Names.Detections(), Value: d.JSON, Headers: headers})
	}
	return records
}

func later(times ...time.Time) time.Time   { return slices.MaxFunc(times, time.Time.Compare) }
func earlier(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }
