package plan

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// Size writes a number of bytes with three digits and a unit.
func Size(bytes float64) string {
	units := []string{"B", "kB", "MB", "GB", "TB"}
	for bytes >= 999.5 && len(units) > 1 {
		bytes /= 1000
		units = units[1:]
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(bytes, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64) + " " + units[0]
}

// Rate is Size for bytes a second.
func Rate(bytes float64) string { return Size(bytes) + "/s" }

// String explains the plan to a person.
func (s Summary) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "version %d, control site %s, shards %d\n\n", s.Version, s.Control, s.Shards)
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	if len(s.Fates) > 0 {
		fmt.Fprintln(table, "STATEMENT\tSTATE\tWHY")
		for _, fate := range s.Fates {
			fmt.Fprintf(table, "%s\t%s\t%s\n", fate.Name, fate.Fate, fate.Reason)
		}
		fmt.Fprintln(table)
	}
	fmt.Fprintln(table, "STATEMENT\tSTRATEGY\tRUNS AT\tSENDS\tLATENCY")
	for _, statement := range s.Statements {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%.1f s\n", statement.Name, statement.Strategy, statement.place(), Rate(statement.Bytes), float64(statement.Latency)/1000)
	}
	fmt.Fprintln(table)
	wrap(table, "", s.Estimate.String()+s.costliest())
	for _, statement := range s.Statements {
		fmt.Fprintf(table, "\n%s: %s, at %s\n", statement.Name, statement.Strategy, statement.place())
		wrap(table, "  ", sentence(statement.Reason))
		for _, other := range statement.Alternatives {
			wrap(table, "  ", fmt.Sprintf("Not %s: %s.", other.Strategy, other.Reason))
		}
	}
	if len(s.Links) > 0 {
		fmt.Fprintln(table, "\nFROM\tTO\tCARRIES")
	}
	for _, link := range s.joined() {
		for _, cargo := range link.cargoes {
			fmt.Fprintf(table, "%s\t%s\t%s\n", link.from, link.to, cargo)
		}
	}
	_ = table.Flush() // a strings.Builder takes all
	return text.String()
}

// costliest names the rule that sends the most, if several send anything.
func (s Summary) costliest() string {
	senders := slices.DeleteFunc(slices.Clone(s.Statements), func(one StatementSummary) bool { return one.Bytes == 0 })
	if len(senders) < 2 {
		return ""
	}
	most := slices.MaxFunc(senders, func(a, b StatementSummary) int { return cmp.Compare(a.Bytes, b.Bytes) })
	return fmt.Sprintf(" %s costs the most. SENDS has each rule as if it shared nothing with the others.", most.Name)
}

func (e Estimate) String() string {
	basis := "These figures rest on assumed selectivities; to measure them, give event files."
	if e.Sampled > 0 {
		basis = fmt.Sprintf("These figures were measured on %d records.", e.Sampled)
	}
	return fmt.Sprintf("About %s cross the WAN: %s for events and marks, %s for detections and %s for statuses. That is %s. %s",
		Rate(e.Bytes), Rate(e.Bytes-e.Detections-e.Statuses), Rate(e.Detections), Rate(e.Statuses), Saving(e.Bytes, e.Central), basis)
}

// Saving compares the bytes that are sent in a second with those of the Baseline.
func Saving(bytes, central float64) string {
	const least = 1.05 // which rounds to more than 1
	if bytes <= 0 || central < least*bytes {
		return fmt.Sprintf("no saving against the %s that central needs at best", Rate(central))
	}
	return fmt.Sprintf("%.1f times less than the %s that central needs at best", central/bytes, Rate(central))
}

func sentence(text string) string {
	first := min(1, len(text))
	return strings.ToUpper(text[:first]) + text[first:] + "."
}

// wrap writes a paragraph whose later lines hang.
func wrap(out io.Writer, indent, paragraph string) {
	const width = 110
	line := indent
	for i, word := range strings.Fields(paragraph) {
		switch {
		case i > 0 && len(line)+len(word) >= width:
			fmt.Fprintln(out, line)
			line = indent + indent
		case i > 0:
			line += " "
		}
		line += word
	}
	fmt.Fprintln(out, line)
}

func (s *StatementSummary) place() string {
	if s.Coordinator == nil || s.Strategy.HasHomes() {
		return "each site"
	}
	return *s.Coordinator
}

// A pair is all that one site sends another.
type pair struct {
	from, to string
	cargoes  []string
}

func (s Summary) joined() (pairs []*pair) {
	known := map[[2]string]*pair{}
	for _, link := range s.Links {
		ends := [2]string{link.From, link.To}
		if known[ends] == nil {
			known[ends] = &pair{from: link.From, to: link.To}
			pairs = append(pairs, known[ends])
		}
		cargo := link.cargo()
		if !slices.Contains(known[ends].cargoes, cargo) { // several stages of a site may send detections
			known[ends].cargoes = append(known[ends].cargoes, cargo)
		}
	}
	return pairs
}

func (l *LinkSummary) cargo() string {
	types := make([]string, len(l.types))
	for i, name := range l.types {
		types[i] = name + "(" + strings.Join(l.Fields[name], ", ") + ")"
	}
	switch {
	case l.Cargo == Detections:
		return "detections"
	case l.Cargo == Reports:
		return "keys with a trigger or a violation"
	case l.Cargo == Requests:
		return "pull requests"
	case l.Cargo == Claims:
		return "claims: a short hash of each new key"
	case l.Cargo == Referrals:
		return "the homes of keys that are taken"
	case l.Cargo == Dispatches:
		return "away from home: " + strings.Join(types, ", ")
	case l.Cargo == Replies:
		return "on request: " + strings.Join(types, ", ")
	case len(types) == 0:
		return "marks only"
	}
	return strings.Join(types, ", ")
}
