package task

import (
	"context"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/site/part"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

func (s *sequencing) splitTopic() string { return s.Names.Handover(part.Site(s.Site), 0) }

// owned drops the partitions that are another part's, when the site has so many.
func (s *sequencing) owned(spans []kafka.Span, parts int) []kafka.Span {
	return slices.DeleteFunc(spans, func(span kafka.Span) bool { return !part.Owns(s.Site, parts, span.Partition) })
}

// dueSplit returns the number of parts of the next version that has more, once the log has reached its cutover; or 0.
func (s *sequencing) dueSplit() int {
	for i := range s.scribe.ledger.Versions {
		v := &s.scribe.ledger.Versions[i]
		parts := v.Parts(part.Site(s.Site))
		if !v.Committed() || s.parts == 0 || parts <= s.parts {
			continue
		}
		if v.Cutover == event.MinTime || s.core.Logged() >= v.Cutover {
			return parts
		}
		break
	}
	return 0
}

// split takes out of a checkpoint what goes to new parts, and returns a checkpoint for each of those.
// It goes in one transaction with what is left, so each input record is judged by one part.
func (s *sequencing) split(state *wire.SequencerState, parts int) (records []*kafka.Record) {
	all := state.Partitions
	of := func(name string) []wire.PartitionState {
		return slices.DeleteFunc(slices.Clone(all), func(p wire.PartitionState) bool { return !part.Owns(name, parts, p.Input.Partition) })
	}
	for index := part.Index(s.Site) + s.parts; index < parts; index += s.parts {
		name := part.Name(part.Site(s.Site), index)
		heir := wire.SequencerState{Mark: state.Mark, Earliest: state.Earliest, Clock: state.Clock, Parts: parts, Partitions: of(name)}
		heir.IDsFrom = state.IDsFrom
		heir.IDsUntil = state.IDsUntil
		records = append(records, &kafka.Record{Topic: s.splitTopic(), Key: []byte(name), Value: wire.SequencerStateFormat.Append(nil, &heir)})
	}
	state.Parts = parts
	state.Partitions = of(s.Site)
	return records
}

// adopt has a new part take its partitions, if they have been handed over.
func (s *sequencing) adopt(ctx context.Context, inputs []kafka.Span) error {
	parts := s.Config.Sites[s.Site].Split
	if len(inputs) > 0 && len(s.owned(inputs, parts)) == 0 {
		return kafka.Finalf("site %s cannot be split in %d, since none of its inputs has as many partitions", part.Site(s.Site), parts)
	}
	spans, err := s.Spans(ctx, s.splitTopic())
	if err != nil {
		return err
	}
	return s.Read(ctx, spans[0], func(record *kafka.Record) error {
		if string(record.Key) != s.Site || s.parts > 0 {
			return nil
		}
		state, err := wire.SequencerStateFormat.Decode(record.Value)
		if err != nil {
			return unreadable(record, err)
		}
		s.core.Adopt(state, s.Now().UnixMilli())
		return s.resume(ctx, state)
	})
}
