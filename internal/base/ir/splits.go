package ir

import (
	"math"
	"slices"

	"insitu/internal/base/event"
)

// A Split is a way to divide a unit among engines by one value of each event, its key. The engines together give
// the rows that one would give, with the same stamps. Their states can be joined into that of one.
type Split struct {
	Name string // of the field that the key is read from, or "key"
	Keys map[*event.Schema]*Expr
	// Part is the key's place among the statement's Keys, or else among the values of its context, its group by or its every-distinct.
	Part int
	// Columns have, for each of the unit's tables, the slot that holds the key.
	Columns map[*Store]int
	// coarsen, if set, gives the value that Hints.Home has for a key. Keys have that value instead.
	coarsen func(key *Expr) *Expr
	fine    event.Type // of the key that it takes
}

// IsAsked reports whether the split is that of Hints.Home.
func (s *Split) IsAsked() bool { return s.coarsen != nil }

// KeyOfRow returns the expression that gives a row of one of the unit's tables its key.
func (s *Split) KeyOfRow(table *Store) *Expr {
	column := FieldOf(StreamRef(0, table.Schema), s.Columns[table])
	if s.IsAsked() {
		return s.coarsen(column)
	}
	return column
}

// KeyOfValue returns, for a split that IsAsked, a type whose one field is what the key is made from, and the key of that type.
func (s *Split) KeyOfValue() (*event.Schema, *Expr) {
	schema := &event.Schema{Fields: []event.Field{{Name: s.Name, Type: s.fine}}}
	return schema, s.coarsen(FieldOf(StreamRef(0, schema), 0))
}

// addAskedSplit adds, as the last, the split that a statement's Hints.Home makes of another.
func (u *Unit) addAskedSplit() {
	i := slices.IndexFunc(u.Statements, func(s *Statement) bool { return s.Hints.Home != nil })
	if i < 0 {
		return
	}
	s := u.Statements[i]
	for _, split := range u.Splits {
		asked, fits := split.coarsened(s.Hints.Home, split.Keys[s.Filters()[0].Schema])
		if fits {
			asked.Name = s.Hints.HomeText
			u.Splits = append(u.Splits, asked)
			return
		}
	}
}

// coarsened reports false unless home reads nothing but the key, and every event and row has the key in one type.
func (s Split) coarsened(home, key *Expr) (coarse Split, fits bool) {
	coarse = Split{Keys: map[*event.Schema]*Expr{}, Part: s.Part, Columns: s.Columns, fine: key.Type}
	coarse.coarsen = func(other *Expr) *Expr {
		return home.Replace(func(e *Expr) *Expr {
			if Same(e, key) {
				return other
			}
			return nil
		})
	}
	kind := key.Type.Kind
	readsMore := coarse.coarsen(Const(key.Type, event.Null)).HasOp(OpStream)
	fits = !readsMore && (kind == event.KindString || kind.Integral())
	for schema, own := range s.Keys {
		fits = fits && own.Type.Kind == kind
		coarse.Keys[schema] = coarse.coarsen(own)
	}
	for table := range s.Columns {
		fits = fits && s.KeyOfRow(table).Type.Kind == kind
	}
	return coarse, fits
}

// findSplits returns none for a unit whose events of any two keys may meet.
func (u *Unit) findSplits() []Split {
	s := u.Statements[0]
	switch {
	case u.Stateless || u.Cyclic:
		return nil
	case u.Shares:
		return slices.Concat(u.tableSplits(), u.partitionSplits(), u.siteSplits())
	case u.Keyed:
		return splitsOfKeys(s)
	case s.limitsGroupsApart() || s.reportsGroups():
		return splitsOfGroups(s)
	}
	return splitsOfDistinct(s)
}

// siteSplits handles statements that only intercept each other's events. Any key divides them, and the site sends the least.
func (u *Unit) siteSplits() []Split {
	keepsState := func(s *Statement) bool { return !s.KeepsNothing() }
	if u.Stores != nil || u.Variables != nil || slices.ContainsFunc(u.Statements, keepsState) {
		return nil
	}
	split := Split{Name: "@site", Keys: map[*event.Schema]*Expr{}}
	for _, schema := range u.Inputs {
		split.Keys[schema] = New(OpSite, event.StringType, StreamRef(0, schema))
	}
	return []Split{split}
}

// splitsOfDistinct handles a pattern that would be Keyed but for the period of its every-distinct, if only events complete it.
func splitsOfDistinct(s *Statement) (splits []Split) {
	q := s.Select
	if q == nil || len(s.Streams) != 1 || len(s.Context) > 0 || len(s.Subqueries) > 0 || s.Iterable || s.LooksBack() {
		return nil
	}
	stream := s.Streams[0]
	keepsRows := stream.Windows != nil || stream.Recognize != nil || q.Aggregated() || q.Output != nil
	if stream.Pattern == nil || stream.Disjoint || s.ContainedEvents() != nil || keepsRows || q.OrderBy != nil || q.Limit != nil || q.Distinct {
		return nil
	}
	hasTimedStep := false
	stream.Pattern.Root.Walk(func(n *PatternNode) {
		hasTimedStep = hasTimedStep || n.Kind == PatternInterval || n.Kind == PatternAt || n.Kind == PatternObserver
	})
	endless, period := stream.Pattern.WithoutDistinctPeriod()
	if hasTimedStep || period == nil || period.Op != OpConst {
		return nil
	}
	for _, c := range patternCandidates(endless) {
		splits = append(splits, Split{Name: nameOf(c.events[s.Inputs[0]]), Keys: c.events, Part: c.distinct})
	}
	return splits
}

// WithoutDistinctPeriod takes the period out of an every-distinct that a sequence begins with. It returns no period if there is none.
func (p *Pattern) WithoutDistinctPeriod() (*Pattern, *Expr) {
	if p.Root.Kind != PatternFollowedBy || p.Root.Children[0].Kind != PatternEvery {
		return p, nil
	}
	root, every := *p.Root, *p.Root.Children[0]
	period := every.Period
	every.Period = nil
	root.Children = append([]*PatternNode{&every}, root.Children[1:]...)
	return &Pattern{Root: &root, Schema: p.Schema}, period
}

// splitsOfKeys has one for each part of the statement's Keys.
func splitsOfKeys(s *Statement) (splits []Split) {
	if len(s.Inputs) == 0 {
		return nil
	}
	for part := range s.Keys[s.Inputs[0]] {
		keys := map[*event.Schema]*Expr{}
		for _, schema := range s.Inputs {
			if part >= len(s.Keys[schema]) {
				return splits
			}
			keys[schema] = s.Keys[schema][part]
		}
		splits = append(splits, Split{Name: nameOf(keys[s.Inputs[0]]), Keys: keys, Part: part})
	}
	return splits
}

func splitsOfGroups(s *Statement) (splits []Split) {
	for part, key := range s.Select.GroupBy {
		c := &candidate{events: map[*event.Schema]*Expr{}}
		c.assign(s.Streams[0].Filter.Schema, key)
		splits = append(splits, Split{Name: nameOf(key), Keys: c.events, Part: part})
	}
	return splits
}

func nameOf(key *Expr) string {
	if key.Op != OpField {
		return "key"
	}
	return key.Args[0].Type.Schema.Fields[key.Index].Name
}

// limitsGroupsApart reports whether the statement has `output first` with an interval for each group.
func (s *Statement) limitsGroupsApart() bool {
	q := s.Select
	return s.keepsGroupsApart() && q.Output.Mode == OutputFirst && q.OrderBy == nil && q.Limit == nil
}

// reportsGroups reports whether the statement publishes, once in each period, a row for some of its groups.
func (s *Statement) reportsGroups() bool {
	if !s.keepsGroupsApart() {
		return false
	}
	q := s.Select
	isPeriodic := q.Output.Mode == OutputLast || q.Output.Mode == OutputSnapshot
	hasPlainLimit := q.Offset == nil && (q.Limit == nil || unconverted(q.Limit).Op == OpConst)
	readsMore := func(a *Aggregate) bool { return a.Arg.Changeable() || a.Filter.Changeable() }
	dependsOnTime := s.Streams[0].Filter.Where.Changeable() || slices.ContainsFunc(q.Aggregates, readsMore)
	return isPeriodic && hasPlainLimit && !q.PerEvent && q.Into == nil && !dependsOnTime
}

// keepsGroupsApart reports whether the statement has an output clause with a fixed period, and nothing that it keeps of one group depends on another.
func (s *Statement) keepsGroupsApart() bool {
	q := s.Select
	if q == nil || q.Output == nil || q.GroupBy == nil || q.Reclaim != nil || !s.readsOneFilter() || len(s.Subqueries) > 0 {
		return false
	}
	o := q.Output
	hasPeriod := o.Period != nil && o.Period.Op == OpConst && o.Period.Value.Long() > 0
	hasConditions := o.AfterPeriod != nil || o.AfterEvents != nil || o.AtEnd
	givesLeaving := q.Streams != InsertStream || q.Into != nil && q.Into.Streams != InsertStream
	isOther := func(key *Expr) bool { return !key.OfStream(0) }
	if !hasPeriod || hasConditions || q.Distinct || givesLeaving || q.Where.Changeable() || slices.ContainsFunc(q.GroupBy, isOther) {
		return false
	}
	windows := s.Streams[0].Windows
	only := windows.ByClock()
	return windows == nil || only != nil && windows.GroupBy == nil && only.Kind == WindowTime && only.Period.Op == OpConst
}

// readsOneFilter reports whether the statement's only stream is a filter, whose events it does not read by their place.
func (s *Statement) readsOneFilter() bool { return len(s.Streams) == 1 && s.beginsWithFilter() }

func (s *Statement) beginsWithFilter() bool {
	if s.Agent != nil || len(s.Context) > 0 || s.Iterable || len(s.Streams) == 0 || s.LooksBack() {
		return false
	}
	first := s.Streams[0]
	return first.Filter != nil && first.Store == nil && first.Recognize == nil && s.ContainedEvents() == nil
}

// NumbersByOrigin reports whether the rows that a timer gives are ordered and numbered by the events that they stem from,
// or by their partitions. Their stamps then do not depend on other keys.
func (s *Statement) NumbersByOrigin() bool {
	return s.Keys != nil || s.StaysInPartition || s.Unit.Splits != nil && !s.Unit.Combines
}

// Place says where a row stands among all that a unit which Combines gives at one time.
type Place struct {
	Order  []event.Value // its keys of the order by clause
	Origin event.Stamp   // decides among rows with equal keys
}

// CompareBy compares two rows by their values of some keys.
func CompareBy(keys []SortKey, a, b []event.Value) int {
	for i, key := range keys {
		sign := event.Compare(a[i], b[i])
		switch {
		case sign == 0:
		case key.Descending:
			return -sign
		default:
			return sign
		}
	}
	return 0
}

// MostRows returns what a constant limit clause, if there is one, leaves of a report.
func (q *Select) MostRows() int {
	if q.Limit == nil {
		return math.MaxInt32
	}
	limit := unconverted(q.Limit).Value
	if limit.IsNull() || limit.Long() < 0 {
		return math.MaxInt32
	}
	return int(min(limit.Long(), math.MaxInt32))
}

func unconverted(e *Expr) *Expr {
	if e.Op == OpConvert {
		return e.Args[0]
	}
	return e
}

// Continues reports whether a split puts all that a unit inherits from an old one where the old one's split has it.
// Each is given by its place among the unit's Splits.
func (u *Unit) Continues(split int, old *Unit, oldSplit int) bool {
	if u.Shares != old.Shares || u.Combines != old.Combines {
		return false
	}
	// A statement inherits only from one with the same keys, in the same order.
	own, earlier := u.Splits[split], old.Splits[oldSplit]
	return (u.Shares || split == oldSplit) && own.Name == earlier.Name && own.Part == earlier.Part
}
