package task

import (
	"context"
	"time"

	"insitu/schemas/ledger"
	"insitu/schemas/wire"
)

// reopenInterval is how often a sequencer asks again for a version to be reopened.
const reopenInterval = time.Second

// reopenVersions has the retired versions run again that the site's late events concern, and forgets the batches that all have seen.
func (s *sequencing) reopenVersions(ctx context.Context) {
	l := s.scribe.ledger
	s.core.ForgetRecalls(func(r wire.Recall) bool {
		isServed, closed := l.Serves(r)
		if closed != nil && s.Now().Sub(s.reopenedAt) >= reopenInterval {
			s.reopenedAt = s.Now()
			s.Suggest(ctx, l.Control, ledger.Entry{Step: ledger.Reopen, Version: closed.Version, Time: r.Mark, Term: l.Term})
		}
		return isServed && !s.scribe.isCatchingUp
	})
}
