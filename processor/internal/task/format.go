package task

import (
	"context"

	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// The write formats that records in pieces need, and checkpoints that take several transactions.
const piecesFormat, pagesFormat = 2, 2

// checkFormat keeps a transaction from writing what a process of an earlier release could not read.
func (s *store) checkFormat(records []*kafka.Record) error {
	if s.format >= wire.NewestFormat {
		return nil
	}
	for _, record := range records {
		if len(kafka.InPieces(record)) > 1 {
			return wire.CheckFormat("a record that must be written in pieces", piecesFormat, s.format)
		}
		if err := s.checkRecord(record.Value); err != nil {
			return err
		}
	}
	return nil
}

func (s *store) checkRecord(value []byte) error {
	return wire.CheckFormat("to stop a rule alone, or go past a gap,", wire.Needs(value), s.format)
}

// canSave reports whether the machine's state may be written. If not, the task gets by on its last snapshot and its lanes.
func (s *sharding) canSave() bool { return s.machine.Format() <= s.format }

// checkStops keeps a rule from stopping alone before a version takes over that the first release has planned.
// Such a version would not hear of the stop, and nobody would make up for the detections between the two.
func (s *sharding) checkStops(stops []wire.Stop) error {
	for _, stop := range stops {
		v := s.Ledger().FirstFormatHeir(s.Plan.Version, stop.Mark)
		if v != nil && s.canSave() {
			const advice = "no rule can stop alone until version %d of the earlier release has taken over, so raise the limit and restart"
			return kafka.Finalf("%s; "+advice, stop.Cause, v.Version)
		}
	}
	return nil
}

// awaitFormat stops the task until the write format has risen. It reports false if ctx ended first.
func (t *Task) awaitFormat(ctx context.Context, cause error) bool {
	t.log.Error("the task waits, and then goes on from its last commit", "cause", cause)
	t.setState(wire.Stopped, cause.Error())
	for t.Ledger().WriteFormat() < wire.NewestFormat {
		if !t.Sleep(ctx, t.Heartbeat()) {
			return false
		}
	}
	t.setState(wire.Starting, "")
	return true
}
