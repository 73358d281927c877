package why

import (
	"context"
	"errors"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/format/eventfile"
	"insitu/internal/run"
)

// OfFiles returns the history of a run. It reads the inputs several times, so none may be a pipe.
// Only the first reading calls the functions in options.Input.
func OfFiles(program *ir.Program, inputs []eventfile.Input, options run.Options) *History {
	errEnough := errors.New("enough")
	h := &History{Program: program, Start: event.MinTime, StateLimit: options.StateLimit}
	h.Read = func(ctx context.Context, from, to int64, visit run.Visitor) error {
		own := options
		options.Input.Reject, options.Input.Keep, options.Input.Note = nil, nil, nil
		hasStarted := false
		var ending error
		err := run.Scan(ctx, program, inputs, own, func(ev *event.Event, data []byte) error {
			switch time := ev.Stamp.Time; {
			case !hasStarted:
				hasStarted = true
				h.Start = time
				return visit(clockAt(min(max(time, from), to)), nil)
			case time < from:
				return nil
			case time > to:
				ending = visit(clockAt(to), nil)
				return errEnough
			}
			return visit(ev, data)
		})
		if errors.Is(err, errEnough) {
			return ending
		}
		return err
	}
	return h
}

func clockAt(time int64) *event.Event { return &event.Event{Stamp: event.Stamp{Time: time}} }
