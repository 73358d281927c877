package task

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"insitu/internal/base/site/part"
	"insitu/processor/internal/fragment"
	"insitu/schemas/ledger"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
	"insitu/topics/client"
	"insitu/topics/kafka"
)

// give steps the machine with an input, and fetches whatever it needs to finish that step.
func (s *sharding) give(ctx context.Context, in fragment.Input) (more bool, _ error) {
	for {
		result, err := s.machine.Step(in)
		for _, fault := range result.Faults {
			s.Faulted(fault)
		}
		if result.Need == nil {
			return result.More, err
		}
		in, err = s.fetch(ctx, result.Need)
		if err != nil {
			return false, err
		}
	}
}

// tell gives the machine news of its lanes or of cutovers.
func (s *sharding) tell(news fragment.Input) {
	_, _ = s.machine.Step(news) // the machine only notes such news, which cannot fail
}

// fetch waits for the answer to a need.
func (s *sharding) fetch(ctx context.Context, need fragment.Need) (fragment.Input, error) {
	switch need := need.(type) {
	case fragment.NeedSuccessor:
		next, err := s.successor(ctx, need.Version)
		return fragment.Successor{Plan: next}, err
	case fragment.NeedBequest:
		state, err := s.inherit(ctx, need)
		return fragment.Bequest{State: state, Err: err}, nil
	case fragment.NeedSnapshot:
		return s.awaitSnapshot(ctx, need)
	case fragment.NeedSaved:
		state, then, err := s.readSaved(ctx, wire.Saved(need))
		return fragment.Saved{State: state, Plan: then, Err: err}, nil
	case fragment.NeedBlocks:
		return s.readOldBlocks(ctx, need)
	case fragment.NeedKept:
		state, err := s.readKept(ctx, fragment.Keepsake(need))
		return fragment.Kept{State: state, Err: err}, nil
	case fragment.NeedVerdict:
		stands, err := s.confirm(ctx, need.From, need.Cutover)
		return fragment.Verdict{Stands: stands}, err
	case fragment.NeedReplay:
		whole, err := s.replay(ctx, s.feeds.all[need.Lane], need.Offset)
		return fragment.Replayed{Whole: whole}, err
	}
	return nil, fmt.Errorf("the task cannot fetch a %T", need)
}

func (s *sharding) successor(ctx context.Context, version int) (*plan.Bound, error) {
	v, err := s.awaitVersion(ctx, version, func(*ledger.Version) bool { return true })
	if err != nil {
		return nil, err
	}
	return s.Bind(v.Plan)
}

// confirm trusts all but the control site, which alone can know of a cutover that is lost with it.
func (s *sharding) confirm(ctx context.Context, from string, cutover wire.Cutover) (stands bool, _ error) {
	l := s.Ledger()
	known := l.Version(cutover.Version)
	trusted := part.Site(from) != l.Control && !l.Lost.Has(from)
	if trusted || known != nil && known.Committed() {
		return true, nil
	}
	v, err := s.awaitVersion(ctx, cutover.Version, func(v *ledger.Version) bool { return v.Committed() || !v.Runs() })
	return err == nil && v.Committed(), err
}

// replay gives the machine a lane again from an offset. If that is gone, and the loss is accepted, it gives what is left.
func (s *sharding) replay(ctx context.Context, lane *feed, offset int64) (whole bool, _ error) {
	if offset >= lane.at.Offset {
		return true, nil
	}
	err := s.reread(ctx, lane, offset)
	if !s.forgives(err) {
		return true, err
	}
	return false, s.reread(ctx, lane, kafka.Oldest)
}

// reread holds one batch at a time. It stops at the end of the lane's last arrival, or once the machine has enough.
func (s *sharding) reread(ctx context.Context, lane *feed, offset int64) error {
	from := lane.at
	from.Offset = offset
	return s.scan(ctx, lane.site, from, func(batch *kafka.Batch) (bool, error) {
		if batch == nil {
			return true, nil
		}
		for _, record := range batch.Records {
			result, err := s.machine.Step(fragment.OldBlock{Record: record.Value})
			if !result.More || err != nil {
				return false, err
			}
		}
		return batch.Next.Offset < lane.at.Offset, nil
	})
}

// inherit waits for the state that a task hands over. It returns nil if that task is lost.
func (s *sharding) inherit(ctx context.Context, need fragment.NeedBequest) (*wire.Bequest, error) {
	s.setState(wire.Running, fmt.Sprintf("the state that version %d hands over at %s", need.Version, need.Site))
	if s.isDisinherited || s.Ledger().Version(need.Version).IsGone() && s.isAccepting() {
		return nil, fragment.ErrGone
	}
	at := kafka.Position{Topic: s.Names.Handover(need.Site, need.Version), Partition: int32(need.Task)}
	key := ""
	if need.Share {
		at = kafka.Position{Topic: s.Names.Shares(need.Site, s.Plan.Version), Partition: s.Plan.SharePartition(s.Site)}
		key = strconv.Itoa(need.Task)
	}
	bequest, err := s.readBequest(ctx, need, at, key)
	if errors.Is(err, wire.ErrDamaged) {
		err = lossf("partition %d of %s: %w", at.Partition, at.Topic, err)
	}
	if s.forgives(err) {
		return nil, fragment.ErrGone
	}
	return bequest, err
}

// readBequest takes the first in a partition, since a task that has lost its state hands over again.
func (s *sharding) readBequest(ctx context.Context, need fragment.NeedBequest, at kafka.Position, key string) (*wire.Bequest, error) {
	var chunks wire.SnapshotReader
	lost := false
	err := s.scan(ctx, need.Site, at, func(batch *kafka.Batch) (more bool, err error) {
		if batch != nil {
			err = addChunks(&chunks, batch, key)
			return !chunks.Whole(), err
		}
		l := s.Ledger()
		base := l.Version(need.Version)
		if !base.Runs() && s.Plan.Damage(l.Lost).Dead[s.task.Fragment] {
			// The base did not wait for a task that has died with a site. That task rests once it starts again.
			return false, retry{errors.New("the task has ended with a site that was dropped")}
		}
		if base.IsGone() {
			return false, s.unlessOvertaken(ctx, lossf("the state that version %d handed over has been deleted with it", base.Version))
		}
		donor := base.Tasks(need.Site)[need.Task]
		lost = base.Damage(l.Lost).Dead[donor.Fragment]
		return !lost, nil
	})
	if lost || err != nil {
		return nil, err
	}
	return decodeBequest(&chunks)
}

// awaitSnapshot reads the state of a task of the base again and again, since that is being written, until it is late enough.
func (s *sharding) awaitSnapshot(ctx context.Context, need fragment.NeedSnapshot) (fragment.Snapshot, error) {
	s.setState(wire.Running, fmt.Sprintf("a snapshot of the directory of version %d", s.Plan.Base))
	for {
		base := s.Ledger().Version(s.Plan.Base)
		if !base.Runs() {
			return fragment.Snapshot{Err: fragment.ErrGone}, nil
		}
		state, pages, err := s.readSnapshot(ctx, base.Version, need.Task)
		if err == nil && need.Fits(state) {
			then, err := s.Bind(base.Plan)
			return fragment.Snapshot{Mark: state.Mark, Pages: pages, Plan: then, Err: err}, nil
		}
		if !s.Sleep(ctx, reportInterval) {
			return fragment.Snapshot{}, ctx.Err()
		}
	}
}

func (s *sharding) readSnapshot(ctx context.Context, version, task int) (*wire.ShardState, [][]byte, error) {
	span, err := s.Span(ctx, s.Site, s.Names.State(s.Site, version), int32(task))
	if err != nil {
		return nil, nil, err
	}
	last, err := client.ReadTaskState(ctx, s.Host, span)
	if err != nil {
		return nil, nil, err
	}
	return last.Snapshot.Shard()
}

// addChunks adds the records of a batch that have a key, until the chunks are whole.
func addChunks(chunks *wire.SnapshotReader, batch *kafka.Batch, key string) (err error) {
	for _, record := range batch.Records {
		if string(record.Key) == key && !chunks.Whole() {
			err = errors.Join(err, chunks.Add(record.Value))
		}
	}
	return err
}

func decodeBequest(chunks *wire.SnapshotReader) (*wire.Bequest, error) {
	data, err := chunks.Last()
	if err != nil {
		return nil, err
	}
	return wire.BequestFormat.Decode(data)
}

// awaitVersion returns a version once the site's copy of the plans has it, and it meets a condition.
func (t *Task) awaitVersion(ctx context.Context, number int, met func(*ledger.Version) bool) (*ledger.Version, error) {
	const poll = 20 * time.Millisecond
	for {
		v := t.Ledger().Version(number)
		if v != nil && met(v) {
			return v, nil
		}
		if !t.Sleep(ctx, poll) {
			return nil, ctx.Err()
		}
	}
}
