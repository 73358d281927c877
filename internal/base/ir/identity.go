package ir

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// identify hashes each statement's definition with the identities of those that
// insert into the streams that it reads. Sharing a store or a variable makes no such tie.
func (p *Program) identify(interceptions []interception) {
	for _, store := range p.Stores {
		store.Declaration += store.usage()
	}
	// Schemas are nodes too, after the statements.
	first := len(p.Statements)
	needs := make([][]int, first+len(p.Schemas))
	for _, s := range p.Statements {
		for _, input := range s.Inputs {
			needs[s.Rank] = append(needs[s.Rank], first+input.ID)
		}
		for _, output := range s.Outputs {
			needs[first+output.ID] = append(needs[first+output.ID], s.Rank)
		}
	}
	// Sums do not depend on the order of statements.
	writers := make([]uint64, len(p.Schemas))
	taken := map[uint64]bool{}
	for _, nodes := range stronglyConnected(needs) {
		cycle := p.statementsAmong(nodes)
		definitions := make([]uint64, len(cycle))
		var surroundings uint64
		for i, s := range cycle {
			definitions[i] = xxhash.Sum64String(s.Text + s.usage() + interceptions[s.Rank].String())
			surroundings += definitions[i]
			for _, input := range s.Inputs {
				surroundings += writers[input.ID]
			}
		}
		for i, s := range cycle {
			s.Identity = xxhash.Sum64(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, definitions[i]), surroundings))
			for taken[s.Identity] { // a statement may be written twice
				s.Identity++
			}
			taken[s.Identity] = true
			for _, output := range s.Outputs {
				writers[output.ID] += s.Identity
			}
		}
	}
	for _, u := range p.Units {
		u.tieTenants()
	}
	p.Fingerprint = p.fingerprint()
}

// tieTenants has all that a unit declares in a context whose partitions come and go, and the statements there, change their identities together.
// A statement that began afresh alone would have other partitions, and so never see what the others keep.
func (u *Unit) tieTenants() {
	sums := map[*ContextLevel]uint64{}
	for _, s := range u.Statements {
		if slices.ContainsFunc(s.Context, func(level *ContextLevel) bool { return !level.Lasts() }) {
			sums[s.Context[0]] += s.Identity
		}
	}
	declares := map[*ContextLevel]bool{}
	tie := func(context []*ContextLevel, declaration *string) {
		if context != nil && sums[context[0]] != 0 {
			declares[context[0]] = true
			*declaration += fmt.Sprint(" used by ", sums[context[0]])
		}
	}
	for _, store := range u.Stores {
		tie(store.Context, &store.Declaration)
	}
	for _, variable := range u.Variables {
		tie(variable.Context, &variable.Declaration)
	}
	for _, s := range u.Statements {
		if s.Context != nil && declares[s.Context[0]] {
			s.Identity += sums[s.Context[0]]
		}
	}
}

func (p *Program) fingerprint() uint64 {
	var parts []byte
	for _, s := range p.Statements {
		parts = binary.BigEndian.AppendUint64(parts, s.Identity)
	}
	for _, schema := range p.Schemas {
		parts = fmt.Appendf(parts, "%q%q", schema.Name, schema.DeclaredNames())
	}
	for _, store := range p.Stores {
		parts = fmt.Appendf(parts, "%q", store.Name)
	}
	for _, variable := range p.Variables {
		parts = fmt.Appendf(parts, "%q", variable.Name)
	}
	return xxhash.Sum64(parts)
}
