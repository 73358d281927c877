package engine

import (
	"encoding/binary"
	"slices"

	"insitu/internal/base/ir"
	"insitu/internal/engine/rows"
)

// tuplesWith returns the joined rows that have one of the given rows of a stream, in some scratch space.
func (j *join) tuplesWith(p place, given [][]row, space *[]row) tuples {
	*space = (*space)[:0]
	sources := 0
	for stream, own := range given {
		if len(own) > 0 {
			sources++
			*space = j.appendTuples(*space, p, stream, own)
		}
	}
	found := tuples{*space, len(j.sides)}
	if sources > 1 {
		return found.distinct()
	}
	return found
}

func (j *join) appendTuples(found []row, p place, stream int, given []row) []row {
	f := j.frame.in(p)
	j.found = found
	for _, r := range given {
		f.rows[stream] = r
		j.including(stream, len(j.sides)-1, j.note)
	}
	return j.found
}

func (j *join) noteTuple() {
	if j.frame.fits(j.statement, len(j.found)/len(j.sides)) {
		j.found = append(j.found, j.frame.rows...)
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
	if stream == 0 {
		j.extendForward(1, last, yield)
	} else {
		j.sides[stream].extendBackward(last, yield)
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
		s.statement.focus(p)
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

// extendForward gives the frame's tuple a row of each stream from one up to last, in every way.
func (j *join) extendForward(stream, last int, yield func()) {
	if stream > last {
		yield()
		return
	}
	f, s, found := &j.frame, j.sides[stream], false
	for _, r := range j.candidatesOf(s, s.forward) {
		f.rows[stream] = r
		if f.engine.err == nil && s.on.Passes(f) {
			found = true
			j.extendForward(stream+1, last, yield)
		}
	}
	if !found && s.Join&ir.LeftJoin != 0 {
		f.rows[stream] = rows.None
		j.extendForward(stream+1, last, yield)
	}
}

// backwardSearch looks for a row's partners in the earlier streams. A closure in its place would be allocated for each row.
type backwardSearch struct {
	found         bool
	last          int
	yield, accept func()
}

func (s *side) extendBackward(last int, yield func()) {
	j := s.join
	s.search.found = false
	s.search.last = last
	s.search.yield = yield
	if s.backward != nil {
		j.tuplesThrough(s.link, s.backward, s.number-1, s.search.accept)
	} else {
		j.allTuples(s.number-1, s.search.accept)
	}
	if !s.search.found && s.Join&ir.RightJoin != 0 {
		clear(j.frame.rows[:s.number])
		j.extendForward(s.number+1, last, yield)
	}
}

func (s *side) accept() {
	if s.on.Passes(&s.join.frame) {
		s.search.found = true
		s.join.extendForward(s.number+1, s.search.last, s.search.yield)
	}
}

// tuplesThrough is including for each row of a stream that a probe finds.
func (j *join) tuplesThrough(stream int, x *probe, last int, yield func()) {
	for _, r := range j.candidatesOf(j.sides[stream], x) {
		if j.frame.engine.err == nil {
			j.frame.rows[stream] = r
			j.including(stream, last, yield)
		}
	}
}

// allTuples yields every tuple of the streams up to last, each from the first stream that it has a row of.
func (j *join) allTuples(last int, yield func()) {
	j.tuplesThrough(0, nil, last, yield)
	for first := 1; first <= last; first++ {
		if j.sides[first].Join&ir.RightJoin == 0 {
			continue
		}
		j.tuplesThrough(first, nil, last, func() {
			if !slices.ContainsFunc(j.frame.rows[:first], func(r row) bool { return r != rows.None }) {
				yield()
			}
		})
	}
}

func (j *join) contents(p place) tuples {
	j.frame.in(p)
	j.found = nil
	j.allTuples(len(j.sides)-1, j.note)
	return tuples{j.found, len(j.sides)}
}
