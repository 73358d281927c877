package task

import (
	"context"
	"errors"
	"fmt"
	"time"

	"insitu/internal/base/event"
	"insitu/internal/base/site/part"
	"insitu/internal/config"
	"insitu/processor/internal/sequencer"
	"insitu/schemas/ledger"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// probeInterval is how often the ends of the input partitions are listed, which also finds new ones.
const probeInterval, sparseProbeInterval = 250 * time.Millisecond, 100 * time.Millisecond

// logCommitBytes is the output at which the sequencer commits early. It is some 40,000 small events.
const logCommitBytes = 2 << 20

// A sequencing is one run of a site's sequencer.
type sequencing struct {
	*store
	core       *sequencer.Sequencer
	feeds      *feeds
	scribe     *scribe
	parts      int // as in its checkpoint
	committing bool
	hasTaken   bool    // any input, since the last probe
	delivered  []int64 // as in its progress
	inputs
	notes

	committedAt, probedAt, warnedAt, reopenedAt time.Time
}

// Sequence is the Work of a site's sequencer.
func Sequence(ctx context.Context, t *Task) error {
	store, err := t.open(ctx, false)
	if err != nil {
		return err
	}
	defer store.close()
	s := &sequencing{store: store, feeds: t.newFeeds(ctx)}
	defer s.feeds.Close()
	state, err := s.restore(ctx)
	if err != nil {
		return err
	}
	s.scribe, err = newScribe(ctx, t, s.feeds, state)
	if err != nil {
		return err
	}
	// The site goes on as it is while the control site is away.
	for err == nil {
		err = s.turn(ctx)
	}
	released := ctx.Err() != nil && errors.Is(err, ctx.Err())
	if released && s.started && !s.committing && s.core.Changed() {
		return s.flush(ctx) // so that the next owner has nothing to read again
	}
	return err
}

func (s *sequencing) restore(ctx context.Context) (*wire.SequencerState, error) {
	options := sequencer.Options{
		Site: s.Site, Wall: s.Config.Clock == config.WallClock, BufferBytes: sequencer.DefaultBufferBytes,
		Timing:   s.timing,
		Horizon:  func(mark int64) (int64, string) { return s.scribe.ledger.Horizon(s.Site, mark, s.Config.Correctable()) },
		IDWithin: s.Config.Correctable().Milliseconds(), IDLimit: s.Config.IDLimit,
	}
	options.Format.Zone = s.Config.Zone()
	options.Forgives = s.isAccepting()
	state, err := s.checkpoint(ctx)
	if err != nil {
		return nil, err
	}
	if state == nil {
		s.core = sequencer.New(options)
		if part.Index(s.Site) == 0 {
			s.parts = 1
		}
		return &wire.SequencerState{}, nil
	}
	hasLogged := state.Mark >= state.Earliest
	if hasLogged {
		if err := s.checkOutputs(ctx, []kafka.Position{s.logPosition()}, true); err != nil {
			return nil, err
		}
	}
	givenUp := false
	if s.isAccepting() {
		givenUp, err = s.mend(ctx, state)
		if err != nil {
			return nil, err
		}
	}
	var counts wire.Counts
	if s.progress != nil {
		counts = s.progress.Counts
		s.delivered = s.progress.Delivered
	}
	s.core = sequencer.Restore(options, state, counts, s.Now().UnixMilli())
	if s.rewritten != nil {
		s.core.AddGap(event.MinTime, state.Mark+1)
	}
	if givenUp {
		s.core.AddGap(state.Mark, max(state.Mark, s.Now().UnixMilli())+1)
	}
	return state, s.resume(ctx, state)
}

// resume follows the partitions of a checkpoint.
func (s *sequencing) resume(ctx context.Context, state *wire.SequencerState) error {
	s.parts = state.Parts
	for _, p := range state.Partitions {
		if !s.reads(p.Input.Topic) {
			return lossf("the site has read from %s, and events of it may still wait, but it is no longer among the site's inputs", p.Input.Topic)
		}
		s.feeds.add(s.Site, kafka.Position{Topic: p.Input.Topic, Partition: p.Input.Partition, TopicID: p.TopicID, Offset: p.Resume})
	}
	return s.restoreIDs(ctx, state)
}

// turn takes no input while the site holds its mark, so nothing can move that.
func (s *sequencing) turn(ctx context.Context) error {
	if err := s.checkZone(); err != nil {
		return err
	}
	s.scribe.heedAppeal()
	held := s.scribe.holding()
	if held == nil {
		if err := s.tendInputs(ctx); err != nil {
			return err
		}
	} else {
		s.heardAt = s.Now() // a hold is no outage
		s.core.EndBatch()   // after the cutover its events may be too old
	}
	if s.isDue() {
		if err := s.flush(ctx); err != nil {
			return err
		}
	}
	s.reopenVersions(ctx)
	s.tell(held)
	if s.scribe.ledger.Lost.Has(s.Site) {
		return kafka.Finalf("site %s has been dropped for good, and nothing reads it; to use its brokers again, add them as a site of another name", s.Site)
	}
	s.scribe.loseHope(ctx)
	batch, err := s.nextBatch(held != nil)
	if batch == nil || err != nil {
		return err
	}
	return s.take(ctx, batch)
}

// tendInputs probes the input if that is due, and tries again the records that wait for a schema.
func (s *sequencing) tendInputs(ctx context.Context) error {
	if s.core.WantsEnds() || !s.Now().Before(s.nextProbe()) {
		if err := s.probe(ctx); err != nil {
			return err
		}
	}
	return s.retryStalled(ctx)
}

// nextProbe lies on a round time, so that the marks of quiet sites enter a beat together, and as it begins.
// It comes sooner while records wait and no others come to move the mark.
func (s *sequencing) nextProbe() time.Time {
	interval := probeInterval
	waiting, lag := s.core.Backlog()
	if waiting > 0 && lag == 0 && !s.hasTaken {
		interval = sparseProbeInterval
	}
	return s.probedAt.Truncate(interval).Add(interval)
}

// isDue reports whether the sequencer is to commit now.
func (s *sequencing) isDue() bool {
	if s.core.Pending() >= logCommitBytes || s.scribe.records != nil || len(s.unwritten) >= mostNoted || s.dueSplit() > 0 {
		return true
	}
	return s.core.Changed() && s.Now().Sub(s.committedAt) >= s.Config.CommitInterval
}

// nextBatch waits until the next probe or commit at most.
func (s *sequencing) nextBatch(holding bool) (*Arrival, error) {
	if holding {
		return s.feeds.nextOfPlans(s.Now().Add(probeInterval))
	}
	deadline := s.nextProbe()
	if s.core.Changed() {
		deadline = earlier(deadline, s.committedAt.Add(s.Config.CommitInterval))
	}
	return s.feeds.next(s.wants, deadline)
}

// tell reports the mark of the log, which a site that has not started lacks.
func (s *sequencing) tell(held *ledger.Version) {
	waiting, lag := s.core.Backlog()
	mark := s.core.Logged()
	var version, round int
	if held != nil {
		mark = s.core.Reached()
		version = held.Version
		round = held.Round
	}
	s.report(lag, waiting, s.waitingFor(held), func(status *wire.TaskStatus) {
		status.Mark = mark
		status.Holds = version
		status.Lateness = s.core.Lateness()
		status.Reach = s.core.LastReach()
		status.Round = round
		status.Recalls = s.core.Recalls()
	})
}

func (s *sequencing) waitingFor(held *ledger.Version) string {
	switch {
	case held != nil:
		return fmt.Sprintf("the cutover of version %d to be agreed", held.Version)
	case s.parts == 0:
		return "its share of the input, which it is handed once a version with this split takes over"
	case len(s.stalled) > 0:
		return s.stallCause.Error()
	}
	return s.core.Holding()
}

func (s *sequencing) take(ctx context.Context, batch *Arrival) error {
	if batch.isOfPlans() {
		cutovers, err := s.scribe.take(batch)
		for _, cutover := range cutovers {
			s.core.Announce(cutover)
		}
		return err
	}
	s.hasTaken = true
	return s.add(ctx, batch)
}

func (s *sequencing) flush(ctx context.Context) error {
	s.committedAt = s.Now()
	out := s.core.Take()
	records := appendRecords(nil, s.Names.Log(s.Site), 0, out.Log)
	records = appendRecords(records, s.Names.Dead(s.Site), 0, out.Letters)
	pages := s.idRecords(out.IDPages)
	records = append(records, pages...)
	records = append(records, s.takeNotes()...)
	records = append(records, s.scribe.records...)
	s.scribe.records = nil
	s.completeCheckpoint(&out.State)
	parts := s.dueSplit()
	if parts > 0 {
		records = append(records, s.split(&out.State, parts)...)
	}
	s.committing = true
	delivered := s.Delivered()
	if delivered != event.NoMark {
		s.delivered = []int64{delivered}
	}
	progress := wire.Progress{Mark: out.State.Mark, Drained: event.NoMark, Counts: out.Counts, Delivered: s.delivered}
	s.format = max(s.scribe.ledger.WriteFormat(), s.Ledger().WriteFormat())
	if out.Counts.Late > 0 && s.scribe.ledger.Live() == nil { // no rules have set the format yet
		s.format = max(s.format, wire.AmendmentsFormat)
	}
	if s.Config.Sites[s.Site].TakesApart() && s.scribe.ledger.Live() == nil {
		s.format = max(s.format, wire.ItemsFormat)
	}
	progress = *wire.ProgressFormat.Within(s.format, &progress) // Delivered only spares repeats after a loss
	before := s.Status().Counts
	err := s.commit(ctx, records, wire.SequencerStateFormat.Append(nil, &out.State), progress)
	if err != nil {
		return err
	}
	if pages != nil {
		s.core.PagesEndAt(pages[len(pages)-1].Offset + 1)
	}
	s.passOn(records, s.logPosition())
	s.noteRefusals(&before, &out.Counts)
	s.noteOffsets(s.feeds)
	s.committing = false
	if parts > 0 {
		return errAgain // from the checkpoint that it has kept
	}
	return nil
}

// noteRefusals makes it known when events have been too old, or they or their ids have been let go too soon.
func (s *sequencing) noteRefusals(before, after *wire.Counts) {
	if after.TooOld > before.TooOld && s.format >= wire.AmendmentsFormat {
		s.update(func(status *wire.TaskStatus) { status.TooOldAt = s.Now().UnixMilli() })
	}
	if after.Hurried > before.Hurried && s.Now().Sub(s.warnedAt) >= reminderInterval {
		s.warnedAt = s.Now()
		s.log.Warn("the buffer is full, so events wait for less than the lateness, and others may come late")
	}
	if after.Forgotten > before.Forgotten && s.Now().Sub(s.warnedAt) >= reminderInterval {
		s.warnedAt = s.Now()
		s.log.Warn("ids are forgotten before correct_within is over, so their repeats would count; raise id_limit")
	}
}

// completeCheckpoint adds what the task knows and the sequencer does not.
func (s *sequencing) completeCheckpoint(state *wire.SequencerState) {
	plans := s.scribe.cursor()
	state.PlansID = plans.TopicID
	state.PlansOffset = plans.Offset
	state.Parts = s.parts
	for i := range state.Partitions { // an upgrade of the brokers may have brought topic ids
		state.Partitions[i].TopicID = s.feeds.all[i].at.TopicID
	}
}
