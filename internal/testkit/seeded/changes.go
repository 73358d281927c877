package seeded

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"insitu/internal/analysis/rulediff"
	"insitu/internal/base/diag"
	"insitu/internal/format/eventjson"
	"insitu/internal/testkit/querygen"
)

// Change is a whole rule set, from a time on.
type Change struct {
	At      int64
	Queries []diag.Source
	Warm    bool
	Lacks   rulediff.Lacks // may be nil
}

// edits change a rule's thresholds, its filters and periods, or both.
var edits = []*strings.Replacer{
	strings.NewReplacer(") > 2", ") > 1", ") > 1", ") > 3", ") > 5", ") > 4", "= 0", "= 1"),
	strings.NewReplacer("v > 2", "v > 1", "v > 1", "v > 3", "500 msec", "600 msec", "300 msec", "400 msec"),
	strings.NewReplacer("> 2", "> 1", "> 3", "> 2", "500 msec", "600 msec", "(v", "( v", "= 0", "= 1", "as t where t.k = c.k", "as t"),
}

// NewChanging is NewSparse with some rules of lasting state too, and with changes that add, edit, move and remove rules
// and fields, or undo the last change.
func NewChanging(random *rand.Rand, events, changes int) *Workload {
	w := NewSparse(random, events)
	draw := func(number int) diag.Source {
		text, extension := querygen.SparseRule(random, number)
		if random.IntN(2) == 0 {
			text, extension = querygen.LastingRule(random, number), "epl"
		}
		if random.IntN(4) == 0 {
			text, extension = querygen.DividedRule(random, number), "epl"
		}
		return diag.Source{Name: fmt.Sprintf("rule%d.%s", number, extension), Text: text}
	}
	numbers := []int{0, 1, 2}[:len(w.Queries)-1]
	w.Queries, numbers = append(w.Queries, draw(3)), append(numbers, 3)
	records := w.Records()
	var times []int64
	for range changes {
		times = append(times, records[random.IntN(len(records)-len(w.Sites))].Time+random.Int64N(2)*random.Int64N(100))
	}
	slices.Sort(times)
	queries, next := w.Queries, 4
	earlier, earlierNumbers := queries, numbers
	for _, at := range times {
		if len(w.Changes) > 0 && random.IntN(4) == 0 { // a rollback
			queries, numbers, earlier, earlierNumbers = earlier, earlierNumbers, queries, numbers
			w.Changes = append(w.Changes, Change{At: at, Queries: queries, Warm: random.IntN(4) > 0})
			continue
		}
		earlier, earlierNumbers = queries, numbers
		queries, numbers = slices.Clone(queries), slices.Clone(numbers)
		for range random.IntN(3) {
			switch i := random.IntN(len(numbers)); random.IntN(8) {
			case 0:
				queries, numbers, next = slices.Insert(queries, 1+i, draw(next)), slices.Insert(numbers, i, next), next+1
			case 1:
				if len(numbers) > 1 {
					queries, numbers = slices.Delete(queries, 1+i, 2+i), slices.Delete(numbers, i, i+1)
				}
			case 2:
				queries[1], queries[1+i], numbers[0], numbers[i] = queries[1+i], queries[1], numbers[i], numbers[0]
			case 3: // some events have an x that does not fit, and so are rejected only while it is declared
				if queries[0].Text = strings.Replace(querygen.SparseSchemas, "A (", "A (x int, ", 1); random.IntN(2) == 0 {
					queries[0].Text = querygen.SparseSchemas
				}
			case 4, 5, 6:
				queries[1+i].Text = edits[random.IntN(len(edits))].Replace(queries[1+i].Text)
			default:
				queries[1+i] = draw(numbers[i])
			}
		}
		w.Changes = append(w.Changes, Change{At: at, Queries: queries, Warm: random.IntN(4) > 0})
	}
	return w
}

// Confine drops a site's lines that lie outside a span, since it is no part of the deployment then.
func (w *Workload) Confine(site string, from, until int64) {
	w.Lines[site] = slices.DeleteFunc(slices.Clone(w.Lines[site]), func(line string) bool {
		header, _ := eventjson.ReadHeader([]byte(line))
		return header.Time < from || header.Time >= until
	})
}

// RandomNetwork draws rates, so that coordinators move.
func RandomNetwork(random *rand.Rand, sites []string) diag.Source {
	var text strings.Builder
	for i, site := range sites {
		if fmt.Fprintf(&text, "siteName;%s;", site); i > 0 {
			fmt.Fprintf(&text, "links;%s;%d;", sites[random.IntN(i)], 1+random.IntN(50))
		}
		fmt.Fprintf(&text, "events;A;%d;B;%d;C;%v;\n", random.IntN(100), random.IntN(100), random.Float64())
	}
	return diag.Source{Name: "network.csv", Text: text.String()}
}
