// Package place decides where each unit of a program runs and how it gets its events, and joins the places with channels.
package place

import (
	"slices"
	"time"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/optimizer/internal/cost"
	"insitu/optimizer/internal/network"
	"insitu/schemas/plan"
)

// Options are what a placement depends on, beyond the rules and the sites.
type Options struct {
	Network *network.Network
	// Rate gives that of an input type at a site.
	Rate    func(site int, schema *event.Schema) float64
	Model   cost.Model
	Assumed cost.Assumed // for what the model cannot know
	Pace    cost.Pace
	// Forced, if set, takes the place of the cost model. Pull stands for whichever strategy that sends less is sound.
	Forced    plan.Strategy
	Retention time.Duration // zero is for ever
	Base      *Base         // nil for a first version
	// Stay leaves each kept statement where and how the base has it.
	Stay bool
	// Lost sites may still be named in hints. Recovery is nil unless the base has one.
	Lost     plan.Lost
	Recovery *Recovery
	// Confines, and for a central plan the sites that may be its Centre, come from a residency policy. Both may be nil.
	Confines Confines
	Centre   []string
}

// A placer holds what is known while one plan is being made.
type placer struct {
	Options
	plan     *plan.Plan
	program  *ir.Program
	sites    map[string]int // their places in the plan
	hints    []*ir.Hints    // by unit
	pasts    []past         // by unit
	hosts    map[int][]int  // the fragments of the base, by its units
	horizons []int64        // by unit, if there is a base
	choices  []*choice      // by unit; nil for one with nothing to choose
	chosen   bool           // the choices have their strategies
	// These remember, for a unit and a type, its selectivity and the fields that it needs.
	passes map[cost.UnitType]float64
	fields map[cost.UnitType][]int
	graph
}

// Place fills in the statements, fragments and channels of a plan that has its sites, control site and shard count.
func Place(p *plan.Plan, program *ir.Program, options Options) error {
	pl := &placer{
		Options: options,
		plan:    p,
		program: program,
		sites:   map[string]int{},
		choices: make([]*choice, len(program.Units)),
		passes:  map[cost.UnitType]float64{},
		fields:  map[cost.UnitType][]int{},
	}
	for i, site := range p.Sites {
		pl.sites[site.Name] = i
	}
	pl.recall()
	// The graph is built twice. A strategy moves no unit, so the first time finds the
	// coordinators, and the choice of strategies then knows which units can share events.
	for _, step := range []func() error{pl.resume, pl.readHints, pl.build, pl.choose, pl.build} {
		err := step()
		if err != nil {
			return err
		}
	}
	if pl.Base != nil {
		pl.succeed()
	}
	return pl.connect()
}

// build makes the graph anew, and puts each unit in it.
func (pl *placer) build() error {
	pl.graph = newGraph(len(pl.plan.Sites))
	pl.addSources()
	centre := pl.priceCentral()
	if pl.Forced == plan.Central {
		pl.addGathers(centre)
	} else if slices.ContainsFunc(pl.program.Units, pl.maySplitBySite) {
		// An event from afar would reach a site's own copy of such a unit, so no other unit shares its stage.
		pl.firstStage = 2
	}
	pl.plan.Statements = make([]plan.Statement, len(pl.program.Statements))
	for _, unit := range pl.program.Units {
		decision, err := pl.placeUnit(unit)
		if err == nil && pl.chosen {
			err = pl.checkDecision(unit, &decision)
		}
		if err != nil {
			return err
		}
		pl.record(unit, decision)
	}
	return nil
}

// record writes the decision on a unit into the plan, for each of its statements.
func (pl *placer) record(unit *ir.Unit, decision plan.Statement) {
	decision.Unit = unit.ID
	if unit.Combines { // until here, its strategy goes by the name home
		decision.Strategy = combining(decision.Strategy)
		for i := range decision.Alternatives {
			decision.Alternatives[i].Strategy = combining(decision.Alternatives[i].Strategy)
		}
	}
	decision.Born = plan.AtCutover
	decision.From = plan.AtCutover
	decision.Observed = pl.Assumed.Observed[unit]
	decision.Locality = pl.Assumed.Locality[unit]
	decision.Partial = event.NoMark
	for _, s := range unit.Statements {
		decision.Name = s.Name
		decision.Identity = int64(s.Identity)
		pl.plan.Statements[s.Rank] = decision
	}
}

func combining(strategy plan.Strategy) plan.Strategy {
	if strategy == plan.Home {
		return plan.Combine
	}
	return strategy
}

// planned returns the decision on a unit.
func (pl *placer) planned(unit *ir.Unit) *plan.Statement {
	return &pl.plan.Statements[unit.Statements[0].Rank]
}
