// Package ir is the typed form that every query language lowers to. The
// optimizer analyses it and the engine runs it.
package ir

import (
	"slices"
	"time"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
)

// MaxStatements is the size limit of a program.
const MaxStatements = 100_000

// Program is a whole rule set. It is read-only once Analyse has run.
type Program struct {
	Zone       *time.Location  // of date methods and crontabs
	Schemas    []*event.Schema // by ID
	Statements []*Statement    // by Rank
	Variables  []*Variable     // by ID
	Stores     []*Store        // by ID
	Units      []*Unit         // producers before their readers
	// Writers lists, by schema ID, the statements that may insert events of exactly that type into a stream.
	Writers [][]*Statement
	// Fingerprint differs between programs in which ranks, IDs or slots mean different things.
	Fingerprint uint64
	// Producers and Consumers are those of the Proton files, in their order.
	Producers, Consumers []*Adapter
	// InForce is as in lang.Options.
	InForce bool
	// Warnings are about parts of the sources that have no effect.
	Warnings diag.List
	// CompileQuery compiles a fire-and-forget query on the program's stores, leaving the program as it is.
	CompileQuery func(*diag.Source) (*Statement, error)
	// Endings are those of the rules that it follows, oldest first. After sets them.
	Endings      []Ending
	earlierLives map[uint64]int // by identity
	byName       map[string]*event.Schema
}

// NewSchema registers an empty schema. Only one with a name can be looked up.
func (p *Program) NewSchema(name string) *event.Schema {
	schema := &event.Schema{ID: len(p.Schemas), Name: name}
	p.Schemas = append(p.Schemas, schema)
	if p.byName == nil {
		p.byName = map[string]*event.Schema{}
	}
	if name != "" {
		p.byName[name] = schema
	}
	return schema
}

// Schema returns the named schema, or nil.
func (p *Program) Schema(name string) *event.Schema { return p.byName[name] }

// Variable is a value that statements share.
type Variable struct {
	ID      int
	Name    string
	Type    event.Type
	Initial event.Value
	// Declaration is normalised. The value outlives a change of rules that leaves it the same.
	Declaration string
	// Context is set if each partition of that context has a value of its own.
	Context []*ContextLevel
}

// Store is a table or a named window: rows that statements share.
type Store struct {
	ID     int
	Name   string
	Schema *event.Schema
	// Declaration is normalised. The rows outlive a change of rules that leaves it the same.
	Declaration string
	// A named window has Windows, and is kept by the statement that created it.
	Windows *Windows
	Owner   *Statement
	// A table has key slots, and may have columns that are aggregates.
	Key        []int
	Aggregates []TableAggregate
	// Context is set if each partition of that context has rows of its own.
	Context []*ContextLevel
	// Entry, for a named window in a context, says which partitions get an inserted event.
	Entry *Filter

	// Load is the type of the events that replace its rows. It is nil if no statement uses the store, or if it has a Context.
	Load *event.Schema
}

// IsTable tells a table from a named window.
func (s *Store) IsTable() bool { return s.Windows == nil }

// TableAggregate is a column that `into table` maintains.
type TableAggregate struct {
	Slot      int
	Aggregate *Aggregate // its Arg gives only the type
}

// Statement is one rule. It has a Select, Branches or an Agent.
type Statement struct {
	Rank     int    // its turn among the statements that see one event
	Number   int    // its place as written, from 1
	Name     string // unique in the program
	Type     string // the @type of its detections
	Pos      diag.Pos
	Written  string // from Pos on, or the name of an agent
	Text     string // normalised, with the declarations that it uses
	Identity uint64 // survives edits to unrelated statements and fields
	Hints    Hints
	// Priority decides Rank. Drops withholds the events that reach the statement from those of later ranks.
	Priority int
	Drops    bool
	// Rewrites has its one action change each event of Streams[0] before any other statement sees it. With Drops, none does.
	Rewrites bool

	// Iterable keeps the last row of a stream with no window, for iteration.
	Iterable bool

	Context    []*ContextLevel // outermost first
	Streams    []*Stream
	Subqueries []*Subquery
	Select     *Select
	// Triggered runs Select once for each event of Streams[0], over the store in
	// Streams[1]. Consumes then deletes the rows that it has read.
	Triggered, Consumes bool

	// Each event of Streams[0] is matched by Where against the store in
	// Streams[1], if there is one, and takes the first branch that applies.
	Where       *Expr
	Branches    []*Branch
	AllBranches bool
	// Merges delivers deleted rows as leaving; otherwise they are delivered as entering.
	Merges bool

	// Agent stands for all of the above: it has its own inputs and windows.
	Agent *Agent

	// Schema describes the statement's own rows, which are detections if Published.
	Schema    *event.Schema
	Published bool

	Unit *Unit
	// Inputs and Outputs are as those of a unit.
	Inputs, Outputs []*event.Schema
	// TimerRank is its place among the statements whose timers are due at one instant.
	// Two statements swap their ranks, or one keeps its own.
	TimerRank int
	// Keys splits the statement: it sends each event, by type, to one shard.
	// It is nil unless splitting is proven to change nothing.
	Keys map[*event.Schema][]*Expr
	// StaysInPartition is set if it shares only what a keyed context declares, and each of its events stays with its own key.
	StaysInPartition bool
}

// Stream is a source of rows: a filter, a pattern, a store, or what their events contain.
type Stream struct {
	Schema  *event.Schema
	Filter  *Filter // with Store, the condition on its rows
	Pattern *Pattern
	Store   *Store
	// Disjoint drops a match of Pattern that shares a tagged event with an earlier match of the same cause.
	// Only matches that pass the where clause count.
	Disjoint bool
	// Contained turns each event into those inside it, which Schema then describes.
	Contained *Contained
	Windows   *Windows
	// Recognize turns the stream into its matches, which Schema then describes.
	Recognize *Recognize
	// Priors is how many earlier events each event remembers.
	Priors         int
	Unidirectional bool
	// Passing has a join keep the stream's rows only while it handles the event that they have come with.
	Passing bool
	// Join and On attach the stream to those before it.
	Join JoinKind
	On   *Expr
	// NullKeysMatch makes an equality of two fields in On hold for two nulls, if both events are there.
	NullKeysMatch bool
}

// Contained gives the events inside an event. They have its stamp.
type Contained struct {
	// Filter selects the outer events, unless they are a store's. The stream has none of its own then, since its rows are others.
	Filter *Filter
	Events *Expr // an array, or null for no change at all; the outer event is stream 0
	// Columns are the parts of Events that give the fields of each one, if any are selected.
	Columns []*Expr
}

// JoinKind says which sides of a join are kept without a partner.
type JoinKind uint8

// The joins. FullJoin is LeftJoin and RightJoin together.
const (
	InnerJoin JoinKind = iota
	LeftJoin
	RightJoin
	FullJoin
)

// Filter selects events of a type and its subtypes. In Where, the event is stream 0.
type Filter struct {
	Schema *event.Schema
	Where  *Expr  // nil passes all
	Window *Store // in a pattern: the named window whose inserts are the events
	// Written has its tag or its data windows too.
	Written diag.Excerpt
}

// Select computes rows from the rows of a from clause.
type Select struct {
	Where      *Expr
	GroupBy    []*Expr
	Aggregates []*Aggregate
	// GroupingSets, unless it is zero, is how often each row is grouped: once for each value of OpGroupingSet.
	GroupingSets int
	Reclaim      *Reclaim // of the groups
	// IgnoredKeys are group keys that change no row, but count towards the statement's identity.
	IgnoredKeys []*Expr
	// Wildcard is set if the select clause has a *.
	Wildcard bool
	// PerEvent gives an aggregating query a row per event, not one per group.
	PerEvent bool
	Having   *Expr
	Project  Projection
	Distinct bool
	OrderBy  []SortKey
	Limit    *Expr
	Offset   *Expr
	Streams  RowStreams // delivered as detections
	Output   *Output
	Into     *Target
	// IntoTable has Aggregates[i] update the table's aggregate number TableColumns[i].
	IntoTable    *Store
	TableColumns []int
}

// Aggregated reports whether the query keeps groups.
func (s *Select) Aggregated() bool { return len(s.Aggregates) > 0 || len(s.GroupBy) > 0 }

// Forgets reports whether a row that leaves is taken out of every aggregate.
func (s *Select) Forgets() bool {
	return s.Reclaim == nil && !slices.ContainsFunc(s.Aggregates, (*Aggregate).Remembers)
}

// Remembers reports whether the result may depend on rows that have left.
func (a *Aggregate) Remembers() bool { return a.Ever || a.Kind == AggLastLeft }

// RowStreams chooses between entering and leaving rows.
type RowStreams uint8

// With RemoveStream alone, leaving rows are delivered as ordinary rows.
const (
	InsertStream RowStreams = iota
	RemoveStream
	BothStreams
)

// Projection builds a row.
type Projection struct {
	Schema  *event.Schema
	Columns []*Expr // by slot
	// Whole, instead of Columns, yields an event that is passed on with its own subtype.
	Whole *Expr
}

// Target is where `insert into` sends rows.
type Target struct {
	Store   *Store // nil for a stream
	Streams RowStreams
}

// SortKey is one criterion of an order.
type SortKey struct {
	Expr       *Expr
	Descending bool
}

// Output limits when rows are released.
type Output struct {
	Mode OutputMode
	// At most one of these sets the rate.
	Period *Expr // milliseconds
	Events *Expr
	Cron   *Cron
	When   *Expr
	Then   []Assignment // after When held

	AfterPeriod *Expr
	AfterEvents *Expr

	// AtEnd also releases rows when the context partition ends, if EndWhen holds.
	AtEnd   bool
	EndWhen *Expr
	EndThen []Assignment

	Written diag.Excerpt
}

// Limited reports whether rows are held back, rather than only delayed at the start.
func (o *Output) Limited() bool {
	return o.Period != nil || o.Events != nil || o.Cron != nil || o.When != nil || o.AtEnd
}

// OutputMode says which rows of an interval are released.
type OutputMode uint8

// The modes.
const (
	OutputDefault OutputMode = iota
	OutputAll
	OutputFirst
	OutputLast
	OutputSnapshot
)

// Subquery is a query inside an expression. Its stream is stream 0 of a new frame.
type Subquery struct {
	ID     int // index in its statement
	Stream *Stream
	Select *Select // with no projection
	Value  *Expr   // of each row
}

// Branch is one alternative of a triggered statement.
type Branch struct {
	Matched bool // applies to each matching row; else when there is none
	// Contained, if set, is an array of events. The branch is tried for each, which takes the place of stream 0.
	Contained *Expr
	When      *Expr
	Actions   []*Action
}

// Action is one effect of a branch.
type Action struct {
	Kind    ActionKind
	When    *Expr
	Project Projection   // ActionInsert
	Into    *Target      // ActionInsert
	Assign  []Assignment // ActionUpdate, ActionSet
	// Published makes inserted events detections, because nothing reads them.
	Published bool
}

// ActionKind names an effect.
type ActionKind uint8

// The effects. During ActionUpdate, stream 2 is the row as it was before.
const (
	ActionInsert ActionKind = iota
	ActionUpdate
	ActionDelete
	ActionSet
)

// Assignment sets a variable or, if Variable is nil, a slot of the matched row or of the event that is rewritten.
type Assignment struct {
	Variable *Variable
	Slot     int
	Value    *Expr
}

// InputNames lists the event types that may come from outside, in their declared order.
func (p *Program) InputNames() []string {
	var names []string
	for _, schema := range p.Schemas {
		if schema.Input {
			names = append(names, schema.Name)
		}
	}
	return names
}
