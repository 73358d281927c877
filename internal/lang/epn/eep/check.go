package eep

import (
	"strconv"
	"strings"
	"time"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/base/wallclock"
)

type checker struct {
	scope   Scope
	zone    *time.Location
	inForce bool
	excerpt func(from, to int) diag.Excerpt
	// parts counts what has been built, and twice what is used twice.
	parts int
}

// operand is a checked expression and its place.
type operand struct {
	*ir.Expr
	start int
	parts int
}

func (c *checker) check(n *node) (*ir.Expr, error) {
	args := make([]operand, len(n.args))
	if n.kind == nodeCall && functionNamed(n.token.text) == nil {
		return nil, unknownFunction(n.token)
	}
	for i, arg := range n.args {
		before := c.parts
		e, err := c.check(arg)
		if err != nil {
			return nil, err
		}
		args[i] = operand{e, arg.start, c.parts - before}
	}
	e, err := c.build(n, args)
	if c.parts++; err == nil && c.parts > maxParts {
		return nil, errorAt(n.start, "the expression has more than %d parts; split it over several agents", maxParts)
	}
	if err == nil && c.excerpt != nil {
		e.Written = c.excerpt(n.from, n.to)
	}
	return e, err
}

// again returns an operand for a second use.
func (c *checker) again(o operand) operand {
	c.parts += o.parts
	return o
}

func (c *checker) build(n *node, args []operand) (*ir.Expr, error) {
	switch n.kind {
	case nodeLiteral:
		return c.literal(n)
	case nodeName:
		return c.name(n.token)
	case nodeArray:
		return arrayLiteral(args)
	case nodeCall:
		return c.call(n.token, args)
	case nodeIf:
		return c.choice(args)
	case nodeNot:
		return logic("not", args)
	}
	switch symbol := n.token.symbol; symbol {
	case "or", "xor", "and":
		return logic(symbol, args)
	case "++":
		return concat(args), nil
	case "+", "-", "*", "/":
		return arithmetic(n.token, args)
	}
	return c.comparisons(n.operators, args)
}

const dateLayout = "02/01/2006-15:04:05"

func (c *checker) literal(n *node) (*ir.Expr, error) {
	text := n.token.text
	switch n.token.kind {
	case tokenString:
		return ir.Const(event.StringType, event.String(text[1:len(text)-1])), nil
	case tokenDate:
		date, err := wallclock.Parse(dateLayout, text, c.zone)
		if err != nil {
			return nil, errorAt(n.start, "there is no date %s; the form is dd/MM/yyyy-HH:mm:ss", text)
		}
		return ir.Const(event.LongType, event.Long(date.UnixMilli())), nil
	case tokenNumber:
		return numberLiteral(text, n.start)
	}
	if n.token.symbol == "null" {
		return ir.Const(event.NullType, event.Null), nil
	}
	return ir.Const(event.BoolType, event.Bool(n.token.symbol == "true")), nil
}

func numberLiteral(text string, offset int) (*ir.Expr, error) {
	if strings.ContainsAny(text, ".eE") {
		x, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return nil, errorAt(offset, "the number %s is too large for a Double", quoted(text))
		}
		return ir.Const(event.DoubleType, event.Double(x)), nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	switch {
	case err != nil:
		return nil, errorAt(offset, "the number %s is too large for a Long; add .0 to make it a Double", quoted(text))
	case n == int64(int32(n)):
		return ir.Const(event.IntType, event.Long(n)), nil
	}
	return ir.Const(event.LongType, event.Long(n)), nil
}

func (c *checker) name(name token) (*ir.Expr, error) {
	if c.scope == nil {
		return nil, errorAt(name.offset, "only a constant can stand here; put text in quotes, as in '%.*s'", maxQuotedRunes, name.text)
	}
	e, err := c.scope.Resolve(strings.Split(name.text, "."))
	if err != nil {
		return nil, errorAt(name.offset, "%s", err)
	}
	return e, nil
}

func arrayLiteral(items []operand) (*ir.Expr, error) {
	elem := event.NullType
	for _, item := range items {
		if item.Op != ir.OpConst {
			return nil, errorAt(item.start, "an array in braces can only hold constants")
		}
		elem = common(elem, item.Type)
	}
	values := make([]event.Value, len(items))
	for i, item := range items {
		values[i] = converted(item.Expr, elem).Value
	}
	return ir.Const(event.ArrayOf(elem), event.Array(values)), nil
}

// choice gives null, and takes no branch, once a condition fails.
func (c *checker) choice(args []operand) (*ir.Expr, error) {
	otherwise := args[len(args)-1]
	result := otherwise.Type
	for i := 1; i < len(args); i += 2 {
		result = common(result, args[i].Type)
	}
	var parts []*ir.Expr
	for rest := args; len(rest) > 1; rest = rest[2:] {
		condition, err := asBool("if", c.again(rest[0]))
		if err != nil {
			return nil, err
		}
		null := ir.Const(result, event.Null)
		failed := ir.New(ir.OpIs, event.BoolType, required(condition), ir.Const(event.BoolType, event.Null))
		parts = append(parts, condition, converted(reported(rest[1].Expr), result), failed, null)
	}
	return ir.New(ir.OpCase, result, append(parts, converted(reported(otherwise.Expr), result))...), nil
}
