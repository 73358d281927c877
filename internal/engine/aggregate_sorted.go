package engine

import (
	"math"

	"insitu/internal/base/event"
	"insitu/internal/base/exact"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// sortedValues gives the functions that need their values in order. Its state is the root of a treap: a search tree
// that is also a heap by a scrambled number of each node, which keeps it shallow. Among equals the older comes first.
type sortedValues struct{ *ir.Aggregate }

type valueNode struct {
	left, right ref
	size        int32
	value       rows.Slot
}

var valueNodeWords = arena.WordsOf[valueNode]()

func (u *unit) node(n ref) *valueNode { return arena.As[valueNode](u.At(n)) }

func (u *unit) treeSize(n ref) int {
	if n == 0 {
		return 0
	}
	return int(u.node(n).size)
}

func weight(n ref) uint64 {
	scrambled := uint64(n) * goldenRatio
	return (scrambled ^ scrambled>>29) * goldenRatio
}

// split returns the first count nodes of a tree, and the rest.
func (u *unit) split(tree ref, count int) (first, rest ref) {
	if tree == 0 {
		return 0, 0
	}
	top := u.node(tree)
	if before := u.treeSize(top.left); count > before {
		top.right, rest = u.split(top.right, count-before-1)
		top.size -= int32(u.treeSize(rest))
		return tree, rest
	}
	first, top.left = u.split(top.left, count)
	top.size -= int32(u.treeSize(first))
	return first, tree
}

func (u *unit) concat(first, rest ref) ref {
	switch {
	case first == 0 || rest == 0:
		return first + rest
	case weight(first) > weight(rest):
		top := u.node(first)
		top.size += u.node(rest).size
		top.right = u.concat(top.right, rest)
		return first
	}
	top := u.node(rest)
	top.size += u.node(first).size
	top.left = u.concat(first, top.left)
	return rest
}

// rank counts the values below v, and those equal to it if withEquals is set.
func (u *unit) rank(tree ref, v event.Value, withEquals bool) (count int) {
	for tree != 0 {
		top := u.node(tree)
		sign := event.Compare(u.Peek(&top.value), v)
		if sign > 0 || sign == 0 && !withEquals {
			tree = top.left
			continue
		}
		count += u.treeSize(top.left) + 1
		tree = top.right
	}
	return count
}

func (u *unit) nth(tree ref, n int) event.Value {
	for {
		top := u.node(tree)
		switch before := u.treeSize(top.left); {
		case n == before:
			return u.Get(&top.value)
		case n < before:
			tree = top.left
		default:
			n -= before + 1
			tree = top.right
		}
	}
}

func (u *unit) eachValue(tree ref, visit func(event.Value)) {
	if tree != 0 {
		top := u.node(tree)
		u.eachValue(top.left, visit)
		visit(u.Peek(&top.value))
		u.eachValue(top.right, visit)
	}
}

func (u *unit) insertValue(root *ref, n int, v event.Value) {
	added := u.New(valueNodeWords)
	u.Items++
	arena.As[valueNode](added).size = 1
	u.Put(&arena.As[valueNode](added).value, v)
	first, rest := u.split(*root, n)
	*root = u.concat(u.concat(first, added.Ref), rest)
}

func (u *unit) deleteValue(root *ref, n int) {
	first, rest := u.split(*root, n)
	gone, rest := u.split(rest, 1)
	u.freeTree(gone)
	*root = u.concat(first, rest)
}

func (u *unit) freeTree(tree ref) {
	if tree != 0 {
		top := u.node(tree)
		u.freeTree(top.left)
		u.freeTree(top.right)
		u.Clear(&top.value)
		u.Items--
		u.Free(tree, valueNodeWords)
	}
}

func (*sortedValues) words() int { return 1 }

func (s *sortedValues) change(at record, v event.Value, sign int64, f *frame) {
	root := arena.As[ref](at)
	if sign > 0 {
		s.add(f.unit, root, v)
		return
	}
	if n := f.rank(*root, v, false); n < f.treeSize(*root) && event.Equal(f.nth(*root, n), v) {
		f.deleteValue(root, n)
	}
}

func (s *sortedValues) add(u *unit, root *ref, v event.Value) {
	if s.Kind == ir.AggMedian && math.IsNaN(v.Double()) {
		return
	}
	n := u.rank(*root, v, true)
	keepsOne := s.Ever && s.Kind <= ir.AggMax
	switch {
	case !keepsOne || *root == 0:
		u.insertValue(root, n, v)
	case (n == 0) == (s.Kind == ir.AggMin):
		u.Clear(&u.node(*root).value)
		u.Put(&u.node(*root).value, v)
	}
}

func (s *sortedValues) result(at record, f *frame) event.Value {
	tree := *arena.As[ref](at)
	n := f.treeSize(tree)
	switch {
	case n == 0:
		return event.Null
	case s.Kind == ir.AggMin:
		return f.nth(tree, 0)
	case s.Kind == ir.AggMax:
		return f.nth(tree, n-1)
	case s.Kind == ir.AggMedian && n%2 == 1:
		return event.Double(f.nth(tree, n/2).Double())
	case s.Kind == ir.AggMedian:
		return event.Double((f.nth(tree, n/2-1).Double() + f.nth(tree, n/2).Double()) / 2)
	}
	mean := f.average(tree, func(x float64) float64 { return x })
	return event.Double(f.average(tree, func(x float64) float64 { return math.Abs(x - mean) }))
}

func (u *unit) average(tree ref, term func(float64) float64) float64 {
	sum := exact.In(u.step.terms[:])
	u.eachValue(tree, func(v event.Value) { sum.Add(term(v.Double()), 1) })
	return sum.Value() / float64(u.treeSize(tree))
}

func (s *sortedValues) absorb(into, from place) {
	from.eachValue(*arena.As[ref](from.at), func(v event.Value) { s.add(into.unit, arena.As[ref](into.at), v) })
}

func (*sortedValues) isEmpty(p place) bool { return *arena.As[ref](p.at) == 0 }

func (*sortedValues) free(p place) {
	root := arena.As[ref](p.at)
	p.freeTree(*root)
	*root = 0
}

func (s *sortedValues) transfer(t *transfer, p place) {
	root := arena.As[ref](p.at)
	count := t.Len(p.treeSize(*root))
	if !t.Loading() {
		p.eachValue(*root, func(v event.Value) { t.Value(&v) })
		return
	}
	for range count {
		var v event.Value
		t.Value(&v)
		s.add(p.unit, root, v)
	}
}
