package explain

import (
	"fmt"
	"slices"
	"strings"

	"insitu/internal/base/ir"
	"insitu/internal/format/pseudonym"
	"insitu/internal/why"
)

// Under a residency policy, some sites' logs may be closed to whoever asks. A detection that the others give again is explained by those.

func (p *past) noteClosed(x *why.Explanation) {
	for _, closed := range p.closed {
		x.Notes = append(x.Notes, closed.Error())
	}
}

func (p *past) notePlainValues(x *why.Explanation, where why.Where) {
	for _, condition := range where {
		for _, own := range p.ledger.Live().Residency.Pseudonyms {
			if strings.HasSuffix(string(own.Field), "."+condition.Field) && !pseudonym.Is(condition.Value) {
				x.Notes = append(x.Notes, fmt.Sprintf("the logs have pseudonyms for %s, so ask for the one that insitu lookup --field %[1]s prints", own.Field))
			}
		}
	}
}

// checkClosed refuses to follow events through a rule in which those of a closed site could have a part.
func (p *past) checkClosed(program *ir.Program, rule string) error {
	if p.closed == nil {
		return nil
	}
	rules, err := why.Rules(program, rule)
	if err != nil {
		return err
	}
	meetsOthers := map[*ir.Unit]bool{}
	for _, unit := range program.Units { // each comes after those that feed it
		meetsOthers[unit] = !unit.Stateless && !unit.BySite
		for _, input := range unit.Inputs {
			for _, writer := range program.Writers[input.ID] {
				meetsOthers[unit] = meetsOthers[unit] || meetsOthers[writer.Unit]
			}
		}
	}
	if slices.ContainsFunc(rules, func(s *ir.Statement) bool { return meetsOthers[s.Unit] }) {
		return p.closed[0]
	}
	return nil
}
