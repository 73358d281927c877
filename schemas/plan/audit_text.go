package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
)

// TransitSummary is a value that can go from one site to another, and why.
type TransitSummary struct {
	From  string `json:"from"`
	To    string `json:"to"`
	Value string `json:"value"`
	// MadeFrom are the fields of input events that it can be made from. Pseudonyms are those of them that have such.
	MadeFrom   []string `json:"made_from"`
	Pseudonyms []string `json:"pseudonyms"`
	Cargo      Cargo    `json:"cargo"`
	Statements []string `json:"statements"`
}

// Audited is a plan's summary with all that can cross its links.
type Audited struct {
	Summary
	Residency []string         `json:"residency"` // the policy, in words
	Transits  []TransitSummary `json:"crossings"`
}

// Summary has each value once for each link and cargo.
func (a *Audit) Summary() Audited {
	s := Audited{Summary: a.own.Summary(), Residency: a.describePolicy(), Transits: []TransitSummary{}}
	places := map[[4]string]int{}
	for _, c := range a.Transits {
		key := [4]string{c.From, c.To, string(c.Cargo), c.Name}
		if _, isListed := places[key]; !isListed {
			places[key] = len(s.Transits)
			s.Transits = append(s.Transits, TransitSummary{c.From, c.To, c.Name, []string{}, []string{}, c.Cargo, []string{}})
		}
		a.addTo(&s.Transits[places[key]], &c.Value)
	}
	slices.SortStableFunc(s.Transits, func(a, b TransitSummary) int { return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To)) })
	return s
}

func (a *Audit) addTo(c *TransitSummary, v *Value) {
	for _, unit := range v.Units {
		c.Statements = appendNew(c.Statements, Face(unit).Name)
	}
	if v.Origins == nil {
		return
	}
	c.MadeFrom = appendNew(c.MadeFrom, v.Lineage.Inputs(v.Origins)...)
	for _, p := range a.Policy.Pseudonyms {
		replaced := a.holdersOf(p.Field, v.Lineage)
		own := slices.DeleteFunc(slices.Clone(v.Origins), func(place int) bool { return !slices.Contains(replaced, place) })
		c.Pseudonyms = appendNew(c.Pseudonyms, v.Lineage.Inputs(own)...)
	}
}

func appendNew(list []string, names ...string) []string {
	for _, name := range names {
		if !slices.Contains(list, name) {
			list = append(list, name)
		}
	}
	return list
}

func (a *Audit) describePolicy() []string {
	lines := []string{}
	add := func(line string, isDeclared bool) {
		if !isDeclared {
			line += "; no rule declares it"
		}
		lines = append(lines, line)
	}
	for _, stay := range a.Policy.Stays {
		add(stay.String(), a.own.lineage.Named(stay.Field) != nil)
	}
	for _, p := range a.Policy.Pseudonyms {
		add(fmt.Sprintf("%s has pseudonyms, under the key %s", p.Field, p.Key), a.own.lineage.Named(p.Field) != nil)
	}
	return lines
}

func (s Audited) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s\nResidency: %s.\n\n", s.Summary, strings.Join(s.Residency, ".\nResidency: "))
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "FROM\tTO\tCAN CROSS\tWHY")
	for _, c := range s.Transits {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", c.From, c.To, c.describe(), strings.TrimSuffix(c.Cargo.Purpose()+", for "+strings.Join(c.Statements, ", "), ", for "))
	}
	_ = table.Flush() // a strings.Builder takes all
	text.WriteString("\nEach event and detection also has its type, its time and its site. Marks and statuses have times, counts and names of types.\n")
	return text.String()
}

func (c *TransitSummary) describe() string {
	isItself := len(c.MadeFrom) == 1 && strings.HasSuffix(c.Value, c.MadeFrom[0])
	switch {
	case isItself && len(c.Pseudonyms) > 0:
		return c.Value + " (pseudonym)"
	case isItself || len(c.MadeFrom) == 0:
		return c.Value
	}
	origins := slices.Clone(c.MadeFrom)
	for i, name := range origins {
		if slices.Contains(c.Pseudonyms, name) {
			origins[i] = "the pseudonym of " + name
		}
	}
	return c.Value + " (from " + strings.Join(origins, ", ") + ")"
}
