package plan

import (
	"maps"
	"slices"

	"insitu/internal/analysis/lineage"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/base/site/part"
)

// What can cross between sites besides the cargoes of channels.
const (
	HandedOver Cargo = "state" // at the cutover, and whenever a late event changes it
	Consumed   Cargo = "consumed detections"
)

// A Transit is a value that can go from one site to another.
type Transit struct {
	From, To string // without their parts
	Cargo    Cargo
	Value
}

// A Value is a field, a column or a key.
type Value struct {
	Name string
	// Units are those for whose sake it travels.
	Units []*ir.Unit
	// Origins are in the lineage of the plan or, for what is HandedOver, of its base. They are nil if it may be anything.
	Origins lineage.Origins
	Lineage *lineage.Lineage
}

// A survey finds the transits of one plan. It reads what the tasks will go by, and none of the planner's claims.
type survey struct {
	*Bound
	lineage *lineage.Lineage
	into    [][]int // the channels into each fragment
	values  [][]Value
	needed  map[unitType][]int
}

type unitType struct {
	unit   *ir.Unit
	schema *event.Schema
}

func newSurvey(b *Bound) *survey {
	s := &survey{Bound: b, lineage: lineage.Of(b.Program), into: make([][]int, len(b.Fragments)), needed: map[unitType][]int{}}
	for i, c := range b.Channels {
		s.into[c.To] = append(s.into[c.To], i)
	}
	s.values = make([][]Value, len(b.Channels))
	for i := range b.Channels { // each comes after those into its writer
		s.values[i] = s.carriedBy(i)
	}
	return s
}

// transits takes the survey of the base, if there is one, and the sites that consume the detections.
func (s *survey) transits(base *survey, consumers []string) (all []Transit) {
	add := func(from, to string, cargo Cargo, values []Value) {
		for _, value := range values {
			if part.Site(from) != part.Site(to) {
				all = append(all, Transit{part.Site(from), part.Site(to), cargo, value})
			}
		}
	}
	for i, c := range s.Channels {
		from, to := &s.Fragments[c.From], &s.Fragments[c.To]
		add(from.Site, to.Site, s.Cargoes[i], s.values[i])
		if to.Kind == Delivery && to.Serves != "" { // its lanes lie in the outbox for that site
			add(from.Site, to.Serves, s.Cargoes[i], s.values[i])
		}
	}
	for _, site := range consumers {
		add(s.Control, site, Consumed, s.published(s.Program.Units))
	}
	if base == nil {
		return all
	}
	for _, f := range s.Fragments {
		for _, donor := range slices.Concat(f.Donors, f.Witnesses) {
			add(donor.Site, f.Site, HandedOver, s.bequest(base, donor))
		}
		for _, r := range f.Resumptions {
			for _, saved := range r.Saved { // all of a site's stopped rules lie in one partition
				add(saved.Site, f.Site, HandedOver, []Value{{Name: "the state of stopped rules", Units: s.Units([]int{r.Unit})}})
			}
		}
	}
	for _, d := range s.Domains {
		if d.Past.Site != "" {
			add(d.Past.Site, s.Fragments[d.Directory].Site, HandedOver, s.oldHomes(base, &d))
		}
	}
	return all
}

// carriedBy takes what a relay or a dispatcher gets for what it sends, since those pass events on as they came.
func (s *survey) carriedBy(channel int) []Value {
	c := &s.Channels[channel]
	cargo := s.Cargoes[channel]
	from := &s.Fragments[c.From]
	readers := s.Units(c.Readers)
	values := s.fieldsOf(c.Routes, readers)
	for _, before := range s.into[c.From] {
		if from.Kind.Relays() || from.Kind == Dispatcher && s.Cargoes[before] == Events {
			values = append(values, s.values[before]...)
		}
	}
	switch {
	case from.Kind.Relays():
	case cargo == Detections:
		values = append(values, s.published(s.Units(from.Units))...)
	case cargo == Claims:
		values = append(values, s.slots(s.taker(c))...)
	case cargo == Referrals:
		values = append(values, s.slots(c.From)...)
	case cargo.OfPull():
		for _, unit := range readers {
			values = append(values, s.ofPull(unit, cargo)...)
		}
	}
	return values
}

func (s *survey) value(name string, origins lineage.Origins, units ...*ir.Unit) Value {
	return Value{name, units, append(lineage.Origins{}, origins...), s.lineage}
}

func (s *survey) fieldsOf(routes []Route, readers []*ir.Unit) (values []Value) {
	for _, route := range routes {
		schema := s.Program.Schema(route.Type)
		if store, unit := s.Program.LoadedBy(schema); store != nil {
			for slot, field := range store.Schema.Fields {
				values = append(values, s.value(store.Name+"."+field.Name+", if it is loaded", s.lineage.Loaded(store, slot), unit))
			}
			continue
		}
		for _, name := range route.Fields {
			slot, _ := schema.Slot(name)
			needing := slices.DeleteFunc(slices.Clone(readers), func(unit *ir.Unit) bool { return !slices.Contains(s.neededBy(unit, schema), slot) })
			values = append(values, s.value(schema.Name+"."+name, s.lineage.Field(schema, slot), needing...))
		}
	}
	return values
}

func (s *survey) neededBy(unit *ir.Unit, schema *event.Schema) []int {
	key := unitType{unit, schema}
	if _, known := s.needed[key]; !known && slices.Contains(unit.Inputs, schema) {
		s.needed[key] = ir.NeededFields(unit.Statements, schema)
	}
	return s.needed[key]
}

// published returns the columns of some units' detections. A combined unit also sends what its rows are ordered by.
func (s *survey) published(units []*ir.Unit) (values []Value) {
	for _, unit := range units {
		for _, statement := range unit.Statements {
			for _, schema := range publishedTypes(statement) {
				for slot, field := range schema.Fields {
					values = append(values, s.value(statement.Name+"."+field.Name, s.lineage.Field(schema, slot), unit))
				}
			}
		}
		if statement := unit.Statements[0]; s.Statements[statement.Rank].Strategy == Combine && statement.Select != nil {
			for _, key := range statement.Select.OrderBy {
				values = append(values, s.value("the order of "+statement.Name, s.lineage.Value(statement, key.Expr), unit))
			}
		}
	}
	return values
}

func publishedTypes(s *ir.Statement) (types []*event.Schema) {
	if s.Published {
		types = s.Schema.Family()
	}
	for _, branch := range s.Branches {
		for _, action := range branch.Actions {
			if action.Published {
				types = append(types, action.Project.Schema.Family()...)
			}
		}
	}
	return types
}

func (s *survey) ofPull(unit *ir.Unit, cargo Cargo) (values []Value) {
	if cargo == Replies {
		for _, pull := range s.Pulls {
			if pull.Unit == unit.ID {
				values = append(values, s.fieldsOf(pull.Routes, []*ir.Unit{unit})...)
			}
		}
		return values
	}
	watched := s.Pulled[unit.ID].Watched.Statement
	values = s.keys("", unit, watched, slices.Concat(inOrder(watched.Keys)...))
	isMonitored := slices.ContainsFunc(s.Pulls, func(pull Pulling) bool { return pull.Unit == unit.ID && pull.Shares != nil })
	if cargo == Reports && isMonitored {
		values = append(values, s.value("bounds on the aggregates of "+watched.Name, s.lineage.Aggregates(watched), unit))
	}
	return values
}

// slots returns the keys that a directory has hashes of. A hash with no key of its own gives its value away.
func (s *survey) slots(directory int) (values []Value) {
	for _, d := range s.Domains {
		if d.Directory != directory {
			continue
		}
		for _, homing := range slices.Concat(d.Units, d.Claimers) {
			unit := s.Program.Units[homing.Unit]
			values = append(values, s.keys("a hash of ", unit, unit.Statements[0], inOrder(unit.Splits[homing.Split].Keys))...)
		}
	}
	return values
}

func inOrder[T any](byType map[*event.Schema]T) (list []T) {
	for _, schema := range ir.SortedSet(slices.Collect(maps.Keys(byType))) {
		list = append(list, byType[schema])
	}
	return list
}

func (s *survey) keys(prefix string, unit *ir.Unit, statement *ir.Statement, keys []*ir.Expr) (values []Value) {
	for _, key := range keys {
		name := "the key of " + statement.Name
		if key.Op == ir.OpField && key.Args[0].Type.Schema.Name != "" {
			name = string(lineage.Holder{Schema: key.Args[0].Type.Schema, Slot: key.Index}.Name())
		}
		values = append(values, s.value(prefix+name, s.lineage.Value(statement, key), unit))
	}
	return values
}
