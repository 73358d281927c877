// Package eep compiles EEP, the expression language of Proton.
//
// Where Proton throws, a compiled expression gives null, which the operators
// around it pass on: a condition is then false. A null that stands for a missing
// value, such as an attribute's, is no failure; =, !=, ++ and IsNull tell the two apart.
package eep

import (
	"cmp"
	"fmt"
	"time"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// The limits on one expression.
const (
	maxBytes = 1 << 20
	maxDepth = 200     // of brackets, calls and ifs
	maxParts = 100_000 // operators and operands, once compiled
)

// Scope gives meaning to names: Alias.attr, a computed variable, context.key or trend.count.
type Scope interface {
	Resolve(path []string) (*ir.Expr, error)
}

// Options are the settings of a compilation.
type Options struct {
	Zone *time.Location // of dates; UTC if nil
	// InForce leaves a bad pattern to fail when it is used.
	InForce bool
	// Excerpt, if set, finds a part of the text in its file.
	Excerpt func(from, to int) diag.Excerpt
}

// Error is a problem in an expression.
type Error struct {
	Offset int // in bytes
	Msg    string
}

func (e *Error) Error() string { return e.Msg }

func errorAt(offset int, format string, args ...any) error {
	return &Error{offset, fmt.Sprintf(format, args...)}
}

// Compile checks and lowers an expression. With a nil scope it must be a
// constant. The error is an *Error.
func Compile(text string, scope Scope, options Options) (*ir.Expr, error) {
	tree, err := parse(text)
	if err != nil {
		return nil, err
	}
	c := checker{scope: scope, zone: cmp.Or(options.Zone, time.UTC), inForce: options.InForce, excerpt: options.Excerpt}
	return c.check(tree)
}

// Convert returns e as it is read after being assigned to an attribute of the
// type. If the evaluation of e fails, the result reports a fault and is null.
func Convert(e *ir.Expr, to event.Type) (*ir.Expr, error) {
	if !convertible(e.Type, to) {
		return nil, fmt.Errorf("the expression gives %s, but %s is needed", describe(e.Type), describe(to))
	}
	if e.Op == ir.OpConst {
		value, err := convertValue(e.Value, to)
		return ir.Const(to, value), err
	}
	return converted(reported(e), to), nil
}

// Condition returns e as a condition, which is not met if its evaluation fails.
// Unlike Convert, it leaves the conjuncts of e in view, for indexes and plans.
func Condition(e *ir.Expr) (*ir.Expr, error) {
	if e.Type.Kind != event.KindBool && !open(e.Type) {
		return nil, fmt.Errorf("a condition must be true or false, but this gives %s", describe(e.Type))
	}
	return converted(e, event.BoolType), nil
}
