// Package trial runs two rule sets over the same past events, and tells which detections differ.
package trial

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"insitu/cmd/insitu/internal/replay"
	"insitu/internal/base/ir"
	"insitu/internal/format/eventjson"
	"insitu/internal/memory"
	"insitu/internal/run"
	"insitu/topics/client"
)

const (
	// maxBytes bounds the detections of each rule set.
	maxBytes = 64 << 20
	// So many added detections are listed, and so many lost ones, unless they pass maxListedBytes.
	maxListed, maxListedBytes = 100, 1 << 20
	maxNotes                  = 20
)

// Result is what an edit would have changed.
type Result struct {
	From   int64 `json:"from"`
	To     int64 `json:"to"`
	Events int64 `json:"events"` // that the edited rules took
	// Rules has each that gave a detection in either run.
	Rules []*Rule `json:"rules"`
	// Added and Lost are the first of those that only the edited rules gave, and only the present ones. They have no @id.
	Added []json.RawMessage `json:"added"`
	Lost  []json.RawMessage `json:"lost"`
	Notes []string          `json:"notes"`
}

// Rule counts a rule's detections.
type Rule struct {
	Name   string `json:"name"`
	Before int    `json:"before"`
	After  int    `json:"after"`
	Added  int    `json:"added"`
	Lost   int    `json:"lost"`
}

// A detection has no id, since an edit gives a rule's rows other ones.
type detection struct{ rule, text string }

// Run replays a span with the present rules and with the edited ones. Both start with no state. It sets the options' functions.
func Run(ctx context.Context, d *client.Deployment, span replay.Options, present, edited *ir.Program) (*Result, error) {
	r := &Result{From: span.From, To: span.To, Notes: []string{}}
	span.Note = r.note
	span.Progress = func(int64, int64) {}
	logs, err := replay.Open(ctx, d, span)
	if err != nil {
		return nil, err
	}
	before, err := r.detect(ctx, logs, present, d.Config.StateLimit)
	if err != nil {
		return nil, fmt.Errorf("the live rules: %w", err)
	}
	after, err := r.detect(ctx, logs, edited, d.Config.StateLimit)
	if err != nil {
		return nil, fmt.Errorf("the edited rules: %w", err)
	}
	r.compare(before, after)
	return r, nil
}

func (r *Result) note(text string) {
	if len(r.Notes) < maxNotes && !slices.Contains(r.Notes, text) {
		r.Notes = append(r.Notes, text)
	}
}

func (r *Result) detect(ctx context.Context, logs *replay.Replay, program *ir.Program, stateLimit int) ([]detection, error) {
	var output boundedBuffer
	options := run.Options{Output: &output, StateLimit: stateLimit, Memory: memory.ForRun().Share(), Warn: r.note}
	options.Input.Reject = func(string, int, error) {} // they are the deployment's dead letters
	summary, err := logs.Run(ctx, program, options)
	if err != nil {
		return nil, err
	}
	r.Events = summary.Events
	var detections []detection
	for line := range bytes.Lines(output.text) {
		members, err := eventjson.Split(nil, line)
		if err != nil {
			return nil, err
		}
		members = slices.DeleteFunc(members, func(m eventjson.Member) bool { return m.Key == eventjson.IDKey })
		rule, _ := eventjson.Text(members[0].Value) // a detection begins with its type
		detections = append(detections, detection{strings.Clone(rule), string(eventjson.AppendObject(nil, members))})
	}
	return detections, nil
}

type boundedBuffer struct{ text []byte }

func (b *boundedBuffer) Write(more []byte) (int, error) {
	if len(b.text)+len(more) > maxBytes {
		return 0, fmt.Errorf("there are over %d MiB of them; try a shorter time", maxBytes>>20)
	}
	b.text = append(b.text, more...)
	return len(more), nil
}

func (r *Result) compare(before, after []detection) {
	rules := map[string]*Rule{}
	count := func(detections []detection, add func(*Rule)) {
		for _, d := range detections {
			if rules[d.rule] == nil {
				rules[d.rule] = &Rule{Name: d.rule}
			}
			add(rules[d.rule])
		}
	}
	added, lost := without(after, before), without(before, after)
	count(before, func(rule *Rule) { rule.Before++ })
	count(after, func(rule *Rule) { rule.After++ })
	count(added, func(rule *Rule) { rule.Added++ })
	count(lost, func(rule *Rule) { rule.Lost++ })
	r.Rules = slices.AppendSeq([]*Rule{}, maps.Values(rules))
	slices.SortFunc(r.Rules, func(a, b *Rule) int { return cmp.Compare(a.Name, b.Name) })
	r.Added = listed(added)
	r.Lost = listed(lost)
}

// without takes one of all away for each of the others that is like it.
func without(all, others []detection) (rest []detection) {
	left := map[string]int{}
	for _, d := range others {
		left[d.text]++
	}
	for _, d := range all {
		if left[d.text] > 0 {
			left[d.text]--
		} else {
			rest = append(rest, d)
		}
	}
	return rest
}

func listed(detections []detection) []json.RawMessage {
	list := []json.RawMessage{}
	size := 0
	for _, d := range detections[:min(len(detections), maxListed)] {
		size += len(d.text)
		if size > maxListedBytes {
			break
		}
		list = append(list, json.RawMessage(d.text))
	}
	return list
}
