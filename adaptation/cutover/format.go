package cutover

import (
	"insitu/adaptation/status"
	"insitu/schemas/ledger"
)

// Raise returns the entry that raises the write format to a release's newest, or nil if that is not due.
// It waits for nothing but the processes, since a cutover or a rule that stops may be waiting for it.
func Raise(r *status.Report, newest int) *ledger.Entry {
	l := r.Ledger
	if l.Live() == nil || l.WriteFormat() >= newest || r.CannotRead(newest, nil) != "" {
		return nil
	}
	return &ledger.Entry{Step: ledger.Raise, Format: newest}
}
