package epl

import (
	"fmt"
	"strconv"
	"strings"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// reclaimHint is what the hints reclaim_group_aged and reclaim_group_freq say, in seconds or as a variable's name.
type reclaimHint struct{ age, every name }

// hint reads the hints that change rows. The others are about Esper's speed.
func (c *checker) hint(note annotation) {
	for one := range strings.SplitSeq(annotationText(note), ",") {
		key, value, _ := strings.Cut(one, "=")
		given := name{strings.TrimSpace(value), note.pos}
		switch key = strings.ToLower(strings.TrimSpace(key)); key {
		case "reclaim_group_aged":
			c.reclaimHint.age = given
		case "reclaim_group_freq":
			c.reclaimHint.every = given
		case "disable_outputlimit_opt", "iterate_only", "silent_delete":
			unsupported(note.pos, "the hint "+key)
		default:
			continue
		}
		if !given.given() {
			fail(note.pos, "the hint %s takes seconds or a variable, as in %s=60", key, key)
		}
	}
}

// reclaim returns nil if the statement has no such hint, or if its groups are empty after a time that is short enough.
func (c *checker) reclaim(emptyAfter *ir.Expr) *ir.Reclaim {
	hint := c.reclaimHint
	if !hint.age.given() {
		return nil
	}
	r := &ir.Reclaim{Age: c.hintedPeriod(hint.age)}
	r.Every = r.Age
	if hint.every.given() {
		r.Every = c.hintedPeriod(hint.every)
	}
	if emptyAfter != nil && r.Age.Op == ir.OpConst && emptyAfter.Value.Long() <= r.Age.Value.Long() {
		return nil
	}
	c.uses[fmt.Sprint("reclaim ", hint.age.text, " ", hint.every.text)] = true
	return r
}

func (c *checker) hintedPeriod(given name) *ir.Expr {
	seconds := &expr{kind: exprName, pos: given.pos, text: given.text}
	if number, err := strconv.ParseFloat(given.text, 64); err == nil {
		seconds = &expr{kind: exprLiteral, pos: given.pos, typ: event.DoubleType, value: event.Double(number)}
	}
	return c.scope("the hint").span(seconds, "the period of a hint")
}

// emptyAfter returns a constant period after which an event is sure to have left some windows, or nil.
func emptyAfter(windows *ir.Windows) *ir.Expr {
	if windows == nil || windows.Union || windows.Summary != nil {
		return nil
	}
	var period *ir.Expr
	for _, w := range windows.List {
		switch {
		case w.Kind.Batch() || w.Size.Changeable():
			return nil
		case w.Kind == ir.WindowTime && w.Period.Op == ir.OpConst:
			period = w.Period
		}
	}
	return period
}

// reclaimGroups has a query forget the aggregates of its idle groups, if the statement asks for that.
func (s scope) reclaimGroups() {
	q := s.query
	if q.GroupBy == nil || q.Aggregates == nil || q.IntoTable != nil || q.GroupingSets > 0 {
		return
	}
	var period *ir.Expr
	if only := s.streams[0].stream; len(s.streams) == 1 && only != nil && q.Forgets() {
		period = emptyAfter(only.Windows)
	}
	q.Reclaim = s.reclaim(period)
}
