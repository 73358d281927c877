package engine

import (
	"encoding/binary"
	"slices"

	"insitu/internal/base/ir"
	"insitu/internal/engine/rows"
)

// tuplesWith returns the joined rows that have one of the given rows of a stream, in some scratch space.
func (j *join) tuplesWith(p place, given [][]row, space *[]row) tuples {
	f := j.frame.in(p)
	*space = (*space)[:0]
	sources := 0
	for stream, own := range given {
		if len(own) > 0 {
			sources++
		}
		for _, r := range own {
			f.rows[stream] = r
			j.including(stream, len(j.sides)-1, func() { j.note(space) })
		}
	}
	found := tuples{*space, len(j.sides)}
	if sources > 1 {
		return found.distinct()
	}
	return found
}

// note adds the frame's tuple to those found.
func (j *join) note(found *[]row) {
	if j.frame.fits(j.statement, len(*found)/len(j.sides)) {
		*found = append(*found, j.frame.rows...)
	}
}

func (t tuples) distinct() tuples {
	kept, seen := tuples{width: t.width}, map[string]bool{}
	var name []byte
	for i := range t.len() {
		name = name[:0]
		for _, r := range t.at(i) {
			name = binary.LittleEndian.AppendUint32(name, uint32(r))
		}
		if !seen[string(name)] {
			seen[string(name)] = true
			kept.rows = append(kept.rows, t.at(i)...)
		}
	}
	return kept
}

// including yields each tuple of the streams up to last in which the frame's row of stream takes part.
func (j *join) including(stream, last int, yield func()) {
	if last == stream {
		j.extendBackward(stream, yield)
	} else {
		j.including(stream, last-1, func() { j.extendForward(last, yield) })
	}
}

// candidatesOf returns the rows of a stream that a probe finds, or all for nil.
func (j *join) candidatesOf(s *side, x *probe) []row {
	f := &j.frame
	p := f.partition()
	found := s.candidates[:0]
	switch {
	case s.rows == nil:
		return nil
	case s.passive:
		found = s.admitted(p, s.store.appendFound(found, x, f))
	case x == nil:
		found = s.rows.appendAll(p, found)
	default:
		found = x.find(p, f).appendTo(f.unit, found)
	}
	if cap(found) > cap(s.candidates) {
		s.candidates = found
	}
	return found
}

// each puts the stream's candidates into the frame, one by one.
func (j *join) each(stream int, x *probe, visit func()) {
	for _, r := range j.candidatesOf(j.sides[stream], x) {
		if j.frame.engine.err == nil {
			j.frame.rows[stream] = r
			visit()
		}
	}
}

func (j *join) extendForward(stream int, yield func()) {
	f, s, found := &j.frame, j.sides[stream], false
	j.each(stream, s.forward, func() {
		if s.on.Passes(f) {
			found = true
			yield()
		}
	})
	if !found && s.Join&ir.LeftJoin != 0 {
		f.rows[stream] = rows.None
		yield()
	}
}

func (j *join) extendBackward(stream int, yield func()) {
	if stream == 0 {
		yield()
		return
	}
	f, s, found := &j.frame, j.sides[stream], false
	accept := func() {
		if s.on.Passes(f) {
			found = true
			yield()
		}
	}
	if s.backward != nil {
		j.each(s.link, s.backward, func() { j.including(s.link, stream-1, accept) })
	} else {
		j.allTuples(stream-1, accept)
	}
	if !found && s.Join&ir.RightJoin != 0 {
		clear(f.rows[:stream])
		yield()
	}
}

// allTuples yields every tuple of the streams up to last, each from the first stream that it has a row of.
func (j *join) allTuples(last int, yield func()) {
	for first := 0; first <= last; first++ {
		if first > 0 && j.sides[first].Join&ir.RightJoin == 0 {
			continue
		}
		j.each(first, nil, func() {
			j.including(first, last, func() {
				if !slices.ContainsFunc(j.frame.rows[:first], func(r row) bool { return r != rows.None }) {
					yield()
				}
			})
		})
	}
}

func (j *join) contents(p place) tuples {
	var found []row
	j.frame.in(p)
	j.allTuples(len(j.sides)-1, func() { j.note(&found) })
	return tuples{found, len(j.sides)}
}
