package task

import (
	"context"
	"errors"

	"insitu/internal/base/event"
	"insitu/processor/internal/fragment"
	"insitu/schemas/ledger"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// A task reads its testators' codicils for as long as the base runs. Their feeds follow those of its lanes.

// codicilsOf returns where a testator writes, and whether it has died with a site.
func (s *sharding) codicilsOf(l *ledger.Ledger, t fragment.Testator) (site string, at kafka.Position, isDead bool) {
	v := l.Version(s.Plan.Base)
	task := v.DeliveryTask()
	switch t.Task {
	case fragment.OwnDirectory:
		directory, _ := s.Plan.DirectoryOf(s.task.Fragment)
		at = kafka.Position{Topic: s.Names.Codicils(t.Site, s.Plan.Version), Partition: s.Plan.HomeCodicils(s.task.Fragment)}
		return t.Site, at, s.Plan.Damage(l.Lost).Dead[directory]
	case fragment.BaseDelivery:
		t.Site = v.Control
		isDead = v.Moved != nil
	default:
		task = v.Tasks(t.Site)[t.Task]
	}
	at = kafka.Position{Topic: s.Names.Codicils(t.Site, v.Version), Partition: v.TaskCodicils(task)}
	return t.Site, at, isDead || l.Lost.Has(t.Site) || v.Damage(l.Lost).Dead[task.Fragment]
}

// addTestators gives each a feed, which rests until tendTestators starts it.
func (s *sharding) addTestators() {
	for i, t := range s.testators {
		site, at, _ := s.codicilsOf(s.Ledger(), t)
		at.Offset = s.state.Testators[i].Next
		s.feeds.addResting(site, at)
	}
}

// tendTestators starts and stops their feeds as the plans change.
func (s *sharding) tendTestators(l *ledger.Ledger) {
	if s.testators == nil || l == s.tended {
		return
	}
	s.tended = l
	base := l.Version(s.Plan.Base)
	for i, t := range s.testators {
		place := len(s.in) + i
		_, _, isDead := s.codicilsOf(l, t)
		switch {
		case !l.Version(s.Plan.Version).Committed():
		case isDead || !l.CanCorrect(base):
			s.tell(fragment.Heard{Testator: i, Mark: event.Forever})
			s.feeds.drop(place)
		case base.Runs():
			s.feeds.resume(place)
		default:
			s.tell(fragment.Heard{Testator: i, Mark: base.Corrected})
			s.feeds.drop(place)
		}
	}
}

// receiveCodicils goes on with what is left of a topic that has been made anew.
func (s *sharding) receiveCodicils(ctx context.Context, batch *Arrival, err error) error {
	feed := s.feeds.all[batch.Index]
	if isLoss(err) {
		s.feeds.restart(batch.Index, feed.site, feed.at)
		return nil
	}
	for i := 0; err == nil && i < len(batch.Records); i++ {
		record := batch.Records[i]
		_, err = s.give(ctx, fragment.CodicilChunk{Testator: batch.Index - len(s.in), Offset: record.Offset, Record: record.Value})
		if errors.Is(err, wire.ErrDamaged) || errors.Is(err, wire.ErrFormat) {
			return unreadable(record, err)
		}
	}
	return err
}

func (s *sharding) appendCodicils(records []*kafka.Record, codicils []fragment.Codicil) []*kafka.Record {
	for _, codicil := range codicils {
		records = appendRecords(records, s.Names.Codicils(s.Site, s.Plan.Version), codicil.Partition, codicil.Records)
	}
	return records
}

// hasHadCodicils reports whether one of the task's testators has changed what it handed over.
// A task that has lost its state cannot tell which of those changes its rows have had.
func (s *sharding) hasHadCodicils(ctx context.Context) (found bool, _ error) {
	for _, t := range s.testators {
		site, at, isDead := s.codicilsOf(s.Ledger(), t)
		if isDead {
			continue
		}
		span, err := s.Span(ctx, site, at.Topic, at.Partition)
		var chunks wire.SnapshotReader
		if err == nil && span.Offset < span.End {
			err = s.scan(ctx, site, span.Position, func(batch *kafka.Batch) (more bool, _ error) {
				for i := 0; batch != nil && i < len(batch.Records) && !found; i++ {
					codicil, err := chunks.AddToCodicil(batch.Records[i].Value)
					found = err != nil || codicil != nil && codicil.Clauses != nil
				}
				return !found && (batch == nil || batch.Next.Offset < span.End), nil
			})
		}
		if found || err != nil && !errors.Is(err, kafka.ErrNoTopic) {
			return found, err
		}
	}
	return false, nil
}
