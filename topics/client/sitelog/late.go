package sitelog

import (
	"context"
	"fmt"
	"slices"
	"time"

	"insitu/schemas/wire"
)

// A late event lies in the log where it came, so a log is read twice to give all events in order.

// maxLateBytes bounds the late events of one site and span, which are held in memory.
const maxLateBytes = 1 << 30

// Logged is an event, and where it came from. Its Data is JSON.
type Logged struct {
	wire.Entry
	Input wire.Input
}

// Events walks a log's events with from <= time < to in stamp order, those that came late included. It must be closed.
type Events struct {
	Logged   // the event at hand
	punctual *cursor
	isAhead  bool // punctual has an event that is yet to be given
	late     []Logged
}

// Read returns the events before the first. None is looked for that came later than within.
func (l *Log) Read(ctx context.Context, from, to int64, within time.Duration) (*Events, error) {
	late, err := l.readLate(ctx, from, to, within)
	if err != nil {
		return nil, err
	}
	return &Events{punctual: l.newCursor(from, to), late: late}, nil
}

func (l *Log) readLate(ctx context.Context, from, to int64, within time.Duration) (late []Logged, _ error) {
	c := l.newCursor(from, min(to, l.Mark)+within.Milliseconds()+1)
	defer c.close()
	for size := 0; size <= maxLateBytes; {
		ok, err := c.next(ctx)
		if !ok || err != nil {
			slices.SortFunc(late, func(a, b Logged) int { return a.Stamp.Compare(&b.Stamp) })
			return late, err
		}
		if !c.head().IsCarrier() {
			continue
		}
		a, err := c.head().Amendment()
		if err != nil {
			return nil, fmt.Errorf("the log of site %s: %w", l.Site, err)
		}
		if a.Stamp.Time >= from && a.Stamp.Time < to {
			a.Data = slices.Clone(a.Data)
			late = append(late, Logged{a.Entry, c.input()})
			size += len(a.Data)
		}
	}
	return nil, fmt.Errorf("site %s has over %d MiB of late events in that span; choose a shorter one", l.Site, maxLateBytes>>20)
}

// Close ends the fetching.
func (e *Events) Close() { e.punctual.close() }

// Next moves to the next event, or reports that none is left.
func (e *Events) Next(ctx context.Context) (ok bool, err error) {
	for !e.isAhead {
		ok, err = e.punctual.next(ctx)
		if err != nil {
			return false, err
		}
		if !ok {
			break
		}
		e.isAhead = !e.punctual.head().IsCarrier()
	}
	switch {
	case len(e.late) > 0 && (!e.isAhead || e.late[0].Stamp.Compare(&e.punctual.head().Stamp) < 0):
		e.Logged, e.late = e.late[0], e.late[1:]
	case e.isAhead:
		e.Logged = Logged{*e.punctual.head(), e.punctual.input()}
		e.Data = e.JSON()
		e.Shape = nil
		e.isAhead = false
	default:
		return false, nil
	}
	return true, nil
}
