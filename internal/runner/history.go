package runner

import (
	"math"
	"slices"

	"insitu/internal/change"
	"insitu/internal/engine"
	"insitu/internal/event"
	"insitu/internal/ir"
)

// history keeps the lines from which statements will be warmed.
type history struct {
	start int64 // of time
	from  int64 // earlier lines are not needed
	lines []pastLine
	eras  []change.Era
}

type pastLine struct {
	stamp event.Stamp
	data  []byte
}

// retainFor drops what none of the cutovers needs.
func (h *history) retainFor(cutovers []cutover) {
	h.from = math.MaxInt64
	for _, c := range cutovers {
		if c.warmStarts != nil {
			h.from = min(h.from, slices.Min(c.warmStarts))
		}
	}
	h.lines = slices.DeleteFunc(h.lines, func(line pastLine) bool { return line.stamp.Time < h.from })
}

func (h *history) add(stamp event.Stamp, data []byte) {
	if stamp.Time >= h.from && data != nil {
		h.lines = append(h.lines, pastLine{stamp, data})
	}
}

// warm runs the new rules silently over the past, and returns the state of each warmed unit at the cutover.
func (h *history) warm(r *run, c cutover) (map[*ir.Unit][]byte, error) {
	if c.warmStarts == nil {
		return nil, nil
	}
	var times []int64
	for _, start := range c.warmStarts {
		times = append(times, min(max(start, h.start), c.at))
	}
	scratch := scratch{run: r, program: c.New, bequest: change.Compare(c.New, c.New, false).Bequest()}
	decoder, lines := change.NewDecoder(c.New, h.eras), h.lines
	var ev event.Event
	for _, time := range slices.Compact(slices.Sorted(slices.Values(append(times, c.at)))) {
		for ; len(lines) > 0 && lines[0].stamp.Time < time; lines = lines[1:] {
			ev.Stamp = lines[0].stamp
			if declared, err := decoder.Decode(lines[0].data, &ev); !declared || err != nil || scratch.engine == nil {
				continue
			}
			if err := scratch.engine.Send(&ev); err != nil {
				return nil, err
			}
		}
		units := slices.DeleteFunc(slices.Clone(c.New.Units), func(u *ir.Unit) bool { return c.warmStarts[u.ID] > time })
		if err := scratch.widen(time, units); err != nil {
			return nil, err
		}
	}
	parcels := map[*ir.Unit][]byte{}
	for _, s := range c.New.Statements {
		if c.Statements[s.Rank].Fate == change.Warmed {
			parcels[s.Unit] = scratch.engine.Bequeath(scratch.bequest, s.Unit, s.Unit)
		}
	}
	return parcels, nil
}

// scratch is a silent engine that units join as their starts come.
type scratch struct {
	run     *run
	program *ir.Program
	bequest *engine.Bequest
	engine  Engine
}

// widen moves to a new engine with more units, because a stateless one cannot be dormant.
func (s *scratch) widen(time int64, units []*ir.Unit) error {
	before := s.engine
	if before != nil {
		if err := before.Advance(time); err != nil {
			return err
		}
	}
	s.engine = s.run.newEngine(s.program, engine.Options{Units: units, Dormant: always})
	err := s.engine.Start(time)
	for _, u := range units {
		var parcel []byte
		if before != nil && !u.Stateless {
			parcel = before.Bequeath(s.bequest, u, u)
		}
		if err == nil {
			err = s.engine.Wake(u, parcel)
		}
	}
	return err
}
