package survey

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"insitu/internal/base/diag"
)

// Summary counts files, and the problems of the refused ones by feature. Its zero value is empty.
type Summary struct {
	Files, Refused int
	features       map[string]*tally
}

type tally struct {
	feature       string
	files, places int
	firstPlace    string
	latestFile    string
}

// Add counts a file. The error is why it is refused, or nil.
func (s *Summary) Add(path string, refusal error) {
	s.Files++
	if refusal == nil {
		return
	}
	s.Refused++
	problems, ok := errors.AsType[diag.List](refusal)
	if !ok {
		s.count(unreadable, path, path)
	}
	for _, problem := range problems {
		s.count(featureOf(problem.Msg), path, problem.Pos.String())
	}
}

func (s *Summary) count(feature, path, place string) {
	if s.features == nil {
		s.features = map[string]*tally{}
	}
	t := s.features[feature]
	if t == nil {
		t = &tally{feature: feature, firstPlace: place}
		s.features[feature] = t
	}
	t.places++
	if t.latestFile != path {
		t.latestFile = path
		t.files++
	}
}

// Table has a line for each feature, starting with the one that stops the most files.
func (s *Summary) Table() string {
	tallies := slices.SortedFunc(maps.Values(s.features), func(a, b *tally) int {
		return cmp.Or(cmp.Compare(b.files, a.files), cmp.Compare(b.places, a.places), cmp.Compare(a.feature, b.feature))
	})
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "FILES\tPLACES\tREFUSED\tFIRST AT")
	for _, t := range tallies {
		fmt.Fprintf(table, "%d\t%d\t%s\t%s\n", t.files, t.places, t.feature, t.firstPlace)
	}
	_ = table.Flush() // writing to memory cannot fail
	return text.String()
}
