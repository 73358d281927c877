package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"insitu/internal/config"
	"insitu/processor/internal/sequencer"
	"insitu/schemas/wire"
	"insitu/topics/foreign/intake"
	"insitu/topics/kafka"
	"insitu/topics/registry"
)

const (
	// matchInterval is how often the topics are listed, to find new ones that a pattern matches.
	matchInterval = 5 * time.Second
	// schemaRetry is the pause before a schema that was unavailable is asked for again.
	schemaRetry = time.Second
	// shortestOutage is how long the brokers must have been away for producers to fall behind.
	shortestOutage = time.Second
	// outageMemory is how long a task may take to run again once they are back.
	outageMemory = 30 * time.Second
)

// inputs is what a sequencing keeps on topics that others write.
type inputs struct {
	matched   []string
	matchedAt time.Time
	started   bool // the partitions that there were at the start are followed

	// stalled has the rest of each batch in which a record waits, as for its schema.
	stalled             []*Arrival
	stallCause          error
	patience            registry.Patience
	retryAt, remindedAt time.Time
}

func (s *sequencing) timing(topic string) sequencer.Timing {
	lateness := s.Config.Lateness
	idle := s.Config.IdleTimeout
	input := s.settings(topic)
	if input != nil {
		lateness = *cmp.Or(input.Lateness, &lateness)
		idle = *cmp.Or(input.IdleTimeout, &idle)
	}
	if idle == config.Never {
		idle = -time.Millisecond
	}
	if lateness == config.Auto {
		return sequencer.Timing{Lateness: sequencer.UsualLateness, IdleTimeout: idle.Milliseconds(), Auto: s.Config.Clock == config.WallClock}
	}
	return sequencer.Timing{Lateness: lateness.Milliseconds(), IdleTimeout: idle.Milliseconds()}
}

// settings returns those of the site's input that has a topic, or nil.
func (t *Task) settings(topic string) *config.Input { return t.Names.Settings(t.Config, t.Site, topic) }

// reads reports whether a topic is among the site's inputs.
func (t *Task) reads(topic string) bool { return t.Names.Reads(t.Config, t.Site, topic) }

// inputSpans lists the partitions of the topics that are named, that match, or that have been read before.
func (s *sequencing) inputSpans(ctx context.Context) ([]kafka.Span, error) {
	topics := s.Names.Inputs(s.Config, s.Site)
	if slices.ContainsFunc(topics, config.IsPattern) && s.Now().Sub(s.matchedAt) >= matchInterval {
		all, err := s.Topics(ctx)
		if err != nil {
			return nil, err
		}
		s.matchedAt = s.Now()
		s.matched = slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(topic string) bool { return !s.reads(topic) })
	}
	topics = append(slices.DeleteFunc(topics, config.IsPattern), s.matched...)
	for _, feed := range s.feeds.all {
		topics = append(topics, feed.at.Topic)
	}
	if len(topics) == 0 {
		return nil, nil
	}
	return s.Spans(ctx, slices.Compact(slices.Sorted(slices.Values(topics)))...)
}

// startOf returns where a new partition is first read, given the feeds that were known before this probe.
// An input that starts at the newest record skips only what its first partitions hold. A later one is read whole.
func (s *sequencing) startOf(ctx context.Context, span kafka.Span, known []*feed) (int64, error) {
	input := s.settings(span.Topic)
	switch {
	case input == nil || input.Start == 0:
		return span.Offset, nil
	case input.Start != config.Newest:
		return s.OffsetAt(ctx, span.Topic, span.Partition, input.Start)
	case s.started || slices.ContainsFunc(known, func(f *feed) bool { return s.settings(f.at.Topic) == input }):
		return span.Offset, nil
	}
	return span.End, nil
}

// add gives a batch to the sequencer, up to any record whose schema is unavailable. Its
// partition is then not at its end, so the mark waits, and the outage is not taken for silence.
func (s *sequencing) add(ctx context.Context, batch *Arrival) error {
	input := s.settings(s.feeds.all[batch.Index].at.Topic)
	converts := input != nil && input.Converts()
	s.noteOutage()
	now := s.Now().UnixMilli()
	s.core.UseFormat(s.format)
	if err := cmp.Or(s.checkIntake(), s.checkItems(input)); err != nil && len(batch.Records) > 0 {
		s.core.Reach(batch.Index, batch.Records[0].Offset, batch.End, now)
		s.stall(batch, err)
		return s.recoveryFault()
	}
	for i, record := range batch.Records {
		if !converts {
			r := sequencer.Record{Offset: record.Offset, Original: record.Value}
			r.JSON, r.Err = s.Pseudonyms.Replace(record.Value, s.notePseudonym)
			s.core.Add(batch.Index, r, now)
			continue
		}
		events, err := s.Convert(ctx, input, record)
		place := registry.Place{Partition: batch.Index, Offset: record.Offset, End: batch.End}
		if err != nil && s.patience.Retries(err, place, s.Now()) {
			s.core.Reach(batch.Index, record.Offset, batch.End, now)
			batch.Records = batch.Records[i:]
			s.stall(batch, fmt.Errorf("offset %d in partition %d of %s: %w", record.Offset, record.Partition, record.Topic, err))
			return s.recoveryFault()
		}
		if err != nil {
			events = []intake.Event{{Original: record.Value, Err: err}}
		}
		s.addEvents(batch.Index, record.Offset, events, now)
	}
	s.core.Reach(batch.Index, batch.Next.Offset, batch.End, now)
	if !converts { // a converter may keep parts of a record
		batch.Recycle()
	}
	return s.recoveryFault()
}

// addEvents takes all that one record has given.
func (s *sequencing) addEvents(index int, offset int64, events []intake.Event, now int64) {
	items := make([]sequencer.Record, len(events))
	for i, e := range events {
		if e.Err == nil {
			e.JSON, e.Err = s.Pseudonyms.Replace(e.JSON, s.notePseudonym)
		}
		items[i] = sequencer.Record{Offset: offset, Item: e.Item, ID: e.ID, Original: e.Original, JSON: e.JSON, Err: e.Err}
	}
	s.core.AddItems(index, offset, items, now)
}

// checkItems says why an input must wait for an upgrade: an earlier release knows neither items nor ids.
func (s *sequencing) checkItems(input *config.Input) error {
	if input == nil || !input.TakesApart() || s.scribe.ledger.Live() == nil {
		return nil
	}
	return wire.CheckFormat("an input with records or id_field", wire.ItemsFormat, max(s.format, s.scribe.ledger.WriteFormat()))
}

func (s *sequencing) recoveryFault() error {
	if err := s.core.Err(); err != nil {
		return lossf("%w: compaction may have taken them, or the input's settings or schemas have changed", err)
	}
	return nil
}

func (s *sequencing) stall(rest *Arrival, cause error) {
	s.stalled = append(s.stalled, rest)
	s.stallCause = cause
	s.retryAt = s.Now().Add(schemaRetry)
	if s.Now().Sub(s.remindedAt) >= reminderInterval {
		s.remindedAt = s.Now()
		s.log.Warn("the input waits; retrying", "cause", cause)
	}
}

// retryStalled stops at the first batch that stalls again, since each try may take a time-out.
func (s *sequencing) retryStalled(ctx context.Context) (err error) {
	for err == nil && len(s.stalled) > 0 && !s.Now().Before(s.retryAt) {
		batch := s.stalled[0]
		s.stalled = s.stalled[1:]
		err = s.add(ctx, batch)
	}
	return err
}

func (s *sequencing) wants(index int) bool {
	return s.core.Wants(index) && !slices.ContainsFunc(s.stalled, func(a *Arrival) bool { return a.Index == index })
}

// probe fails if a broker does not answer, so an outage is never taken for silence.
func (s *sequencing) probe(ctx context.Context) error {
	s.probedAt = s.Now()
	s.hasTaken = false
	spans, err := s.inputSpans(ctx)
	if errors.Is(err, kafka.ErrNoTopic) {
		err = cmp.Or(s.checkTopics(ctx), err)
	}
	if err != nil {
		return fmt.Errorf("cannot list the input: %w", err)
	}
	if s.parts == 0 {
		return s.adopt(ctx, spans)
	}
	ends, err := s.followAll(ctx, s.owned(spans, s.parts))
	if err != nil {
		return err
	}
	s.started = true
	s.noteOutage()
	s.core.Probe(ends, s.probedAt.UnixMilli())
	cutover, leaves := s.scribe.leaves()
	if leaves {
		s.core.Leave(cutover)
	}
	return nil
}

// noteOutage comes whenever the input has been heard of. It tells the sequencer if the brokers have been away before that.
// The task may have come to this process only since, so a long silence alone does not show it.
func (s *sequencing) noteOutage() {
	now := s.Now()
	away := min(now.Sub(s.heardAt), time.Hour)
	if away > shortestOutage && now.Sub(s.LastUnreachable(s.Site)) < outageMemory {
		s.graceUntil = now.UnixMilli() + sequencer.Grace(away.Milliseconds())
	}
	s.heardAt = now
	s.core.AwaitRetries(s.graceUntil)
}

// followAll starts to read the partitions that are new, and returns the end of each feed.
func (s *sequencing) followAll(ctx context.Context, spans []kafka.Span) (ends []int64, err error) {
	known := s.feeds.all
	if len(spans) < len(known) {
		return nil, lossf("the input has lost partitions, so a topic was deleted and created again")
	}
	ends = make([]int64, len(spans))
	for _, span := range spans {
		i := slices.IndexFunc(s.feeds.all, func(f *feed) bool { return f.at.Topic == span.Topic && f.at.Partition == span.Partition })
		if i < 0 {
			span.Offset, err = s.startOf(ctx, span, known)
			if err != nil {
				return nil, fmt.Errorf("cannot find the start of the input: %w", err)
			}
			i = len(s.feeds.all)
			s.core.AddPartition(wire.Input{Topic: span.Topic, Partition: span.Partition}, span.TopicID, span.Offset, s.probedAt.UnixMilli())
			s.feeds.add(s.Site, span.Position)
		}
		same := s.feeds.all[i].at.Identify(span.TopicID)
		if !same {
			return nil, recreated(span.Topic)
		}
		ends[i] = span.End
	}
	return ends, nil
}
