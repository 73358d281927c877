package index

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"insitu/schemas/wire"
)

// maxSteps is how many counts a rule has in Rates, at most.
const maxSteps = 120

// Rates counts the detections that stand, in steps of event time.
type Rates struct {
	From  int64      `json:"from"` // where the first step begins
	Step  int64      `json:"step"` // in milliseconds
	Rules []RuleRate `json:"rules"`
	// Complete is false if the oldest were left out, since too many had to be read.
	Complete bool `json:"complete"`
}

// RuleRate has a rule's count for each step.
type RuleRate struct {
	Name   string  `json:"name"`
	Counts []int64 `json:"counts"`
}

// A part is a stretch that has detections in the period which is counted.
type part struct {
	holder *Holder
	*wire.Stretch
}

// A counting is one call of Count.
type counting struct {
	Rates
	reads int
}

// Count returns the rates in a period, which it narrows to the detections there are, and then widens to whole steps.
func Count(ctx context.Context, holders []*Holder, period Period) (*Rates, error) {
	c := &counting{Rates: Rates{Step: grains[0], Rules: []RuleRate{}, Complete: true}}
	parts, err := c.survey(ctx, holders)
	if err != nil {
		return nil, err
	}
	first, last := Always.To, Always.From
	for _, p := range parts {
		if period.meets(p.Stretch) {
			first = min(first, max(p.Earliest, period.From))
			last = max(last, min(p.Latest, period.To-1))
		}
	}
	if first > last {
		return &c.Rates, nil
	}
	var steps int64
	for _, c.Step = range grains {
		steps = periodOf(last, c.Step) - periodOf(first, c.Step) + 1
		if steps <= maxSteps {
			break
		}
	}
	c.From = periodOf(first, c.Step) * c.Step
	t, err := c.tally(ctx, parts, Period{c.From, c.From + steps*c.Step})
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(t.counts)) {
		rule := RuleRate{name, make([]int64, min(steps, maxSteps))}
		for i := range rule.Counts {
			// A withdrawal may outlast its detection.
			rule.Counts[i] = max(0, t.counts[name][c.From/c.Step+int64(i)])
		}
		if slices.Max(rule.Counts) > 0 {
			c.Rules = append(c.Rules, rule)
		}
	}
	return &c.Rates, nil
}

// survey returns a summary of each stretch. It makes those that the index lacks, or that retention has made wrong.
func (c *counting) survey(ctx context.Context, holders []*Holder) (parts []part, _ error) {
	for _, h := range slices.Backward(holders) {
		for number := range h.newestFirst() {
			summary, err := h.summary(ctx, number)
			if err == nil && (summary == nil || number*StretchOffsets < h.span.Offset) {
				s := h.newSummariser(number)
				err = c.read(ctx, h, number, s.add)
				summary = s.finish()
			}
			if err != nil {
				return nil, fmt.Errorf("cannot count %s at %s: %w", h.Detections, h.Cluster, err)
			}
			parts = append(parts, part{h, summary})
		}
	}
	c.reads = 0 // the same may have to be read again, for finer counts
	return parts, nil
}

func (c *counting) tally(ctx context.Context, parts []part, period Period) (*tally, error) {
	t := newTally(c.Step)
	for _, p := range parts {
		switch {
		case !period.meets(p.Stretch):
		case p.Grain <= c.Step:
			for _, rule := range p.Rules {
				for i, count := range rule.Counts {
					t.add(rule.Name, rule.Periods[i]*p.Grain, count)
				}
			}
		default:
			if err := c.read(ctx, p.holder, p.Number, t.addEntry); err != nil {
				return nil, fmt.Errorf("cannot count %s at %s: %w", p.holder.Detections, p.holder.Cluster, err)
			}
		}
	}
	return t, nil
}

func (c *counting) read(ctx context.Context, h *Holder, number int64, visit func(*entry)) error {
	if c.reads == maxReads {
		c.Complete = false
		return nil
	}
	c.reads++
	return h.read(ctx, number, visit)
}
