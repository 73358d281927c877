package epl

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"insitu/internal/base/event"
)

func (p *parser) expression() *expr {
	defer p.nest()()
	return p.logic("or", func() *expr { return p.logic("and", p.bitwise) })
}

func (p *parser) expressions() []*expr { return separated(p, ",", p.expression) }

func (p *parser) logic(operator string, operand func() *expr) *expr {
	start := p.pos()
	operands := separated(p, operator, operand)
	if len(operands) == 1 {
		return operands[0]
	}
	return p.written(start, &expr{kind: exprLogic, pos: operands[0].pos, text: operator, args: operands})
}

// chain parses operands joined by left-associative operators.
func (p *parser) chain(operand func() *expr, operators ...string) *expr {
	start, outside := p.pos(), p.depth
	left := p.written(start, operand())
	for p.seesAny(operators...) {
		p.nest()
		operator := p.take()
		right := p.written(p.pos(), operand())
		left = p.written(start, &expr{kind: exprBinary, pos: operator.pos, text: operator.key, args: []*expr{left, right}})
	}
	p.depth = outside
	return left
}

func (p *parser) bitwise() *expr { return p.chain(p.negation, "&", "|", "^") }

func (p *parser) negation() *expr {
	if pos := p.pos(); p.accept("not") {
		defer p.nest()()
		return p.written(pos, &expr{kind: exprNot, pos: pos, args: []*expr{p.written(p.pos(), p.negation())}})
	}
	return p.equality()
}

func (p *parser) equality() *expr {
	start, outside := p.pos(), p.depth
	left := p.written(start, p.relation())
	for p.seesAny("=", "!=", "<>", "is") {
		p.nest()
		operator := p.take()
		switch {
		case operator.key == "<>":
			operator.key = "!="
		case operator.key == "is" && p.accept("not"):
			operator.key = "is not"
		case operator.key == "=" && p.sees("="):
			fail(operator.pos, `equality is written "=", not "=="`)
		}
		left = p.written(start, p.comparison(left, operator, p.relation))
	}
	p.depth = outside
	return left
}

func (p *parser) comparison(left *expr, operator token, operand func() *expr) *expr {
	e := &expr{kind: exprBinary, pos: operator.pos, text: operator.key}
	if !p.seesAny("any", "some", "all") {
		e.args = []*expr{left, operand()}
		return e
	}
	e.kind, e.words = exprQuantified, []string{strings.Replace(p.take().key, "some", "any", 1)}
	if p.sees("(", "select") {
		e.args = []*expr{left, p.subquery()}
	} else {
		e.args = append([]*expr{left}, bracketed(p, "(", ")", p.expressions)...)
	}
	return e
}

func (p *parser) relation() *expr {
	left := p.concatenation()
	if p.seesAny("<", "<=", ">", ">=") {
		return p.comparison(left, p.take(), p.concatenation)
	}
	e := &expr{pos: p.pos(), args: []*expr{left}}
	if p.sees("not") && slices.Contains([]string{"in", "between", "like", "regexp"}, p.ahead(1).key) {
		e.negated = p.accept("not")
	}
	switch {
	case p.accept("in"):
		p.membership(e)
	case p.accept("between"):
		low := p.concatenation()
		p.expect("and")
		e.kind, e.args = exprRange, append(e.args, low, p.concatenation())
	case p.accept("like"):
		e.kind, e.args = exprLike, append(e.args, p.concatenation())
		if p.accept("escape") {
			e.args = append(e.args, p.primary())
		}
	case p.accept("regexp"):
		e.kind, e.args = exprRegexp, append(e.args, p.concatenation())
	default:
		return left
	}
	return e
}

// membership parses what follows `in`: a subquery, a list or a range.
func (p *parser) membership(e *expr) {
	e.kind = exprIn
	if p.sees("(", "select") {
		e.args = append(e.args, p.subquery())
		return
	}
	if !p.seesAny("(", "[") {
		p.expected("a list or a range in brackets")
	}
	open := p.take()
	if e.args = append(e.args, p.expressions()...); len(e.args) == 2 && p.accept(":") {
		e.kind, e.args = exprRange, append(e.args, p.expression())
		e.text = open.key + p.peek().key
	}
	if !p.accept("]") {
		p.close(open, ")")
	}
}

func (p *parser) concatenation() *expr { return p.chain(p.sum, "||") }
func (p *parser) sum() *expr           { return p.chain(p.product, "+", "-") }
func (p *parser) product() *expr       { return p.chain(p.unary, "*", "/", "%") }

func (p *parser) unary() *expr {
	pos := p.pos()
	if p.seesAny("-", "+") && p.ahead(1).kind == tokenNumber {
		sign := p.take()
		return p.period(number(token{text: sign.key + p.take().text, pos: pos}))
	}
	if p.accept("-") {
		defer p.nest()()
		return &expr{kind: exprNegate, pos: pos, args: []*expr{p.unary()}}
	}
	return p.period(p.postfix())
}

// unitMillis gives each unit of a time period. Months and years have no fixed length.
var unitMillis = map[string]float64{
	"year": 0, "years": 0, "month": 0, "months": 0, "week": 604_800_000, "weeks": 604_800_000,
	"day": 86_400_000, "days": 86_400_000, "hour": 3_600_000, "hours": 3_600_000,
	"minute": 60_000, "minutes": 60_000, "min": 60_000, "second": 1000, "seconds": 1000, "sec": 1000,
	"millisecond": 1, "milliseconds": 1, "msec": 1, "microsecond": 0.001, "microseconds": 0.001, "usec": 0.001,
}

func isUnit(t token) bool {
	_, ok := unitMillis[t.key]
	return ok
}

// period continues amount as a time period, if a unit follows.
func (p *parser) period(amount *expr) *expr {
	if !isUnit(p.peek()) {
		return amount
	}
	e := &expr{kind: exprPeriod, pos: amount.pos, args: []*expr{amount}, words: []string{p.take().key}}
	for (p.peek().kind == tokenNumber || p.peek().isName()) && isUnit(p.ahead(1)) {
		e.args, e.words = append(e.args, p.primary()), append(e.words, p.take().key)
	}
	return e
}

func (p *parser) postfix() *expr {
	e, outside := p.primary(), p.depth
	defer func() { p.depth = outside }()
	for {
		pos := p.pos()
		switch {
		case p.accept(".", "*"):
			return &expr{kind: exprStar, pos: e.pos, args: []*expr{e}}
		case p.accept("."):
			e = p.member(e)
		case p.sees("["):
			e = &expr{kind: exprIndex, pos: pos, args: append([]*expr{e}, bracketed(p, "[", "]", p.expressions)...)}
		case p.accept("?"):
			e.dynamic = true
		default:
			return e
		}
		p.nest()
	}
}

func (p *parser) member(of *expr) *expr {
	if p.sees("@") {
		return &expr{kind: exprMember, pos: p.pos(), text: p.metadata(), args: []*expr{of}}
	}
	member := p.word("a property or a method")
	if p.sees("(") {
		return &expr{kind: exprMethod, pos: member.pos, text: member.text, args: append([]*expr{of}, p.arguments()...)}
	}
	return &expr{kind: exprMember, pos: member.pos, text: member.text, args: []*expr{of}}
}

func (p *parser) metadata() string {
	p.expect("@")
	if !p.seesAny("time", "site") {
		p.expected("@time or @site", "time", "site")
	}
	return "@" + p.take().key
}

func (p *parser) primary() *expr {
	t := p.peek()
	literal := func(typ event.Type, value event.Value) *expr {
		return &expr{kind: exprLiteral, pos: p.take().pos, typ: typ, value: value}
	}
	switch {
	case t.kind == tokenNumber:
		return number(p.take())
	case t.kind == tokenString:
		return literal(event.StringType, event.String(t.text))
	case p.seesAny("true", "false"):
		return literal(event.BoolType, event.Bool(t.key == "true"))
	case p.sees("null"):
		return literal(event.NullType, event.Null)
	case p.sees("@"):
		return &expr{kind: exprName, pos: t.pos, text: p.metadata()}
	case p.sees("(", "select"):
		return p.subquery()
	case p.sees("("):
		return bracketed(p, "(", ")", p.expression)
	case p.accept("{", "}"):
		return &expr{kind: exprArray, pos: t.pos}
	case p.sees("{"):
		return &expr{kind: exprArray, pos: t.pos, args: bracketed(p, "{", "}", p.expressions)}
	case p.sees("case"):
		return p.caseExpr()
	case p.sees("exists", "(", "select"):
		p.take()
		return &expr{kind: exprExists, pos: t.pos, query: p.subquery().query}
	case p.sees("cast", "("):
		p.take()
		return bracketed(p, "(", ")", p.cast)
	case p.sees("new", "{"):
		return p.newRow()
	case p.sees("new") && p.ahead(1).isName() && slices.Contains([]string{"(", ".", "["}, p.ahead(2).key):
		return p.newObject()
	case p.sees("?"):
		unsupported(t.pos, "a substitution parameter")
	case (t.isName() || t.key == "exists") && p.ahead(1).key == "(":
		return p.call()
	case t.isName() || softKeywords[t.key]:
		return &expr{kind: exprName, pos: t.pos, text: p.fieldName().text}
	}
	p.expected("an expression")
	return nil
}

func (p *parser) call() *expr {
	t := p.take()
	e := &expr{kind: exprCall, pos: t.pos, text: t.text}
	e.args = bracketed(p, "(", ")", func() []*expr {
		if e.distinct = p.accept("distinct"); !e.distinct {
			p.accept("all")
		}
		if p.sees(")") {
			return nil
		}
		return separated(p, ",", p.argument)
	})
	return e
}

func (p *parser) arguments() []*expr { return list(p, p.argument) }

// argument parses an expression, or a form that only some functions and windows take.
func (p *parser) argument() *expr {
	pos := p.pos()
	if params, ok := p.lambdaParams(); ok {
		return &expr{kind: exprLambda, pos: pos, words: params, args: []*expr{p.expression()}}
	}
	switch {
	case p.accept("*", "/"):
		return &expr{kind: exprStep, pos: pos, args: []*expr{p.primary()}}
	case p.accept("*"):
		return &expr{kind: exprStar, pos: pos}
	case p.sees("["):
		return &expr{kind: exprList, pos: pos, args: bracketed(p, "[", "]", func() []*expr { return separated(p, ",", p.argument) })}
	case p.peek().kind == tokenWord && p.ahead(1).key == ":" && (p.ahead(2).kind != tokenNumber || scheduleParameters[p.peek().key]):
		label := p.take().key
		p.take()
		return &expr{kind: exprNamed, pos: pos, text: label, args: []*expr{p.expression()}}
	}
	e := p.ordered()
	if p.accept(":") {
		return &expr{kind: exprSpan, pos: pos, args: []*expr{e, p.expression()}}
	}
	if p.seesAny("last", "weekday", "lastweekday") {
		unsupported(p.pos(), "the crontab form `N "+p.peek().key+"`")
	}
	return e
}

func (p *parser) ordered() *expr {
	e := p.expression()
	if p.seesAny("asc", "desc") {
		return &expr{kind: exprOrdered, pos: e.pos, text: p.take().key, args: []*expr{e}}
	}
	return e
}

// lambdaParams takes `x =>` or `(x, y) =>`, if that comes next.
func (p *parser) lambdaParams() (params []string, ok bool) {
	start := p.at
	bracket := p.accept("(")
	for p.peek().isName() {
		if params = append(params, p.take().text); !bracket || !p.accept(",") {
			break
		}
	}
	if (!bracket || p.accept(")")) && params != nil && (p.accept("=>") || p.accept("->")) {
		return params, true
	}
	p.at = start
	return nil, false
}

func (p *parser) subquery() *expr {
	return &expr{kind: exprSubquery, pos: p.pos(), query: bracketed(p, "(", ")", p.query)}
}

func (p *parser) caseExpr() *expr {
	e := &expr{kind: exprCase, pos: p.take().pos, args: []*expr{nil}}
	if !p.sees("when") {
		e.args[0] = p.expression()
	}
	for more := true; more; more = p.sees("when") {
		p.expect("when")
		condition := p.expression()
		p.expect("then")
		e.args = append(e.args, condition, p.expression())
	}
	e.args = append(e.args, p.optional("else"))
	p.expect("end")
	return e
}

func (p *parser) cast() *expr {
	e := &expr{kind: exprCast, pos: p.pos(), args: []*expr{p.expression()}}
	if !p.accept("as") {
		p.expect(",")
	}
	if e.target = p.dataType(); p.sees(",") {
		unsupported(p.pos(), "cast with a date format")
	}
	return e
}

// newObject parses the constructors that the function library has.
func (p *parser) newObject() *expr {
	pos := p.take().pos
	class := p.word("a class")
	for p.accept(".") {
		class = p.word("a class")
	}
	if !p.sees("(") || !slices.Contains([]string{"BigDecimal", "MathContext", "Date"}, class.text) {
		unsupported(pos, "creating Java objects with new")
	}
	return &expr{kind: exprCall, pos: pos, text: "new " + class.text, args: p.arguments()}
}

func (p *parser) newRow() *expr {
	e := &expr{kind: exprNew, pos: p.take().pos}
	e.args = bracketed(p, "{", "}", func() []*expr {
		return separated(p, ",", func() *expr {
			field := p.columnName()
			if e.words = append(e.words, field.text); p.accept("=") {
				return p.expression()
			}
			return &expr{kind: exprName, pos: field.pos, text: field.text}
		})
	})
	return e
}

func number(t token) *expr {
	e := &expr{kind: exprLiteral, pos: t.pos}
	text := strings.ToLower(t.text)
	hex := strings.Contains(text, "x")
	var err error
	if !hex && strings.ContainsAny(text, ".efd") {
		var f float64
		f, err = strconv.ParseFloat(strings.TrimRight(text, "fd"), 64)
		if e.typ, e.value = event.DoubleType, event.Double(f); strings.HasSuffix(text, "f") {
			e.typ, e.value = event.FloatType, event.Float(float32(f))
		}
	} else {
		base := 10
		if hex {
			base = 0
		}
		var n int64
		n, err = strconv.ParseInt(strings.TrimSuffix(text, "l"), base, 64)
		if e.typ, e.value = event.IntType, event.Long(n); strings.HasSuffix(text, "l") || n > math.MaxInt32 || n < math.MinInt32 {
			e.typ = event.LongType
		}
	}
	if err != nil {
		fail(t.pos, "the number %s is malformed or too large", t.text)
	}
	return e
}

func (p *parser) dataType() *typeSyntax {
	t := &typeSyntax{name: p.word("a type")}
	for p.accept(".") {
		t.text += "." + p.word("a type").text
	}
	if p.sees("<") {
		t.params = bracketed(p, "<", ">", func() []*typeSyntax { return separated(p, ",", p.dataType) })
	}
	for p.accept("[", "]") || p.accept("[", "primitive", "]") {
		if t.dimensions++; t.dimensions > maxNesting {
			fail(t.pos, "an array may have at most %d dimensions", maxNesting)
		}
	}
	return t
}
