package ir

import "insitu/internal/base/diag"

// Hints are what a rule's author asks of the optimizer. They never change its rows or its identity.
type Hints struct {
	Pos         diag.Pos // of the first
	Strategy    string   // local, push, pull, monitor, home, combine or replicate; empty lets the optimizer choose
	Coordinator string
	// Latency bounds, in milliseconds, how long after the lateness a detection may take. Zero is no bound.
	Latency int64
	// Home, if set, is an expression on the events of the first filter. Keys with one value share a home,
	// which is the site of that name if there is one. HomeText is how it is written.
	Home     *Expr
	HomeText string
	// Weights divide a monitored threshold among the sites. One that is not listed weighs nothing.
	Weights map[string]float64
}

// Gathers reports whether the statement is to run at one site, even if it could run at each.
func (h *Hints) Gathers() bool {
	return h.Coordinator != "" || h.Strategy != "" && h.Strategy != "local"
}
