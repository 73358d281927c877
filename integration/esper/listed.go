//go:build esper

package main

import (
	_ "embed"
	"slices"
	"strings"
)

//go:embed listed.txt
var listedCases string

// markListed excuses the differences that the documentation explains. It never excuses a panic or lost state.
func markListed(results []*result) {
	names := strings.Fields(listedCases)
	for _, r := range results {
		if (r.verdict == differ || r.verdict == weRefuse) && slices.Contains(names, r.name()) {
			r.verdict = listed
		}
	}
}
