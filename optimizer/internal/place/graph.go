package place

import (
	"slices"
	"time"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/base/site/part"
	"insitu/optimizer/internal/cost"
	"insitu/schemas/plan"
)

// A graph is the fragments and channels while the plan is being made.
type graph struct {
	nodes     []*node
	byAddress map[address]*node
	roots     []*node                   // where input events first meet a rule
	origins   map[*event.Schema][]*node // where each type can arise
	// firstStage is the lowest stage of a unit that runs at one site.
	firstStage int
	wings      wings
	// resumptions are the marks beyond which fragments publish. The first is the cutover.
	resumptions []int64
}

func newGraph(sites int) graph {
	return graph{
		byAddress:   map[address]*node{},
		origins:     map[*event.Schema][]*node{},
		firstStage:  1,
		wings:       newWings(sites),
		resumptions: []int64{plan.AtCutover},
	}
}

// An address tells one fragment from the others. Units with the same address share a fragment.
type address struct {
	kind    plan.Kind
	site    string
	stage   int
	serves  string
	shards  int // if they are not the plan's
	wing    int
	resumed int       // a place in graph.resumptions
	beside  plan.Kind // of the fragment that a relay works for
	hub     string    // the coordinator of the copies that it runs or joins, or the site of its directory
	homed   bool      // it is a directory, a dispatcher or a home
	group   int       // tells apart the fragments that share one job
}

// A node is a fragment.
type node struct {
	address
	units      []*ir.Unit
	born       map[*event.Schema]float64 // the types that can arise in it, with their rates
	feeds      []*edge                   // the channels into it
	edges      map[*node]*edge           // the same, by where they start
	own        []int                     // the sites that it depends on, if its wing does not tell
	like       *node                     // if it has as many shards as that
	directory  *node                     // of a home
	delay      delay
	mark       time.Duration // the interval for the channels into it; zero if no rule minds
	reads      []float64     // by its units: the events that pass their filters
	writesAfar bool          // it has a lane to another site
	needs      float64       // as in cost.Lane
}

// An edge is a channel.
type edge struct {
	from     *node
	types    []*event.Schema
	readers  []*ir.Unit
	rate     float64       // of the events behind it, by which it is weighed against others
	flow     cost.Flow     // what it carries
	longBeat bool          // as plan.Marks has it
	mark     time.Duration // its own interval, which only a channel for detections has
}

// node returns the node at an address, and adds it if it is new.
func (g *graph) node(at address) *node {
	n := g.byAddress[at]
	if n == nil {
		n = &node{address: at, born: map[*event.Schema]float64{}, edges: map[*node]*edge{}}
		g.byAddress[at] = n
		g.nodes = append(g.nodes, n)
	}
	return n
}

// feed returns the one edge from a supplier into n, and adds it if it is new.
func (n *node) feed(supplier *node) *edge {
	if n.edges[supplier] == nil {
		n.edges[supplier] = &edge{from: supplier}
		n.feeds = append(n.feeds, n.edges[supplier])
	}
	return n.edges[supplier]
}

// isRemote reports whether an edge into n crosses the WAN.
func (n *node) isRemote(e *edge) bool { return part.Site(e.from.site) != part.Site(n.site) }

// arising returns those of some types that can arise in n.
func (n *node) arising(types []*event.Schema) (own []*event.Schema) {
	for _, schema := range types {
		_, arises := n.born[schema]
		if arises {
			own = append(own, schema)
		}
	}
	return own
}

// arises notes that so many more events of a type arise in a node each second.
func (g *graph) arises(n *node, schema *event.Schema, rate float64) {
	_, known := n.born[schema]
	if !known {
		g.origins[schema] = append(g.origins[schema], n)
	}
	n.born[schema] += rate
}

// suppliers returns the nodes in which a unit's inputs can arise.
func (g *graph) suppliers(unit *ir.Unit) (nodes []*node) {
	listed := map[*node]bool{}
	for _, schema := range unit.Inputs {
		for _, origin := range g.origins[schema] {
			if !listed[origin] {
				listed[origin] = true
				nodes = append(nodes, origin)
			}
		}
	}
	return nodes
}

// allSources reports whether all events of some nodes can be replayed from the sites' logs.
func allSources(nodes []*node) bool {
	return !slices.ContainsFunc(nodes, func(n *node) bool { return n.kind != plan.Source })
}

// rate returns how many events of a node pass a unit's filters each second.
func (pl *placer) rate(n *node, unit *ir.Unit) (total float64) {
	for _, schema := range unit.Inputs {
		total += n.born[schema] * pl.selectivity(unit, schema)
	}
	return total
}

func (pl *placer) selectivity(unit *ir.Unit, schema *event.Schema) float64 {
	key := cost.UnitType{Unit: unit, Schema: schema}
	_, known := pl.passes[key]
	if !known {
		pl.passes[key] = pl.Model.Selectivity(unit, schema)
	}
	return pl.passes[key]
}

// host puts a unit in a node, to read the events that arise in the suppliers.
func (pl *placer) host(n *node, unit *ir.Unit, suppliers ...*node) {
	for _, supplier := range suppliers {
		if supplier != n {
			n.feed(supplier)
		}
	}
	pl.settle(n, unit, suppliers)
}

// settle puts a unit in a node, and takes it to insert a row for each event that it reads, unless it looks for something.
func (pl *placer) settle(n *node, unit *ir.Unit, suppliers []*node) {
	const maxRate = 1e15 // keeps estimates finite however many rules feed one another
	rate := 0.0
	for _, supplier := range suppliers {
		rate += pl.rate(supplier, unit)
	}
	n.units = append(n.units, unit)
	n.reads = append(n.reads, rate)
	if !unit.Stateless && isSelective(unit.Statements[0]) {
		rate *= cost.DetectingEvents
	}
	for _, schema := range unit.Outputs {
		pl.arises(n, schema, min(rate, maxRate))
	}
}

func isSelective(s *ir.Statement) bool {
	findsMatches := func(stream *ir.Stream) bool { return stream.Pattern != nil || stream.Recognize != nil }
	return s.Select != nil && (s.Select.Having != nil || slices.ContainsFunc(s.Streams, findsMatches))
}
