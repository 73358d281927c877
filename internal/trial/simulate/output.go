package simulate

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"insitu/internal/base/event"
	"insitu/schemas/ledger"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
	"insitu/topics/client"
)

// Report is what a simulation did, as --report writes it.
type Report struct {
	Events     int64 `json:"events"`
	Detections int64 `json:"detections"`
	// WANBytes are counted on the sockets, both ways, from each site to every other's brokers.
	WANBytes  int64 `json:"wan_bytes"`
	WANEvents int64 `json:"wan_events"`
	// CentralBytes is what the strategy central would send, as estimated from the first events.
	CentralBytes int64       `json:"estimated_central_bytes"`
	Reports      int64       `json:"reports"` // triggers, and changes of a safe zone
	Pulls        int64       `json:"pulls"`
	Links        []wire.Link `json:"links"`
	Versions     []Version   `json:"versions"`
	// By site: the events that arise there, and those that its homes are given.
	EventsAt map[string]int64 `json:"events_by_site"`
	HomedAt  map[string]int64 `json:"homed_by_site"`

	Skipped   int64            `json:"skipped"`   // events of a type that no query declares
	Faults    map[string]int64 `json:"faults"`    // by statement
	Unwritten int64            `json:"unwritten"` // detections over a record's limits
}

// Version is a plan version. The first has no cutover, and one that has not finished by the end is not retired.
type Version struct {
	Version    int                     `json:"version"`
	Cutover    *int64                  `json:"cutover"`
	Retired    *int64                  `json:"retired"`
	Reason     string                  `json:"reason"`
	Statements []plan.StatementSummary `json:"statements"`
}

// print writes the detections in stamp order, as each mark makes them complete.
func (s *simulation) print(ctx context.Context) error {
	var held []client.Detection
	return s.client.Tail(ctx, s.Control, client.Tail{
		FromStart: true,
		Detected: func(detections []client.Detection) error {
			held = append(held, detections...)
			return nil
		},
		Complete: func(mark, _ int64) (bool, error) {
			// Those at the mark itself wait, which also leaves out the timers due at the last mark.
			slices.SortFunc(held, func(a, b client.Detection) int { return bytes.Compare(a.Stamp, b.Stamp) })
			var text []byte
			for ; len(held) > 0 && held[0].Time < mark; held = held[1:] {
				text = append(append(text, held[0].JSON...), '\n')
				s.report.Detections++
			}
			if _, err := s.Output.Write(text); err != nil {
				return false, fmt.Errorf("cannot write the detections: %w", err)
			}
			return s.isLast(mark), nil
		},
	})
}

func (s *simulation) count() {
	end := s.end.Load()
	s.report.CentralBytes = int64(s.first.Estimate.Central * float64(end-s.start+1) / 1000)
	s.report.EventsAt, s.report.HomedAt = map[string]int64{}, map[string]int64{}
	for id, counts := range s.counts {
		s.report.Reports, s.report.Pulls = s.report.Reports+counts.Reports, s.report.Pulls+counts.Pulls
		if s.report.WANEvents += counts.Pushed; id.name == string(plan.Source) {
			s.report.Events += counts.Events
			s.report.Skipped += counts.Skipped
			s.report.EventsAt[id.site] += counts.Events
		}
		if strings.HasPrefix(id.name, string(plan.Home)) {
			s.report.HomedAt[id.site] += counts.Events
		}
	}
	for _, site := range s.sites {
		for _, link := range site.Status().Links {
			s.report.WANBytes, s.report.Links = s.report.WANBytes+link.Bytes, append(s.report.Links, link)
		}
	}
	l := s.controller.Report().Ledger
	cutover := func(v *ledger.Version) *int64 {
		if v.Cutover == event.MinTime {
			return new(s.cutovers[v.Version])
		}
		return &v.Cutover
	}
	for i := range l.Versions {
		v := &l.Versions[i]
		own := Version{Version: v.Version, Reason: v.Reason, Statements: v.Summary().Statements}
		if v.Base > 0 {
			own.Cutover = cutover(v)
		}
		if v.State == ledger.Retired {
			own.Retired = new(max(min(v.Drained, end), *cutover(l.Successor(v))))
		}
		s.report.Versions = append(s.report.Versions, own)
	}
}
