package epl

import (
	"maps"
	"slices"
	"strings"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/lang/builtin"
)

// scope says what the names in an expression mean. It is passed by value, so that a copy can be refined.
type scope struct {
	*checker
	place   string // where the expression stands, for messages
	streams []streamName
	outer   *scope              // of the query around a subquery
	tags    map[string]*ir.Expr // of a pattern
	bound   map[string]binder   // parameters, which hide all else
	aliases map[string]binder   // of columns
	// query collects aggregates. It is nil where they are not allowed.
	query *ir.Select
	sets  *groupingSets // of that query
	// levels counts the context levels whose properties are known.
	levels int
	// recognize is set inside match_recognize, and measuring inside its measures.
	recognize *ir.Recognize
	measuring bool
	// isInWindow is set in the condition of a window, whose aggregates lose the events that leave it.
	isInWindow bool
}

// A binder gives a name's meaning in the scope that uses it.
type binder func(user scope, pos diag.Pos) *ir.Expr

type streamName struct {
	name   string
	column string // its name in the * of a join
	schema *event.Schema
	stream *ir.Stream // nil where prev and prior make no sense
	// shy streams answer to their name, but lend a bare field only if no other stream has it.
	shy bool
}

func (c *checker) scope(place string) scope {
	return scope{checker: c, place: place, levels: len(c.statement.Context)}
}

// in returns the scope for another clause, in which aggregates are not allowed.
func (s scope) in(place string) scope {
	s.place, s.query = place, nil
	return s
}

// over returns a scope in which the one stream is stream 0 of its own frame.
func (s scope) over(stream streamName, place string) scope {
	s.streams, s.outer = []streamName{stream}, nil
	return s.in(place)
}

func (s scope) with(n string, b binder) scope {
	bound := map[string]binder{}
	maps.Copy(bound, s.bound)
	bound[n] = b
	s.bound = bound
	return s
}

func (s scope) bind(n string, e *ir.Expr) scope {
	return s.with(n, func(scope, diag.Pos) *ir.Expr { return e })
}

func (s scope) streamRef(index, level int) *ir.Expr {
	ref := ir.StreamRef(index, s.streams[index].schema)
	ref.Level = level
	return ref
}

// lookup resolves a bare name, or returns nil. A name before a dot is first tried as a stream.
func (s scope) lookup(n name, qualifier bool) *ir.Expr {
	if b := s.bound[n.text]; b != nil {
		return b(s, n.pos)
	}
	if b := s.aliases[n.text]; b != nil && (!qualifier || !s.known(n.text)) {
		return b(s, n.pos)
	}
	for level, frame := 0, &s; frame != nil; level, frame = level+1, frame.outer {
		named := frame.tags[n.text]
		if i := slices.IndexFunc(frame.streams, func(stream streamName) bool { return stream.name == n.text }); i >= 0 {
			named = frame.streamRef(i, level)
		}
		if named != nil && qualifier {
			return named
		}
		if field := frame.bareField(n, level); field != nil {
			return field
		}
		if named != nil {
			return named
		}
	}
	return s.global(n)
}

func (s scope) bareField(n name, level int) *ir.Expr {
	found := -1
	for i, stream := range s.streams {
		if _, has := stream.schema.Slot(n.text); !has && n.text[0] != '@' {
			continue
		}
		if found >= 0 && !stream.shy && !s.streams[found].shy {
			fail(n.pos, "%q is ambiguous: write %s.%s or %s.%s", n.text, s.streams[found].name, n.text, stream.name, n.text)
		}
		if found < 0 || !stream.shy {
			found = i
		}
	}
	if found < 0 {
		return nil
	}
	return s.field(s.streamRef(found, level), n)
}

func (s scope) global(n name) *ir.Expr {
	if v := s.variables[n.text]; v != nil {
		if s.uses[v.text] = true; v.constant != nil {
			return v.constant
		}
		s.requireContext(v.shared.Context, n)
		return &ir.Expr{Op: ir.OpVariable, Type: v.shared.Type, Variable: v.shared}
	}
	if d := s.declaration(n.text); d != nil {
		return s.expand(d, &expr{pos: n.pos})
	}
	if table := s.stores[n.text]; table != nil && table.IsTable() {
		if s.store(n); table.Key == nil {
			return &ir.Expr{Op: ir.OpTableRow, Type: event.RowOf(table.Schema), Store: table}
		}
		return &ir.Expr{Op: ir.OpTableRows, Type: event.ArrayOf(event.RowOf(table.Schema)), Store: table}
	}
	if window := s.stores[n.text]; window != nil {
		return &ir.Expr{Op: ir.OpTableRows, Type: event.ArrayOf(event.RowOf(window.Schema)), Store: s.store(n)}
	}
	if strings.EqualFold(n.text, "current_timestamp") {
		return ir.New(ir.OpNow, event.LongType)
	}
	return s.contextTag(n)
}

func (s scope) name(e *expr, qualifier bool) *ir.Expr {
	n := name{e.text, e.pos}
	if found := s.lookup(n, qualifier); found != nil {
		return found
	}
	if len(s.streams) == 1 && (e.dynamic || s.takesAnyField(s.streams[0].schema)) {
		return s.guessField(s.streamRef(0, 0), n)
	}
	if s.broken[e.text] {
		panic(errFollowOn)
	}
	candidates := slices.Concat(keysOf(s.variables), keysOf(s.bound), keysOf(s.aliases), keysOf(s.declared), keysOf(s.expressions))
	for frame := &s; frame != nil; frame = frame.outer {
		candidates = append(candidates, keysOf(frame.tags)...)
		for _, stream := range frame.streams {
			candidates = append(append(candidates, stream.name), stream.schema.FieldNames()...)
		}
	}
	hint := diag.Suggest(e.text, candidates)
	switch {
	case qualifier && s.tags != nil && !s.measuring && hint == "":
		fail(e.pos, "%q is neither a field nor the tag of an earlier step", e.text)
	case len(s.streams) == 1 && s.streams[0].schema.Name != "" && !qualifier:
		fail(e.pos, "%s has no field %q%s", s.streams[0].schema.Name, e.text, hint)
	}
	fail(e.pos, "no field, stream or variable in %s is named %q%s", s.place, e.text, hint)
	return nil
}

// field reads a declared field, or @time or @site, of an event.
func (s scope) field(row *ir.Expr, n name) *ir.Expr {
	schema := row.Type.Schema
	if _, declared := schema.Slot(n.text); !declared && n.text == "@time" {
		return ir.New(ir.OpTime, event.LongType, row)
	} else if !declared && n.text == "@site" {
		return ir.New(ir.OpSite, event.StringType, row)
	}
	field := ir.FieldOf(row, slotOf(schema, n))
	s.uses[schema.Name+"."+n.text+" "+field.Type.String()] = true
	return field
}

// receiver checks what stands before a dot or a bracket.
func (s scope) receiver(e *expr) *ir.Expr {
	if e.kind == exprName {
		return s.name(e, true)
	}
	return s.check(e)
}

// className returns e as a dotted name such as java.lang.Math, if it means nothing else.
func (s scope) className(e *expr) (string, bool) {
	switch e.kind {
	case exprName:
		class := e.text == "java" || e.text[0] >= 'A' && e.text[0] <= 'Z'
		return e.text, class && !s.broken[e.text] && !s.known(e.text)
	case exprMember:
		prefix, ok := s.className(e.args[0])
		return prefix + "." + e.text, ok && strings.HasPrefix(prefix, "java") && prefix == strings.ToLower(prefix)
	}
	return "", false
}

// known reports whether lookup would find the name, without lowering anything.
func (s scope) known(n string) bool {
	for frame := &s; frame != nil; frame = frame.outer {
		if frame.tags[n] != nil || slices.ContainsFunc(frame.streams, func(stream streamName) bool {
			_, has := stream.schema.Slot(n)
			return has || stream.name == n
		}) {
			return true
		}
	}
	return s.bound[n] != nil || s.variables[n] != nil || s.stores[n] != nil || s.declaration(n) != nil || s.contextTag(name{text: n}) != nil
}

func (s scope) member(e *expr) *ir.Expr {
	n := name{e.text, e.pos}
	if property := s.contextProperty(e); property != nil {
		return property
	}
	if class, ok := s.className(e.args[0]); ok {
		if value, t, ok := builtin.Constant(class + "." + e.text); ok {
			return ir.Const(t, value)
		}
	}
	of := s.receiver(e.args[0])
	switch of.Type.Kind {
	case event.KindRow:
		if _, declared := of.Type.Schema.Slot(e.text); !declared && (e.dynamic || e.args[0].dynamic || s.takesAnyField(of.Type.Schema) && e.text[0] != '@') {
			return s.guessField(of, n)
		}
		return s.field(of, n)
	case event.KindMap:
		return ir.Call(lookupFunc, *of.Type.Elem, of, stringConst(e.text))
	case event.KindAny:
		return dynamicField(of, e.text)
	case event.KindArray:
		fail(e.pos, "%s is an array: pick an element, as in %s[0].%s", e.args[0], e.args[0], e.text)
	}
	fail(e.pos, "%s is %s, which has no field %q", e.args[0], article(of.Type), e.text)
	return nil
}

func (s scope) index(e *expr) *ir.Expr {
	var of *ir.Expr
	if tag := s.tags[e.args[0].text]; e.args[0].kind == exprName && tag != nil && tag.Type.Kind == event.KindArray {
		of = tag // in its own definition a variable is the candidate, unless it is indexed
	} else {
		of = s.receiver(e.args[0])
	}
	if of.Op == ir.OpTableRows && of.Store.IsTable() {
		return s.tableRow(of.Store, e)
	}
	if len(e.args) != 2 {
		fail(e.pos, "an array takes one index")
	}
	switch of.Type.Kind {
	case event.KindArray:
		return ir.Call(elementFunc, *of.Type.Elem, of, s.typed(e.args[1], event.LongType, "an index"))
	case event.KindAny:
		return ir.Call(elementFunc, event.AnyType, of, s.typed(e.args[1], event.LongType, "an index"))
	}
	fail(e.pos, "%s is %s, not an array", e.args[0], article(of.Type))
	return nil
}

func (s scope) tableRow(table *ir.Store, e *expr) *ir.Expr {
	if len(e.args)-1 != len(table.Key) {
		fail(e.pos, "%s has %d key columns, but %d keys are given", table.Name, len(table.Key), len(e.args)-1)
	}
	row := &ir.Expr{Op: ir.OpTableRow, Type: event.RowOf(table.Schema), Store: table}
	for i, slot := range table.Key {
		column := table.Schema.Fields[slot]
		row.Args = append(row.Args, s.typed(e.args[i+1], column.Type, "the key "+column.Name))
	}
	return row
}

func (s scope) declaration(n string) *declaration {
	if d := s.declared[n]; d != nil {
		return d
	}
	return s.expressions[n]
}

// expand writes out a declared expression. Its arguments are lowered where its body uses them.
func (s scope) expand(d *declaration, use *expr) *ir.Expr {
	if len(use.args) != len(d.params) {
		fail(use.pos, "%s takes %d arguments, but is given %d", d.text, len(d.params), len(use.args))
	}
	s.uses[d.source] = true
	body := s
	if !d.alias {
		body.tags, body.bound, body.aliases, body.streams = nil, nil, nil, nil
		for _, stream := range s.streams {
			body.streams = append(body.streams, streamName{schema: &event.Schema{}, stream: stream.stream})
		}
	}
	for i, param := range d.params {
		body = body.with(param, func(user scope, pos diag.Pos) *ir.Expr {
			arg := s.argument(use.args[i])
			if user.outer == s.outer {
				return arg
			}
			return fromSubquery(arg, user, pos)
		})
	}
	return body.check(d.body)
}

// fromSubquery adapts an expression of the outer query for use inside a subquery.
func fromSubquery(e *ir.Expr, user scope, pos diag.Pos) *ir.Expr {
	if e.HasOp(ir.OpAggregate, ir.OpWith, ir.OpPrevAll, ir.OpSubquery, ir.OpExists) || user.outer == nil && e.HasOp(ir.OpStream) {
		unsupported(pos, "using this parameter in "+user.place)
	}
	return e.Replace(func(part *ir.Expr) *ir.Expr {
		if part.Op != ir.OpStream {
			return nil
		}
		shifted := *part
		shifted.Level++
		return &shifted
	})
}
