package plan

import (
	"fmt"
	"strings"
	"unicode"
)

// A notation is how a diagram language writes a graph. Its nodes are numbered, and all names are escaped labels.
type notation struct {
	begin, node, edge, end string
	newline                string
	escape                 string // the format of a character's number
}

var notations = map[string]notation{
	"dot":     {"digraph plan {\n  rankdir=LR;\n  node [shape=box];\n", "  s%d [label=\"%s\"];\n", "  s%d -> s%d [label=\"%s\"];\n", "}\n", `\n`, "&#%d;"},
	"mermaid": {"flowchart LR\n", "  s%d[\"%s\"]\n", "  s%[1]d -->|\"%[3]s\"| s%[2]d\n", "", "<br>", "#%d;"},
}

// Draw returns the sites, their statements and the links between them, in dot (Graphviz) or mermaid.
func (s Summary) Draw(language string) (string, error) {
	n, known := notations[language]
	if !known {
		return "", fmt.Errorf("cannot draw in %q: give dot or mermaid", language)
	}
	var text strings.Builder
	text.WriteString(n.begin)
	numbers := map[string]int{}
	for i, site := range s.sites {
		numbers[site.Name] = i
		lines := []string{site.Name}
		if site.Name == s.Control {
			lines[0] += " (control)"
		}
		for _, statement := range s.Statements {
			if statement.Coordinator == nil || statement.Strategy.HasHomes() || *statement.Coordinator == site.Name {
				lines = append(lines, fmt.Sprintf("%s: %s", statement.Name, statement.Strategy))
			}
		}
		fmt.Fprintf(&text, n.node, i, n.label(lines))
	}
	for _, link := range s.joined() {
		fmt.Fprintf(&text, n.edge, numbers[link.from], numbers[link.to], n.label(link.cargoes))
	}
	return text.String() + n.end, nil
}

func (n *notation) label(lines []string) string {
	const most = 12
	if len(lines) > most {
		lines = append(lines[:most-1:most-1], fmt.Sprintf("and %d more", len(lines)-most+1))
	}
	var text strings.Builder
	for i, line := range lines {
		if i > 0 {
			text.WriteString(n.newline)
		}
		for _, r := range line {
			switch {
			case unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" _-.,:()", r):
				text.WriteRune(r)
			case r == '\\' && n.newline == `\n`: // Graphviz reads escapes after entities
				text.WriteString(`\\`)
			case unicode.IsControl(r):
				text.WriteByte(' ')
			default:
				fmt.Fprintf(&text, n.escape, r)
			}
		}
	}
	return text.String()
}
