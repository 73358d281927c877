package eep

import (
	"fmt"
	"slices"
	"strings"
)

type nodeKind uint8

const (
	nodeLiteral nodeKind = iota
	nodeName
	nodeArray
	nodeCall
	nodeIf // condition, result, ..., otherwise
	nodeNot
	nodeChain // args, with an operator of one level between each two
)

type node struct {
	kind      nodeKind
	token     token
	start     int // where the node's text begins
	from, to  int // the same with any brackets around its operands, and where it ends
	args      []*node
	operators []token
}

// levels lists the operators, loosest first. As in Proton, a*b/c is a*(b/c),
// which keeps the product of two integers from saturating.
var levels = [][]string{{"or"}, {"xor"}, {"and"}, {"=", "!=", "<", "<=", ">", ">="}, {"++"}, {"+"}, {"-"}, {"*"}, {"/"}}

// parser stops at the first error, after which every token is the end.
type parser struct {
	text  string
	next  token
	end   int // of the last token taken
	depth int
	err   error
}

func parse(text string) (*node, error) {
	if len(text) > maxBytes {
		return nil, errorAt(0, "the expression is longer than %d MiB", maxBytes>>20)
	}
	p := &parser{text: text}
	p.take()
	tree := p.expression()
	if p.next.kind != tokenEnd {
		p.expected("an operator or the end")
	}
	return tree, p.err
}

func (p *parser) fail(err error) {
	if p.err == nil {
		p.err, p.next = err, token{offset: len(p.text)}
	}
}

func (p *parser) expected(what string) {
	found := "the end"
	if p.next.kind != tokenEnd {
		found = quoted(p.next.text)
	}
	p.fail(errorAt(p.next.offset, "expected %s, found %s", what, found))
}

func (p *parser) take() token {
	taken := p.next
	p.end = taken.offset + len(taken.text)
	var err error
	if p.next, err = scan(p.text, p.end); err != nil {
		p.fail(err)
	}
	return taken
}

// written notes the extent of a node that has just been parsed, unless it has one from inside its brackets.
func (p *parser) written(from int, n *node) *node {
	if n.to == 0 {
		n.from = from
		n.to = p.end
	}
	return n
}

func (p *parser) accept(symbol string) bool {
	if p.next.symbol != symbol {
		return false
	}
	p.take()
	return true
}

func (p *parser) require(symbol string) {
	if !p.accept(symbol) {
		p.expected(fmt.Sprintf("%q", symbol))
	}
}

func (p *parser) descend() {
	if p.depth++; p.depth > maxDepth {
		p.fail(errorAt(p.next.offset, "the expression is nested more than %d deep", maxDepth))
	}
}

func (p *parser) expression() *node {
	p.descend()
	defer func() { p.depth-- }()
	if not := p.next; p.accept("not") {
		return p.written(not.offset, &node{kind: nodeNot, token: not, start: not.offset, args: []*node{p.chain(0)}})
	}
	return p.chain(0)
}

func (p *parser) chain(level int) *node {
	from := p.next.offset
	if level == len(levels) {
		return p.written(from, p.infixCalls())
	}
	first := p.chain(level + 1)
	if !slices.Contains(levels[level], p.next.symbol) {
		return first
	}
	chain := &node{kind: nodeChain, token: p.next, start: first.start, args: []*node{first}}
	for slices.Contains(levels[level], p.next.symbol) {
		chain.operators = append(chain.operators, p.take())
		chain.args = append(chain.args, p.chain(level+1))
	}
	return p.written(from, chain)
}

// infixCalls reads 7 Mod 3.
func (p *parser) infixCalls() *node {
	defer func(depth int) { p.depth = depth }(p.depth)
	left := p.operand()
	for p.next.kind == tokenName && functionNamed(p.next.text) != nil {
		p.descend()
		name := p.take()
		left = &node{kind: nodeCall, token: name, start: left.start, args: []*node{left, p.operand()}}
	}
	return left
}

func (p *parser) operand() *node {
	n := &node{token: p.next, start: p.next.offset}
	switch symbol := p.next.symbol; {
	case p.next.kind == tokenName:
		p.take()
		if n.kind = nodeName; p.accept("(") {
			n.kind, n.args = nodeCall, p.list(")")
		}
	case p.next.kind >= tokenNumber, symbol == "true", symbol == "false", symbol == "null":
		p.take()
	case p.accept("-"):
		if p.next.kind != tokenNumber {
			p.fail(errorAt(n.start, "a minus sign can only start a number; write 0 - x for -x"))
		}
		n.token = p.take()
		n.token.text = "-" + n.token.text
	case p.accept("("):
		inner := p.expression()
		p.require(")")
		return inner
	case p.accept("{"):
		n.kind, n.args = nodeArray, p.list("}")
	case p.accept("if"):
		n.kind, n.args = nodeIf, p.branches()
	case symbol == "not":
		p.fail(errorAt(n.start, "%[1]s can only start an expression; put it in brackets, as in a and (%[1]s b)", strings.ToLower(p.next.text)))
	default:
		p.expected("a value")
	}
	return n
}

func (p *parser) list(closer string) []*node {
	if p.accept(closer) {
		return nil
	}
	items := []*node{p.expression()}
	for p.accept(",") {
		items = append(items, p.expression())
	}
	if !p.accept(closer) {
		p.expected(fmt.Sprintf(`"," or %q`, closer))
	}
	return items
}

func (p *parser) branches() (parts []*node) {
	for more := true; more; more = p.accept("elseif") {
		parts = append(parts, p.expression())
		p.require("then")
		parts = append(parts, p.expression())
	}
	p.require("else")
	parts = append(parts, p.expression())
	p.require("endif")
	return parts
}

// maxQuotedRunes keeps a long value from flooding a message.
const maxQuotedRunes = 80

func quoted(s string) string { return fmt.Sprintf("%.*q", maxQuotedRunes, s) }
