package demo

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// alert holds the columns of any of the rules.
type alert struct {
	Rule     string  `json:"@type"`
	Time     int64   `json:"@time"`
	Site     string  `json:"site"`
	Caller   string  `json:"calling_number"`
	Called   string  `json:"called_number"`
	Calls    int     `json:"calls"`
	TalkTime int     `json:"talk_time"`
	Charges  float64 `json:"charges"`
}

func (a alert) details() string {
	var parts []string
	add := func(present bool, format string, value any) {
		if present {
			parts = append(parts, fmt.Sprintf(format, value))
		}
	}
	add(a.Site != "", "at %s", a.Site)
	add(a.Called != "", "to %s", a.Called)
	add(a.Calls > 0, "%d calls", a.Calls)
	add(a.TalkTime > 0, "%d min", a.TalkTime/60)
	add(a.Charges > 0, "charged %.2f", a.Charges)
	return strings.Join(parts, ", ")
}

// present writes what the deployments did, and ends with the check against one engine.
func present(out io.Writer, shown outcomes) error {
	alerts, err := shown.calls.planned.readAlerts()
	if err != nil {
		return err
	}
	officeAlerts, err := shown.offices.planned.readAlerts()
	if err != nil {
		return err
	}
	// One write, so that a progress bar is cleared once.
	var text bytes.Buffer
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	presentAlerts(table, alerts)
	presentRules(table, Rules, shown.calls.planned, alerts)
	presentLinks(table, shown.calls)
	presentVersions(table, shown.adapting)
	presentOffices(table, shown.offices, officeAlerts)
	_ = table.Flush() // a buffer takes everything
	differs := errors.Join(
		shown.calls.planned.verify("auto"), shown.calls.central.verify("central"), shown.adapting.verify("adapting"),
		shown.offices.planned.verify("offices' auto"), shown.offices.central.verify("offices' central"),
	)
	if differs == nil {
		fmt.Fprintf(&text, "\nCheck passed: planned and central gave the %d alerts that one engine gives over all %d calls, byte for byte,\n"+
			"and the offices' %d. The deployment that adapted gave its %d.\n",
			len(alerts), shown.calls.planned.Events, len(officeAlerts), shown.adapting.Detections)
	}
	_, err = out.Write(text.Bytes())
	return errors.Join(differs, err)
}

func (o outcome) readAlerts() (alerts []alert, _ error) {
	for line := range bytes.Lines(o.alerts) {
		var a alert
		if err := json.Unmarshal(line, &a); err != nil {
			return nil, fmt.Errorf("cannot read the alert %s: %w", line, err)
		}
		alerts = append(alerts, a)
	}
	return alerts, nil
}

func presentOffices(table io.Writer, offices comparison, alerts []alert) {
	fmt.Fprintf(table, "\nA security team's rules, over %d made-up sign-ins, downloads and connections at the same sites.\n"+
		"Most keep state for each user or host, and run at the site that first saw it, its home:\n", offices.planned.Events)
	presentRules(table, OfficeRules, offices.planned, alerts)
	fmt.Fprintf(table, "\nThe sites sent %d bytes, and central %d (%.1f times as many).\n",
		offices.planned.WANBytes, offices.central.WANBytes, offices.saving())
}

func (c comparison) saving() float64 {
	return float64(c.central.WANBytes) / float64(cmp.Or(c.planned.WANBytes, 1))
}

func presentAlerts(table io.Writer, alerts []alert) {
	fmt.Fprint(table, "\nThe first alert from each site, and of each rule that spans sites:\n\n")
	seen := map[[2]string]bool{}
	for _, a := range alerts {
		if kind := [2]string{a.Rule, a.Site}; !seen[kind] {
			seen[kind] = true
			fmt.Fprintf(table, "  %s\t%s\t%s\t%s\n", time.UnixMilli(a.Time).UTC().Format("Jan 2 15:04"), a.Rule, a.Caller, a.details())
		}
	}
}

// spread are the strategies under which a rule runs at every site, though it has a coordinator.
var spread = []plan.Strategy{plan.Home, plan.Combine, plan.Replicate}

func presentRules(table io.Writer, rules string, planned outcome, alerts []alert) {
	counts := map[string]int{}
	for _, a := range alerts {
		counts[a.Rule]++
	}
	fmt.Fprint(table, "\n  RULE\tALERTS\tSTRATEGY\tRUNS AT\n")
	for _, s := range planned.Versions[0].Statements {
		place := "every site"
		if s.Coordinator != nil && !slices.Contains(spread, s.Strategy) {
			place = *s.Coordinator
		}
		if strings.Contains(rules, "@name('"+s.Name+"')") {
			fmt.Fprintf(table, "  %s\t%d\t%s\t%s\n", s.Name, counts[s.Name], s.Strategy, place)
		}
	}
}

func presentLinks(table io.Writer, c comparison) {
	links := map[string][2]int64{}
	for column, measured := range [][]wire.Link{c.planned.Links, c.central.Links} {
		for _, link := range measured {
			name := link.From + " -> " + link.To
			both := links[name]
			both[column] += link.Bytes
			links[name] = both
		}
	}
	fmt.Fprint(table, "\nBytes between sites, counted on the sockets; central sends every call to one site:\n\n")
	fmt.Fprintf(table, "  LINK\t%10s\t%10s\n", "PLANNED", "CENTRAL")
	for _, name := range slices.Sorted(maps.Keys(links)) {
		fmt.Fprintf(table, "  %s\t%10d\t%10d\n", name, links[name][0], links[name][1])
	}
	fmt.Fprintf(table, "  all\t%10d\t%10d\t(%.1f times as many)\n", c.planned.WANBytes, c.central.WANBytes, c.saving())
}

func presentVersions(table io.Writer, adapting outcome) {
	fmt.Fprintf(table, "\nIn another %d calls, half move to cent1 and site4 after 16 hours, and to site1 after 32.\n"+
		"The controller measures that, and the rules follow:\n\n", adapting.Events)
	fmt.Fprint(table, "  VERSION\tFROM\tCOORDINATOR\tWHY\n")
	for _, v := range adapting.Versions {
		from, coordinators := "the start", map[string]bool{}
		if v.Cutover != nil {
			from = time.UnixMilli(*v.Cutover).UTC().Format("Jan 2 15:04")
		}
		for _, s := range v.Statements {
			if s.Coordinator != nil {
				coordinators[*s.Coordinator] = true
			}
		}
		fmt.Fprintf(table, "  %d\t%s\t%s\t%s\n", v.Version, from, strings.Join(slices.Sorted(maps.Keys(coordinators)), ", "), v.Reason)
	}
}
