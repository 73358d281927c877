package epl

import "insitu/internal/base/ir"

func (p *parser) statement() *statementSyntax {
	s := &statementSyntax{annotations: p.annotations()}
	s.pos, s.text = p.pos(), normalise(p.tokens[p.at:])
	for p.sees("expression") {
		s.declarations = append(s.declarations, p.declaration())
	}
	if p.accept("context") {
		s.context = p.name("a context")
	}
	switch {
	case p.seesAny("select", "insert", "into"):
		s.body = p.query()
	case p.accept("create"):
		s.body = p.create()
	case p.accept("on"):
		s.body = p.on()
	case p.accept("update", "istream"):
		s.body = &updateSyntax{stream: p.storeReference(), assign: p.assignments(), where: p.optional("where")}
	case p.accept("module") || p.accept("uses") || p.accept("import", "static") || p.accept("import"):
		p.qualifiedName() // all files share one namespace, and a class that is unknown is refused where it is used
	case p.seesAny("inlined_class"):
		unsupported(s.pos, "an inlined Java class")
	default:
		p.expected("a statement", "select", "insert", "create", "context", "expression")
	}
	p.finish()
	s.written = p.since(s.pos).Text
	return s
}

func (p *parser) qualifiedName() {
	p.word("a name")
	for !p.accept(".", "*") && p.accept(".") {
		p.word("a name")
	}
}

func (p *parser) declaration() *declaration {
	start := p.at
	p.expect("expression")
	d := &declaration{name: p.name("a name")}
	if p.accept("alias", "for") {
		d.alias = true
	} else if !p.sees("{") {
		unsupported(d.pos, "a script")
	}
	d.body = bracketed(p, "{", "}", func() *expr {
		d.params, _ = p.lambdaParams()
		return p.expression()
	})
	d.source = normalise(p.tokens[start:p.at])
	return d
}

func (p *parser) create() any {
	if p.seesAny("map", "objectarray", "json", "avro") && p.ahead(1).key == "schema" {
		p.take() // how Esper represents events changes no row
	}
	switch pos := p.pos(); {
	case p.accept("schema"):
		return p.schema()
	case p.seesAny("variable", "constant", "const"):
		return p.variable()
	case p.accept("table"):
		table := &tableSyntax{name: p.name("a table name")}
		p.accept("as")
		table.columns = list(p, p.column)
		return table
	case p.accept("window"):
		return p.namedWindow()
	case p.accept("context"):
		return p.context()
	case p.sees("expression"):
		return p.declaration()
	case p.accept("index"):
		return p.index()
	case p.accept("variant", "schema"):
		return p.variant()
	case p.seesAny("unique", "dataflow", "inlined_class", "xml"):
		unsupported(pos, "create "+p.take().key+" "+p.peek().text)
	}
	p.expected("schema, variable, table, window, context, expression or index",
		"schema", "variable", "table", "window", "context", "expression", "index")
	return nil
}

func (p *parser) schema() *schemaSyntax {
	s := &schemaSyntax{name: p.name("a type name")}
	if p.accept("as"); !p.sees("(") {
		unsupported(p.pos(), "a schema without a list of fields in brackets")
	}
	for s.columns = list(p, p.column); ; {
		switch {
		case p.accept("inherits"):
			s.inherits = append(s.inherits, separated(p, ",", p.typeName)...)
		case p.accept("copyfrom"):
			s.copyFrom = append(s.copyFrom, separated(p, ",", p.typeName)...)
		case p.seesAny("starttimestamp", "endtimestamp"):
			unsupported(p.pos(), p.peek().key)
		default:
			return s
		}
	}
}

func (p *parser) variant() *variantSyntax {
	v := &variantSyntax{name: p.name("a type name")}
	p.accept("as")
	takesAny := false
	for more := true; more; more = p.accept(",") {
		if p.accept("*") {
			takesAny = true
		} else {
			v.members = append(v.members, p.typeName())
		}
	}
	if takesAny {
		v.members = nil
	}
	return v
}

func (p *parser) column() columnSyntax {
	c := columnSyntax{name: p.columnName()}
	if p.ahead(1).key == "(" {
		c.aggregate = p.call()
	} else {
		c.typ = p.dataType()
	}
	c.eventType = p.typeAnnotation()
	c.primaryKey = p.accept("primary", "key")
	return c
}

func (p *parser) variable() *variableSyntax {
	v := &variableSyntax{constant: p.accept("constant") || p.accept("const")}
	p.expect("variable")
	v.typ = p.dataType()
	v.name = p.name("a variable name")
	v.initial = p.optional("=")
	return v
}

func (p *parser) namedWindow() *windowSyntax {
	w := &windowSyntax{name: p.name("a window name")}
	w.windows = windowsSyntax{p.views(), p.retainUnion()}
	switch p.accept("as"); {
	case p.sees("("):
		w.columns = list(p, p.column)
	case p.accept("select"):
		w.items = p.selectItems()
		p.expect("from")
		fallthrough
	default:
		w.model = p.typeName()
	}
	if p.sees("insert") {
		unsupported(p.pos(), "filling a new window from another")
	}
	return w
}

func (p *parser) index() *indexSyntax {
	p.name("an index name")
	p.expect("on")
	return &indexSyntax{p.name("a table or a named window"), list(p, func() name {
		column := p.columnName()
		_ = p.accept("hash") || p.accept("btree")
		return column
	})}
}

func (p *parser) context() *contextSyntax {
	c := &contextSyntax{name: p.name("a context name")}
	if p.accept("as"); !p.sees("context") {
		c.levels = []*levelSyntax{p.contextLevel(c.name)}
		return c
	}
	c.levels = separated(p, ",", func() *levelSyntax {
		p.nest()
		p.expect("context")
		level := p.name("a context name")
		p.accept("as")
		return p.contextLevel(level)
	})
	return c
}

func (p *parser) contextLevel(named name) *levelSyntax {
	level := &levelSyntax{name: named, kind: ir.ContextTemporal}
	more := func() bool { return !p.sees(",", "context") && p.accept(",") }
	switch {
	case p.accept("partition"):
		p.accept("by")
		for level.kind = ir.ContextKeyed; level.partitions == nil || more(); {
			keys := []*expr{p.postfix()}
			for p.accept("and") || p.accept(",") {
				keys = append(keys, p.postfix())
			}
			p.expect("from")
			level.partitions = append(level.partitions, partitionSyntax{keys, p.filter(), p.alias("terminated", "initiated")})
		}
		for initiated := p.accept("initiated", "by") || p.accept("initiated"); initiated; initiated = more() {
			level.initiators = append(level.initiators, partitionSyntax{filter: p.filter(), alias: p.alias("terminated")})
		}
	case p.sees("group"):
		for level.kind = ir.ContextCategory; level.groups == nil || more(); {
			p.expect("group")
			p.accept("by")
			condition := p.expression()
			p.expect("as")
			level.groups = append(level.groups, selectItem{condition, p.word("a label")})
		}
		p.expect("from")
		level.from = p.filter()
		return level
	case p.accept("start"):
		if level.startNow = p.accept("@", "now"); !level.startNow {
			level.start = p.condition()
		}
		if p.accept("end") {
			level.end = p.condition()
		}
		return level
	case p.accept("initiated"):
		if p.accept("by"); p.accept("distinct") {
			level.distinct = bracketed(p, "(", ")", p.expressions)
		}
		level.overlapping, level.startNow = true, p.accept("@", "now", "and")
		level.start = p.condition()
	case p.accept("coalesce"):
		p.buckets(level)
		return level
	default:
		p.expected("partition, coalesce, group, start or initiated", "partition", "coalesce", "group", "start", "initiated")
	}
	if p.accept("terminated") {
		p.accept("by")
		level.end = p.condition()
	}
	return level
}

func (p *parser) buckets(level *levelSyntax) {
	p.accept("by")
	level.kind = ir.ContextKeyed
	level.partitions = separated(p, ",", func() partitionSyntax {
		hash := p.postfix()
		p.expect("from")
		return partitionSyntax{keys: []*expr{hash}, filter: p.filter()}
	})
	p.expect("granularity")
	level.hashed = &hashSyntax{granularity: p.primary(), preallocate: p.accept("preallocate")}
}

func (p *parser) condition() *conditionSyntax {
	c := &conditionSyntax{pos: p.pos()}
	switch {
	case p.accept("after"):
		c.period = p.unary()
	case p.sees("("):
		if c.cron = p.arguments(); c.cron == nil {
			p.expected("a crontab")
		}
	case p.sees("pattern"):
		c.pattern = p.bracketedPattern()
		c.inclusive = p.accept("@", "inclusive")
	default:
		c.pattern = &patternSyntax{kind: ir.PatternFilter, pos: c.pos, filter: p.filter(), tag: p.alias("terminated")}
		c.single, c.inclusive = true, true
	}
	return c
}
