package engine

import (
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/rows"
	"insitu/internal/expr"
)

// frame is what an expression is evaluated against.
type frame struct {
	*unit
	rows    []row // by stream; None for the missing side of an outer join
	width   int   // how many of them make up a row of the from clause
	tags    row   // a list
	part    ref   // the partition
	group   record
	leaving bool // the rows are of the remove stream
	outer   *frame
}

// over returns the unit's frame, with the place as its partition and a row as its first stream.
func (p place) over(r row) *frame {
	f := &p.frame
	f.part = p.at.Ref
	f.rows[0] = r
	return f
}

// onEvent returns the unit's frame, for expressions that read only the arriving event.
func (u *unit) onEvent() *frame { return &u.frame }

func newFrame(width int) frame { return frame{rows: make([]row, width), width: width} }

// in points a frame that an operator has for itself at a partition.
func (f *frame) in(p place) *frame {
	if f.unit != p.unit {
		f.unit = p.unit
	}
	f.part = p.at.Ref
	return f
}

// groupAt returns the zero record for zero.
func (u *unit) groupAt(group ref) record {
	if group == 0 {
		return record{}
	}
	return u.At(group)
}

func (f *frame) partition() place { return f.placeOf(f.part) }

type (
	eval = expr.Eval[frame]
	test = expr.Test[frame]
)

// compiler turns a statement's IR into operators and closures.
type compiler struct {
	expr.Compiler[frame]
	statement *statement
	catalog   *rows.Catalog
	// unpacks is set once an expression needs a row as a value.
	unpacks *bool

	// What the expressions at hand can read.
	arriving     bool // stream 0 is always the arriving event, so none of its fields need be kept
	foreign      bool // a stream may have an event that has not come through a filter
	streams      []*stream
	groups       *grouping
	recognizer   *recognizer
	windowCounts *windowCondition
}

func newCompiler(s *statement) *compiler {
	c := &compiler{statement: s, catalog: s.unit.catalog, unpacks: new(bool)}
	c.Fault = func(f *frame, err error) { f.fault(s, err) }
	c.Reader = c
	return c
}

// with returns a compiler for expressions that differ in what they can read.
func (c *compiler) with(change func(*compiler)) *compiler {
	other := *c
	other.Reader = &other
	change(&other)
	return &other
}

func (c *compiler) onEvent() *compiler { return c.with(func(c *compiler) { c.arriving = true }) }

func (c *compiler) quiet() *compiler {
	return c.with(func(c *compiler) { c.Fault = func(*frame, error) {} })
}

// keepWhatIsUnpacked has rows keep every field that can be read from a value that was made of one.
func (c *compiler) keepWhatIsUnpacked() {
	if !*c.unpacks {
		return
	}
	s := c.statement.Statement
	for _, schema := range append(s.AnonymousSchemas(), s.Inputs...) {
		for _, slot := range ir.NeededFields([]*ir.Statement{s}, schema) {
			c.catalog.Keep(schema, slot)
		}
	}
}

// Read compiles what reads a frame or the engine's state. It returns nil for the operators.
func (c *compiler) Read(e *ir.Expr) eval {
	if a := c.statement.agent; a != nil && (e.Op == ir.OpTag || e.Op == ir.OpContext) {
		return a.read(c, e)
	}
	if source := c.row(e); source != nil {
		return c.unpack(source)
	}
	switch e.Op {
	case ir.OpField:
		return c.field(e, false)
	case ir.OpTime, ir.OpSite:
		return c.stamp(e)
	case ir.OpContext:
		return c.property(e)
	case ir.OpAny:
		if ir.Op(e.Index) == ir.OpEq && e.Args[1].Op == ir.OpSubquery && !e.Args[1].Subquery.Select.Aggregated() {
			return c.inSubquery(e.Args[0], e.Args[1].Subquery)
		}
	case ir.OpFold:
		if !expr.PicksElement(e) {
			return c.fold(e)
		}
	case ir.OpWith:
		return c.withRow(e)
	case ir.OpPrevAll, ir.OpTableRows:
		return c.allRows(e)
	case ir.OpSubquery:
		return c.subqueryValues(e.Subquery)
	case ir.OpExists:
		exists := c.exists(e.Subquery)
		return func(f *frame) event.Value { return event.Bool(exists(f)) }
	}
	return c.state(e)
}

// Lend compiles a field whose string is not copied out of its row.
func (c *compiler) Lend(e *ir.Expr) eval {
	if e.Op != ir.OpField || e.Type.Kind != event.KindString {
		return nil
	}
	return c.field(e, true)
}

func (c *compiler) state(e *ir.Expr) eval {
	switch e.Op {
	case ir.OpVariable:
		if own := c.ownVariable(e.Variable); own != nil {
			return own.get
		}
		id := e.Variable.ID
		return func(f *frame) event.Value { return f.engine.variables[id] }
	case ir.OpAggregate:
		return c.aggregateValue(e.Index)
	case ir.OpNow:
		return func(f *frame) event.Value { return event.Long(f.now()) }
	case ir.OpEntering:
		return func(f *frame) event.Value { return event.Bool(!f.leaving) }
	case ir.OpPeriod:
		return c.length(e)
	case ir.OpGroupingSet:
		place := e.Index
		return func(f *frame) event.Value { return event.Long(int64(f.Label(f.rows[place]))) }
	case ir.OpCounter:
		if c.windowCounts != nil {
			return c.windowCounts.counter(e.Index)
		}
		s, which := c.statement, e.Index
		return func(f *frame) event.Value { return s.limiter().counter(f.partition(), which) }
	}
	return nil
}
