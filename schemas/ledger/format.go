package ledger

import (
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// WriteFormat returns the newest format that may be written in the deployment.
func (l *Ledger) WriteFormat() int { return max(l.format, wire.FirstFormat) }

// Proposal returns the entry that proposes a plan of this release. The first of a deployment sets its write format.
func Proposal(p *plan.Plan) Entry {
	return Entry{Step: Propose, Version: p.Version, Plan: p.Encode(), Format: wire.NewestFormat}
}

// FirstFormatHeir returns a version that the first release has planned, and that may take over from another after a mark; or nil.
func (l *Ledger) FirstFormatHeir(base int, mark int64) *Version {
	for _, e := range l.Entries {
		if e.Step != Propose || e.Format > wire.FirstFormat {
			continue
		}
		v := l.Version(e.Version)
		if v != nil && v.Base == base && v.Runs() && (!v.Committed() || mark < v.Cutover) {
			return v
		}
	}
	return nil
}

// raise is no step of a version, so it is not among the Entries, and a site's copy may get it out of turn.
func (l *Ledger) raise(e *Entry) *Ledger {
	if e.Format <= l.WriteFormat() {
		return l
	}
	next := new(*l)
	next.format = e.Format
	return next
}
