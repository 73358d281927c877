package task

import (
	"context"
	"errors"
	"slices"

	"insitu/internal/base/event"
	"insitu/processor/internal/fragment"
	"insitu/schemas/ledger"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// restore makes the task's machine from its last commit, and follows its lanes from there.
func (s *sharding) restore(ctx context.Context) error {
	err := s.damage
	if err == nil {
		err = s.restoreCommit(ctx)
	}
	s.snapshot = wire.Snapshot{} // it is as large as the state
	if !errors.Is(err, errState) || !s.forgives(err) {
		return err
	}
	progress, err := s.recall(ctx)
	if err != nil {
		return err
	}
	if s.Ledger().Version(s.Plan.Version).Committed() && !s.Ledger().Version(max(s.Plan.Base, 1)).IsGone() {
		if s.isDisinherited, err = s.hasHadCodicils(ctx); err != nil {
			return err
		}
	}
	s.untrimmed = trimBytes // the next snapshot takes the place of the damage
	return s.restoreFrom(ctx, wire.Snapshot{}, progress)
}

// restoreCommit goes on from the task's own last commit, or from that of the lost delivery whose place it takes.
func (s *sharding) restoreCommit(ctx context.Context) error {
	moved := s.ledgerVersion().Moved
	if s.kind == plan.Delivery && moved != nil && s.progress == nil {
		snapshot, progress, err := lastCommit(moved, s.Plan.Version)
		if err != nil {
			return err
		}
		return s.restoreFrom(ctx, snapshot, progress)
	}
	if err := s.checkWritten(ctx); err != nil {
		return err
	}
	return s.restoreFrom(ctx, s.snapshot, s.progress)
}

func (s *sharding) restoreFrom(ctx context.Context, snapshot wire.Snapshot, progress *wire.Progress) error {
	options, err := s.options(ctx, progress)
	if err != nil {
		return err
	}
	log := s.logPosition()
	whole := true
	saved := snapshot.Head != nil
	if s.kind == plan.Source && !saved {
		log, whole, err = s.logStart(ctx)
		if err != nil {
			return err
		}
	}
	if err := s.newMachine(ctx, options, snapshot, progress); err != nil {
		return err
	}
	if !whole {
		s.tell(fragment.Skip{Lane: 0}) // the log is a source's only lane
	}
	s.follow(log, !saved && progress != nil)
	if saved || s.kind != plan.Source && progress == nil {
		return nil
	}
	// Cutovers may lie before where it reads. The copy of the plans is written with the log, so it has them all.
	l, err := s.SyncLedger(ctx)
	if err != nil {
		return err
	}
	s.hear(l)
	return nil
}

func (s *sharding) newMachine(ctx context.Context, options fragment.Options, snapshot wire.Snapshot, progress *wire.Progress) error {
	machine, need, err := fragment.New(s.Plan, s.task, options, snapshot, progress)
	if err != nil {
		return s.badState(err)
	}
	s.machine = machine
	s.chain.bytes = snapshot.Bytes()
	if need != nil {
		answer, err := s.fetch(ctx, need)
		if err == nil {
			_, err = s.give(ctx, answer)
		}
		if err != nil {
			return s.badState(err)
		}
	}
	s.state = machine.Status()
	return nil
}

func (s *sharding) options(ctx context.Context, progress *wire.Progress) (options fragment.Options, err error) {
	options = fragment.Options{
		StateLimit: s.Config.StateLimit, Memory: s.memory, Halts: slices.Clone(s.halts),
		MarkInterval: s.Config.MarkInterval, CacheBytes: s.Config.HistoryCacheMB << 20, Strained: s.Strained,
	}
	for _, lane := range s.out {
		if slices.Contains(s.rewritten, s.outbox(lane).Topic) {
			options.Emptied = append(options.Emptied, lane)
		}
	}
	if progress != nil && progress.Overlaps != nil {
		options.Delivered, err = s.readDelivered(ctx, &progress.Overlaps[0])
	}
	return options, err
}

// checkWritten compares the state with the partitions that the task writes. Its first commit writes to each.
func (s *sharding) checkWritten(ctx context.Context) error {
	if s.kind == plan.Delivery && s.progress == nil {
		return s.checkUndelivered(ctx)
	}
	var outputs []kafka.Position
	for _, lane := range s.out {
		outputs = append(outputs, s.outbox(lane))
	}
	return s.checkOutputs(ctx, outputs, s.progress != nil)
}

// lastCommit returns where a delivery goes on that has taken the place of a lost one.
func lastCommit(moved *ledger.Entry, version int) (snapshot wire.Snapshot, progress *wire.Progress, err error) {
	i := slices.IndexFunc(moved.Deliveries, func(d ledger.Delivery) bool { return d.Version == version })
	if i < 0 {
		overlap := wire.Overlap{From: moved.Time, Until: moved.Time}
		return snapshot, &wire.Progress{Mark: event.NoMark, Drained: event.NoMark, Overlaps: []wire.Overlap{overlap}}, nil
	}
	last := moved.Deliveries[i]
	if last.Progress == nil { // it had never committed
		return snapshot, nil, nil
	}
	progress, err = wire.ProgressFormat.Decode(last.Progress)
	if err != nil {
		return snapshot, nil, kafka.Finalf("the state of the lost delivery: %w", err)
	}
	return wire.Snapshot{Head: last.Snapshot, Pages: last.Pages}, progress, nil
}
