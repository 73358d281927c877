package clause_test

import (
	"fmt"
	"slices"
	"strings"
)

// This file is docs/clause.md as a program: it tries every way to give events to variables, and keeps those that are matches.

type sample struct {
	id, time int
	kind     string
	key, x   int // a key of 0 is null
}

// term is a part of a pattern: an operator, or a variable.
type term struct {
	operator        string
	parts           []*term
	name            string
	kinds           []string
	kleene, negated bool
	strategy        string
}

func (t *term) variables() []*term {
	if t.operator == "" {
		return []*term{t}
	}
	var all []*term
	for _, part := range t.parts {
		all = append(all, part.variables()...)
	}
	return all
}

// path returns the terms from t down to v.
func (t *term) path(v *term) []*term {
	for _, part := range t.parts {
		if below := part.path(v); below != nil {
			return append([]*term{t}, below...)
		}
	}
	if t == v {
		return []*term{t}
	}
	return nil
}

// relation returns the operator that joins two variables, and whether u is written first.
func (t *term) relation(u, v *term) (operator string, first bool) {
	a, b := t.path(u), t.path(v)
	for i := 1; i < min(len(a), len(b)); i++ {
		if parts := a[i-1].parts; a[i] != b[i] {
			return a[i-1].operator, slices.Index(parts, a[i]) < slices.Index(parts, b[i])
		}
	}
	return "", false
}

type binding map[*term][]sample

func (b binding) with(v *term, s sample) binding {
	longer := binding{}
	for u, samples := range b {
		longer[u] = samples
	}
	longer[v] = append(slices.Clip(b[v]), s)
	return longer
}

// under returns the events of a term's variables, in order.
func (b binding) under(t *term) []sample {
	var all []sample
	for _, v := range t.variables() {
		all = append(all, b[v]...)
	}
	slices.SortFunc(all, func(x, y sample) int { return x.id - y.id })
	return all
}

func (b binding) before(id int) binding {
	prefix := binding{}
	for v, samples := range b {
		prefix[v] = slices.DeleteFunc(slices.Clone(samples), func(s sample) bool { return s.id >= id })
	}
	return prefix
}

// fits reports whether b has the shape of t or, unless whole, could still grow into it.
func (b binding) fits(t *term, whole bool) bool {
	if t.operator == "" {
		n := len(b[t])
		return t.negated || (n > 0 || !whole) && (n <= 1 || t.kleene)
	}
	started := slices.DeleteFunc(slices.Clone(t.parts), func(part *term) bool { return b.under(part) == nil })
	if t.operator == "OR" {
		return len(started) == 0 && !whole || len(started) == 1 && b.fits(started[0], whole)
	}
	for i, part := range t.parts {
		own, later := b.under(part), b.under(&term{operator: "AND", parts: t.parts[i+1:]})
		followed := t.operator == "SEQ" && later != nil
		if !b.fits(part, whole || followed) || followed && own != nil && own[len(own)-1].id > later[0].id {
			return false
		}
	}
	return true
}

type rule struct {
	text  string
	uses  []*term
	whole *term // a Kleene variable of which it needs all the events
	holds func(binding) bool
}

type model struct {
	root   *term
	rules  []rule
	keyed  bool
	window int
}

func sameKey(a, b sample) bool { return a.key != 0 && a.key == b.key }

// satisfied tests the conditions whose variables b has. In a partial match, some must wait for a Kleene variable to end.
func (m *model) satisfied(b binding, partial bool) bool {
	all := b.under(m.root)
	if m.keyed && slices.ContainsFunc(all[1:], func(s sample) bool { return !sameKey(s, all[0]) }) {
		return false
	}
	for _, r := range m.rules {
		ended := r.whole == nil || !partial || slices.ContainsFunc(m.root.variables(), func(v *term) bool {
			operator, first := m.root.relation(r.whole, v)
			return operator == "SEQ" && first && len(b[v]) > 0
		})
		if ended && !slices.ContainsFunc(r.uses, func(v *term) bool { return len(b[v]) == 0 }) && !r.holds(b) {
			return false
		}
	}
	return true
}

// selected reports whether the strategies let the match pass over each event that it does not take.
func (m *model) selected(b binding, stream []sample) bool {
	all := b.under(m.root)
	for _, s := range stream[all[0].id:all[len(all)-1].id] {
		if slices.Contains(all, s) {
			continue
		}
		read := slices.ContainsFunc(m.root.variables(), func(v *term) bool { return slices.Contains(v.kinds, s.kind) })
		for _, v := range m.root.variables() {
			taken := b.before(s.id).with(v, s)
			if v.negated || !taken.fits(m.root, false) {
				continue
			}
			next := v.strategy == "skip_till_next_match" || v.strategy == "" && v.kleene
			if next && slices.Contains(v.kinds, s.kind) && m.satisfied(taken, true) ||
				v.strategy == "strict_contiguity" && read || v.strategy == "partition_contiguity" && read && sameKey(s, all[0]) {
				return false
			}
		}
	}
	return true
}

// survives applies the negations, and returns when the match is known.
func (m *model) survives(b binding, stream []sample) (time int, ok bool) {
	all := b.under(m.root)
	first, last := all[0], all[len(all)-1]
	time = last.time
	for _, n := range m.root.variables() {
		if path := m.root.path(n); !n.negated || b.under(path[len(path)-2]) == nil {
			continue
		}
		var earlier, later []sample
		for _, v := range m.root.variables() {
			if operator, precedes := m.root.relation(v, n); operator == "SEQ" && precedes {
				earlier = append(earlier, b[v]...)
			} else if operator == "SEQ" {
				later = append(later, b[v]...)
			}
		}
		if later == nil {
			time = first.time + m.window
		}
		for _, s := range stream {
			outside := slices.ContainsFunc(earlier, func(e sample) bool { return s.id <= e.id }) || earlier == nil && s.time <= last.time-m.window ||
				slices.ContainsFunc(later, func(e sample) bool { return s.id >= e.id }) || later == nil && s.time >= first.time+m.window
			if !outside && slices.Contains(n.kinds, s.kind) && !slices.Contains(all, s) && m.satisfied(b.with(n, s), false) {
				return 0, false
			}
		}
	}
	return time, true
}

// matches returns a sorted line for each match: its time, and the ids of each positive variable.
func (m *model) matches(stream []sample) []string {
	positives := slices.DeleteFunc(m.root.variables(), func(v *term) bool { return v.negated })
	var lines []string
	var extend func(b binding, from int)
	extend = func(b binding, from int) {
		all := b.under(m.root)
		if b.fits(m.root, true) && m.satisfied(b, false) && m.selected(b, stream) {
			if time, ok := m.survives(b, stream); ok {
				line := fmt.Sprint(time)
				for _, v := range positives {
					var ids []string
					for _, s := range b[v] {
						ids = append(ids, fmt.Sprint(s.id))
					}
					line += " " + v.name + "=" + strings.Join(ids, ",")
				}
				lines = append(lines, line)
			}
		}
		for _, s := range stream[from:] {
			for _, v := range positives {
				if !slices.Contains(v.kinds, s.kind) || all != nil && m.window > 0 && s.time-all[0].time >= m.window {
					continue
				}
				if longer := b.with(v, s); longer.fits(m.root, false) {
					extend(longer, s.id+1)
				}
			}
		}
	}
	extend(binding{}, 0)
	slices.Sort(lines)
	return lines
}
