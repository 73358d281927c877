package ir

import (
	"time"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
)

// Windows is the retention policy of a stream. In its expressions the event is stream 0.
type Windows struct {
	GroupBy []*Expr // one set of windows per key
	List    []*Window
	Union   bool // an event stays while any window holds it, not only while all do

	Reclaim *Reclaim // of the groups
	// Summary stands for the events in the windows, and List may then be empty.
	Summary *Summary
}

// Reclaim forgets the groups that have been idle for longer than Age, and gives no rows for that.
// It looks for them when an event enters any group, at most once in Every.
type Reclaim struct{ Age, Every *Expr }

// Summary is one row about some events, which is replaced whenever one enters or leaves.
type Summary struct {
	Aggregates []*Aggregate
	Row        Projection // stream 0 is the latest event that has entered, and GroupStream any of the group's
	// IsCount is set if the first column counts the events. The row is then replaced only when that changes.
	IsCount bool
	// Merged has one row for all groups of the windows, and not one for each.
	Merged bool
	// Then, if set, keeps the successive rows, and decides when they leave.
	Then *Windows
}

// GroupStream is where a summary reads the keys of its group.
const GroupStream = 1

// The streams that a window's condition reads, besides the event at hand.
const (
	OldestStream = 1
	NewestStream = 2
)

// Window is one data window.
type Window struct {
	Kind      WindowKind
	Size      *Expr
	Period    *Expr // milliseconds
	Reference *Expr // a time on the grid of batches
	Timestamp *Expr // of the externally timed kinds
	Keys      []*Expr
	Order     []SortKey
	// ForceUpdate reports empty batches. StartEager starts them before the first event.
	ForceUpdate, StartEager bool

	// Condition keeps the oldest event, or ends a batch. Its Aggregates are over the events in the window.
	Condition  *Expr
	Aggregates []*Aggregate
	// KeepsTrigger leaves the event that ends a batch for the next.
	KeepsTrigger bool
}

// WindowKind names a data window.
type WindowKind uint8

// The data windows.
const (
	WindowKeepAll WindowKind = iota
	WindowLength
	WindowTime
	WindowExtTimed
	WindowLengthBatch
	WindowTimeBatch
	WindowTimeLengthBatch
	WindowExtTimedBatch
	WindowExprBatch
	WindowTimeAccum
	WindowFirstLength
	WindowFirstTime
	WindowUnique
	WindowFirstUnique
	WindowSort
	WindowRank
	WindowExpr
	WindowTimeOrder // keeps an event until its Timestamp, plus any Period
)

// Batch reports whether the window releases its events together.
func (k WindowKind) Batch() bool { return k >= WindowLengthBatch && k <= WindowExprBatch }

// Pattern is a tree of operators. A match is an event with a field per tag.
type Pattern struct {
	Root   *PatternNode
	Schema *event.Schema
}

// PatternNode is an atom or an operator. Its expressions read tags through OpTag.
type PatternNode struct {
	Kind     PatternKind
	Children []*PatternNode

	Filter *Filter
	Tag    int // slot, or NoTag
	// Contained, on the filter's event, gives the array that the tag gets in its place. Null is no match.
	Contained *Expr

	Period    *Expr   // interval, within, expiry of distinct keys; milliseconds
	Cron      *Cron   // at
	Low, High *Expr   // until: bounds; within: High is the most matches
	Cond      *Expr   // while
	Args      []*Expr // every-distinct: the key; plug-ins: the arguments
	Limits    []*Expr // followed-by: the most waiting matches per arrow, or nil
	Repeated  []int   // until: the tags that it collects into arrays

	Guard    GuardFunc
	Observer ObserverFunc
	// Schedule, instead of Observer, is an array with the Schedule constants as its indexes. Its atom can match repeatedly.
	Schedule *Expr

	Written diag.Excerpt // of a guard, only that
}

// The parts of a schedule. Each may be null.
const (
	ScheduleRepetitions = iota // negative for no end
	ScheduleDate
	ScheduleMonths
	ScheduleDays
	ScheduleMillis
	ScheduleParts
)

// NoTag is the Tag of an atom whose event is not kept.
const NoTag = -1

// PatternKind names a pattern operator.
type PatternKind uint8

// The atoms and operators.
const (
	PatternFilter PatternKind = iota
	PatternInterval
	PatternAt
	PatternObserver
	PatternEvery
	PatternFollowedBy
	PatternAnd
	PatternOr
	PatternNot
	PatternUntil // Children: what repeats and, optionally, what ends it
	PatternWithin
	PatternWhile
	PatternGuard
	// PatternFork is an `or` in which no child stops another. Its first len(Repeated) children repeat: a match
	// of child i starts all children again, with the tag Repeated[i] set to the array Args[i] plus the event in Tag.
	PatternFork
)

// GuardFunc judges each match of a guarded pattern that began at started, and
// has passed matches before. It decides whether this one passes, and whether the pattern goes on.
type GuardFunc func(args []event.Value, started, now int64, passed int) (pass, goOn bool, err error)

// ObserverFunc returns when an atom that starts now turns true, if ever.
type ObserverFunc func(args []event.Value, now int64) (due int64, ok bool, err error)

// Cron is a crontab: a set of values for each field. A nil set allows all.
type Cron struct {
	Seconds, Minutes, Hours, Days, Months, Weekdays []int
	LastDay                                         bool // instead of Days
	HasSeconds                                      bool // Seconds was written, not assumed
	Zone                                            *time.Location
}

// ContextLevel divides a statement into partitions, each with its own state.
// A front end ties the statement's filters to its partition through OpContext.
type ContextLevel struct {
	Kind ContextKind
	Name string
	// Properties describes a partition; the Slot constants give the layout.
	Properties *event.Schema

	Partitions []ContextPartition // ContextKeyed; they open nothing in a ContextCategory
	Labels     []string           // ContextCategory; if the partitions have a key, that is their number

	Start, End  *Condition // a missing End never comes
	StartNow    bool
	Overlapping bool
	Distinct    []*Expr // of the starting event: at most one open partition per key
}

// Lasts reports whether a partition of the level is known by its key or its category, and never ends.
func (l *ContextLevel) Lasts() bool { return l.Kind != ContextTemporal && l.End == nil }

// The properties that every partition has. Keys and tags follow them.
const (
	SlotName = iota
	SlotID
	SlotLabel
	SlotStartTime
	SlotEndTime
	SlotFirstKey
)

// ContextKind names a kind of context.
type ContextKind uint8

// The kinds of context.
const (
	ContextKeyed ContextKind = iota
	ContextCategory
	ContextTemporal
)

// ContextPartition says how events of one type find their keyed partition.
type ContextPartition struct {
	Filter *Filter
	Keys   []*Expr
	Slot   int // property that keeps the partition's first event, or NoTag
}

// Condition starts or ends a partition. It has a Period, a Cron or a Pattern.
type Condition struct {
	Period  *Expr
	Cron    *Cron
	Pattern *Pattern
	Slots   []int // the property for each of the pattern's tags
	Single  bool  // the pattern is one filter, which each passing event meets anew
	// Inclusive lets the new partition see the event that completed the pattern.
	Inclusive bool
}

// Recognize is a regular expression over consecutive events. Its conditions
// and measures read variables through OpTag: an event, or an array if Repeats.
type Recognize struct {
	Input       *event.Schema
	PartitionBy []*Expr
	Variables   []RowVariable
	Regex       *Regex
	Measures    Projection
	AllMatches  bool
	Skip        Skip
	Interval    *Expr
	// OrTerminated ends the interval as soon as the match cannot grow.
	OrTerminated bool
	Priors       int // how far back conditions look, through OpPrior on stream 0
}

// RowVariable is a letter of a Recognize. In Where the candidate is stream 0.
type RowVariable struct {
	Name    string
	Where   *Expr
	Repeats bool
	// Among matches that end together, a greedy variable prefers more events and a reluctant one fewer.
	Greedy, Reluctant bool
	Written           diag.Excerpt // its definition, or else its name
}

// Skip says where matching resumes after a match.
type Skip uint8

// The places.
const (
	SkipPastLast Skip = iota
	SkipToNext
	SkipToCurrent
)

// Regex is a variable, a sequence or a choice, repeated Min to Max times.
type Regex struct {
	Variable int // if there are no Parts
	Parts    []*Regex
	Choice   bool
	Min, Max int // Max is Unbounded or at least Min
}

// Unbounded is the Max of an open repetition.
const Unbounded = -1

// Aggregate is a function of the rows of a group.
type Aggregate struct {
	Kind     AggregateKind
	Type     event.Type
	Arg      *Expr // nil for count(*)
	Filter   *Expr
	Distinct bool
	// Ever ignores rows that leave.
	Ever    bool
	Index   *Expr     // first, last: how many to pass over
	Order   []SortKey // sorted, and minby and maxby as its first element
	Plugin  func() Accumulator
	Period  int64 // rate: milliseconds
	Squared bool  // stddev: gives the variance
}

// AggregateKind names an aggregate function.
type AggregateKind uint8

// The aggregate functions.
const (
	AggCount AggregateKind = iota
	AggSum
	AggAvg
	AggMin
	AggMax
	AggMedian
	AggStddev
	AggAvedev
	AggFirst
	AggLast
	AggWindow
	AggSorted
	AggSortedFirst
	AggPlugin
	AggRate     // how many of its values, which are times, lie in each second of the last Period
	AggLastLeft // the value that was the last to leave
)

// Accumulator is a user's aggregate function. It is rebuilt from a group's
// values when they change, so it cannot remember values that have left.
type Accumulator interface {
	Add(event.Value) error
	Result() (event.Value, error)
}
