package epl

import (
	"slices"
	"strings"
	"unicode/utf8"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	eval "insitu/internal/expr" // expr is the syntax here
	"insitu/internal/lang/builtin"
)

// check lowers an expression and works out its type.
func (s scope) check(e *expr) *ir.Expr {
	if s.nodes++; s.nodes > maxNodes {
		fail(s.statement.Pos, "with its declared expressions written out, the statement has more than %d parts", maxNodes)
	}
	if s.depth++; s.depth > 10*maxNesting {
		fail(e.pos, "the expression is nested too deeply; does a declared expression use itself?")
	}
	defer func() { s.depth-- }()
	lowered := s.lower(e)
	if e.written.Text != "" {
		lowered.Written = e.written
	}
	return lowered
}

func (s scope) lower(e *expr) *ir.Expr {
	switch e.kind {
	case exprLiteral:
		return ir.Const(e.typ, e.value)
	case exprName:
		return s.name(e, false)
	case exprMember:
		return s.member(e)
	case exprIndex:
		return s.index(e)
	case exprCall:
		return s.function(e)
	case exprMethod:
		return s.method(e)
	case exprBinary:
		return s.binary(e)
	case exprLogic:
		return s.logic(e)
	case exprNot:
		return negate(s.typed(e.args[0], event.BoolType, "the operand of not"), true)
	case exprNegate:
		operand := s.amount(e.args[0], "-")
		if isDecimal(operand.Type) {
			return ir.Call(builtin.DecimalOperator("*"), operand.Type, operand, widen(longConst(-1), operand.Type))
		}
		return ir.New(ir.OpNeg, operand.Type, operand)
	case exprIn:
		return negate(s.quantified(e, ir.OpAny, ir.OpEq), e.negated)
	case exprQuantified:
		return s.anyOrAll(e)
	case exprRange:
		return s.between(e)
	case exprLike, exprRegexp:
		return negate(s.textMatch(e), e.negated)
	case exprCase:
		return s.caseExpr(e)
	case exprCast:
		return s.cast(e)
	case exprSubquery:
		rows := s.subquery(e, ir.OpSubquery)
		only := ir.Call(onlyFunc, *rows.Type.Elem, rows)
		if value := rows.Subquery.Value; value.Op == ir.OpRow && len(e.query.items) > 1 {
			return ir.New(ir.OpCoalesce, only.Type, only, ir.New(ir.OpRow, only.Type, nullColumns(only.Type.Schema)...))
		}
		return only
	case exprExists:
		return s.subquery(e, ir.OpExists)
	case exprPeriod:
		return ir.New(ir.OpDiv, event.DoubleType, s.duration(e), longConst(1000))
	case exprArray:
		items := s.checkAll(e.args)
		return ir.New(ir.OpArray, event.ArrayOf(unify(e.pos, "an array", items...)), items...)
	case exprNew:
		return s.newRow(e)
	}
	fail(e.pos, "%s cannot stand in %s", e, s.place)
	return nil
}

func (s scope) checkAll(exprs []*expr) []*ir.Expr {
	var checked []*ir.Expr
	for _, e := range exprs {
		checked = append(checked, s.check(e))
	}
	return checked
}

// argument is check for places that also take * or a.*, as the whole event.
func (s scope) argument(e *expr) *ir.Expr {
	switch {
	case e.kind != exprStar:
		return s.check(e)
	case e.args != nil:
		row := s.receiver(e.args[0])
		if row.Type.Kind != event.KindRow {
			fail(e.pos, "%s is %s, not an event", e.args[0], article(row.Type))
		}
		return row
	case len(s.streams) != 1:
		fail(e.pos, "* needs exactly one stream here; name one, as in a.*")
	}
	return s.streamRef(0, 0)
}

// typed lowers e, which may be nil, to the type t.
func (s scope) typed(e *expr, t event.Type, thing string) *ir.Expr {
	if e == nil {
		return nil
	}
	return assignable(s.check(e), t, e.pos, thing)
}

func (s scope) condition(e *expr) *ir.Expr { return s.typed(e, event.BoolType, s.place) }

func (s scope) number(e *expr, operator string) *ir.Expr {
	return requireNumber(s.check(e), e, operator)
}

func requireNumber(checked *ir.Expr, e *expr, operator string) *ir.Expr {
	if !numeric(checked.Type) {
		hint := ""
		if checked.Type.Kind == event.KindString && operator == "+" {
			hint = "; join strings with ||"
		}
		fail(e.pos, "%s needs a number, but %s is %s%s", operator, e, article(checked.Type), hint)
	}
	return checked
}

// constant evaluates e now.
func (s scope) constant(e *expr, t event.Type) event.Value {
	checked := s.typed(e, t, s.place)
	if !checked.Constant() {
		fail(e.pos, "%s must be a constant", s.place)
	}
	return fold(checked, e.pos).Value
}

// fold returns e's value, if it is a constant, and otherwise e.
func fold(e *ir.Expr, pos diag.Pos) *ir.Expr {
	if !e.Constant() {
		return e
	}
	value, err := eval.Evaluate(e)
	if err != nil {
		fail(pos, "%v", err)
	}
	return ir.Const(e.Type, value)
}

func negate(e *ir.Expr, negated bool) *ir.Expr {
	if !negated {
		return e
	}
	return ir.New(ir.OpNot, event.BoolType, e)
}

func (s scope) logic(e *expr) *ir.Expr {
	result := ir.New(ir.OpOr, event.BoolType)
	if e.text == "and" {
		result.Op = ir.OpAnd
	}
	for _, operand := range e.args {
		result.Args = append(result.Args, s.typed(operand, event.BoolType, "an operand of "+e.text))
	}
	return result
}

var (
	comparisons = map[string]ir.Op{"=": ir.OpEq, "!=": ir.OpNe, "<": ir.OpLt, "<=": ir.OpLe, ">": ir.OpGt, ">=": ir.OpGe, "is": ir.OpIs, "is not": ir.OpIs}
	arithmetic  = map[string]ir.Op{"+": ir.OpAdd, "-": ir.OpSub, "*": ir.OpMul, "/": ir.OpDiv, "%": ir.OpMod}
)

func isOrdering(op ir.Op) bool { return op >= ir.OpLt && op <= ir.OpGe }

func (s scope) binary(e *expr) *ir.Expr {
	if op, ok := arithmetic[e.text]; ok {
		operands := []*ir.Expr{s.amount(e.args[0], e.text), s.amount(e.args[1], e.text)}
		if matchDecimals(operands) {
			return ir.Call(builtin.DecimalOperator(e.text), event.DecimalType, operands...)
		}
		if op == ir.OpDiv {
			return ir.New(op, event.DoubleType, operands...)
		}
		return ir.New(op, unify(e.pos, e.text, operands...), operands...)
	}
	if e.text == "||" {
		const thing = "an operand of ||"
		return ir.Call(concatFunc, event.StringType, s.typed(e.args[0], event.StringType, thing), s.typed(e.args[1], event.StringType, thing))
	}
	operands := s.checkAll(e.args)
	if op, ok := comparisons[e.text]; ok {
		matchDecimals(operands)
		checkComparable(e.pos, operands[0].Type, operands[1].Type, isOrdering(op))
		return negate(ir.New(op, event.BoolType, operands...), e.text == "is not")
	}
	t := unify(e.pos, e.text, operands...)
	if !t.Kind.Integral() && t.Kind != event.KindBool {
		fail(e.pos, "%s needs whole numbers or booleans", e.text)
	}
	return ir.Call(bitwiseFunc(e.text), t, operands...)
}

func (s scope) anyOrAll(e *expr) *ir.Expr {
	op := comparisons[e.text]
	if op == ir.OpIs {
		unsupported(e.pos, e.text+" with "+e.words[0])
	}
	if e.words[0] == "all" {
		return s.quantified(e, ir.OpAll, op)
	}
	return s.quantified(e, ir.OpAny, op)
}

// quantified compares a value with a subquery's rows, or with a list, in which arrays stand for their elements.
func (s scope) quantified(e *expr, quantifier, comparison ir.Op) *ir.Expr {
	left := s.check(e.args[0])
	against := func(array *ir.Expr, pos diag.Pos) *ir.Expr {
		value := left
		switch element := *array.Type.Elem; {
		case isDecimal(element) && value.Type.Kind.Numeric():
			value = widen(value, element)
		case isDecimal(value.Type) && element.Kind.Numeric():
			array = s.each(array, func(item, _ *ir.Expr) *ir.Expr { return widen(item, event.DecimalType) })
		}
		checkComparable(pos, value.Type, *array.Type.Elem, isOrdering(comparison))
		return &ir.Expr{Op: quantifier, Type: event.BoolType, Index: int(comparison), Args: []*ir.Expr{value, array}}
	}
	if len(e.args) == 2 && e.args[1].kind == exprSubquery {
		return against(s.subquery(e.args[1], ir.OpSubquery), e.pos)
	}
	var parts, scalars []*ir.Expr
	for _, arg := range e.args[1:] {
		if item := s.check(arg); item.Type.Kind == event.KindArray {
			if e.kind == exprQuantified {
				item = ir.Call(orNullElementFunc, item.Type, item)
			}
			parts = append(parts, against(item, arg.pos))
		} else {
			pair := []*ir.Expr{left, item}
			matchDecimals(pair)
			checkComparable(arg.pos, pair[0].Type, pair[1].Type, isOrdering(comparison))
			scalars = append(scalars, pair[1])
		}
	}
	if scalars != nil {
		element := left.Type
		if matchDecimals(scalars) {
			element = event.DecimalType
		}
		for _, item := range scalars {
			if item.Type.Kind.Numeric() && element.Kind.Numeric() || element.Kind == event.KindNull || item.Type.Kind == event.KindAny {
				element.Kind = max(element.Kind, item.Type.Kind)
			}
		}
		parts = append(parts, against(ir.New(ir.OpArray, event.ArrayOf(element), scalars...), e.pos))
	}
	switch {
	case len(parts) == 1:
		return parts[0]
	case len(parts) > 8:
		fail(e.pos, "a list may hold at most 8 arrays")
	case quantifier == ir.OpAll:
		return ir.New(ir.OpAnd, event.BoolType, parts...)
	}
	return ir.New(ir.OpOr, event.BoolType, parts...)
}

func (s scope) between(e *expr) *ir.Expr {
	operands := s.checkAll(e.args)
	matchDecimals(operands)
	for _, bound := range operands[1:] {
		checkComparable(e.pos, operands[0].Type, bound.Type, true)
	}
	return ir.Call(rangeFunc(strings.HasPrefix(e.text, "("), strings.HasSuffix(e.text, ")"), e.negated), event.BoolType, operands...)
}

func (s scope) textMatch(e *expr) *ir.Expr {
	text := s.check(e.args[0])
	if text.Type.Kind.Numeric() {
		text = castTo(text, event.StringType, e.pos)
	}
	text = assignable(text, event.StringType, e.args[0].pos, "the text to match")
	pattern := fold(s.typed(e.args[1], event.StringType, "the pattern"), e.pos)
	if e.kind == exprRegexp {
		if err := builtin.CheckRegexp(pattern.Value.Str()); err != nil && !s.program.InForce {
			fail(e.args[1].pos, "%v", err)
		}
		return ir.Call(builtin.Regexp(), event.BoolType, text, pattern)
	}
	var escape rune
	if len(e.args) > 2 {
		given := s.in("the escape").constant(e.args[2], event.StringType).Str()
		if escape, _ = utf8.DecodeRuneInString(given); utf8.RuneCountInString(given) != 1 {
			fail(e.args[2].pos, "the escape must be one character")
		}
	}
	return ir.Call(builtin.Like(escape), event.BoolType, text, pattern)
}

func (s scope) caseExpr(e *expr) *ir.Expr {
	var conditions, results []*ir.Expr
	for pairs := e.args[1:]; len(pairs) > 1; pairs = pairs[2:] {
		when := pairs[0]
		if subject := e.args[0]; subject != nil {
			when = &expr{kind: exprBinary, pos: when.pos, text: "is", args: []*expr{subject, when}}
		}
		conditions = append(conditions, s.typed(when, event.BoolType, "the condition of when"))
		results = append(results, s.check(pairs[1]))
	}
	results = append(results, ir.Const(event.NullType, event.Null))
	if otherwise := e.args[len(e.args)-1]; otherwise != nil {
		results[len(conditions)] = s.check(otherwise)
	}
	result := ir.New(ir.OpCase, unify(e.pos, "the results of case", results...))
	for i, condition := range conditions {
		result.Args = append(result.Args, condition, results[i])
	}
	result.Args = append(result.Args, results[len(conditions)])
	return result
}

func (s scope) cast(e *expr) *ir.Expr {
	if narrow := strings.ToLower(e.target.text); narrow == "byte" || narrow == "short" || narrow == "char" {
		unsupported(e.target.pos, "a cast to "+narrow)
	}
	value, to := s.check(e.args[0]), s.dataType(e.target)
	if to.Kind == event.KindString {
		value = s.printable(value, e.pos)
	}
	return castTo(value, to, e.target.pos)
}

func castTo(value *ir.Expr, to event.Type, pos diag.Pos) *ir.Expr {
	switch {
	case value.Type.Kind.Numeric() && to.Kind.Numeric():
		return ir.New(ir.OpConvert, to, value)
	case to.Kind > event.KindString && !isDecimal(to) || value.Type.Kind == event.KindNull:
		return ir.Call(narrowFunc(to), to, value)
	}
	f, err := builtin.Cast(value.Type, to)
	if err != nil {
		fail(pos, "%v", err)
	}
	return ir.Call(f, to, value)
}

func (s scope) newRow(e *expr) *ir.Expr {
	row := ir.New(ir.OpRow, event.RowOf(s.newSchema("")), s.checkAll(e.args)...)
	for i, field := range row.Args {
		addField(row.Type.Schema, name{e.words[i], e.args[i].pos}, field.Type)
	}
	return row
}

// duration lowers a time period, or a number of seconds, to milliseconds. e may be nil.
func (s scope) duration(e *expr) *ir.Expr {
	if e == nil {
		return nil
	}
	return fold(s.period(e, false)[0], e.pos)
}

// wait is duration for places where a period may have months and years.
func (s scope) wait(e *expr) *ir.Expr {
	if e == nil || e.kind != exprPeriod || !slices.ContainsFunc(e.words, func(unit string) bool { return unitMillis[unit] == 0 }) {
		return s.duration(e)
	}
	for i, unit := range e.words {
		if amount := e.args[i]; unitMillis[unit] == 0 && amount.kind == exprLiteral && !amount.typ.Kind.Integral() {
			fail(amount.pos, "months and years must be whole numbers")
		}
	}
	parts := s.period(e, true)
	for i, part := range parts {
		parts[i] = fold(part, e.pos)
		if parts[i].Value.Long() < 0 {
			fail(e.pos, "a period with months or years cannot have a part below zero")
		}
	}
	if months := parts[0]; months.Op == ir.OpConst && months.Value.Long() == 0 {
		const day = 86_400_000
		return fold(ir.New(ir.OpAdd, event.LongType, ir.New(ir.OpMul, event.LongType, parts[1], longConst(day)), parts[2]), e.pos)
	}
	return ir.New(ir.OpPeriod, event.LongType, parts...)
}

// period lowers a time period to milliseconds or, on the calendar, to months, days and milliseconds.
func (s scope) period(e *expr, calendar bool) []*ir.Expr {
	if e.kind != exprPeriod {
		e = &expr{args: []*expr{e}, words: []string{"sec"}}
	}
	if len(e.args) > len(unitMillis) {
		fail(e.pos, "this time period has too many parts")
	}
	const months, days, millis = 0, 1, 2
	sums := []*ir.Expr{longConst(0), longConst(0), longConst(0)}
	for i, unit := range e.words {
		amount, part, factor := s.number(e.args[i], "a time period"), millis, unitMillis[unit]
		switch {
		case factor == 0 && !calendar:
			fail(e.pos, "months and years have no fixed length, which %s needs here", s.place)
		case strings.HasPrefix(unit, "year"):
			part, factor = months, 12
		case strings.HasPrefix(unit, "month"):
			part, factor = months, 1
		case calendar && factor >= unitMillis["day"] && amount.Type.Kind.Integral():
			part, factor = days, factor/unitMillis["day"]
		}
		scaled := ir.Call(scaleFunc, event.LongType, amount, ir.Const(event.DoubleType, event.Double(factor)))
		sums[part] = ir.New(ir.OpAdd, event.LongType, sums[part], scaled)
	}
	if calendar {
		return sums
	}
	return sums[millis:]
}

// positive fails if the checked form of e is a constant below one.
func positive(checked *ir.Expr, e *expr, thing string) *ir.Expr {
	if checked == nil {
		return nil
	}
	if checked = fold(checked, e.pos); checked.Op == ir.OpConst && checked.Value.Long() < 1 {
		fail(e.pos, "%s must be above zero", thing)
	}
	return checked
}

func (s scope) count(e *expr, thing string) *ir.Expr {
	return positive(s.typed(e, event.LongType, thing), e, thing)
}

func (s scope) span(e *expr, thing string) *ir.Expr { return positive(s.wait(e), e, thing) }
