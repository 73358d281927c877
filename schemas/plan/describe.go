package plan

import (
	"slices"
)

// Summary is a plan as `insitu plan --json` prints it.
type Summary struct {
	Version    int                `json:"version"`
	Reason     string             `json:"reason"`
	Fates      []Fate             `json:"fates"` // of the statements of the version before
	Control    string             `json:"control"`
	Shards     int                `json:"shards"`
	Estimate   Estimate           `json:"estimate"`
	Statements []StatementSummary `json:"statements"`
	Links      []LinkSummary      `json:"links"`
	sites      []Site
}

// StatementSummary says where a statement runs.
type StatementSummary struct {
	Name         string        `json:"name"`
	Strategy     Strategy      `json:"strategy"`
	Coordinator  *string       `json:"coordinator"` // null if it runs wherever its events arise
	Bytes        float64       `json:"bytes"`
	Cost         float64       `json:"cost"`
	Latency      int64         `json:"latency"`
	Reason       string        `json:"reason"`
	Alternatives []Alternative `json:"alternatives"`
}

// LinkSummary is a channel between two sites.
type LinkSummary struct {
	From       string              `json:"from"`
	To         string              `json:"to"`
	Stage      int                 `json:"stage"`
	Cargo      Cargo               `json:"cargo"`
	Statements []string            `json:"statements"` // that its events, reports, requests or replies are for
	Fields     map[string][]string `json:"fields"`     // by event type
	types      []string
}

// Summary returns what people and scripts want to know of the plan.
func (p *Plan) Summary() Summary {
	// No list is nil, so that JSON has [] and not null.
	s := Summary{
		Version: p.Version, Reason: p.Reason, Control: p.Control, Shards: p.Shards, Estimate: p.Estimate, sites: p.Sites,
		Fates: append([]Fate{}, p.Fates...), Statements: []StatementSummary{}, Links: []LinkSummary{},
	}
	names := map[int][]string{} // by unit
	for _, one := range p.Statements {
		s.Statements = append(s.Statements, one.summary())
		names[one.Unit] = append(names[one.Unit], one.Name)
	}
	replies := map[int][]Route{} // by unit
	for _, pull := range p.Pulls {
		replies[pull.Unit] = pull.Routes
	}
	for _, c := range p.Channels {
		from, to := p.Fragments[c.From], p.Fragments[c.To]
		if from.Site == to.Site {
			continue
		}
		link := LinkSummary{From: from.Site, To: to.Site, Stage: to.Stage, Cargo: p.Cargo(&c), Statements: []string{}, Fields: map[string][]string{}}
		link.add(c.Routes)
		for _, unit := range c.Readers {
			link.Statements = append(link.Statements, names[unit]...)
			if link.Cargo == Replies {
				link.add(replies[unit])
			}
		}
		s.Links = append(s.Links, link)
	}
	return s
}

func (s *Statement) summary() StatementSummary {
	summary := StatementSummary{
		Name: s.Name, Strategy: s.Strategy, Bytes: s.Bytes, Cost: s.Cost, Latency: s.Latency,
		Reason: s.Reason, Alternatives: append([]Alternative{}, s.Alternatives...),
	}
	if s.Coordinator != "" {
		summary.Coordinator = &s.Coordinator
	}
	return summary
}

func (l *LinkSummary) add(routes []Route) {
	for _, route := range routes {
		if route.isLoad() {
			continue // nothing travels unless someone loads
		}
		if l.Fields[route.Type] == nil {
			l.Fields[route.Type] = []string{}
			l.types = append(l.types, route.Type)
		}
		for _, field := range route.Fields {
			if !slices.Contains(l.Fields[route.Type], field) {
				l.Fields[route.Type] = append(l.Fields[route.Type], field)
			}
		}
	}
}
