package task

import (
	"context"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/site/part"
	"insitu/processor/internal/sequencer"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// A sequencer that has lost its checkpoint reads all input again. A record behind its mark is then in the log
// already, or is a late event that had yet to get there. Only the log can say which.

// A trace is what a log has of one input partition.
type trace struct {
	settled int64   // above all that was logged before the last batch can have begun, or 0
	recent  []int64 // the offsets of the others
}

// recallLate completes a checkpoint that is made up from the log.
func (s *sequencing) recallLate(ctx context.Context, state *wire.SequencerState) error {
	span, err := s.spanOf(ctx, s.logPosition())
	if err != nil || state.Mark == event.NoMark {
		return err
	}
	traces := map[wire.Input]trace{}
	err = s.Read(ctx, span, func(record *kafka.Record) error {
		block, err := wire.DecodeBlock(record.Value)
		if err != nil {
			return unreadable(record, err)
		}
		noteEntries(block, state, traces)
		return nil
	})
	refused := map[wire.Input][]int64{}
	if err == nil {
		err = s.recallRefused(ctx, refused)
	}
	for i := range state.Partitions {
		p := &state.Partitions[i]
		input := s.settings(p.Input.Topic)
		hasAll := span.Offset == 0 && part.Index(s.Site) == 0 && (input == nil || input.Start == 0)
		own := traces[p.Input]
		p.Unsure = own.settled
		if own.settled == 0 && !hasAll { // what lies before its first trace may never have been for this log
			p.Unsure = slices.Min(append(own.recent, p.Judged))
		}
		p.Logged = runsOf(append(own.recent, slices.DeleteFunc(refused[p.Input], func(offset int64) bool { return offset < p.Unsure })...))
	}
	return err
}

// recallRefused adds the offsets of the records that are dead letters already.
func (s *sequencing) recallRefused(ctx context.Context, refused map[wire.Input][]int64) error {
	span, err := s.spanOf(ctx, kafka.Position{Topic: s.Names.Dead(s.Site)})
	if err != nil {
		return err
	}
	return s.Read(ctx, span, func(record *kafka.Record) error {
		letter, err := wire.DecodeLetter(record.Value)
		if err == nil { // anyone may have written another record
			refused[letter.Origin.Input] = append(refused[letter.Origin.Input], letter.Origin.Offset)
		}
		return nil
	})
}

func noteEntries(block *wire.Block, state *wire.SequencerState, traces map[wire.Input]trace) {
	for _, entry := range block.Entries {
		if entry.IsCarrier() {
			state.Amendments++
			state.AmendedAt = entry.Stamp.Time
			state.Recalls = []wire.Recall{{Time: event.MinTime, Mark: entry.Stamp.Time}}
		}
		if entry.Route >= len(block.Inputs) {
			continue
		}
		own := traces[block.Inputs[entry.Route]]
		if entry.Stamp.Time < state.Mark-sequencer.LongestBatch {
			own.settled = max(own.settled, entry.Offset+1)
		} else {
			own.recent = append(own.recent, entry.Offset)
		}
		traces[block.Inputs[entry.Route]] = own
	}
}

func runsOf(offsets []int64) (runs []wire.Offsets) {
	for _, offset := range slices.Sorted(slices.Values(offsets)) {
		if len(runs) == 0 || runs[len(runs)-1].To < offset {
			runs = append(runs, wire.Offsets{From: offset})
		}
		runs[len(runs)-1].To = offset + 1
	}
	return runs
}
