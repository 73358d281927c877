package simulate

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"insitu/internal/deployment"
	"insitu/internal/plan"
	"insitu/internal/wire"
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

	Skipped   int64            `json:"skipped"`   // events of a type that no query declares
	Faults    map[string]int64 `json:"faults"`    // by statement
	Unwritten int64            `json:"unwritten"` // detections over a record's limits
}

// Version is a plan version. The first has no cutover, and the last is not retired.
type Version struct {
	Version    int                     `json:"version"`
	Cutover    *int64                  `json:"cutover"`
	Retired    *int64                  `json:"retired"`
	Statements []plan.StatementSummary `json:"statements"`
}

// print writes the detections in stamp order, as each mark makes them complete.
func (s *simulation) print(ctx context.Context) error {
	var held []deployment.Detection
	return s.client.Tail(ctx, s.plan.Control, deployment.Tail{
		FromStart: true,
		Detected: func(detections []deployment.Detection) error {
			held = append(held, detections...)
			return nil
		},
		Complete: func(mark int64) (bool, error) {
			// Those at the mark itself wait, which also leaves out the timers due at the last mark.
			slices.SortFunc(held, func(a, b deployment.Detection) int { return bytes.Compare(a.Stamp, b.Stamp) })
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
	s.report.CentralBytes = int64(s.plan.Estimate.Central * float64(s.end.Load()-s.start+1) / 1000)
	for _, site := range s.sites {
		status := site.Status()
		for _, task := range status.Tasks {
			s.report.Reports, s.report.Pulls = s.report.Reports+task.Counts.Reports, s.report.Pulls+task.Counts.Pulls
			if s.report.WANEvents += task.Counts.Pushed; task.Name == string(plan.Source) {
				s.report.Events += task.Counts.Events
				s.report.Skipped += task.Counts.Skipped
			}
		}
		for _, link := range status.Links {
			s.report.WANBytes, s.report.Links = s.report.WANBytes+link.Bytes, append(s.report.Links, link)
		}
	}
}
