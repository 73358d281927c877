package run

import (
	"fmt"
	"slices"
	"strings"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/expr"
)

// filterBudget bounds the work of testing filters a second time, which has no index to help it.
const filterBudget = 2_000_000

// census counts what one version of the rules is given, until something is detected.
type census struct {
	program *ir.Program
	types   []typeCount // by schema ID
	filters [][]*filterCount
	budget  int
}

type typeCount struct {
	events   int64
	unfilled []int // the slots that have only been null
	filters  []*filterCount
}

// filterCount is about the part of a statement's filter that depends on the event alone.
type filterCount struct {
	*ir.Filter
	passes         func(*event.Event) bool
	tested, passed int64
}

func newCensus(program *ir.Program) *census {
	c := &census{program: program, types: make([]typeCount, len(program.Schemas)), budget: filterBudget}
	for _, schema := range program.Schemas {
		for slot, field := range schema.Fields {
			if schema.Input && !field.BuiltIn {
				c.types[schema.ID].unfilled = append(c.types[schema.ID].unfilled, slot)
			}
		}
	}
	for _, s := range program.Statements[:min(len(program.Statements), maxExplained)] {
		var counts []*filterCount
		for _, filter := range s.SourceFilters() {
			count := &filterCount{Filter: filter}
			if counts = append(counts, count); filter.Where == nil {
				continue
			}
			count.passes = expr.NewMatcher([]*ir.Filter{filter})
			for _, schema := range filter.Schema.Family() {
				c.types[schema.ID].filters = append(c.types[schema.ID].filters, count)
			}
		}
		c.filters = append(c.filters, counts)
	}
	return c
}

func (c *census) count(ev *event.Event) {
	t := &c.types[ev.Schema.ID]
	if t.events++; len(t.unfilled) > 0 {
		t.unfilled = slices.DeleteFunc(t.unfilled, func(slot int) bool { return !ev.Fields[slot].IsNull() })
	}
	if c.budget <= 0 {
		return
	}
	c.budget -= len(t.filters)
	for _, filter := range t.filters {
		if filter.tested++; filter.passes(ev) {
			filter.passed++
		}
	}
}

// maxExplained is how many types, and how many statements, are listed.
const maxExplained = 50

func (c *census) explain() []string {
	var types []string
	for _, schema := range c.program.OwnSchemas() {
		t := &c.types[schema.ID]
		if !schema.Input && (t.events == 0 || schema.Name == "") {
			continue
		}
		line := fmt.Sprintf("type %s: %s", schema.Name, events(t.events))
		if t.events > 0 && len(t.unfilled) > 0 {
			line += "; always null: " + strings.Join(schema.NamesOf(t.unfilled), ", ")
		}
		types = append(types, line)
	}
	lines := slices.Clone(types[:min(len(types), maxExplained)])
	for rank, filters := range c.filters {
		if s := c.program.Statements[rank]; len(filters) > 0 {
			lines = append(lines, fmt.Sprintf("statement %q: %s", s.Name, c.explainFilters(filters)))
		}
	}
	if len(types) > maxExplained || len(c.program.Statements) > maxExplained {
		lines = append(lines, fmt.Sprintf("only the first %d types and statements are listed", maxExplained))
	}
	return lines
}

func (c *census) explainFilters(filters []*filterCount) string {
	var parts []string
	for _, filter := range filters {
		var total int64
		for _, schema := range filter.Schema.Family() {
			total += c.types[schema.ID].events
		}
		part := events(total) + " of " + filter.Schema.Name
		switch {
		case filter.passes == nil || total == 0:
		case filter.tested == total:
			part += fmt.Sprintf(", of which %d passed its filter", filter.passed)
		default:
			part += fmt.Sprintf(", and %d of the first %d passed its filter", filter.passed, filter.tested)
		}
		if !slices.Contains(parts, part) {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, "; ")
}

func events(n int64) string {
	if n == 1 {
		return "1 event"
	}
	return fmt.Sprintf("%d events", n)
}

// countFor returns the engine's Born for a new version of the rules, or nil if no silence is to be explained.
func (r *run) countFor(program *ir.Program) func(*event.Event) {
	if !r.options.ExplainSilence || r.summary.Detections > 0 {
		return nil
	}
	c := newCensus(program)
	r.summary.census = c
	return func(ev *event.Event) {
		if r.summary.Detections == 0 {
			c.count(ev)
		}
	}
}
