package task

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"insitu/internal/base/event"
	"insitu/processor/internal/fragment"
	"insitu/schemas/ledger"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

func (s *sharding) outbox(lane plan.Lane) kafka.Position {
	return kafka.Position{Topic: s.Names.Outbox(lane.From, lane.Addressee, s.Plan.Version), Partition: lane.Partition}
}

// follow starts to fetch each lane. A delivery that has no cursors takes what is left of its lanes.
func (s *sharding) follow(log kafka.Position, withoutCursors bool) {
	for i, inlet := range s.in {
		site, at := s.locate(inlet, log)
		cursor := s.state.Lanes[i].Cursor
		if cursor.Offset != fragment.OldestOffset {
			at.TopicID = cursor.TopicID
			at.Offset = cursor.Offset
		}
		if s.kind == plan.Delivery && withoutCursors {
			at.Offset = kafka.Oldest
		}
		s.feeds.add(site, at)
	}
	s.addTestators()
	s.findBaseMarks()
}

func (s *sharding) locate(inlet fragment.Inlet, log kafka.Position) (site string, at kafka.Position) {
	switch inlet.Origin {
	case fragment.FromTask:
		return inlet.From, s.outbox(inlet.Lane)
	case fragment.FromBase:
		return s.baseMarks()
	default:
		return s.Site, log
	}
}

// logStart returns where a source with no snapshot starts, and whether the log has all that it needs.
// A first version needs it from its beginning.
func (s *sharding) logStart(ctx context.Context) (at kafka.Position, whole bool, err error) {
	oldest := kafka.Position{Topic: s.Names.Log(s.Site), Offset: kafka.Oldest}
	if s.Plan.From == event.NoMark {
		span, err := s.spanOf(ctx, oldest)
		return oldest, span.Offset == 0, err
	}
	at, err = s.Seek(ctx, s.Plan.From)
	if kafka.IsFinal(err) && s.ledgerVersion().Committed() {
		err = lossf("%w", err)
		if s.forgives(err) {
			return oldest, false, nil
		}
	}
	return at, true, err
}

// baseMarks returns the partition on which the base's delivery hands on its marks.
func (s *sharding) baseMarks() (site string, at kafka.Position) {
	base := s.Ledger().Version(s.Plan.Base)
	index := base.TaskIndex(base.DeliveryTask())
	return base.Control, kafka.Position{Topic: s.Names.Handover(base.Control, base.Version), Partition: int32(index)}
}

// findBaseMarks looks for them anew if the base's delivery has moved, and does without them once the base is gone.
func (s *sharding) findBaseMarks() {
	lane := slices.IndexFunc(s.in, func(inlet fragment.Inlet) bool { return inlet.Origin == fragment.FromBase })
	if lane < 0 {
		return
	}
	base := s.Ledger().Version(s.Plan.Base)
	switch {
	case !base.Runs() && !s.baseGone:
		s.baseGone = true
		s.tell(fragment.Close{Lane: lane})
	case base.Runs() && base.Moved != s.baseMoved:
		s.baseMoved = base.Moved
		s.tell(fragment.Skip{Lane: lane})
		site, at := s.baseMarks()
		s.feeds.restart(lane, site, at)
	}
}

// noteLosses closes the lanes of fragments that have died with a site, and reports whether the task's own has.
func (s *sharding) noteLosses() (dead bool) {
	l := s.Ledger()
	s.findBaseMarks()
	s.tendTestators(l)
	if s.kind == plan.Delivery && l.Lost != nil {
		s.hear(l) // no lane may be left to bring a cutover
	}
	if len(l.Lost) == s.lost {
		return false
	}
	s.lost = len(l.Lost)
	damage := s.Plan.Damage(l.Lost)
	for i, inlet := range s.in {
		if inlet.Origin == fragment.FromTask && damage.Dead[inlet.Writer.Fragment] {
			s.tell(fragment.Close{Lane: i})
			s.feeds.drop(i)
		}
	}
	return damage.Dead[s.task.Fragment]
}

// takeInput gives the machine the next batch of a lane that it wants, if one comes by the deadline.
func (s *sharding) takeInput(ctx context.Context, deadline time.Time) error {
	for i, lane := range s.state.Lanes {
		if lane.Over {
			s.feeds.drop(i)
		}
	}
	wants := func(place int) bool {
		if place >= len(s.in) {
			return s.state.Testators[place-len(s.in)].Wanted
		}
		return s.state.Lanes[place].Wanted
	}
	batch, err := s.feeds.next(wants, deadline)
	switch {
	case ctx.Err() != nil:
		return nil
	case batch == nil:
		return err
	case batch.Index >= len(s.in):
		return s.receiveCodicils(ctx, batch, err)
	case err != nil:
		return s.skip(ctx, batch.Index, err)
	}
	return s.receive(ctx, batch)
}

func (s *sharding) receive(ctx context.Context, batch *Arrival) error {
	for _, record := range batch.Records {
		_, err := s.give(ctx, fragment.Block{Lane: batch.Index, Offset: record.Offset, Record: record.Value})
		if errors.Is(err, wire.ErrDamaged) {
			err = lossf("partition %d of %s, %w", record.Partition, record.Topic, err)
		}
		if s.forgives(err) {
			s.tell(fragment.Skip{Lane: batch.Index})
		} else if err != nil {
			return kafka.Finalf("partition %d of %s, %w", record.Partition, record.Topic, err)
		}
	}
	s.tell(fragment.Fetched{Lane: batch.Index, TopicID: batch.Next.TopicID, Next: batch.Next.Offset})
	return nil
}

// skip has a lane go on with what is left of it, if that is accepted.
func (s *sharding) skip(ctx context.Context, lane int, cause error) error {
	feed := s.feeds.all[lane]
	if feed.begun && isLoss(cause) { // what the machine holds of it could not be read again
		return errAgain
	}
	if !s.forgives(cause) {
		return cause
	}
	span, err := s.Span(ctx, feed.site, feed.at.Topic, feed.at.Partition)
	if err != nil {
		return err
	}
	same := feed.at.Identify(span.TopicID)
	s.tell(fragment.Skip{Lane: lane, Recreated: !same})
	s.hear(s.Ledger())
	s.feeds.restart(lane, feed.site, feed.at)
	return nil
}

// waitingFor names the task whose lane holds the machine back.
func (s *sharding) waitingFor() string {
	inlet := s.in[s.state.Slowest]
	if inlet.Origin == fragment.FromLog {
		return s.Site + "/" + wire.SequencerTask
	}
	if inlet.Origin == fragment.FromBase {
		site, _ := s.baseMarks()
		return fmt.Sprintf("%s/v%d/%s", site, s.Plan.Base, plan.Delivery)
	}
	name := inlet.From + "/" + s.Plan.TaskName(inlet.Writer)
	outage := s.Outage(inlet.From)
	if outage != nil {
		return fmt.Sprintf("%s (%v)", name, outage)
	}
	return name
}

func (s *sharding) hear(l *ledger.Ledger) {
	site := s.Site
	if s.kind != plan.Source {
		site = "" // only a source minds that its site leaves
	}
	s.tell(fragment.Cutovers(l.Cutovers(site, s.Plan.Version)))
}
