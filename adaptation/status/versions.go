package status

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"insitu/internal/base/event"
	"insitu/schemas/ledger"
	"insitu/schemas/plan"
)

// Version is a version as `insitu versions --json` prints it.
type Version struct {
	Version  int          `json:"version"`
	State    ledger.State `json:"state"`
	Proposed int64        `json:"proposed"` // wall time
	Cutover  Mark         `json:"cutover"`  // null if it has none, or was live from the start
	Retired  Mark         `json:"retired"`  // the event time at which it had finished
	Reason   string       `json:"reason"`   // why it was made
	// Note is why it was aborted, or what its start or its drain waits for.
	Note       string                  `json:"note"`
	Losses     []plan.Loss             `json:"losses,omitempty"`
	Fates      []plan.Fate             `json:"fates,omitempty"`
	Statements []plan.StatementSummary `json:"statements,omitempty"`
}

// Versions prints as a table.
type Versions []Version

func versionOf(v *ledger.Version) Version {
	own := Version{Version: v.Version, State: v.State, Proposed: v.Proposed, Cutover: Mark(event.NoMark), Retired: Mark(event.NoMark), Reason: v.Reason, Note: v.Cause, Losses: v.Losses}
	if v.Committed() && v.Cutover != event.MinTime {
		own.Cutover = Mark(v.Cutover)
	}
	if (v.State == ledger.Retired || v.State == ledger.Correcting) && v.Drained != event.MinTime {
		own.Retired = Mark(v.Drained)
	}
	return own
}

func (r *Report) addVersions() {
	for _, v := range r.Ledger.Versions {
		for _, tally := range v.Tallies {
			r.Detections += tally.Detections
		}
	}
	for _, v := range r.Ledger.Running() {
		own := versionOf(v)
		delivery := r.Delivery(v.Version)
		if v.State != ledger.Correcting { // it has a tally
			r.Detections += delivery.Counts.Detections
		}
		switch v.State {
		case ledger.Starting:
			own.Note, _ = r.NotRunning(v.Version)
		case ledger.Draining, ledger.Correcting:
			own.Note = r.Unfinished(v.Version)
		}
		// A version's mark tells of all detections only up to the next cutover.
		mark := delivery.Mark
		successor := r.Ledger.Successor(v)
		if successor != nil {
			mark = min(mark, Mark(successor.Cutover))
		}
		if mark > Mark(event.MinTime) {
			r.Mark = max(r.Mark, mark)
		}
		r.Versions = append(r.Versions, own)
	}
	if r.Version > 0 {
		r.HeldBy = r.Trace(r.Delivery(r.Version))
		r.addStopped()
	}
}

// History returns every version, with its statements.
func (r *Report) History() Versions {
	history := Versions{}
	for i := range r.Ledger.Versions {
		v := &r.Ledger.Versions[i]
		own := versionOf(v)
		for _, running := range r.Versions {
			if running.Version == v.Version {
				own = running
			}
		}
		own.Fates = v.Fates
		own.Statements = v.Summary().Statements
		history = append(history, own)
	}
	return history
}

func (versions Versions) String() string {
	if len(versions) == 0 {
		return "no rules have been applied\n"
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	versions.write(table)
	_ = table.Flush() // a strings.Builder takes all
	return text.String()
}

func (versions Versions) write(table io.Writer) {
	fmt.Fprintln(table, "VERSION\tSTATE\tMADE\tCUTOVER\tRETIRED\tWHY")
	dash := func(m Mark) string { return strings.Replace(m.String(), "none", "-", 1) }
	for _, v := range versions {
		made := time.UnixMilli(v.Proposed).UTC().Format(time.RFC3339)
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\t%s\n", v.Version, v.State, made, dash(v.Cutover), dash(v.Retired), v.Reason)
	}
	for _, v := range versions {
		if v.Note != "" {
			fmt.Fprintf(table, "version %d is %s: %s\n", v.Version, v.State, v.Note)
		}
		for _, loss := range v.Losses {
			fmt.Fprintf(table, "version %d: %s\n", v.Version, DescribeLoss(loss))
		}
	}
}
