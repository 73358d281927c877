package epl

import (
	"slices"
	"strings"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/lang/builtin"
)

// maxPreallocated is the most buckets that a context may open at its start.
const maxPreallocated = 65_536

var bucketFunc = total("bucket", true, func(args []event.Value) event.Value {
	rest := args[0].Long() % args[1].Long() // null is zero
	return event.Long(max(rest, -rest))
})

// bucket lowers the one key of a hash context.
func (s scope) bucket(hash *expr, syntax *hashSyntax) *ir.Expr {
	count := s.in("the granularity").constant(syntax.granularity, event.IntType).Long()
	switch {
	case count < 1:
		fail(syntax.granularity.pos, "the granularity must be above zero")
	case syntax.preallocate && count > maxPreallocated:
		fail(syntax.granularity.pos, "with preallocate, the granularity may be at most %d", maxPreallocated)
	case hash.kind != exprCall && hash.kind != exprMethod:
		fail(hash.pos, "coalesce by takes a function, as in consistent_hash_crc32(account) or hash_code(account)")
	}
	return ir.Call(bucketFunc, event.IntType, s.hash(hash), longConst(count))
}

func (s scope) hash(e *expr) *ir.Expr {
	if e.kind != exprCall || !isAmong(e.text, []string{"consistent_hash_crc32", "hash_code"}) {
		return castTo(s.number(e, "coalesce by"), event.IntType, e.pos)
	}
	arity(e, 1, maxFields)
	args := s.checkAll(e.args)
	function, err := builtin.Hash(strings.ToLower(e.text), typesOf(args))
	if err != nil {
		fail(e.pos, "%v", err)
	}
	return ir.Call(function, event.LongType, args...)
}

// preallocate has a level of buckets open them all at its start, as it would categories. It keeps the level as it was in onDemand.
func (level *contextLevel) preallocate(count int64) {
	level.onDemand = new(*level.ContextLevel)
	level.Kind = ir.ContextCategory
	level.Labels = make([]string, count)
}

// openBucketsOnDemand spares a statement the buckets that have had no event, if it cannot tell. It can then be split by bucket.
func (c *checker) openBucketsOnDemand() {
	if c.context == nil || len(c.context.levels) != 1 || c.context.levels[0].onDemand == nil {
		return
	}
	s, level := c.statement, c.context.levels[0]
	actsAlone := func(stream *ir.Stream) bool {
		startsTimer := func(w *ir.Window) bool { return w.StartEager || w.Kind == ir.WindowFirstTime }
		return stream.Pattern != nil || stream.Store != nil || stream.Windows != nil && slices.ContainsFunc(stream.Windows.List, startsTimer)
	}
	canTell := s.Select != nil && s.Select.Output != nil || slices.ContainsFunc(s.AllStreams(), actsAlone)
	s.Walk(ir.Visitor{
		Filter: func(f *ir.Filter) {
			canTell = canTell || !slices.ContainsFunc(level.divides, func(p ir.ContextPartition) bool { return f.Schema.Is(p.Filter.Schema) })
		},
		Store:  func(*ir.Store) { canTell = true },
		Assign: func(*ir.Variable) { canTell = true },
		Expr:   func(e *ir.Expr) { canTell = canTell || e.HasOp(ir.OpVariable) },
	})
	if !canTell {
		s.Context = []*ir.ContextLevel{level.onDemand}
	}
}
