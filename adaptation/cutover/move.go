package cutover

import (
	"slices"

	"insitu/adaptation/status"
	"insitu/internal/base/event"
	"insitu/schemas/ledger"
)

// When the control site is lost, so is the one topic that orders the ledger. The sites' copies are all beginnings
// of it, of different lengths. So each site is asked to stop copying, and the longest copy goes on at the heir.

// Survivors lists the sites, and parts, whose sequencers must answer an appeal.
func Survivors(l *ledger.Ledger, lost []string) []string {
	var sites []string
	for _, v := range l.Running() {
		for _, site := range v.Sites {
			if l.Needs(v, site.Name) && !slices.Contains(lost, site.Whole()) {
				sites = append(sites, site.Name)
			}
		}
	}
	slices.Sort(sites)
	return slices.Compact(sites)
}

// Appeals takes the survivors' copies, and returns the heir with the entries that some of them need.
// It is done once each copy grows from the heir's topic alone. That lasts only if none is Behind.
func Appeals(copies []*ledger.Ledger, lost []string, wanted string) (heir string, entries map[int]ledger.Entry, done bool) {
	heir = chooseHeir(copies, lost, wanted)
	entries = map[int]ledger.Entry{}
	done = true
	for i, own := range copies {
		if own.Source() == heir && (own.Heir == "" || own.Abstains) {
			continue
		}
		done = false
		if own.Heir != heir {
			entries[i] = ledger.Entry{Step: ledger.Appeal, Site: heir, Reason: own.Heir}
		}
		if i == 0 && own.Heir != heir { // of two operators, the one who is first there decides
			break
		}
	}
	return heir, entries, done
}

// Behind returns the index of a copy that has yet to hear of a move which is in the heir's topic, or -1.
// Its site may follow that move to a site that is lost, and must then be appealed to again.
func Behind(copies []*ledger.Ledger, heirs *ledger.Ledger) int {
	return slices.IndexFunc(copies, func(own *ledger.Ledger) bool { return own.Term < heirs.Term })
}

// chooseHeir keeps a control site that stays, or else an heir that an earlier try has chosen. It returns "" if no site is left.
func chooseHeir(copies []*ledger.Ledger, lost []string, wanted string) string {
	l := Longest(copies)
	candidates := []string{l.Control, copies[0].Heir, wanted}
	for _, site := range l.Live().Sites {
		candidates = append(candidates, site.Whole())
	}
	for _, name := range candidates {
		site := l.Live().Site(name)
		if site != nil && !site.Leaves && !l.Lost.Has(name) && !slices.Contains(lost, name) {
			return name
		}
	}
	return ""
}

// Longest returns the copy with the most entries.
func Longest(copies []*ledger.Ledger) *ledger.Ledger {
	return slices.MaxFunc(copies, func(a, b *ledger.Ledger) int { return len(a.Entries) - len(b.Entries) })
}

// Move returns the entry that gives the lost deliveries to a site, with what could be read of their last commits.
func Move(r *status.Report, heir string, last []ledger.Delivery) ledger.Entry {
	move := ledger.Entry{Step: ledger.Move, Site: heir, Time: event.NoMark, Deliveries: last}
	for _, sequencer := range r.Tasks(0) {
		for _, mark := range sequencer.Delivered {
			move.Time = max(move.Time, mark)
		}
	}
	return move
}
