//go:build esper

package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
)

// statements returns the query without its heading and the generator's declarations.
func (o *outcome) statements() string {
	lines := strings.Split(strings.TrimSpace(o.Query), "\n")[1:]
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, "create schema ") }), "\n")
}

// size is how much there is to read.
func (o *outcome) size() int { return len(o.statements()) + len(o.detail)/10 }

func printCase(r *result, withEvents bool) {
	fmt.Printf("=== %s: %s\n%s\n", r.name(), r.verdict, r.statements())
	if withEvents {
		fmt.Println(strings.Join(r.Events, "\n"))
	}
	fmt.Printf("%s\n\n", r.detail)
}

// printCauses counts the refusals and panics by message, since one cause usually has many cases.
func printCauses(shown []*result) {
	byCause := map[string][]*result{}
	for _, r := range shown {
		if r.verdict == weRefuse || r.verdict == wePanic {
			cause := fmt.Sprintf("%s: %s", r.verdict, strings.ReplaceAll(r.detail, "\n", " at "))
			byCause[cause] = append(byCause[cause], r)
		}
	}
	causes := slices.Sorted(maps.Keys(byCause))
	slices.SortStableFunc(causes, func(a, b string) int { return cmp.Compare(len(byCause[b]), len(byCause[a])) })
	for _, cause := range causes {
		fmt.Printf("%5d %s (%s)\n", len(byCause[cause]), cause, byCause[cause][0].name())
	}
}

func printCounts(families []string, results []*result) {
	const all = "all"
	counts := map[string][verdicts]int{}
	for _, r := range results {
		for _, line := range []string{r.family, all} {
			count := counts[line]
			count[r.verdict]++
			counts[line] = count
		}
	}
	var table strings.Builder
	table.WriteString("family\t")
	for v := range verdicts {
		fmt.Fprintf(&table, "%s\t", v)
	}
	for _, line := range append(slices.Clip(families), all) {
		fmt.Fprintf(&table, "\n%s\t", line)
		for _, count := range counts[line] {
			fmt.Fprintf(&table, "%d\t", count)
		}
	}
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(out, table.String())
	_ = out.Flush()
}
