package task

import (
	"context"
	"errors"
	"time"

	"insitu/schemas/ledger"
	"insitu/schemas/wire"
	"insitu/topics/client"
	"insitu/topics/kafka"
)

// A scribe is the part of a sequencer that copies the plans topic to its site, and takes part in cutovers.
// The copy is written in the sequencer's transactions, so a hold, and a verdict in the log, survive a crash together.
type scribe struct {
	*Task
	feeds   *feeds
	ledger  *ledger.Ledger
	records []*kafka.Record // for the next transaction

	// It reads the plans topic at one site, which is ControlSite before there is any version.
	// Each such reading has an index of its own, below those of the feeds.
	site  string
	index int
	at    kafka.Position
	// behind is set while the topic is read again. It has the entries so far, which are fewer than the ledger's.
	behind *ledger.Ledger
	// isCatchingUp is set from the topic's beginning until its end. If the site's copy was lost, the ledger lacks versions meanwhile.
	isCatchingUp bool

	heldSince time.Time
}

func newScribe(ctx context.Context, t *Task, feeds *feeds, state *wire.SequencerState) (*scribe, error) {
	l, err := t.SyncLedger(ctx)
	if err != nil {
		return nil, err
	}
	s := &scribe{Task: t, feeds: feeds, ledger: l, heldSince: t.Now()}
	at := kafka.Position{Topic: t.Names.Plans(), TopicID: state.PlansID, Offset: state.PlansOffset}
	if l.Live() == nil { // the copy may have been lost
		at = kafka.Position{Topic: t.Names.Plans()}
	}
	s.read(s.ledger.Source(), at)
	return s, nil
}

func (s *scribe) read(site string, from kafka.Position) {
	if s.index < 0 {
		s.feeds.Drop(s.index)
	}
	s.site = site
	s.at = from
	s.behind = nil
	s.isCatchingUp = from.Offset == 0
	s.index--
	if from.Offset == 0 && s.ledger.Live() != nil {
		s.behind = &ledger.Ledger{}
	}
	s.feeds.Follow(s.index, site, from)
}

func (s *scribe) readAnew(site string) { s.read(site, kafka.Position{Topic: s.Names.Plans()}) }

// cursor returns where a restart goes on reading the plans.
// That is the beginning, unless the scribe reads the ledger's source and has caught up there.
func (s *scribe) cursor() kafka.Position {
	if s.isCatchingUp || s.behind != nil || s.site != s.ledger.Source() {
		return kafka.Position{}
	}
	return s.at
}

// take copies a batch, and returns the cutovers that it commits.
func (s *scribe) take(batch *Arrival) (cutovers []wire.Cutover, _ error) {
	switch {
	case batch.Index != s.index:
		return nil, nil
	case errors.Is(batch.Err, kafka.ErrGone) && s.at.Offset > 0:
		s.log.Warn("reading the plans again from their beginning", "cause", batch.Err)
		s.readAnew(s.site)
		return nil, nil
	case batch.Err != nil:
		s.log.Error("the site will hear of no new version until it is restarted", "cause", batch.Err)
		return nil, nil
	}
	for _, record := range batch.Records {
		committed, err := s.copy(record)
		if err != nil {
			return nil, err
		}
		cutovers = append(cutovers, committed...)
	}
	s.at = batch.Next
	s.isCatchingUp = s.isCatchingUp && batch.Next.Offset < batch.End
	if s.site == ControlSite && s.ledger.Term == 0 {
		s.site = s.ledger.Control
	}
	// A topic has all earlier moves too, so only its end tells where the plans go on.
	if s.site != s.ledger.Source() && s.behind == nil && batch.Next.Offset >= batch.End {
		s.moveOn()
	} else {
		s.feeds.More(s.index)
	}
	return cutovers, nil
}

func (s *scribe) copy(record *kafka.Record) (cutovers []wire.Cutover, err error) {
	if s.behind != nil {
		s.behind, err = client.Fold(s.behind, record, s.log)
		s.raise(s.behind.WriteFormat())
		if len(s.behind.Entries) >= len(s.ledger.Entries) {
			s.behind = nil
		}
		return nil, err
	}
	next, err := client.Fold(s.ledger, record, s.log)
	if err != nil || len(next.Entries) == len(s.ledger.Entries) {
		s.raise(next.WriteFormat())
		return nil, err
	}
	was := s.ledger.Live()
	if was != nil && was.Version != next.Live().Version {
		cutovers = next.Cutovers(s.Site, next.Live().Version)
	}
	// The first thing that a new control site does is to give its own plans topic the past.
	if next.Control == s.Site && next.Term > s.ledger.Term && s.site != s.Site && s.site != ControlSite {
		s.records = appendRecords(s.records, s.Names.Plans(), 0, next.Copies())
	}
	s.note(record.Value)
	s.ledger = next
	s.heldSince = s.Now()
	return cutovers, nil
}

// raise gives the copy a write format, unless it has that already.
func (s *scribe) raise(format int) {
	entry := &ledger.Entry{Step: ledger.Raise, Format: format}
	next, _ := s.ledger.Add(entry) // a raise cannot fail
	if next != s.ledger {
		s.ledger = next
		s.note(ledger.Format.Append(nil, entry))
	}
}

func (s *scribe) note(entry []byte) {
	s.records = append(s.records, &kafka.Record{Topic: s.Names.SitePlans(s.Site), Value: entry})
}

func (s *scribe) moveOn() {
	s.log.Info("the plans go on at another site", "control", s.ledger.Source())
	s.readAnew(s.ledger.Source())
}

// heedAppeal stops reading a control site that is being dropped. Its answer tells the operator that the copy is final.
func (s *scribe) heedAppeal() {
	heir := s.Ledger().Heir
	answered := s.ledger.Abstains && s.ledger.Heir == heir
	if heir == "" || answered || s.Ledger().Term < s.ledger.Term {
		return
	}
	abstaining := *s.ledger
	abstaining.Heir = heir
	abstaining.Abstains = true
	s.ledger = &abstaining
	s.note(ledger.Format.Append(nil, &ledger.Entry{Step: ledger.Abstain, Site: heir}))
	s.moveOn()
}

// holding returns the version for whose cutover the site must hold its mark, or nil.
func (s *scribe) holding() *ledger.Version {
	v := s.ledger.Pending()
	if v != nil && v.State == ledger.Holding && v.Site(s.Site) != nil {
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

// loseHope asks to end a hold for which no verdict has come in time, since its controller may be gone.
// The first verdict wins, so this cannot undo a commit.
func (s *scribe) loseHope(ctx context.Context) {
	v := s.holding()
	if v == nil || s.Now().Sub(s.heldSince) < s.Config.SessionTimeout {
		return
	}
	s.heldSince = s.Now()
	s.log.Warn("no verdict has come on the cutover; asking for the hold to end", "version", v.Version)
	s.Suggest(ctx, s.ledger.Control, ledger.Entry{Step: ledger.Release, Version: v.Version, Round: v.Round, Term: s.ledger.Term})
}
