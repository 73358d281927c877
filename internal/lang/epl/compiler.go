// Package epl is the front end for Esper's Event Processing Language. It
// parses each statement, checks it against those before it, and lowers it.
package epl

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// Compiler adds the statements of any number of files to one program.
type Compiler struct {
	program  *ir.Program
	plugins  ir.Plugins
	problems diag.List

	types       map[string]*event.Schema
	adopted     map[*event.Schema]bool
	stores      map[string]*ir.Store
	variables   map[string]*variable
	contexts    map[string]*contextDef
	expressions map[string]*declaration
	names       map[string]*ir.Statement
	variants    map[*event.Schema]*variant
	// broken holds what faulty statements would have declared. Uses of it are not reported again.
	broken map[string]bool
	// foreign holds the unknown annotations that have been named in a warning.
	foreign map[string]bool
	// unread are publications that stand unless some statement reads the schema.
	unread []publication
	// guesses are the dynamic properties that their event types lack. A later subtype may yet declare them.
	guesses []guess
}

type publication struct {
	schema    *event.Schema
	published *bool
}

// NewCompiler returns a compiler that fills program. plugins may be nil.
func NewCompiler(program *ir.Program, plugins *ir.Plugins) *Compiler {
	c := &Compiler{
		program: program, types: map[string]*event.Schema{}, stores: map[string]*ir.Store{},
		variables: map[string]*variable{}, contexts: map[string]*contextDef{}, expressions: map[string]*declaration{},
		names: map[string]*ir.Statement{}, broken: map[string]bool{},
		adopted: map[*event.Schema]bool{}, foreign: map[string]bool{}, variants: map[*event.Schema]*variant{},
	}
	if plugins != nil {
		c.plugins = *plugins
	}
	program.CompileQuery = c.compileQuery
	return c
}

// errFollowOn stands for a problem that an earlier one has caused.
var errFollowOn = &diag.Error{}

// Add compiles a file. Its problems are kept for Finish.
func (c *Compiler) Add(source *diag.Source) {
	input := lexer{source: source}
	c.adoptTypes()
	for more := true; more && len(c.problems) < diag.MaxErrors; {
		var tokens []token
		if tokens, more = input.statement(); len(tokens) == 1 {
			continue
		}
		problem := attempt(func() { c.newChecker().add(newParser(tokens).statement()) })
		if problem == nil {
			continue
		}
		c.markBroken(tokens)
		if problem != errFollowOn {
			c.problems = append(c.problems, problem)
		}
	}
}

// adoptTypes makes known the event types that other languages have added to the program.
func (c *Compiler) adoptTypes() {
	for _, schema := range c.program.Schemas {
		if name := schema.Name; name != "" && c.types[name] == nil && c.stores[name] == nil && !c.broken[name] {
			c.types[name], c.adopted[schema] = schema, true
		}
	}
}

func (c *Compiler) markBroken(tokens []token) {
	creates := slices.ContainsFunc(tokens, func(t token) bool { return t.key == "create" })
	for i, t := range tokens[:max(len(tokens)-2, 0)] {
		switch {
		case t.key == "into" && c.stores[tokens[i+1].text] == nil, creates && slices.Contains([]string{"schema", "table", "window", "context", "expression"}, t.key):
			c.broken[tokens[i+1].text] = true
		case creates && t.key == "variable":
			c.broken[tokens[i+2].text] = true
		}
	}
}

// Finish completes the program, or returns why it is unfit to use.
func (c *Compiler) Finish() diag.List {
	read := map[*event.Schema]bool{}
	for _, s := range c.program.Statements {
		s.Walk(ir.Visitor{Filter: func(f *ir.Filter) {
			for _, schema := range f.Schema.Family() {
				read[schema] = true
			}
		}})
	}
	for _, p := range c.unread {
		*p.published = !read[p.schema]
	}
	c.keepGuessed()
	return c.problems
}

func (c *Compiler) compileQuery(source *diag.Source) (*ir.Statement, error) {
	check := c.newChecker()
	check.transient = true
	problem := attempt(func() {
		input := lexer{source: source}
		tokens, _ := input.statement()
		if extra := input.next(); extra.kind != tokenEnd {
			fail(extra.pos, "give one query at a time")
		}
		check.statement.Name, check.statement.Pos = "query", tokens[0].pos
		check.fireAndForget(newParser(tokens).fireAndForget())
	})
	if problem != nil {
		return nil, diag.List{problem}
	}
	return check.statement, nil
}

// checker holds what is known while one statement is lowered.
type checker struct {
	*Compiler
	statement *ir.Statement
	transient bool // a fire-and-forget query, which must leave the program alone

	declared map[string]*declaration
	context  *contextDef
	uses     map[string]bool // declarations and fields, for the statement's identity
	nodes    int
	depth    int
	locals   int

	mainPattern    *patternSyntax // of a select that reads nothing else
	insideSubquery bool
	reclaimHint    reclaimHint
}

func (c *Compiler) newChecker() *checker {
	return &checker{Compiler: c, statement: &ir.Statement{}, declared: map[string]*declaration{}, uses: map[string]bool{}}
}

// unknown fails at a name that nothing has declared.
func (c *checker) unknown(n name, what string, candidates []string) {
	if c.broken[n.text] {
		panic(errFollowOn)
	}
	fail(n.pos, "no %s is named %q%s", what, n.text, diag.Suggest(n.text, candidates))
}

func keysOf[T any](m map[string]T) []string { return slices.Collect(maps.Keys(m)) }

func (c *checker) newSchema(name string) *event.Schema {
	if c.transient {
		return &event.Schema{}
	}
	return c.program.NewSchema(name)
}

func (c *checker) add(syntax *statementSyntax) {
	s := c.statement
	s.Pos = syntax.pos
	s.Written = syntax.written
	named := c.annotate(syntax.annotations)
	s.Hints = placementHints(syntax.annotations)
	for _, d := range syntax.declarations {
		c.declared[d.text] = d
	}
	if syntax.context.given() {
		c.enterContext(syntax.context)
	}
	switch body := syntax.body.(type) {
	case *selectSyntax:
		c.selectStatement(body)
	case *onSyntax:
		c.onStatement(body)
	case *updateSyntax:
		c.updateStatement(body)
	default:
		if _, isContext := body.(*contextSyntax); isContext && syntax.context.given() {
			fail(syntax.context.pos, "a context cannot be declared in another; nest them, as in create context C context A ..., context B ...")
		}
		if c.declare(syntax); s.Streams == nil {
			if s.Hints.Pos.Source != nil {
				fail(s.Hints.Pos, "a declaration does not run anywhere, so it cannot be placed; put this annotation before a statement that uses it")
			}
			return
		}
	}
	c.openBucketsOnDemand()
	s.Text = named.text + " " + syntax.text + c.used()
	c.placeAtHome(syntax.annotations)
	c.register(named)
}

// used lists the declarations and fields that the statement has used so far.
func (c *checker) used() string { return strings.Join(slices.Sorted(maps.Keys(c.uses)), "\n") }

// register names the statement, decides whether it is published, and adds it to the program.
func (c *checker) register(named name) {
	s := c.statement
	if s.Rank = len(c.program.Statements); s.Rank == ir.MaxStatements {
		fail(s.Pos, "a rule set may have at most %d statements", ir.MaxStatements)
	}
	s.Type = fmt.Sprintf("Statement%d", s.Rank+1)
	switch q := s.Select; {
	case named.given():
		if namesake := c.names[named.text]; namesake != nil && namesake.Published {
			c.warn(named.pos, "another statement is already named %q, so the detections of both have that type", named.text)
		}
		s.Type, s.Published = named.text, true
	case q == nil || q.IntoTable != nil || s.Streams[0].Store != nil && s.Streams[0].Store.Owner == s:
	case q.Into == nil:
		s.Published = true
	case q.Into.Store == nil:
		s.Type = streamOf(q.Project.Schema).Name
		c.unread = append(c.unread, publication{q.Project.Schema, &s.Published})
	}
	for _, branch := range s.Branches {
		for _, action := range branch.Actions {
			if action.Kind == ir.ActionInsert && action.Into.Store == nil {
				c.unread = append(c.unread, publication{action.Project.Schema, &action.Published})
			}
		}
	}
	s.Name = s.Type
	if namesake := c.names[s.Name]; namesake != nil {
		renamed := s
		if named.given() && !namesake.Published {
			renamed, c.names[s.Name] = namesake, s
		}
		renamed.Name = fmt.Sprintf("%s#%d", s.Type, renamed.Rank+1)
	} else {
		c.names[s.Name] = s
	}
	c.program.Statements = append(c.program.Statements, s)
}
