package task

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"insitu/internal/config"
	"insitu/internal/deployment"
	"insitu/internal/event"
	"insitu/internal/kafka"
	"insitu/internal/ledger"
	"insitu/internal/wire"
	"insitu/processor/internal/fragment"
	"insitu/processor/internal/sequencer"
)

// probeInterval is how often the ends of the input partitions are listed, which also finds new ones.
const probeInterval = 250 * time.Millisecond

// A sequencing is one run of a site's sequencer.
type sequencing struct {
	*store
	core   *sequencer.Sequencer
	feeds  *feeds
	scribe *scribe

	committedAt, probedAt time.Time
}

// Sequence returns the Work of a site's sequencer group, given the site's copy of the plans.
func Sequence(plans *deployment.Follower) func(context.Context, *Task) error {
	return func(ctx context.Context, t *Task) error {
		store, err := t.open(ctx, kgo.SnappyCompression())
		if err != nil {
			return err
		}
		defer store.close()
		s := &sequencing{store: store, feeds: newFeeds(ctx)}
		defer s.feeds.close()
		state, err := s.restore(ctx)
		if err != nil {
			return err
		}
		if s.scribe, err = newScribe(ctx, t, plans, state); err != nil {
			return err
		}
		return s.run(ctx)
	}
}

func (s *sequencing) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer s.scribe.running.Wait()
	defer cancel()
	s.scribe.listen(ctx)
	for s.feeds.aside = s.scribe.arrivals; ; {
		if err := s.turn(ctx); err != nil {
			return err
		}
	}
}

func (s *sequencing) restore(ctx context.Context) (*wire.SequencerState, error) {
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
		return &wire.SequencerState{}, s.checkOutputs(ctx, log, false)
	}
	state, err := wire.SequencerStateFormat.Decode(s.snapshot)
	if err != nil {
		return nil, s.badState(err)
	}
	s.core = sequencer.Restore(options, state, s.progress.Counts, time.Now().UnixMilli())
	for _, p := range state.Partitions {
		if !slices.Contains(s.Inputs(s.Site), p.Input.Topic) {
			return nil, kafka.Finalf("the site has read from %s, and events of it may still wait: list it among the site's inputs again", p.Input.Topic)
		}
		s.feeds.add(s.home(), kafka.Position{Topic: p.Input.Topic, Partition: p.Input.Partition, TopicID: p.TopicID, Offset: p.Resume})
	}
	if state.Mark < state.Earliest {
		return state, nil // the site has not started
	}
	return state, s.checkOutputs(ctx, log, true)
}

// turn takes no input while the site holds its mark, so nothing can move that.
func (s *sequencing) turn(ctx context.Context) error {
	held := s.scribe.holding()
	if held == nil && (s.core.WantsEnds() || time.Since(s.probedAt) >= probeInterval) {
		if err := s.probe(ctx); err != nil {
			return err
		}
	}
	if s.core.Pending() >= fragment.CommitBytes || s.scribe.copies != nil || s.core.Changed() && time.Since(s.committedAt) >= s.Config.CommitInterval {
		if err := s.flush(ctx); err != nil {
			return err
		}
	}
	s.tell(held)

	wants, deadline := s.core.Wants, s.probedAt.Add(probeInterval)
	if s.scribe.loseHope(ctx); held != nil {
		wants, deadline = nil, time.Now().Add(probeInterval)
	} else if s.core.Changed() {
		deadline = earlier(deadline, s.committedAt.Add(s.Config.CommitInterval))
	}
	batch, err := s.feeds.next(wants, deadline)
	if batch == nil {
		return err
	}
	return s.take(batch)
}

// tell reports the mark of the log, which a site that has not started lacks.
func (s *sequencing) tell(held *ledger.Version) {
	waiting, lag := s.core.Backlog()
	s.report(lag, waiting, s.core.Holding(), func(status *wire.TaskStatus) {
		if status.Mark, status.Holds, status.Round = s.core.Logged(), 0, 0; held != nil {
			status.Holds, status.Round, status.Waiting = held.Version, held.Round, fmt.Sprintf("the cutover of version %d to be agreed", held.Version)
		}
	})
}

func (s *sequencing) take(batch *arrival) error {
	if batch.index == asideIndex {
		cutovers, err := s.scribe.take(&batch.Batch)
		for _, cutover := range cutovers {
			s.core.Announce(cutover)
		}
		return err
	}
	now := time.Now().UnixMilli()
	for _, record := range batch.Records {
		s.core.Add(batch.index, record.Offset, record.Value, now)
	}
	s.core.Reach(batch.index, batch.Next.Offset, batch.End, now)
	return nil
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
	if cutover, leaves := s.scribe.leaves(); leaves {
		s.core.Leave(cutover)
	}
	return nil
}

func (s *sequencing) flush(ctx context.Context) error {
	s.committedAt = time.Now()
	out := s.core.Take()
	records := appendRecords(appendRecords(nil, s.Names.Log(s.Site), 0, out.Log), s.Names.Dead(s.Site), 0, out.Letters)
	records, s.scribe.copies = append(records, s.scribe.copies...), nil
	out.State.PlansID, out.State.PlansOffset = s.scribe.at.TopicID, s.scribe.at.Offset
	err := s.commit(ctx, records, wire.SequencerStateFormat.Append(nil, &out.State), wire.Progress{Mark: out.State.Mark, Drained: event.NoMark, Counts: out.Counts})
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
