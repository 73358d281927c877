package format1

import (
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

func (r *reader) agent(a *ir.Agent) part {
	if len(a.Spans) == 0 {
		return r.agentWithoutSpans(a)
	}
	var clocks []part
	for _, spans := range a.Spans {
		for _, initiator := range spans.Initiators {
			if initiator.Filter == nil {
				clocks = append(clocks, r.copyTimer())
			}
		}
	}
	return sequence(sequence(clocks...), r.keyed(a.Global, func(r *reader) part { return r.lane(a) }))
}

// agentWithoutSpans keeps only the segments. They lay in the one window of one overlap of one lane.
func (r *reader) agentWithoutSpans(a *ir.Agent) part {
	var segments part
	r.whole().keyed(a.Global, func(*reader) part {
		r.skipSize()
		return r.copyList(func() part {
			r.timer()
			return r.copyList(func() part {
				r.int() // its start
				r.timer()
				segments = r.segments(a)
				return segments
			})
		})
	})
	check(segments != nil)
	return segments
}

// keyed reads the lanes or the segments of some segmentations, which were stored oldest first.
func (r *reader) keyed(segmentations []*ir.Segmentation, contents func(*reader) part) part {
	values := map[string][]event.Value{}
	members := list(r, func() member {
		r.int() // its serial
		r.int() // which parts it has, as the nulls tell too
		own := r.values()
		check(len(own) == len(segmentations))
		name := keyOfValues(own, len(own) == 1)
		values[name] = own
		return member{key: name, state: contents(r.whole())}
	})
	own := divide(r, members, func(m member) string { return r.keyOfSegment(values[m.key], segmentations) })
	return func(w *writer) { w.family(own(w)) }
}

// keyOfSegment takes the values of those segmentations by which the statement is split.
func (r *reader) keyOfSegment(values []event.Value, segmentations []*ir.Segmentation) string {
	var own []event.Value
	for i, segmentation := range segmentations {
		lacksIt := func(input *event.Schema) bool {
			return !slices.Contains(r.statement.Keys[input], segmentation.KeyOf(input))
		}
		if !slices.ContainsFunc(r.statement.Inputs, lacksIt) {
			own = append(own, values[i])
		}
	}
	return keyOfValues(own, isText(r.keyExprs()))
}

func (r *reader) lane(a *ir.Agent) part {
	r.skipSize()
	var parts []part
	for _, spans := range a.Spans {
		for _, terminator := range spans.Terminators {
			if terminator.Filter == nil {
				parts = append(parts, r.copyTimer())
			}
		}
	}
	for range a.Spans {
		parts = append(parts, r.copyList(r.span))
	}
	overlaps := r.copyList(func() part {
		spans := r.copyInts(len(a.Spans))
		slide := r.copyTimer()
		return sequence(spans, slide, r.copyList(func() part { return r.agentWindow(a) }))
	})
	return sequence(sequence(parts...), overlaps)
}

func (r *reader) span() part {
	serialAndStart := r.copyInts(2)
	initiator := r.event()
	copiedAndMarked := r.copyInts(2)
	expiry := r.copyTimer()
	return sequence(serialAndStart, func(w *writer) { w.row(initiator, nil) }, copiedAndMarked, expiry)
}

func (r *reader) agentWindow(a *ir.Agent) part {
	start := r.copyInts(1)
	expiry := r.copyTimer()
	return sequence(start, expiry, r.segments(a))
}

func (r *reader) segments(a *ir.Agent) part {
	return r.keyed(a.Local, func(r *reader) part {
		if isSpent := !r.flag(); isSpent {
			return present
		}
		return sequence(absent, r.segment(a))
	})
}

func (r *reader) segment(a *ir.Agent) part {
	operands := len(a.Operands)
	switch a.Kind {
	case ir.AgentAbsence:
		return sequence()
	case ir.AgentTotal:
		shares := repeat(operands*len(a.Totals), func() part { return sequence(r.copyFloat(), r.copyInts(1)) })
		return sequence(shares, eventLists(operands, r.eventsAsValues))
	case ir.AgentTrend:
		run := sequence(r.copyInts(1), r.copyFloat())
		return sequence(run, eventLists(1+operands, r.eventsAsValues))
	}
	isHopeful := !r.flag()
	return sequence(func(w *writer) { w.Flag(isHopeful) }, eventLists(operands, r.events))
}

func (r *reader) eventsAsValues() []*event.Event {
	return list(r, func() *event.Event { return r.value().Row() })
}

// eventLists reads so many. If they are all empty it writes none, as the agent may have no room for them.
func eventLists(count int, read func() []*event.Event) part {
	lists := make([]part, count)
	total := 0
	for i := range lists {
		events := read()
		check(!slices.Contains(events, nil))
		lists[i] = plainRows(events)
		total += len(events)
	}
	if total == 0 {
		return absent
	}
	return counted(lists)
}
