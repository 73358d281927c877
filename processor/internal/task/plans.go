package task

import (
	"context"
	"time"

	"insitu/internal/deployment"
	"insitu/internal/kafka"
	"insitu/internal/ledger"
	"insitu/internal/wire"
)

// A scribe is the part of a sequencer that copies the plans topic to its site, and takes part in cutovers.
// The copy is written in the sequencer's transactions, so a hold, and a verdict in the log, survive a crash together.
type scribe struct {
	*Task
	ledger *ledger.Ledger
	at     kafka.Position  // in the plans topic, after what ledger has
	copies []*kafka.Record // for the next transaction

	heldSince time.Time
}

func newScribe(ctx context.Context, t *Task, state *wire.SequencerState) (*scribe, error) {
	l, err := t.SyncLedger(ctx)
	if err != nil {
		return nil, err
	}
	at := kafka.Position{Topic: t.Names.Plans(), TopicID: state.PlansID, Offset: state.PlansOffset}
	return &scribe{Task: t, ledger: l, at: at, heldSince: t.Now()}, nil
}

// take copies a batch, and returns the cutovers that it commits.
func (s *scribe) take(batch *kafka.Batch) (cutovers []wire.Cutover, _ error) {
	for _, record := range batch.Records {
		next, err := deployment.Fold(s.ledger, record, s.log)
		if err != nil {
			return nil, err
		}
		if was, now := s.ledger.Live(), next.Live(); was != nil && was.Version != now.Version {
			cutovers = append(cutovers, next.Cutovers(s.Site, now.Version)...)
		}
		if next != s.ledger {
			s.copies = append(s.copies, &kafka.Record{Topic: s.Names.SitePlans(s.Site), Value: record.Value})
			s.ledger, s.heldSince = next, s.Now()
		}
	}
	s.at = batch.Next
	return cutovers, nil
}

// holding returns the version for whose cutover the site must hold its mark, or nil.
func (s *scribe) holding() *ledger.Version {
	if v := s.ledger.Pending(); v != nil && v.State == ledger.Holding && v.Site(s.Site) != nil {
		return v
	}
	return nil
}

// leaves returns the time at which the site has left the deployment, if it has.
func (s *scribe) leaves() (int64, bool) {
	v := s.ledger.Live()
	if v == nil || v.Site(s.Site) == nil || !v.Site(s.Site).Leaves {
		return 0, false
	}
	return v.Cutover, true
}

// loseHope ends a round that no controller has. The first verdict wins, so this cannot undo a commit.
func (s *scribe) loseHope(ctx context.Context) {
	v, patience := s.holding(), s.Config.SessionTimeout
	if v == nil || s.Now().Sub(s.heldSince) < patience {
		return
	}
	s.heldSince = s.Now()
	s.log.Warn("no verdict has come on the cutover; asking for the hold to end", "version", v.Version)
	s.Suggest(ctx, v.Control, ledger.Entry{Step: ledger.Release, Version: v.Version, Round: v.Round})
}
