package console

import (
	"strings"

	"insitu/internal/base/ir"
	"insitu/schemas/plan"
)

// maxLabelRunes is how much of a statement's text a label has.
const maxLabelRunes = 44

type describedPlan struct {
	plan.Summary
	Labels map[string]string `json:"labels"`
}

func (s *server) describe(p *plan.Plan) describedPlan {
	return describedPlan{p.Summary(), labelsOf(s.programOf(p))}
}

// programOf is empty for rules that this release compiles differently, whose text can be shown all the same.
func (s *server) programOf(p *plan.Plan) *ir.Program {
	bound, err := p.Bind(s.Plugins)
	if err != nil {
		return &ir.Program{}
	}
	return bound.Program
}

// labelsOf returns the beginning of each statement that only has a number for a name, by that name.
// One that is published keeps it, since its detections have it as their type.
func labelsOf(program *ir.Program) map[string]string {
	labels := map[string]string{}
	for _, s := range program.Statements {
		if s.Published || s.Name != s.NumberedName() {
			continue
		}
		text, _, _ := strings.Cut(s.Pos.Source.Text[s.Pos.Offset:], ";")
		label := []rune(strings.Join(strings.Fields(text), " "))
		if len(label) > maxLabelRunes {
			label = append(label[:maxLabelRunes-1], '…')
		}
		labels[s.Name] = string(label)
	}
	return labels
}
