package plan

import (
	"fmt"
	"strings"
	"text/tabwriter"
)

// Summary is a plan as `insitu plan --json` prints it.
type Summary struct {
	Version    int                `json:"version"`
	Control    string             `json:"control"`
	Shards     int                `json:"shards"`
	Statements []StatementSummary `json:"statements"`
	Links      []LinkSummary      `json:"links"`
}

// StatementSummary says where a statement runs.
type StatementSummary struct {
	Name        string   `json:"name"`
	Strategy    Strategy `json:"strategy"`
	Coordinator *string  `json:"coordinator"` // null if it runs wherever its events arise
	Cost        float64  `json:"cost"`
	Reason      string   `json:"reason"`
}

// LinkSummary is a channel between two sites.
type LinkSummary struct {
	From       string              `json:"from"`
	To         string              `json:"to"`
	Stage      int                 `json:"stage"`
	Fields     map[string][]string `json:"fields"` // by event type
	Detections bool                `json:"detections"`
	routes     []Route
}

// Summary returns what people and scripts want to know of the plan.
func (p *Plan) Summary() Summary {
	s := Summary{Version: p.Version, Control: p.Control, Shards: p.Shards, Statements: []StatementSummary{}, Links: []LinkSummary{}}
	for _, statement := range p.Statements {
		entry := StatementSummary{Name: statement.Name, Strategy: statement.Strategy, Cost: statement.Cost, Reason: statement.Reason}
		if statement.Coordinator != "" {
			entry.Coordinator = &statement.Coordinator
		}
		s.Statements = append(s.Statements, entry)
	}
	for _, c := range p.Channels {
		from, to := p.Fragments[c.From], p.Fragments[c.To]
		if from.Site == to.Site {
			continue
		}
		link := LinkSummary{from.Site, to.Site, to.Stage, map[string][]string{}, to.Kind == Delivery, c.Routes}
		for _, route := range c.Routes {
			link.Fields[route.Type] = append([]string{}, route.Fields...)
		}
		s.Links = append(s.Links, link)
	}
	return s
}

// String explains the plan to a person.
func (s Summary) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "version %d, control site %s, shards %d\n\n", s.Version, s.Control, s.Shards)
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "STATEMENT\tSTRATEGY\tRUNS AT\tCOST\tWHY")
	for _, statement := range s.Statements {
		place := "each site"
		if statement.Coordinator != nil {
			place = *statement.Coordinator
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%.4g\t%s\n", statement.Name, statement.Strategy, place, statement.Cost, statement.Reason)
	}
	fmt.Fprintln(table, "\nCost is events a second times milliseconds of latency, before filters.")
	if len(s.Links) > 0 {
		fmt.Fprintln(table, "\nFROM\tTO\tCARRIES")
	}
	shown := map[string]bool{} // several stages of a site may send detections
	for _, link := range s.Links {
		if line := fmt.Sprintf("%s\t%s\t%s", link.From, link.To, link.cargo()); !shown[line] {
			shown[line] = true
			fmt.Fprintln(table, line)
		}
	}
	_ = table.Flush() // a strings.Builder takes all
	return text.String()
}

func (l *LinkSummary) cargo() string {
	if l.Detections {
		return "detections"
	}
	if len(l.routes) == 0 {
		return "marks only"
	}
	types := make([]string, len(l.routes))
	for i, route := range l.routes {
		types[i] = route.Type + "(" + strings.Join(route.Fields, ", ") + ")"
	}
	return strings.Join(types, ", ")
}
