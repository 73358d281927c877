package ir

import (
	"slices"

	"insitu/internal/base/event"
)

// A candidate is one way to split a statement's from clause, such that rows
// only ever combine events with the same key.
type candidate struct {
	events map[*event.Schema]*Expr // the key of each type, of stream 0
	rows   []*Expr                 // expressions on the resulting rows that give the key
	// distinct is the key's place among the values of a pattern's every-distinct.
	distinct int
}

// assign records the key of a filter's events. An event may have only one.
func (c *candidate) assign(schema *event.Schema, key *Expr) bool {
	for _, exact := range schema.Family() {
		if known, ok := c.events[exact]; ok && !Same(known, key) {
			return false
		}
		c.events[exact] = key
	}
	return true
}

func (c *candidate) among(exprs []*Expr) bool {
	return slices.ContainsFunc(exprs, func(e *Expr) bool {
		return slices.ContainsFunc(c.rows, func(key *Expr) bool { return Same(e, key) })
	})
}

// findKeys returns the keys that split s without changing its rows, or nil.
func (s *Statement) findKeys() map[*event.Schema][]*Expr {
	if s.Agent != nil {
		return s.Agent.findKeys()
	}
	if len(s.Context) > 0 {
		return s.contextKeys()
	}
	if q := s.Select; s.Iterable ||
		q != nil && (q.Output != nil || q.OrderBy != nil || q.Limit != nil || q.Distinct || q.Reclaim != nil) {
		return nil
	}
	isOnlyContained := len(s.AllStreams()) == 1 && s.Streams[0].Contained != nil && s.Select != nil
	if s.LooksBack() || s.ContainedEvents() != nil && !isOnlyContained {
		return nil
	}
	var keys map[*event.Schema][]*Expr
	for _, c := range s.candidates() {
		if s.Select != nil && s.Select.Aggregated() && !c.among(s.Select.GroupBy) {
			continue
		}
		if keys == nil {
			keys = map[*event.Schema][]*Expr{}
		}
		for schema, key := range c.events {
			keys[schema] = append(keys[schema], key)
		}
	}
	return keys
}

func keyedBySite(keys map[*event.Schema][]*Expr) bool {
	isSite := func(e *Expr) bool { return e.Op == OpSite && e.Args[0].Op == OpStream }
	var common []bool
	for _, exprs := range keys {
		if common == nil {
			common = slices.Repeat([]bool{true}, len(exprs))
		}
		for i, e := range exprs {
			common[i] = common[i] && isSite(e)
		}
	}
	return slices.Contains(common, true)
}

// contextKeys splits by an outermost keyed context, if no event reaches more than one of its partitions.
func (s *Statement) contextKeys() map[*event.Schema][]*Expr {
	level := s.Context[0]
	if level.Kind != ContextKeyed {
		return nil
	}
	keys := map[*event.Schema][]*Expr{}
	for _, partition := range level.Partitions {
		for _, exact := range partition.Filter.Schema.Family() {
			if _, twice := keys[exact]; twice {
				return nil
			}
			keys[exact] = partition.Keys
		}
	}
	// An event inside another may have a type that is keyed, and yet another key.
	tied := !slices.ContainsFunc(s.ContainedEvents(), func(inner *Expr) bool {
		return slices.ContainsFunc(inner.Type.Elem.Schema.Family(), func(exact *event.Schema) bool { return keys[exact] != nil })
	})
	s.Walk(Visitor{
		Filter: func(f *Filter) {
			opens := slices.ContainsFunc(level.Partitions, func(p ContextPartition) bool { return p.Filter == f })
			tied = tied && (opens || tiedToPartition(f, keys[f.Schema]))
		},
		Expr: func(e *Expr) {
			tied = tied && !e.Has(func(part *Expr) bool {
				return part.Op == OpContext && part.Index == SlotID && s.Context[part.Level].Kind != ContextCategory
			})
		},
	})
	if !tied {
		return nil
	}
	return keys
}

func tiedToPartition(f *Filter, keys []*Expr) bool {
	for i, key := range keys {
		if !slices.ContainsFunc(f.Where.Conjuncts(), func(e *Expr) bool {
			eq, ok := e.AsEquality(0)
			return ok && Same(eq.Own, key) && isContextKey(eq.Other, i)
		}) {
			return false
		}
	}
	return keys != nil
}

func (s *Statement) candidates() []*candidate {
	stream := s.Streams[0]
	switch {
	case len(s.Subqueries) > 0:
		return s.lookBackCandidates()
	case len(s.Streams) > 1:
		return s.joinCandidates()
	case stream.Pattern != nil:
		return slices.DeleteFunc(branchCandidates(stream.Pattern), func(c *candidate) bool { return !stream.Windows.splitBy(c) })
	case stream.Filter == nil && stream.Contained == nil:
		return nil
	case stream.Windows != nil && stream.Windows.Summary != nil:
		return s.summaryCandidates()
	}
	var found []*candidate
	for _, key := range s.mentionedKeys() {
		c := &candidate{events: map[*event.Schema]*Expr{}, rows: []*Expr{key}}
		known := slices.ContainsFunc(found, func(other *candidate) bool { return Same(other.rows[0], key) })
		schema, arriving := stream.onArrival(key)
		if !known && arriving != nil && c.assign(schema, arriving) && stream.Windows.splitBy(c) {
			found = append(found, c)
		}
	}
	return found
}

// onArrival returns the type of the events that the stream takes, and what gives for one of them the value that e has for all its rows.
// That is nil if nothing does.
func (s *Stream) onArrival(e *Expr) (*event.Schema, *Expr) {
	c := s.Contained
	switch {
	case c == nil && e.OfStream(0):
		return s.Filter.Schema, e
	case c == nil || c.Filter == nil || c.Columns == nil || e.Op != OpField || e.Args[0].Op != OpStream:
		return nil, nil
	}
	// A call may fail, which must go unseen if the event holds no others.
	if column := c.Columns[e.Index]; column.OfStream(0) && !column.HasOp(OpLocal, OpCall) {
		return c.Filter.Schema, column
	}
	return nil, nil
}

// summaryCandidates splits a statement that only passes on the summary of each group of its windows.
func (s *Statement) summaryCandidates() (found []*candidate) {
	stream := s.Streams[0]
	windows := *stream.Windows
	if stream.Filter == nil || windows.Summary.Merged || windows.Summary.Then != nil || stream.Recognize != nil || s.Select.Aggregated() {
		return nil
	}
	windows.Summary = nil
	for _, key := range windows.GroupBy {
		c := &candidate{events: map[*event.Schema]*Expr{}, rows: []*Expr{key}}
		if key.OfStream(0) && c.assign(stream.Filter.Schema, key) && windows.splitBy(c) {
			found = append(found, c)
		}
	}
	return found
}

// mentionedKeys lists the expressions by which a statement over one filter divides its events.
func (s *Statement) mentionedKeys() []*Expr {
	stream := s.Streams[0]
	if stream.Recognize != nil {
		if s.Select.Aggregated() {
			return nil
		}
		return stream.Recognize.PartitionBy
	}
	var keys []*Expr
	if s.Select != nil {
		keys = append(keys, s.Select.GroupBy...)
	}
	if stream.Windows != nil {
		keys = append(keys, stream.Windows.GroupBy...)
		for _, w := range stream.Windows.List {
			keys = append(keys, w.Keys...)
		}
	}
	return keys
}

// splitBy reports whether an event's stay depends only on events with its key.
func (w *Windows) splitBy(c *candidate) bool {
	if w == nil {
		return true
	}
	if !w.IsPlain() {
		return false
	}
	if slices.ContainsFunc(w.List, func(window *Window) bool {
		return window.ForceUpdate || window.StartEager || window.Kind == WindowFirstTime
	}) {
		return false // these act without an event, or from the start time
	}
	if w.GroupBy != nil {
		return c.among(w.GroupBy)
	}
	timers := 0
	for _, window := range w.List {
		switch {
		case window.Kind == WindowTime || window.Kind == WindowTimeOrder || window.Kind == WindowTimeBatch && window.Reference != nil:
			timers++
		case window.Kind == WindowKeepAll:
		case window.Kind != WindowUnique && window.Kind != WindowFirstUnique || !c.among(window.Keys):
			return false
		}
	}
	return timers <= 1 // the order of two timers at one instant would depend on other keys
}

// joinCandidates needs each stream to be equated with an earlier one.
func (s *Statement) joinCandidates() []*candidate {
	if s.Select == nil || slices.ContainsFunc(s.Streams, func(stream *Stream) bool { return stream.Filter == nil }) {
		return nil
	}
	outer := s.HasOuterJoin()
	links := func(stream int) (found []Equality) {
		conditions := s.Streams[stream].On.Conjuncts()
		if !outer {
			conditions = append(conditions, s.Select.Where.Conjuncts()...)
		}
		for _, condition := range conditions {
			if eq, ok := condition.AsEquality(stream); ok {
				found = append(found, eq)
			}
		}
		return found
	}
	var found []*candidate
	for _, first := range links(1) {
		if !first.Other.OfStream(0) {
			continue
		}
		c := &candidate{events: map[*event.Schema]*Expr{}, rows: []*Expr{first.Other}}
		for stream := 1; stream < len(s.Streams); stream++ {
			for _, eq := range links(stream) {
				if len(c.rows) == stream && c.among([]*Expr{eq.Other}) && (!outer || !eq.NullSafe) {
					c.rows = append(c.rows, eq.Own)
				}
			}
		}
		if len(c.rows) == len(s.Streams) && s.splitStreams(c) {
			if outer {
				c.rows = nil // a missing partner makes its key null
			}
			found = append(found, c)
		}
	}
	return found
}

func (s *Statement) splitStreams(c *candidate) bool {
	for i, stream := range s.Streams {
		key := c.rows[i].Of(StreamRef(0, stream.Schema))
		if !c.assign(stream.Filter.Schema, key) || !stream.Windows.splitBy(&candidate{rows: []*Expr{key}}) {
			return false
		}
	}
	return true
}

// patternCandidates handles `every A -> ...`, in which each A starts a match
// of its own, when all later atoms are equated with something of that A.
func patternCandidates(p *Pattern) []*candidate {
	root := p.Root
	if root.Kind != PatternFollowedBy || root.Children[0].Kind != PatternEvery || root.Limits != nil {
		return nil
	}
	every := root.Children[0]
	first := every.Children[0]
	if first.Kind != PatternFilter || first.Tag == NoTag || every.Period != nil {
		return nil
	}
	var atoms []*PatternNode
	limited := false
	for _, step := range root.Children[1:] {
		step.Walk(func(n *PatternNode) {
			if n.Kind == PatternFilter {
				atoms = append(atoms, n)
			}
			limited = limited || n.Kind == PatternFilter && n.Tag == first.Tag
		})
	}
	if len(atoms) == 0 || limited {
		return nil
	}
	var found []*candidate
	for _, condition := range atoms[0].Filter.Where.Conjuncts() {
		eq, ok := condition.AsEquality(0)
		if !ok || eq.Other.HasOp(OpStream) {
			continue
		}
		key := eq.Other.Replace(func(e *Expr) *Expr {
			if e.Op == OpTag && e.Index == first.Tag {
				return StreamRef(0, first.Filter.Schema)
			}
			return nil
		})
		distinct := slices.IndexFunc(every.Args, func(e *Expr) bool { return Same(e, eq.Other) })
		if !key.OfStream(0) || every.Args != nil && distinct < 0 {
			continue
		}
		if c := tieAtoms(p, first, key, atoms); c != nil {
			c.distinct = distinct
			found = append(found, c)
		}
	}
	return found
}

func tieAtoms(p *Pattern, first *PatternNode, key *Expr, atoms []*PatternNode) *candidate {
	tagged := &candidate{} // expressions on tags that are the key, or null
	c := &candidate{events: map[*event.Schema]*Expr{}}
	certain := certainAtoms(p.Root)
	note := func(atom *PatternNode, key *Expr) bool {
		reused := slices.ContainsFunc(atoms, func(other *PatternNode) bool { return other != atom && other.Tag == atom.Tag })
		if atom.Tag != NoTag && !reused && (atom == first || slices.Contains(certain, atom)) {
			tagged.rows = append(tagged.rows, key.Of(&Expr{Op: OpTag, Index: atom.Tag, Type: event.RowOf(atom.Filter.Schema)}))
			c.rows = append(c.rows, key.Of(FieldOf(StreamRef(0, p.Schema), atom.Tag)))
		}
		return c.assign(atom.Filter.Schema, key)
	}
	note(first, key)
	for _, atom := range atoms {
		conditions := atom.Filter.Where.Conjuncts()
		i := slices.IndexFunc(conditions, func(e *Expr) bool {
			eq, ok := e.AsEquality(0)
			// Only the first tag is sure to be there, and `is` matches a missing one with any null key.
			return ok && tagged.among([]*Expr{eq.Other}) && (!eq.NullSafe || Same(eq.Other, tagged.rows[0]))
		})
		if i < 0 {
			return nil
		}
		if eq, _ := conditions[i].AsEquality(0); !note(atom, eq.Own) {
			return nil
		}
	}
	return c
}

// certainAtoms lists the atoms that have an event in every match of n.
func certainAtoms(n *PatternNode) []*PatternNode {
	switch n.Kind {
	case PatternFilter:
		return []*PatternNode{n}
	case PatternOr, PatternNot, PatternUntil, PatternFork:
		return nil
	}
	var atoms []*PatternNode
	for _, child := range n.Children {
		atoms = append(atoms, certainAtoms(child)...)
	}
	return atoms
}
