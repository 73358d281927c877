package plan

import (
	"errors"
	"fmt"
	"slices"

	"insitu/internal/event"
	"insitu/internal/ir"
	"insitu/internal/lang"
	"insitu/internal/wire"
)

// Bound is a plan with its rules compiled. It is read-only.
type Bound struct {
	*Plan
	Program *ir.Program
	Rows    [][]*wire.RowCodec // by channel, then route
}

// Bind compiles the plan's rules, and checks that they mean here what they meant to the planner.
func (p *Plan) Bind(plugins *ir.Plugins) (*Bound, error) {
	program, err := lang.Compile(p.Sources(), lang.Options{Timezone: p.Timezone, Plugins: plugins})
	b := &Bound{Plan: p, Program: program}
	if err == nil {
		err = errors.Join(b.checkUnits(), b.bindRoutes())
	}
	if err != nil {
		return nil, fmt.Errorf("version %d was planned by another build of insitu, so run that build at every site: %w", p.Version, err)
	}
	return b, nil
}

func (b *Bound) checkUnits() error {
	if !slices.EqualFunc(b.Statements, b.Program.Statements, func(planned Statement, s *ir.Statement) bool {
		return planned.Identity == int64(s.Identity) && planned.Unit == s.Unit.ID
	}) {
		return errors.New("its rules compile to other statements here")
	}
	var named []int
	for _, f := range b.Fragments {
		named = append(named, f.Units...)
	}
	for _, c := range b.Channels {
		named = append(named, c.Readers...)
	}
	if slices.ContainsFunc(named, func(id int) bool { return id < 0 || id >= len(b.Program.Units) }) {
		return errors.New("it places statements that its rules do not have")
	}
	return nil
}

func (b *Bound) bindRoutes() error {
	b.Rows = make([][]*wire.RowCodec, len(b.Channels))
	for i, c := range b.Channels {
		for _, route := range c.Routes {
			schema := b.Program.Schema(route.Type)
			if schema == nil {
				return fmt.Errorf("its rules have no type %s here", route.Type)
			}
			codec, err := wire.NewRowCodec(schema, route.Fields, b.Program.Schemas)
			if err != nil {
				return err
			}
			if codec.AvroSchema() != route.RowSchema {
				return fmt.Errorf("the fields of %s have other types here", route.Type)
			}
			b.Rows[i] = append(b.Rows[i], codec)
		}
	}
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
	return schema.Input && (len(s.Types) == 0 || slices.ContainsFunc(s.Types, func(name string) bool {
		listed := program.Schema(name)
		return listed != nil && schema.Is(listed)
	}))
}
