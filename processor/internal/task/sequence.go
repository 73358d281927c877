package task

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"insitu/internal/config"
	"insitu/internal/kafka"
	"insitu/internal/wire"
	"insitu/processor/internal/fragment"
	"insitu/processor/internal/sequencer"
)

// probeInterval is how often the ends of the input partitions are listed, which also finds new ones.
const probeInterval = 250 * time.Millisecond

// A sequencing is one run of a site's sequencer.
type sequencing struct {
	*store
	core  *sequencer.Sequencer
	feeds *feeds

	committedAt, probedAt time.Time
}

// Sequence is the Work of a site's sequencer group.
func Sequence(ctx context.Context, t *Task) error {
	store, err := t.open(ctx, kgo.SnappyCompression())
	if err != nil {
		return err
	}
	defer store.close()
	s := &sequencing{store: store, feeds: newFeeds(ctx)}
	defer s.feeds.close()
	if err := s.restore(ctx); err != nil {
		return err
	}
	for {
		if err := s.turn(ctx); err != nil {
			return err
		}
	}
}

func (s *sequencing) restore(ctx context.Context) error {
	options := sequencer.Options{
		Site: s.Site, Wall: s.Config.Clock == config.WallClock, BufferBytes: sequencer.DefaultBufferBytes,
		Lateness: s.Config.Lateness.Milliseconds(), IdleTimeout: s.Config.IdleTimeout.Milliseconds(),
	}
	options.Format.Zone = s.Config.Zone()
	if s.Config.IdleTimeout == config.Never {
		options.IdleTimeout = -1
	}
	log := []kafka.Position{{Topic: s.Names.Log(s.Site)}}
	if s.progress == nil {
		s.core = sequencer.New(options)
		return s.checkOutputs(ctx, log, false)
	}
	state, err := wire.SequencerStateFormat.Decode(s.snapshot)
	if err != nil {
		return s.badState(err)
	}
	s.core = sequencer.Restore(options, state, s.progress.Counts, time.Now().UnixMilli())
	for _, p := range state.Partitions {
		if !slices.Contains(s.Inputs(s.Site), p.Input.Topic) {
			return kafka.Finalf("the site has read from %s, and events of it may still wait: list it among the site's inputs again", p.Input.Topic)
		}
		s.feeds.add(s.home(), kafka.Position{Topic: p.Input.Topic, Partition: p.Input.Partition, TopicID: p.TopicID, Offset: p.Resume})
	}
	if state.Mark < state.Earliest {
		return nil // the site has not started
	}
	return s.checkOutputs(ctx, log, true)
}

func (s *sequencing) turn(ctx context.Context) error {
	if s.core.WantsEnds() || time.Since(s.probedAt) >= probeInterval {
		if err := s.probe(ctx); err != nil {
			return err
		}
	}
	if s.core.Pending() >= fragment.CommitBytes || s.core.Changed() && time.Since(s.committedAt) >= s.Config.CommitInterval {
		if err := s.flush(ctx); err != nil {
			return err
		}
	}
	waiting, lag := s.core.Backlog()
	s.report(lag, waiting, s.core.Holding())

	deadline := s.probedAt.Add(probeInterval)
	if s.core.Changed() {
		deadline = earlier(deadline, s.committedAt.Add(s.Config.CommitInterval))
	}
	batch, err := s.feeds.next(s.core.Wants, deadline)
	if batch != nil {
		now := time.Now().UnixMilli()
		for _, record := range batch.Records {
			s.core.Add(batch.index, record.Offset, record.Value, now)
		}
		s.core.Reach(batch.index, batch.Next.Offset, batch.End, now)
	}
	return err
}

// probe fails if a broker does not answer, so an outage is never taken for silence.
func (s *sequencing) probe(ctx context.Context) error {
	s.probedAt = time.Now()
	spans, err := s.home().Spans(ctx, s.Inputs(s.Site)...)
	if err != nil {
		return fmt.Errorf("cannot list the input: %w", err)
	}
	if len(spans) < len(s.feeds.all) {
		return kafka.Finalf("the input has lost partitions, so a topic was deleted and created again; %s", startAfresh)
	}
	ends := make([]int64, len(spans))
	for _, span := range spans {
		i := slices.IndexFunc(s.feeds.all, func(f *feed) bool { return f.at.Topic == span.Topic && f.at.Partition == span.Partition })
		if i < 0 {
			i = len(s.feeds.all)
			s.core.AddPartition(wire.Input{Topic: span.Topic, Partition: span.Partition}, span.TopicID, span.Offset, s.probedAt.UnixMilli())
			s.feeds.add(s.home(), span.Position)
		}
		if at := s.feeds.all[i].at; !slices.Equal(at.TopicID, span.TopicID) {
			return recreated(span.Topic)
		}
		ends[i] = span.End
	}
	s.core.Probe(ends, s.probedAt.UnixMilli())
	return nil
}

func (s *sequencing) flush(ctx context.Context) error {
	s.committedAt = time.Now()
	out := s.core.Take()
	records := appendRecords(appendRecords(nil, s.Names.Log(s.Site), 0, out.Log), s.Names.Dead(s.Site), 0, out.Letters)
	err := s.commit(ctx, records, wire.SequencerStateFormat.Append(nil, &out.State), wire.Progress{Mark: out.State.Mark, Counts: out.Counts})
	if err == nil {
		s.noteOffsets(s.feeds)
	}
	return err
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
