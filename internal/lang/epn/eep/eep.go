// Package eep compiles EEP, the expression language of Proton.
package eep

import (
	"errors"
	"time"

	"insitu/internal/event"
	"insitu/internal/ir"
)

// Scope gives meaning to names: Alias.attr, a computed variable, context.key or trend.count.
type Scope interface {
	Resolve(path []string) (*ir.Expr, error)
}

// Options are the settings of a compilation.
type Options struct {
	Zone *time.Location // of dates; UTC if nil
}

// Error is a problem in an expression.
type Error struct {
	Offset int // in bytes
	Msg    string
}

func (e *Error) Error() string { return e.Msg }

// Compile checks and lowers an expression. Its error is an *Error.
func Compile(text string, scope Scope, options Options) (*ir.Expr, error) {
	return nil, &Error{Msg: "not ready"}
}

// Convert returns e as it is read after being assigned to an attribute of the type.
func Convert(e *ir.Expr, to event.Type) (*ir.Expr, error) {
	return nil, errors.New("not ready")
}
