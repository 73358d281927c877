package why

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/internal/format/eventjson"
)

// ErrNotGiven says that the rules do not give a detection over a history.
var ErrNotGiven = errors.New("the rules do not give that detection")

// A target is the detection to be explained.
type target struct {
	record     []byte
	id, rule   string
	time       int64
	statements []*ir.Statement // that may have given it
}

// A sighting is a row of a replay that is, or is like, the target.
type sighting struct {
	derived
	isSame bool // it has the target's id
}

// Find returns the detection with an id, or nil. After the last line, the clock runs on to until, and then as in `run --drain`.
func (h *History) Find(ctx context.Context, id string, until int64) (record []byte, err error) {
	errFound := errors.New("found")
	r := h.newReplay(h.Program.Statements)
	r.keptBytes = mostKeptBytes + 1
	r.options.Tracer = nil
	r.options.Stopped = func(*engine.LimitError) {} // the other rules go on
	r.options.Detected = func(d *ir.Detection) {
		if idOf(d) == id {
			record, _ = eventjson.AppendDetection(nil, d) // one that cannot be written has not been published
		}
	}
	err = r.play(ctx, event.MinTime, event.MaxTime, func(*event.Event, []byte) error {
		if len(record) > 0 {
			return errFound
		}
		return nil
	})
	if len(record) == 0 && err == nil && r.engine != nil {
		err = cmp.Or(r.runOn(until), r.engine.Drain())
	}
	if len(record) > 0 {
		return record, nil
	}
	return nil, err
}

func idOf(d *ir.Detection) string { return fmt.Sprintf("%x", d.ID()) }

// Publishers returns the statements whose detections may have a type.
func Publishers(program *ir.Program, name string) (statements []*ir.Statement) {
	publishes := func(a *ir.Action) bool { return a.Published && a.Project.Schema.Name == name }
	for _, s := range program.Statements {
		hasBranch := slices.ContainsFunc(s.Branches, func(b *ir.Branch) bool { return slices.ContainsFunc(b.Actions, publishes) })
		if s.Published && s.Type == name || hasBranch {
			statements = append(statements, s)
		}
	}
	return statements
}

// Explain says what a detection rests on. It returns ErrNotGiven if the history does not lead to it.
func (h *History) Explain(ctx context.Context, detection []byte) (*Explanation, error) {
	header, err := eventjson.ReadHeader(detection)
	if err != nil {
		return nil, err
	}
	t := &target{detection, eventjson.IDOf(detection), header.Type, header.Time, Publishers(h.Program, header.Type)}
	if t.statements == nil {
		return nil, ErrNotGiven
	}
	short, err := h.tryPresent(ctx, t)
	if err != nil {
		return nil, err
	}
	var fromRows *Explanation
	if short != nil {
		if fromRows, err = short.explain(ctx, t); err != nil || fromRows.Suffices && !short.isStale {
			return fromRows, err
		}
	}
	r, seen, err := h.seek(ctx, t)
	switch {
	case short != nil && (errors.Is(err, ErrNotGiven) || err == nil && short.contradicts(seen)):
		return fromRows, nil
	case err != nil:
		return nil, err
	}
	return prove(ctx, t, r, seen)
}

// seek replays ever more of the history, until the target comes.
func (h *History) seek(ctx context.Context, t *target) (*replay, *sighting, error) {
	const widening = 8
	millis, isSure := reach(h.Program, t.statements)
	for ; ; millis = min(max(millis, 1000)*widening, ever) {
		from := h.earlier(t.time, millis)
		r := h.newReplay(t.statements)
		if from != event.MinTime && !isSure {
			r.beat = t.time
		}
		seen, err := r.search(ctx, t, from)
		switch {
		case seen != nil || err != nil:
			return r, seen, err
		case isSure || from == event.MinTime:
			return nil, nil, ErrNotGiven
		}
	}
}

// search plays from a time until the target's. It returns nil if no row is like that.
func (r *replay) search(ctx context.Context, t *target, from int64) (best *sighting, _ error) {
	r.watchFor(t, func(seen *sighting) {
		if best == nil || seen.isSame {
			best = seen
		}
	})
	if err := r.play(ctx, from, t.time, nil); err != nil {
		return nil, err
	}
	err := r.runOn(t.time)
	return best, err
}

// runOn fires the timers that are due by a time, which may be after the last line.
func (r *replay) runOn(time int64) error {
	if r.engine == nil {
		return nil
	}
	return r.step(clockAt(time))
}

// watchFor tells of each row that has the target's type, time and values.
func (r *replay) watchFor(t *target, visit func(*sighting)) {
	r.options.Detected = func(d *ir.Detection) {
		if d.Row.Stamp.Time != t.time || d.Type != t.rule {
			return
		}
		record, err := eventjson.AppendDetection(nil, d)
		if err == nil && bytes.Equal(valuesOf(record), valuesOf(t.record)) {
			visit(&sighting{derived{d.Statement, d.Row.Clone(), r.latest.grounds}, idOf(d) == t.id})
		}
	}
}

// eventID matches the EventId that a Proton event gets from its stamp.
var eventID = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f]{4}-8[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}`)

// valuesOf leaves out what tells a detection from one that other stamps have led to.
func valuesOf(record []byte) []byte {
	members, _ := eventjson.Split(nil, record) // a detection is an object
	var values []byte
	for _, m := range members {
		if m.Key != eventjson.IDKey && m.Key != eventjson.LateKey {
			values = append(append(values, m.Key...), eventID.ReplaceAll(m.Value, nil)...)
		}
	}
	return values
}

// fingerprint has the values that a row's own statement has tested and read.
func fingerprint(g *engine.Grounds) string {
	facts, _ := g.Facts()
	var parts []string
	for _, f := range facts {
		for _, v := range f.Verdicts {
			parts = append(parts, verdictText(v))
		}
		if f.Kind == engine.Read {
			parts = append(parts, readText(f))
		}
	}
	slices.Sort(parts)
	return eventID.ReplaceAllString(strings.Join(slices.Compact(parts), "\n"), "")
}
