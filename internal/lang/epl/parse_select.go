package epl

import "insitu/internal/base/ir"

func (p *parser) query() *selectSyntax {
	q := p.selectClause()
	if !p.accept("from") {
		p.expected(`"from"`, "from")
	}
	q.from = p.fromClause()
	if p.sees("match_recognize") {
		q.recognize = p.recognize()
	}
	p.laterClauses(q)
	return q
}

func (p *parser) selectClause() *selectSyntax {
	q := &selectSyntax{pos: p.pos()}
	if p.accept("into", "table") {
		q.intoTable = p.name("a table")
	}
	if p.sees("insert") {
		q.insert = p.insertInto()
	}
	p.expect("select")
	q.streams = p.rowStreams()
	q.distinct = p.accept("distinct")
	q.items = p.selectItems()
	return q
}

func (p *parser) laterClauses(q *selectSyntax) {
	q.where = p.optional("where")
	if p.accept("group", "by") {
		p.groupBy(q)
	}
	q.having = p.optional("having")
	if p.sees("output") {
		q.output = p.output()
	}
	if p.accept("order", "by") {
		q.orderBy = separated(p, ",", p.ordered)
	}
	if q.limit = p.optional("limit"); q.limit != nil && p.accept(",") {
		q.offset, q.limit = q.limit, p.expression()
	} else if q.limit != nil {
		q.offset = p.optional("offset")
	}
	if p.sees("for") {
		unsupported(p.pos(), "the for clause (grouped or discrete delivery)")
	}
}

func (p *parser) rowStreams() ir.RowStreams {
	if p.ahead(1).key == "(" && p.ahead(2).key == ")" {
		return ir.InsertStream // the function istream()
	}
	switch {
	case p.accept("rstream"):
		return ir.RemoveStream
	case p.accept("irstream"):
		return ir.BothStreams
	}
	p.accept("istream")
	return ir.InsertStream
}

func (p *parser) insertInto() *insertSyntax {
	p.expect("insert")
	insert := &insertSyntax{streams: p.rowStreams()}
	p.expect("into")
	if insert.name = p.name("a stream, window or table"); p.sees("(") {
		insert.columns = list(p, p.columnName)
	}
	return insert
}

func (p *parser) selectItems() []selectItem {
	return separated(p, ",", func() selectItem {
		if pos := p.pos(); p.accept("*") {
			return selectItem{expr: &expr{kind: exprStar, pos: pos}}
		}
		item := selectItem{expr: p.expression()}
		p.accept("@", "eventbean") // events are always kept as events
		// Two names in a row are more likely a misspelt "from" than an alias.
		if !p.peek().isName() || !p.ahead(1).isName() {
			item.alias = p.alias()
		}
		return item
	})
}

func (p *parser) fromClause() []*streamSyntax {
	streams := []*streamSyntax{p.stream()}
	for {
		kind, joined := p.joinKind()
		if !joined && !p.accept(",") {
			return streams
		}
		stream := p.stream()
		if stream.join = kind; joined {
			stream.on = p.optional("on")
		}
		streams = append(streams, stream)
	}
}

func (p *parser) joinKind() (kind ir.JoinKind, ok bool) {
	switch {
	case p.accept("left"):
		kind = ir.LeftJoin
	case p.accept("right"):
		kind = ir.RightJoin
	case p.accept("full"):
		kind = ir.FullJoin
	case !p.accept("inner") && !p.sees("join"):
		return kind, false
	}
	if kind != ir.InnerJoin {
		p.accept("outer")
	}
	p.expect("join")
	return kind, true
}

func (p *parser) stream() *streamSyntax {
	s := &streamSyntax{pos: p.pos()}
	if p.ahead(1).key == "=" { // a tag, as in a pattern; Esper passes over it
		p.name("a tag")
		p.take()
	}
	switch {
	case p.sees("sql", ":") || p.sees("method", ":"):
		unsupported(s.pos, "reading from a database or a method")
	case p.sees("pattern"):
		s.pattern = p.bracketedPattern()
	default:
		s.filter = p.filter()
	}
	s.windows.views = p.views()
	if s.alias = p.alias("retain", "for"); s.alias.given() && p.peek().isName() && !p.seesAny("retain", "for") {
		p.at-- // a misspelt keyword, not an alias
		p.finish()
	}
	if s.filter != nil {
		s.filter.written = p.since(s.pos)
	}
	s.unidirectional = p.accept("unidirectional")
	s.windows.union = p.retainUnion()
	return s
}

func (p *parser) retainUnion() bool {
	p.accept("retain", "-", "intersection")
	return p.accept("retain", "-", "union")
}

func (p *parser) filter() *filterSyntax {
	f := &filterSyntax{name: p.typeName()}
	if p.sees("(") {
		f.conditions = list(p, p.expression)
	}
	f.contained = p.containedEvents()
	f.written = p.since(f.pos)
	return f
}

func (p *parser) containedEvents() (levels []containedSyntax) {
	outside := p.depth
	for p.sees("[") {
		p.nest()
		levels = append(levels, bracketed(p, "[", "]", p.containedLevel))
	}
	p.depth = outside
	return levels
}

func (p *parser) containedLevel() (level containedSyntax) {
	if p.accept("select") {
		level.items = p.selectItems()
		p.expect("from")
	}
	level.events = p.expression()
	level.eventType = p.typeAnnotation()
	level.alias = p.alias()
	level.where = p.optional("where")
	return level
}

// typeAnnotation parses an optional @type(Name).
func (p *parser) typeAnnotation() name {
	if !p.accept("@", "type") {
		return name{}
	}
	return bracketed(p, "(", ")", func() name {
		if t := p.peek(); t.kind == tokenString {
			return name{p.take().text, t.pos}
		}
		return p.typeName()
	})
}

// views parses `.win:time(...)` and `#time(...)`. A view's name keeps its namespace, if it has one.
func (p *parser) views() []annotation {
	var views []annotation
	for p.accept("#") || p.accept(".") {
		view := annotation{name: p.word("a data window")}
		if p.accept(":") {
			view.text += ":" + p.word("a data window").text
		}
		// Two words in a row begin the columns of a named window, not arguments.
		if p.sees("(") && !p.seesColumn() {
			view.args = p.arguments()
		}
		if views = append(views, view); len(views) > maxWindows {
			fail(view.pos, "a stream may have at most %d data windows", maxWindows)
		}
	}
	return views
}

var outputModes = map[string]ir.OutputMode{
	"all": ir.OutputAll, "first": ir.OutputFirst, "last": ir.OutputLast, "snapshot": ir.OutputSnapshot,
}

func (p *parser) output() *outputSyntax {
	o := &outputSyntax{pos: p.take().pos}
	if p.accept("after") {
		o.afterPeriod, o.afterEvents = p.rate()
	}
	mode, named := outputModes[p.peek().key]
	if o.mode = mode; named {
		p.take()
	}
	switch {
	case p.accept("every"):
		o.period, o.events = p.rate()
	case p.accept("at"):
		o.cron = p.arguments()
	case p.sees("when", "terminated"):
	case p.accept("when"):
		o.when = p.outputCondition()
		o.then = p.thenSet()
	case named || o.afterPeriod == nil && o.afterEvents == nil:
		p.expected(`"every", "at" or "when"`, "every", "snapshot", "first", "last")
	}
	if o.atEnd = p.accept("when", "terminated") || p.accept("and", "when", "terminated"); o.atEnd {
		o.endWhen = p.optional("and")
		o.endThen = p.thenSet()
	}
	o.written = p.since(o.pos)
	return o
}

// outputCondition parses an expression that may be followed by `and when terminated`.
func (p *parser) outputCondition() *expr {
	for i := 0; p.ahead(i).kind != tokenEnd; i++ {
		if p.ahead(i).key == "and" && p.ahead(i+1).key == "when" {
			and := &p.tokens[p.at+i]
			and.key, and.kind = "", tokenSymbol
			defer func() { and.key, and.kind = "and", tokenWord }()
			break
		}
	}
	return p.expression()
}

func (p *parser) rate() (period, events *expr) {
	amount := p.unary()
	if amount.kind == exprPeriod {
		return amount, nil
	}
	if !p.accept("events") {
		p.expected(`a unit of time or "events"`, "events", "seconds", "minutes")
	}
	return nil, amount
}

func (p *parser) thenSet() []assignmentSyntax {
	if p.accept("then") {
		return p.assignments()
	}
	return nil
}

func (p *parser) assignments() []assignmentSyntax {
	p.expect("set")
	return separated(p, ",", func() assignmentSyntax {
		target := p.postfix()
		p.expect("=")
		return assignmentSyntax{target, p.expression()}
	})
}

func (p *parser) seesColumn() bool {
	first, second := p.ahead(1), p.ahead(2)
	return first.isName() && second.isName() && !isUnit(second) && second.key != "asc" && second.key != "desc"
}
