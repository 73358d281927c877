package engine

import (
	"slices"

	"insitu/internal/base/ir"
	"insitu/internal/engine/rows"
)

// program is the units that an engine runs, compiled. It holds no state but scratch space, so siblings share it.
type program struct {
	*ir.Program
	units      []*unitPlan
	statements []*statement // by rank; nil for those that run elsewhere
	stores     []*store     // by ID
	filters    filterIndex

	fingerprint uint64
	tracer      *Tracer

	// watchesVariables is set if an `output when` or the condition of a window reads one.
	watchesVariables bool
	// rewrites is set if any statement does.
	rewrites bool
	// testsEarly is set if that is so for any statement.
	testsEarly bool
	// readsID tells, by schema ID, whether any rule reads the id that an event gets from its stamp.
	// Hashing that takes longer than most rules do.
	readsID []bool
}

// unitPlan is a unit, compiled.
type unitPlan struct {
	*ir.Unit
	program    *program
	index      int
	catalog    *rows.Catalog
	statements []*statement
	stores     []*store
	// copies stand for the stores of other units, in a fire-and-forget query.
	copies        map[*ir.Store]*store
	scopes        map[*ir.ContextLevel]*scopes // by the outermost level of their context
	windowWatches []windowWatch
	timerSites    int
	widest        int // the most rows that a statement's tuple has
}

// spareUnit is the ID of the unit that has the tables which no statement here uses, for queries.
const spareUnit = -1

func compile(source *ir.Program, options *Options) *program {
	p := &program{
		Program:    source,
		statements: make([]*statement, len(source.Statements)),
		stores:     make([]*store, len(source.Stores)),
		tracer:     options.Tracer,
	}
	for _, schema := range source.Schemas {
		p.readsID = append(p.readsID, schema.Stamped != nil && slices.Contains(ir.NeededFields(source.Statements, schema), schema.Stamped.ID))
	}
	for _, u := range options.Units {
		if u.Stateless || u.Keyed || HomeShard(u, options.Shards) == options.Shard {
			p.addUnit(u)
		}
	}
	isTaken := func(st *ir.Store) bool { return !st.IsTable() || st.Context != nil || p.stores[st.ID] != nil }
	p.addUnit(&ir.Unit{ID: spareUnit, Shares: true, Stores: slices.DeleteFunc(slices.Clone(source.Stores), isTaken)})
	var filters []*filter
	in := newInspector()
	for _, s := range p.statements {
		if s == nil {
			continue
		}
		filters = append(filters, s.filters...)
		p.testsEarly = p.testsEarly || s.testsEarly
		p.rewrites = p.rewrites || s.Rewrites
		if s.keys != nil && options.Shards > 1 {
			s.sharding = in.sharding(s.Statement)
		}
	}
	p.filters = newFilterIndex(source, filters)
	p.fingerprint = p.findFingerprint(options)
	return p
}

func (p *program) newUnit(source *ir.Unit) *unitPlan {
	return &unitPlan{Unit: source, program: p, index: len(p.units), catalog: rows.NewCatalog(), widest: 1}
}

func (p *program) addUnit(source *ir.Unit) {
	u := p.newUnit(source)
	p.units = append(p.units, u)
	for _, s := range source.Statements {
		p.statements[s.Rank] = u.newStatement(s)
		u.statements = append(u.statements, p.statements[s.Rank])
	}
	u.reserveVariables()
	for _, st := range source.Stores {
		p.stores[st.ID] = u.compileStore(st, len(u.stores))
		u.stores = append(u.stores, p.stores[st.ID])
	}
	for _, s := range u.statements {
		s.compile()
	}
}

// keys returns nil unless the unit is split by key.
func (u *unitPlan) keys() *keySplit {
	if !u.Keyed {
		return nil
	}
	return u.statements[0].keys
}
