package replay

import (
	"context"
	"fmt"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/format/eventjson"
	"insitu/internal/run"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// Run feeds the events to one engine. It keeps to the part of the span in which
// every log is complete, so that missing events are never taken for an absence.
func (r *Replay) Run(ctx context.Context, program *ir.Program, options run.Options) (*run.Summary, error) {
	from, to := r.completeSpan()
	read := func(ctx context.Context, emit func(*run.Stamped)) error {
		if from > to {
			return nil
		}
		emit(&run.Stamped{Stamp: event.Stamp{Time: from}})
		err := r.merge(ctx, from, to, r.deployment.Config.Correctable(), func(entry *wire.Entry, input wire.Input) error {
			emit(&run.Stamped{Stamp: entry.Stamp, Data: entry.Data, Topic: input.Topic, Partition: input.Partition, Offset: entry.Offset})
			return nil
		})
		if err == nil {
			emit(&run.Stamped{Stamp: event.Stamp{Time: to}})
		}
		return err
	}
	return run.Replay(ctx, program, read, r.admission(program), options)
}

// completeSpan returns where the clock starts and ends. If there is nothing to run, from is after to.
func (r *Replay) completeSpan() (from, to int64) {
	from, to = r.options.From, r.options.To
	firstLine := event.MaxTime
	for _, l := range r.logs {
		if l.Mark != event.NoMark {
			firstLine = min(firstLine, l.Start)
		}
		if l.Lacks(from) {
			from = l.Kept
		}
		to = min(to, l.Mark)
	}
	narrowed := from > r.options.From || to < r.options.To
	switch from = max(from, firstLine); {
	case narrowed && from > to:
		r.notef("the rules were not run: in no part of the span is every site's log complete")
	case narrowed:
		r.notef("the rules run only from %s to %s, where every site's log is complete", eventjson.FormatTime(from), eventjson.FormatTime(to))
	case from > to:
		r.notef("the rules were not run: the logs begin after --to, at %s", eventjson.FormatTime(from))
	}
	return from, to
}

// admission refuses the events that a deployment would: those of a type that their site does not list.
func (r *Replay) admission(program *ir.Program) func(*event.Event) error {
	return func(ev *event.Event) error {
		site := plan.Site{Name: ev.Stamp.Site, Types: r.deployment.Config.Sites[ev.Stamp.Site].Types}
		if !ev.Schema.IsLoad && !site.Admits(program, ev.Schema) {
			return fmt.Errorf("%s is not among the types of site %s", ev.Schema.Name, site.Name)
		}
		return nil
	}
}
