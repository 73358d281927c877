package task

import (
	"bytes"
	"context"
	"errors"

	"insitu/schemas/wire"
)

// Copy recovers a task as its next owner would, and returns its state as of its last commit, or a little later.
// It commits nothing, so the task may be running elsewhere. The host's Fence must leave that owner alone.
func (v *Version) Copy(ctx context.Context, t *Task) (snapshot wire.Snapshot, err error) {
	err = v.with(ctx, t, func(s *sharding) error {
		if s.progress == nil {
			return errors.New("the task has never committed")
		}
		if err := s.restore(ctx); err != nil {
			return err
		}
		if err := s.catchUp(ctx); err != nil {
			return err
		}
		snapshot, err = pagesOf(s.machine.Checkpoint(true))
		return err
	})
	return snapshot, err
}

func (s *sharding) catchUp(ctx context.Context) error {
	for ctx.Err() == nil {
		s.noteLosses()
		more, err := s.step(ctx)
		if err != nil {
			return err
		}
		s.machine.Take(s.Now(), true) // which makes room for more output
		s.state = s.machine.Status()
		if s.state.Mark < s.progress.Mark {
			err = s.takeInput(ctx, s.deadline(more))
		} else if !more {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func pagesOf(c wire.Checkpoint) (wire.Snapshot, error) {
	snapshot := wire.Snapshot{Head: c.Head}
	for more := c.Next != nil; more; {
		page, goesOn, err := c.Next(wire.ChunkBytes)
		if err != nil {
			return snapshot, err
		}
		snapshot.Pages = append(snapshot.Pages, bytes.Clone(page))
		more = goesOn
	}
	return snapshot, nil
}
