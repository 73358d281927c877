package plan

import (
	"errors"
	"fmt"
	"slices"

	"insitu/internal/analysis/locality"
	"insitu/internal/analysis/rulediff"
	"insitu/internal/analysis/safezone"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/internal/lang"
	"insitu/schemas/wire"
)

// Bound is a plan with its rules compiled. It is read-only.
type Bound struct {
	*Plan
	Program *ir.Program
	Rows    [][]*wire.RowCodec // by channel, then route
	Cargoes []Cargo            // by channel
	Pulled  []*Pulled          // by unit; nil for one that is not pulled
	Past    []rulediff.Era     // of the eras that it replays
	keepers []*ir.Unit         // by unit; nil for one that is not replicated
}

// Pulled is a Pulling with its statement.
type Pulled struct {
	*safezone.Rule
	// Watched are the events that the gatekeeper looks at, and Needed all that the statement does.
	Watched, Needed engine.Pick
	Rows            []*wire.RowCodec // by route
	Alibi           *locality.Alibi  // may be nil
}

// Bind compiles the plan's rules, and checks that they mean here what they meant to the planner.
func (p *Plan) Bind(plugins *ir.Plugins) (*Bound, error) {
	program, err := lang.Compile(p.Sources(), lang.Options{Timezone: p.Timezone, Plugins: plugins, InForce: true})
	var b *Bound
	if err == nil {
		b, err = p.BindTo(program, plugins)
	}
	if err != nil {
		return nil, fmt.Errorf("version %d was planned by another build of insitu, so run that build at every site: %w", p.Version, err)
	}
	return b, nil
}

// BindTo is Bind for a caller that has compiled the rules.
func (p *Plan) BindTo(program *ir.Program, plugins *ir.Plugins) (*Bound, error) {
	b := &Bound{Plan: p, Program: program.After(p.Endings)}
	if err := b.checkUnits(); err != nil {
		return nil, err
	}
	return b, errors.Join(b.bindChannels(), b.bindPulls(), b.bindKeepers(), b.checkHomings(), b.bindEras(plugins))
}

func (b *Bound) checkUnits() error {
	same := func(planned Statement, s *ir.Statement) bool {
		return planned.Identity == int64(s.Identity) && planned.Unit == s.Unit.ID
	}
	if !slices.EqualFunc(b.Statements, b.Program.Statements, same) {
		return errors.New("its rules compile to other statements here")
	}
	var named []int
	for _, f := range b.Fragments {
		named = append(named, f.Units...)
		for _, donor := range f.Donors {
			named = append(named, donor.Heir)
		}
	}
	for _, c := range b.Channels {
		named = append(named, c.Readers...)
	}
	for _, pull := range b.Pulls {
		named = append(named, pull.Unit)
	}
	if slices.ContainsFunc(named, func(id int) bool { return id < 0 || id >= len(b.Program.Units) }) {
		return errors.New("it places statements that its rules do not have")
	}
	return nil
}

func (b *Bound) bindEras(plugins *ir.Plugins) error {
	for _, era := range b.Eras {
		if era.Until <= b.From {
			continue
		}
		program, err := lang.Compile(sourcesOf(era.Queries), lang.Options{Timezone: b.Timezone, Plugins: plugins, InForce: true})
		if err != nil {
			return err
		}
		b.Past = append(b.Past, rulediff.Era{Until: era.Until, Program: program})
	}
	return nil
}

func (b *Bound) bindChannels() error {
	for _, c := range b.Channels {
		codecs, err := b.bindRoutes(c.Routes)
		if err != nil {
			return err
		}
		b.Rows = append(b.Rows, codecs)
		b.Cargoes = append(b.Cargoes, b.Cargo(&c))
	}
	return nil
}

func (b *Bound) bindRoutes(routes []Route) (codecs []*wire.RowCodec, _ error) {
	for _, route := range routes {
		schema := b.Program.Schema(route.Type)
		if schema == nil {
			return nil, fmt.Errorf("its rules have no type %s here", route.Type)
		}
		codec, err := wire.NewRowCodec(schema, route.Fields, b.Program.Schemas)
		if err != nil {
			return nil, err
		}
		if codec.AvroSchema() != route.RowSchema {
			return nil, fmt.Errorf("the fields of %s have other types here", route.Type)
		}
		codecs = append(codecs, codec)
	}
	return codecs, nil
}

func (b *Bound) bindPulls() (err error) {
	b.Pulled = make([]*Pulled, len(b.Program.Units))
	for _, pull := range b.Pulls {
		s := b.Program.Units[pull.Unit].Statements[0]
		b.Pulled[pull.Unit], err = b.bindPull(&pull, s)
		if err != nil {
			return fmt.Errorf("%s cannot be pulled here: %w", s.Name, err)
		}
	}
	for _, c := range b.Channels {
		if b.Cargo(&c).OfPull() && slices.ContainsFunc(c.Readers, func(unit int) bool { return b.Pulled[unit] == nil }) {
			return errors.New("it pulls a statement without saying how")
		}
	}
	return nil
}

func (b *Bound) bindPull(pull *Pulling, s *ir.Statement) (p *Pulled, err error) {
	p = &Pulled{Watched: engine.Pick{Statement: s}, Needed: engine.Pick{Statement: s, Filters: s.SourceFilters()}}
	p.Rows, err = b.bindRoutes(pull.Routes)
	if err != nil {
		return nil, err
	}
	if pull.Shares == nil {
		return p, p.bindTriggers(pull, s)
	}
	watch, obstacle := locality.FindWatch(s)
	if obstacle != nil {
		return nil, errors.New(obstacle.Cause)
	}
	if !pull.Distinct {
		watch.CountRepeats()
	}
	p.Watched.Filters = []*ir.Filter{watch.Filter}
	p.Rule, err = safezone.Watched(watch, pull.Shares)
	return p, err
}

func (p *Pulled) bindTriggers(pull *Pulling, s *ir.Statement) error {
	p.Rule = safezone.Triggered(pull.Before, pull.After)
	filters := locality.Filters(s)
	for _, place := range pull.Triggers {
		if place < 0 || place >= len(filters) {
			return errors.New("it has other filters")
		}
		p.Watched.Filters = append(p.Watched.Filters, filters[place])
	}
	if !pull.Split && !pull.Alibis {
		return nil
	}
	trigger, obstacle := locality.AnyTrigger(s)
	if obstacle != nil {
		return errors.New(obstacle.Cause)
	}
	if pull.Split != (trigger.Split != s) || pull.Alibis != (trigger.Alibi != nil) {
		return errors.New("it has other keys or alibis")
	}
	p.Watched.Statement = trigger.Split
	p.Needed.Statement = trigger.Split
	p.Alibi = trigger.Alibi
	return nil
}

// Units looks up units by number.
func (b *Bound) Units(ids []int) []*ir.Unit {
	units := make([]*ir.Unit, len(ids))
	for i, id := range ids {
		units[i] = b.Program.Units[id]
	}
	return units
}

// Admits reports whether input events of the schema may arise at the site.
func (s *Site) Admits(program *ir.Program, schema *event.Schema) bool {
	covers := func(name string) bool {
		listed := program.Schema(name)
		return listed != nil && schema.Is(listed)
	}
	return schema.Input && (len(s.Types) == 0 || slices.ContainsFunc(s.Types, covers))
}
