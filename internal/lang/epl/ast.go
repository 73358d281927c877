package epl

import (
	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

type name struct {
	text string
	pos  diag.Pos
}

func (n name) given() bool { return n.text != "" }

// expr is an expression as written.
type expr struct {
	kind exprKind
	pos  diag.Pos
	text string
	args []*expr

	written diag.Excerpt

	negated  bool // in, range, like, regexp
	distinct bool // call
	dynamic  bool // name, member: followed by "?"
	value    event.Value
	typ      event.Type
	words    []string // lambda: parameters; period: units; new: field names
	query    *selectSyntax
	target   *typeSyntax
}

type exprKind uint8

const (
	exprLiteral exprKind = iota
	exprName
	exprMember // args[0].text
	exprIndex  // args[0][args[1]]
	exprCall   // text(args)
	exprMethod // args[0].text(args[1:])
	exprStar   // *, or args[0].*
	exprBinary // text is the operator
	exprLogic  // text is "and" or "or"
	exprNot
	exprNegate
	exprIn         // args[0] in (args[1:])
	exprRange      // args[0] between args[1] and args[2]; text holds the brackets, if any
	exprLike       // an optional args[2] is the escape
	exprRegexp     // args[0] regexp args[1]
	exprQuantified // args[0] text words[0] (args[1:])
	exprCase       // args: subject or nil, then pairs of when and then, then else or nil
	exprCast
	exprSubquery
	exprExists
	exprPeriod
	exprLambda
	exprArray
	exprNew
	exprNamed   // text: args[0]
	exprOrdered // args[0] text, which is "asc" or "desc"
	exprSpan    // crontab: args[0]:args[1]
	exprStep    // crontab: */args[0]
	exprList    // crontab: [args]
)

type typeSyntax struct {
	name
	params     []*typeSyntax
	dimensions int
}

type statementSyntax struct {
	pos          diag.Pos
	text         string
	written      string
	annotations  []annotation
	declarations []*declaration
	context      name
	body         any // a pointer to one of the types below that end in Syntax, or nil
}

type annotation struct {
	name
	args     []*expr
	argsText string // normalised
}

// declaration is a named expression.
type declaration struct {
	name
	params []string
	body   *expr
	source string // normalised
	alias  bool   // its names are resolved where it is used
}

type schemaSyntax struct {
	name
	columns            []columnSyntax
	inherits, copyFrom []name
}

// variantSyntax is a variant schema. With no members it takes any type.
type variantSyntax struct {
	name
	members []name
}

type columnSyntax struct {
	name
	typ        *typeSyntax
	aggregate  *expr // tables: instead of typ
	eventType  name  // tables: the @type of an aggregate of events
	primaryKey bool
}

type variableSyntax struct {
	name
	typ      *typeSyntax
	constant bool
	initial  *expr
}

type tableSyntax struct {
	name
	columns []columnSyntax
}

type windowSyntax struct {
	name
	windows windowsSyntax
	columns []columnSyntax
	model   name
	items   []selectItem
}

type indexSyntax struct {
	store   name
	columns []name
}

type contextSyntax struct {
	name
	levels []*levelSyntax
}

type levelSyntax struct {
	name
	kind        ir.ContextKind
	partitions  []partitionSyntax
	hashed      *hashSyntax
	initiators  []partitionSyntax // of a keyed context; they have no keys
	groups      []selectItem      // category
	from        *filterSyntax     // category
	start, end  *conditionSyntax
	startNow    bool
	overlapping bool
	distinct    []*expr
}

// hashSyntax makes a keyed level one of buckets. Each of its partitions has one key, which gives the hash.
type hashSyntax struct {
	granularity *expr
	preallocate bool
}

type partitionSyntax struct {
	keys   []*expr
	filter *filterSyntax
	alias  name
}

type conditionSyntax struct {
	pos       diag.Pos
	period    *expr
	cron      []*expr
	pattern   *patternSyntax
	single    bool // written as a filter, not as a pattern
	inclusive bool
}

type selectSyntax struct {
	pos       diag.Pos
	intoTable name
	insert    *insertSyntax
	streams   ir.RowStreams
	distinct  bool
	items     []selectItem
	from      []*streamSyntax
	recognize *recognizeSyntax
	where     *expr
	groupBy   []*expr
	sets      *setsSyntax // nil unless group by has rollup, cube or grouping sets; groupBy then has each key once
	having    *expr
	output    *outputSyntax
	orderBy   []*expr
	limit     *expr
	offset    *expr
}

type insertSyntax struct {
	name
	streams ir.RowStreams
	columns []name
}

type selectItem struct {
	expr  *expr
	alias name
}

type filterSyntax struct {
	name
	conditions []*expr
	contained  []containedSyntax // outermost first
	written    diag.Excerpt
}

// containedSyntax is [select items from events@type(eventType) as alias where condition].
type containedSyntax struct {
	items            []selectItem
	events, where    *expr
	eventType, alias name
}

type streamSyntax struct {
	pos            diag.Pos
	filter         *filterSyntax
	pattern        *patternSyntax
	windows        windowsSyntax
	alias          name
	unidirectional bool
	join           ir.JoinKind
	on             *expr
}

type windowsSyntax struct {
	views []annotation
	union bool
}

type outputSyntax struct {
	pos                      diag.Pos
	mode                     ir.OutputMode
	period, events, when     *expr
	cron                     []*expr
	afterPeriod, afterEvents *expr
	atEnd                    bool
	endWhen                  *expr
	then, endThen            []assignmentSyntax
	written                  diag.Excerpt
}

type assignmentSyntax struct{ target, value *expr }

// onSyntax is a triggered statement: it has a query, or branches.
type onSyntax struct {
	trigger     *streamSyntax // nil in a fire-and-forget query
	store       *streamSyntax
	where       *expr
	query       *selectSyntax
	andDelete   bool
	branches    []branchSyntax
	allBranches bool
	merge       bool
	// alwaysUnmatched is a merge that only inserts.
	alwaysUnmatched bool
}

// updateSyntax is update istream.
type updateSyntax struct {
	stream *streamSyntax
	assign []assignmentSyntax
	where  *expr
}

type branchSyntax struct {
	matched   bool
	contained []containedSyntax
	alias     name // of the contained events
	when      *expr
	actions   []actionSyntax
}

type actionSyntax struct {
	pos    diag.Pos
	kind   ir.ActionKind
	when   *expr
	insert *insertSyntax // with no name, into the merged store
	items  []selectItem
	assign []assignmentSyntax
	// positional items fill the target's columns in order.
	positional bool
}

type patternSyntax struct {
	kind      ir.PatternKind
	pos       diag.Pos
	children  []*patternSyntax
	tag       name
	filter    *filterSyntax
	function  string // observers and guards: namespace:name
	args      []*expr
	low, high *expr
	limits    []*expr
	written   diag.Excerpt
	disjoint  name // the annotation @SuppressOverlappingMatches, before a whole pattern
}

type recognizeSyntax struct {
	pos          diag.Pos
	partitionBy  []*expr
	measures     []selectItem
	allMatches   bool
	skip         ir.Skip
	regex        *regexSyntax
	interval     *expr
	orTerminated bool
	defines      []selectItem
}

type regexSyntax struct {
	variable  name
	parts     []*regexSyntax
	choice    bool
	min, max  *expr // a nil max is unbounded
	repeated  bool
	reluctant bool
}
