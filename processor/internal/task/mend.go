package task

import (
	"context"
	"errors"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/site/part"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// checkpoint returns the sequencer's, or nil if it has never had one.
func (s *sequencing) checkpoint(ctx context.Context) (state *wire.SequencerState, err error) {
	switch {
	case s.damage != nil:
		err = s.damage
	case s.progress == nil:
		err = s.checkOutputs(ctx, []kafka.Position{s.logPosition()}, false)
	default:
		state, err = wire.SequencerStateFormat.Decode(s.snapshot.Head)
		if err != nil {
			err = s.badState(err)
		}
	}
	if s.forgives(err) {
		s.untrimmed = trimBytes // the next checkpoint takes the place of the damage
		return s.recall(ctx)
	}
	return state, err
}

// recall makes up a checkpoint from the end of the log. All input is read again, and what the log's mark covers is passed over.
func (s *sequencing) recall(ctx context.Context) (*wire.SequencerState, error) {
	state := &wire.SequencerState{Mark: event.NoMark, Earliest: event.Forever, Clock: event.NoMark, Parts: 1}
	last, err := s.lastBlock(ctx, s.logPosition())
	if err != nil {
		return nil, err
	}
	if last != nil {
		state.Mark = last.Mark
		state.Earliest = last.Start
		state.Notices = last.Notices
	}
	l, err := s.SyncLedger(ctx)
	if err != nil {
		return nil, err
	}
	if l.Live() != nil {
		state.Cutovers = l.Cutovers(s.Site, l.Running()[0].Version)
		state.Parts = max(1, l.Live().Parts(part.Site(s.Site)))
	}
	spans, err := s.inputSpans(ctx)
	if err != nil {
		return nil, err
	}
	for _, span := range s.owned(spans, state.Parts) {
		state.Partitions = append(state.Partitions, wire.PartitionState{
			Input: wire.Input{Topic: span.Topic, Partition: span.Partition}, TopicID: span.TopicID,
			Resume: span.Offset, Read: span.Offset, Judged: span.End, Lost: span.Offset > 0,
			Progress: event.NoMark, Previous: event.NoMark,
		})
	}
	return state, s.recallLate(ctx, state)
}

// mend fits a checkpoint to what is left of the input, once a loss has been accepted. It reports whether all partitions are given up.
func (s *sequencing) mend(ctx context.Context, state *wire.SequencerState) (givenUp bool, _ error) {
	var left []wire.PartitionState
	for _, p := range state.Partitions {
		span, err := s.spanOf(ctx, kafka.Position{Topic: p.Input.Topic, Partition: p.Input.Partition})
		if errors.Is(err, kafka.ErrNoTopic) || !s.reads(p.Input.Topic) {
			givenUp = true
			continue
		}
		if err != nil {
			return false, err
		}
		left = append(left, fit(p, span))
	}
	if givenUp {
		// What that partition had yet to bring lay no further ahead than the others' next records.
		for i := range left {
			left[i].Lost = true
		}
	}
	state.Partitions = left
	return givenUp && left == nil, nil
}

// fit moves a partition's state to the records that it still has.
func fit(p wire.PartitionState, span kafka.Span) wire.PartitionState {
	at := kafka.Position{TopicID: p.TopicID}
	sameTopic := at.Identify(span.TopicID) && p.Read <= span.End
	if sameTopic && max(p.Resume, 0) >= span.Offset {
		return p
	}
	if !sameTopic {
		p.TopicID = span.TopicID
		p.Read = span.Offset
		p.Judged, p.Unsure, p.Logged = 0, 0, nil
		p.Refused = nil
	}
	p.Resume = span.Offset
	p.Read = max(p.Read, span.Offset)
	p.Late = slices.DeleteFunc(slices.Clone(p.Late), func(run wire.Offsets) bool { return !sameTopic || run.From < span.Offset })
	p.Lost = true
	return p
}

// checkTopics says whether a topic that the site has read, and that it does not name, has been deleted.
func (s *sequencing) checkTopics(ctx context.Context) error {
	all, err := s.Topics(ctx)
	if err != nil {
		return err
	}
	named := s.Names.Inputs(s.Config, s.Site)
	s.matched = slices.DeleteFunc(s.matched, func(topic string) bool { return all[topic] == 0 })
	for _, feed := range s.feeds.all {
		if all[feed.at.Topic] == 0 && !slices.Contains(named, feed.at.Topic) {
			return lossf("topic %s, which the site has read from, was deleted", feed.at.Topic)
		}
	}
	return nil
}
