package ir

import (
	"slices"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
)

// Expr is a typed expression. Operands of arithmetic and comparisons have been
// checked, and may still differ in numeric kind.
type Expr struct {
	Op    Op
	Type  event.Type
	Args  []*Expr
	Value event.Value
	Index int
	Level int

	Func     *Func
	Variable *Variable
	Store    *Store
	Subquery *Subquery

	Written diag.Excerpt
}

// Op names an operation. Unless said otherwise, a null operand gives null.
type Op uint8

// The operations.
const (
	OpConst     Op = iota // Value
	OpStream              // the event of stream Index, Level frames out
	OpTag                 // tag Index of the match so far
	OpLocal               // lambda parameter Index
	OpContext             // property Index of the partition at Level
	OpVariable            // Variable
	OpAggregate           // aggregate Index of the current group
	OpNow                 // the clock
	OpEntering            // whether the row is of the insert stream
	OpCounter             // in the condition of an output clause or a window: Index is one of the Count constants

	OpField // slot Index of Args[0]
	OpTime  // the time of the event Args[0]
	OpSite  // the site of the event Args[0]
	OpRow   // a new event of Type from Args
	OpArray // a new array from Args

	OpAnd // three-valued
	OpOr
	OpNot
	OpEq
	OpNe
	OpLt
	OpLe
	OpGt
	OpGe
	OpIs // never null
	OpAdd
	OpSub
	OpMul
	OpDiv
	OpMod
	OpNeg
	OpConvert  // to the numeric Type
	OpCase     // condition, result, ..., otherwise
	OpCoalesce // the first that is not null
	OpAny      // Args[0] compared by Op(Index) with any element of the array Args[1]
	OpAll

	OpCall      // Func of Args
	OpEach      // the array of Args[1] for each element of Args[0], bound to local Index and its number to Index+1
	OpFold      // the aggregate function AggregateKind(Index) of the array Args[0]
	OpPrev      // in the window of stream Index, the event Args[0] places from the newest, or from the oldest if Level is 1
	OpPrevAll   // the window of stream Index as an array, newest first
	OpPrior     // the event that arrived Level places before that of stream Index
	OpWith      // Args[1], with the event Args[0] as stream Index
	OpSubquery  // the rows of Subquery, as an array
	OpExists    // whether Subquery has a row
	OpTableRow  // the row of Store with the key Args
	OpTableRows // all rows of Store, as an array

	OpPeriod      // the milliseconds from now until Args[0] months, Args[1] days and Args[2] milliseconds later
	OpGroupingSet // the number of the row's grouping set; Index counts the query's streams
)

// Mirrored returns the comparison that means the same with its operands swapped.
func (op Op) Mirrored() Op {
	return map[Op]Op{OpLt: OpGt, OpLe: OpGe, OpGt: OpLt, OpGe: OpLe, OpEq: OpEq, OpNe: OpNe}[op]
}

// What OpCounter can read.
const (
	CountInsert = iota
	CountRemove
	CountInsertTotal
	CountRemoveTotal
	CountLastOutput

	// These two are for the condition of a window.
	CountHeld
	CountExpired
)

// Func is a pure function. An error is a fault of the calling statement, and gives null.
type Func struct {
	Name string
	// TakesNull has Eval called with null arguments too.
	TakesNull bool
	// Eval must not keep args.
	Eval func(args []event.Value) (event.Value, error)
}

// Const returns a constant.
func Const(t event.Type, v event.Value) *Expr { return &Expr{Op: OpConst, Type: t, Value: v} }

// New returns an operation on args.
func New(op Op, t event.Type, args ...*Expr) *Expr { return &Expr{Op: op, Type: t, Args: args} }

// StreamRef returns the event of a stream of the current frame.
func StreamRef(index int, schema *event.Schema) *Expr {
	return &Expr{Op: OpStream, Type: event.RowOf(schema), Index: index}
}

// FieldOf returns a field of an event.
func FieldOf(row *Expr, slot int) *Expr {
	return &Expr{Op: OpField, Type: row.Type.Schema.Fields[slot].Type, Args: []*Expr{row}, Index: slot}
}

// And joins the conditions that are not nil. It returns nil if there are none.
func And(conditions ...*Expr) *Expr {
	var all []*Expr
	for _, condition := range conditions {
		all = append(all, condition.Conjuncts()...)
	}
	switch len(all) {
	case 0:
		return nil
	case 1:
		return all[0]
	}
	return New(OpAnd, event.BoolType, all...)
}

// Conjuncts returns the conditions that must all hold for e, which may be nil.
func (e *Expr) Conjuncts() []*Expr {
	if e == nil {
		return nil
	}
	if e.Op != OpAnd {
		return []*Expr{e}
	}
	var all []*Expr
	for _, arg := range e.Args {
		all = append(all, arg.Conjuncts()...)
	}
	return all
}

// Has reports whether e or a part of it, subqueries aside, satisfies test. e may be nil.
func (e *Expr) Has(test func(*Expr) bool) bool {
	return e != nil && (test(e) || slices.ContainsFunc(e.Args, func(arg *Expr) bool { return arg.Has(test) }))
}

// Size counts the parts of e.
func (e *Expr) Size() int {
	size := 0
	e.Has(func(*Expr) bool { size++; return false })
	return size
}

// EachVariable visits those that e, subqueries aside, reads.
func (e *Expr) EachVariable(visit func(*Variable)) {
	e.Has(func(part *Expr) bool {
		if part.Op == OpVariable {
			visit(part.Variable)
		}
		return false
	})
}

// HasOp reports whether e, subqueries aside, uses one of the operations.
func (e *Expr) HasOp(ops ...Op) bool {
	return e.Has(func(part *Expr) bool { return slices.Contains(ops, part.Op) })
}

// Changeable reports whether e can give two values for the same events and partition.
func (e *Expr) Changeable() bool {
	return e.HasOp(OpVariable, OpAggregate, OpNow, OpEntering, OpCounter, OpPrev, OpPrevAll, OpPrior,
		OpSubquery, OpExists, OpTableRow, OpTableRows, OpPeriod, OpGroupingSet)
}

// HasMonths reports whether e, which may be nil, is a period whose length depends on the calendar.
func (e *Expr) HasMonths() bool { return e != nil && e.Op == OpPeriod }

// Correlated reports whether e, in a subquery, reads the query around it.
func (e *Expr) Correlated() bool {
	return e.Has(func(part *Expr) bool { return part.Op == OpTag || part.Op == OpStream && part.Level > 0 })
}

// Constant reports whether e always gives one value.
func (e *Expr) Constant() bool {
	return !e.Changeable() && !e.HasOp(OpStream, OpTag, OpContext, OpLocal)
}

// OfStream reports whether e depends on the event of one stream, and on nothing else.
func (e *Expr) OfStream(index int) bool {
	return e.HasOp(OpStream) && e.OfEventAlone(index)
}

// OfEventAlone reports whether e depends on nothing but the event of one stream, if on that.
func (e *Expr) OfEventAlone(index int) bool {
	return !e.Changeable() && !e.Has(func(part *Expr) bool {
		return part.Op == OpTag || part.Op == OpContext || part.Op == OpStream && (part.Index != index || part.Level != 0)
	})
}

// Reads reports whether e uses the event of a stream of the current frame.
func (e *Expr) Reads(index int) bool {
	return e.Has(func(part *Expr) bool { return part.Op == OpStream && part.Index == index && part.Level == 0 })
}

// Same reports whether a and b compute the same thing in the same way.
func Same(a, b *Expr) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Op == b.Op && a.Index == b.Index && a.Level == b.Level && a.Type.Kind == b.Type.Kind &&
		event.Equal(a.Value, b.Value) && (a.Op != OpCall || a.Func.Name == b.Func.Name) &&
		a.Variable == b.Variable && a.Store == b.Store && a.Subquery == b.Subquery &&
		slices.EqualFunc(a.Args, b.Args, Same)
}

// Replace returns e with each part for which swap returns an expression replaced by it.
func (e *Expr) Replace(swap func(*Expr) *Expr) *Expr {
	if e == nil {
		return nil
	}
	if swapped := swap(e); swapped != nil {
		return swapped
	}
	clone := *e
	clone.Args = make([]*Expr, len(e.Args))
	for i, arg := range e.Args {
		clone.Args[i] = arg.Replace(swap)
	}
	return &clone
}

// Of returns e, an expression on one stream's event, applied to row instead.
func (e *Expr) Of(row *Expr) *Expr {
	return e.Replace(func(part *Expr) *Expr {
		if part.Op != OpStream {
			return nil
		}
		// Fields were resolved against the type that e knows, which may be a supertype of row's.
		typed := *row
		typed.Type = part.Type
		return &typed
	})
}

// Equality is a condition Own = Other, where only Own reads a given stream.
type Equality struct {
	Own, Other *Expr
	NullSafe   bool
}

// AsEquality returns e as an equality that can find the stream's events in a hash index.
func (e *Expr) AsEquality(stream int) (Equality, bool) {
	if e.Op != OpEq && e.Op != OpIs {
		return Equality{}, false
	}
	for side, own := range e.Args {
		other := e.Args[1-side]
		if own.OfStream(stream) && !other.Reads(stream) && hashAlike(own.Type.Kind, other.Type.Kind) &&
			!other.HasOp(OpSubquery, OpExists, OpPrev, OpPrevAll, OpPrior) {
			return Equality{own, other, e.Op == OpIs}, true
		}
	}
	return Equality{}, false
}

// hashAlike excludes a long against a double, which may be equal after rounding and still hash apart.
func hashAlike(a, b event.Kind) bool {
	if a == event.KindAny || b == event.KindAny {
		return false
	}
	return a == b || a.Numeric() && b.Numeric() && (a == event.KindInt || b == event.KindInt || min(a, b) == event.KindFloat)
}

// EquatesFields reports whether e has the form a.x = b.y.
func (e *Expr) EquatesFields() bool {
	isField := func(e *Expr) bool { return e.Op == OpField || e.Op == OpSite || e.Op == OpTime }
	return e.Op == OpEq && isField(e.Args[0]) && isField(e.Args[1])
}

// Call returns a call of a function.
func Call(f *Func, result event.Type, args ...*Expr) *Expr {
	return &Expr{Op: OpCall, Type: result, Func: f, Args: args}
}
