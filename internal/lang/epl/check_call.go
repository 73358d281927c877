package epl

import (
	"errors"
	"slices"
	"strings"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/lang/builtin"
)

// specialFunctions are part of the language rather than of the function library.
var specialFunctions = []string{
	"coalesce", "current_timestamp", "exists", "grouping", "grouping_id", "instanceof", "istream", "leaving", "prev", "prevcount", "prevtail",
	"prevwindow", "prior", "transpose", "typeof",
}

func arity(e *expr, least, most int) {
	switch n := len(e.args); {
	case n >= least && n <= most:
	case least == most:
		fail(e.pos, "%s takes %d arguments, but is given %d", e.text, least, n)
	case n < least:
		fail(e.pos, "%s takes at least %d arguments, but is given %d", e.text, least, n)
	default:
		fail(e.pos, "%s takes at most %d arguments, but is given %d", e.text, most, n)
	}
}

func (s scope) function(e *expr) *ir.Expr {
	lower := strings.ToLower(e.text)
	rowWise := (lower == "min" || lower == "max") && len(e.args) > 1 && e.args[1].kind != exprNamed
	if !rowWise && s.isAggregate(lower) {
		return s.aggregateCall(e)
	}
	if e.distinct {
		fail(e.pos, "only an aggregate function takes distinct")
	}
	if d := s.declaration(e.text); d != nil {
		return s.expand(d, e)
	}
	// These names were free in the first release, so a field or an extension may have them.
	_, isPlugin := s.plugins.Functions[lower]
	isTaken := isPlugin || s.known(e.text)
	if lower == "rate" && !isTaken {
		return s.rate(e)
	}
	isRecent := lower == "grouping" || lower == "grouping_id" || lower == "leaving"
	if rowWise || slices.Contains(specialFunctions, lower) && (!isRecent || !isTaken) {
		return s.special(lower, e)
	}
	if plugin, ok := s.plugins.Functions[lower]; ok {
		return s.plugin(plugin, e)
	}
	if len(e.args) == 1 && s.known(e.text) {
		return s.mapped(s.name(&expr{text: e.text, pos: e.pos}, false), e.args[0], e)
	}
	return s.library(e.text, e, e.args)
}

func (s scope) mapped(of *ir.Expr, key, e *expr) *ir.Expr {
	result := event.AnyType
	if of.Type.Kind == event.KindMap {
		result = *of.Type.Elem
	} else if of.Type.Kind != event.KindAny && of.Type.Kind != event.KindRow {
		fail(e.pos, "%s is %s, not a map", e.text, article(of.Type))
	}
	return ir.Call(lookupFunc, result, of, s.typed(key, event.StringType, "a map's key"))
}

func (s scope) library(function string, e *expr, args []*expr) *ir.Expr {
	checked := s.checkAll(args)
	overload, err := builtin.Function(function, typesOf(checked))
	if errors.Is(err, builtin.ErrUnknown) && e.kind == exprCall {
		if strings.EqualFold(function, "current_evaluation_context") {
			unsupported(e.pos, "the function "+function)
		}
		s.unknown(name{function, e.pos}, "function", slices.Concat(specialFunctions, keysOf(aggregateFunctions), keysOf(s.declared),
			keysOf(s.expressions), keysOf(s.plugins.Functions), keysOf(s.plugins.Aggregates), []string{"geo_distance", "cidr_match", "sha256", "hmac_sha256"}))
	}
	return s.apply(overload, err, checked, e.pos)
}

func typesOf(exprs []*ir.Expr) []event.Type {
	types := make([]event.Type, len(exprs))
	for i, e := range exprs {
		types[i] = e.Type
	}
	return types
}

func (s scope) apply(overload *builtin.Overload, err error, args []*ir.Expr, pos diag.Pos) *ir.Expr {
	if err != nil {
		fail(pos, "%v", err)
	}
	for i, param := range overload.Params {
		if arg := args[i]; param.Kind.Numeric() && arg.Type.Kind.Numeric() && param.Kind != arg.Type.Kind {
			args[i] = ir.New(ir.OpConvert, param, arg)
		}
	}
	for i, arg := range args {
		if arg.Op == ir.OpConst && arg.Value.Kind() == event.KindString && !s.program.InForce {
			if err := builtin.CheckArgument(overload, i, arg.Value.Str()); err != nil {
				fail(pos, "%v", err)
			}
		}
	}
	return ir.Call(overload.Func, overload.Result, args...)
}

func (s scope) plugin(plugin ir.PluginFunction, e *expr) *ir.Expr {
	if plugin.Variadic {
		arity(e, len(plugin.Params)-1, maxFields)
	} else {
		arity(e, len(plugin.Params), len(plugin.Params))
	}
	result := ir.Call(plugin.Func, plugin.Result)
	for i, arg := range e.args {
		param := plugin.Params[min(i, len(plugin.Params)-1)]
		result.Args = append(result.Args, assignable(s.argument(arg), param, arg.pos, "this argument of "+e.text))
	}
	return result
}

func (s scope) special(function string, e *expr) *ir.Expr {
	switch function {
	case "current_timestamp":
		arity(e, 0, 0)
		return ir.New(ir.OpNow, event.LongType)
	case "grouping":
		arity(e, 1, 1)
		return s.groupingID(e)
	case "grouping_id":
		arity(e, 1, maxGroupingKeys)
		return s.groupingID(e)
	case "leaving":
		return s.leaving(e)
	case "istream":
		arity(e, 0, 0)
		return ir.New(ir.OpEntering, event.BoolType)
	case "coalesce":
		arity(e, 2, maxFields)
		args := s.checkAll(e.args)
		return ir.New(ir.OpCoalesce, unify(e.pos, "coalesce", args...), args...)
	case "min", "max":
		var args []*ir.Expr
		for _, arg := range e.args {
			args = append(args, s.amount(arg, function))
		}
		return ir.Call(map[string]*ir.Func{"min": leastFunc, "max": greatestFunc}[function], unify(e.pos, function, args...), args...)
	case "exists":
		arity(e, 1, 1)
		switch property := s.check(e.args[0]); {
		case property.Func == lookupFunc:
			return ir.Call(hasFunc, event.BoolType, property.Args...)
		case property.Op == ir.OpField:
			return negate(isNull(property.Args[0]), true)
		}
		return ir.Const(event.BoolType, event.Bool(true))
	case "instanceof":
		return s.instanceOf(e)
	case "typeof":
		arity(e, 1, 1)
		value := s.argument(e.args[0])
		if value.Type.Kind == event.KindInt {
			return ir.New(ir.OpCase, event.StringType, isNull(value), ir.Const(event.StringType, event.Null), stringConst(javaClasses[event.KindInt]))
		}
		return ir.Call(typeOfFunc, event.StringType, value)
	case "transpose":
		fail(e.pos, "transpose can only be the one item of a select")
	}
	return s.lookBack(function, e)
}

func isNull(e *ir.Expr) *ir.Expr {
	return ir.New(ir.OpIs, event.BoolType, e, ir.Const(event.NullType, event.Null))
}

func (s scope) instanceOf(e *expr) *ir.Expr {
	arity(e, 2, maxFields)
	value := s.argument(e.args[0])
	var types []event.Type
	for _, arg := range e.args[1:] {
		types = append(types, s.dataType(&typeSyntax{name: name{arg.String(), arg.pos}}))
	}
	if value.Type.Kind > event.KindString {
		return ir.Call(instanceOfFunc(types), event.BoolType, value)
	}
	if slices.ContainsFunc(types, func(t event.Type) bool { return t.Kind == value.Type.Kind || t.Kind == event.KindAny }) {
		return negate(isNull(value), true)
	}
	return ir.Const(event.BoolType, event.Bool(false))
}

// maxLookBack is how far prior can reach.
const maxLookBack = 1000

// lookBack lowers prev, its kin, and prior: a value, read from an earlier event of its stream.
func (s scope) lookBack(function string, e *expr) *ir.Expr {
	distance := &expr{kind: exprLiteral, pos: e.pos, typ: event.IntType, value: event.Long(1)}
	if function == "prevtail" {
		distance.value = event.Long(0)
	}
	if arity(e, 1, 2); function == "prevwindow" || function == "prevcount" {
		arity(e, 1, 1)
	}
	subject := e.args[len(e.args)-1]
	if len(e.args) == 2 && subject.kind == exprLiteral {
		subject, distance = e.args[0], e.args[1]
	} else if len(e.args) == 2 {
		distance = e.args[0]
	}
	value := s.argument(subject)
	index := s.streamOf(value, subject)
	stream := s.streams[index]
	earlier := &ir.Expr{Op: ir.OpPrev, Type: event.RowOf(s.schemaOf(value, index)), Index: index}
	from := func(row *ir.Expr) *ir.Expr {
		return &ir.Expr{Op: ir.OpWith, Type: value.Type, Index: index, Args: []*ir.Expr{row, value}}
	}
	switch {
	case s.recognize != nil && !s.measuring && function == "prev":
		earlier.Op, earlier.Level = ir.OpPrior, s.distance(distance)
		s.recognize.Priors = max(s.recognize.Priors, earlier.Level)
	case function != "prior" && stream.stream != nil && stream.stream.Windows != nil && stream.stream.Windows.Summary != nil:
		fail(e.pos, "%s needs a data window, and a statistics view is none; use prior", function)
	case stream.stream == nil || stream.stream.Store != nil:
		fail(e.pos, "%s cannot be used in %s, or on a table or a named window", function, s.place)
	case function == "prior":
		earlier.Op, earlier.Level = ir.OpPrior, s.distance(distance)
		stream.stream.Priors = max(stream.stream.Priors, earlier.Level)
	case stream.stream.Windows == nil || len(stream.stream.Windows.List) != 1:
		fail(e.pos, "%s needs a stream with exactly one data window", function)
	case function == "prevcount":
		return ir.Call(sizeFunc, event.LongType, &ir.Expr{Op: ir.OpPrevAll, Type: event.ArrayOf(earlier.Type), Index: index})
	case function == "prevwindow":
		return s.each(&ir.Expr{Op: ir.OpPrevAll, Type: event.ArrayOf(earlier.Type), Index: index}, func(element, _ *ir.Expr) *ir.Expr { return from(element) })
	default:
		earlier.Args = []*ir.Expr{s.typed(distance, event.LongType, "the distance of "+function)}
		if function == "prevtail" {
			earlier.Level = 1
		}
	}
	return from(earlier)
}

func (s scope) distance(e *expr) int {
	n := s.in("the distance").constant(e, event.LongType).Long()
	if n < 0 || n > maxLookBack {
		fail(e.pos, "the distance must be from 0 to %d", maxLookBack)
	}
	return int(n)
}

// streamOf returns the one stream that value reads.
func (s scope) streamOf(value *ir.Expr, e *expr) int {
	found := -1
	for i := range s.streams {
		if value.Reads(i) && found >= 0 {
			fail(e.pos, "%s must read one stream, not several", e)
		} else if value.Reads(i) {
			found = i
		}
	}
	if found < 0 {
		fail(e.pos, "%s must read a field of a stream", e)
	}
	return found
}

// schemaOf finds a stream's schema in value, since a declared expression's scope hides it.
func (s scope) schemaOf(value *ir.Expr, index int) (schema *event.Schema) {
	value.Has(func(part *ir.Expr) bool {
		if part.Op == ir.OpStream && part.Index == index && part.Level == 0 {
			schema = part.Type.Schema
		}
		return schema != nil
	})
	return schema
}

// each maps an array through body, which is given each element and its number.
func (s scope) each(array *ir.Expr, body func(element, number *ir.Expr) *ir.Expr) *ir.Expr {
	local := s.locals
	s.locals += 2
	mapped := body(&ir.Expr{Op: ir.OpLocal, Type: *array.Type.Elem, Index: local}, &ir.Expr{Op: ir.OpLocal, Type: event.IntType, Index: local + 1})
	return &ir.Expr{Op: ir.OpEach, Type: event.ArrayOf(mapped.Type), Index: local, Args: []*ir.Expr{array, mapped}}
}

func (s scope) method(e *expr) *ir.Expr {
	subject, args := e.args[0], e.args[1:]
	if class, ok := s.className(subject); ok {
		return s.library(class+"."+e.text, e, args)
	}
	var of *ir.Expr
	if subject.kind == exprSubquery {
		if of = s.subquery(subject, ir.OpSubquery); !isEnumeration(e.text, of.Type) || of.Subquery.Select.Aggregated() && of.Subquery.Select.GroupBy == nil {
			of = ir.Call(onlyFunc, *of.Type.Elem, of)
		} else {
			of = ir.Call(nonEmptyFunc, of.Type, of)
		}
	} else {
		of = s.receiver(subject)
	}
	switch of.Type.Kind {
	case event.KindArray:
		return s.enumerate(of, e)
	case event.KindRow:
		if len(args) != 1 {
			fail(e.pos, "an event has no method %s", e.text)
		}
		return s.mapped(s.field(of, name{e.text, e.pos}), args[0], e)
	}
	if e.text == "toString" && len(args) == 0 {
		of = s.printable(of, e.pos)
	}
	checked := []*ir.Expr{of}
	for _, arg := range args {
		switch method := strings.ToLower(e.text); {
		case arg.kind != exprPeriod:
			checked = append(checked, s.check(arg))
		case method == "plus" || method == "minus":
			checked = append(checked, s.period(arg, true)...)
		case method == "before":
			checked = append(checked, s.lengthFrom(of, arg))
		case method == "after" && len(checked) > 1:
			checked = append(checked, s.lengthFrom(checked[1], arg))
		default:
			checked = append(checked, s.duration(arg))
		}
	}
	return s.callMethod(e.text, e.pos, checked...)
}

// callMethod takes the receiver, and then the arguments.
func (s scope) callMethod(method string, pos diag.Pos, args ...*ir.Expr) *ir.Expr {
	overload, err := builtin.Method(method, typesOf(args), s.program.Zone)
	return s.apply(overload, err, args, pos)
}

// lengthFrom returns the milliseconds of a period that begins at a time.
func (s scope) lengthFrom(start *ir.Expr, e *expr) *ir.Expr {
	period := s.wait(e)
	if !period.HasMonths() {
		return period
	}
	return ir.New(ir.OpSub, event.LongType, s.callMethod("plus", e.pos, append([]*ir.Expr{start}, period.Args...)...), start)
}

// printable returns the result of toDate as Java's text, and any other value as it is.
func (s scope) printable(e *ir.Expr, pos diag.Pos) *ir.Expr {
	if e.Op != ir.OpCall || !strings.HasPrefix(e.Func.Name, "toDate(") {
		return e
	}
	return s.callMethod("format", pos, e, stringConst("EEE MMM dd HH:mm:ss zzz yyyy"))
}

func isEnumeration(method string, source event.Type) bool {
	_, err := builtin.Enumeration(method, source, nil, nil)
	return !errors.Is(err, builtin.ErrUnknown)
}

// enumerate lowers a method of an array.
func (s scope) enumerate(array *ir.Expr, e *expr) *ir.Expr {
	args := e.args[1:]
	switch lower := strings.ToLower(e.text); {
	case lower == "size" && len(args) == 0:
		return ir.Call(sizeFunc, event.IntType, array)
	case lower == "get" && len(args) == 1:
		return ir.Call(elementFunc, *array.Type.Elem, array, s.typed(args[0], event.LongType, "an index"))
	case array.Op == ir.OpField && array.Type.Elem.Kind == event.KindRow && slices.Contains(columnMethods, lower) && len(args) <= 1 &&
		(len(args) == 0 || args[0].kind != exprLambda):
		return s.columnMethod(array, lower, args)
	case lower == "aggregate" || lower == "groupby" || lower == "tomap":
		unsupported(e.pos, "the enumeration method "+e.text)
	}
	inputs := []*ir.Expr{array}
	var lambdaType *event.Type
	if len(args) > 0 && args[0].kind == exprLambda {
		lambda := args[0]
		if len(lambda.words) > 2 {
			unsupported(lambda.pos, "a lambda with more than two parameters")
		}
		mapped := s.each(ir.New(ir.OpLocal, array.Type), func(element, number *ir.Expr) *ir.Expr {
			body := s.bind(lambda.words[len(lambda.words)-1], number).bind(lambda.words[0], element)
			return body.check(lambda.args[0])
		})
		inputs, lambdaType, args = append(inputs, mapped), mapped.Type.Elem, args[1:]
	}
	rest := s.checkAll(args)
	overload, err := builtin.Enumeration(e.text, array.Type, lambdaType, typesOf(rest))
	if err != nil {
		fail(e.pos, "%v", err)
	}
	if lambdaType == nil {
		return ir.Call(overload.Func, overload.Result, append(inputs, rest...)...)
	}
	// The array is needed twice. Binding it once keeps a chain of methods linear in size and time.
	once := s.each(ir.New(ir.OpArray, event.ArrayOf(array.Type), array), func(bound, _ *ir.Expr) *ir.Expr {
		inputs[0], inputs[1].Args[0] = bound, bound
		return ir.Call(overload.Func, overload.Result, append(inputs, rest...)...)
	})
	return ir.Call(onlyFunc, overload.Result, once)
}
