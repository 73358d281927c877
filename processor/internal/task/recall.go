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
	settled int64        // above all that was logged before the last batch can have begun, or 0
	recent  []wire.Place // of the others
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
	refused := map[wire.Input][]wire.Place{}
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
			p.Unsure = slices.MinFunc(append(own.recent, wire.Place{Offset: p.Judged}), wire.Place.Compare).Offset
		}
		p.Logged = runsOf(append(own.recent, slices.DeleteFunc(refused[p.Input], func(at wire.Place) bool { return at.Offset < p.Unsure })...))
	}
	return err
}

// recallRefused adds the places of the records that are dead letters already.
func (s *sequencing) recallRefused(ctx context.Context, refused map[wire.Input][]wire.Place) error {
	span, err := s.spanOf(ctx, kafka.Position{Topic: s.Names.Dead(s.Site)})
	if err != nil {
		return err
	}
	return s.Read(ctx, span, func(record *kafka.Record) error {
		letter, err := wire.DecodeLetter(record.Value)
		if err == nil { // anyone may have written another record
			refused[letter.Origin.Input] = append(refused[letter.Origin.Input], letter.Origin.Place)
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
			own.recent = append(own.recent, entry.Place)
		}
		traces[block.Inputs[entry.Route]] = own
	}
}

func runsOf(places []wire.Place) (runs []wire.Offsets) {
	for _, at := range slices.SortedFunc(slices.Values(places), wire.Place.Compare) {
		runs = wire.AppendPlace(runs, at)
	}
	return runs
}
