// Package layers_test says which of the module's packages may import which. Their tests may import any.
package layers_test

import (
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// Each name in these tables is a folder, and stands for all the packages in and under it.

// layers lists the lowest first. A package may import from its own layer and from lower ones.
var layers = [][]string{
	{"internal/base", "internal/memory"},
	{"internal/expr", "internal/lang"},
	{"internal/engine", "internal/format"},
	{"internal/analysis"},
	{"schemas", "internal/config", "internal/run", "internal/why", "cep"},
	{"topics"},
	{"optimizer", "processor"},
	{"adaptation", "adapter"},
	{"internal/trial", "internal/term"},
	{"cmd", "examples"},
	// The product ends here, so none of it can import what is only for tests.
	{"internal/testkit", "conformance", "integration"},
}

// apart lists the pairs within a layer of which neither may import the other.
var apart = [][2]string{
	{"internal/engine", "internal/format"},
	{"optimizer", "processor"},
}

// pure lists the packages that do no input or output.
var pure = []string{
	"internal/base", "internal/expr", "internal/lang", "internal/engine", "internal/analysis", "schemas", "optimizer",
	"processor/internal/fragment", "processor/internal/sequencer", "adaptation/cutover", "adaptation/internal/drift",
}

// outside lists the ways to files, the network and Kafka.
var outside = []string{"os", "path/filepath", "net", "syscall", "github.com/twmb/franz-go"}

func reachesOutside(name string) bool {
	onlyParses := name == "net/netip"
	return isUnder(name, outside...) && !onlyParses
}

func TestImports(t *testing.T) {
	g := load(t)
	for _, folder := range slices.Concat(slices.Concat(layers...), pure) {
		if len(g.under(folder)) == 0 {
			t.Errorf("%s is in a table, but has no package", folder)
		}
	}
	for name, imports := range g {
		if layerOf(name) < 0 {
			t.Errorf("%s has no layer", name)
			continue
		}
		for _, imported := range imports {
			if layerOf(imported) > layerOf(name) {
				t.Errorf("%s, in layer %d, imports %s, in layer %d", name, layerOf(name), imported, layerOf(imported))
			}
		}
	}
	forbid := func(folder, why string, banned func(string) bool) {
		for _, name := range g.under(folder) {
			way := g.way(name, banned)
			if way != nil {
				t.Errorf("%s %s: %s", folder, why, strings.Join(way, " -> "))
			}
		}
	}
	for _, pair := range apart {
		forbid(pair[0], "must not need "+pair[1], func(name string) bool { return isUnder(name, pair[1]) })
		forbid(pair[1], "must not need "+pair[0], func(name string) bool { return isUnder(name, pair[0]) })
	}
	for _, folder := range pure {
		forbid(folder, "must be pure", reachesOutside)
	}
}

func isUnder(name string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(name+"/", folder+"/") })
}

// layerOf returns -1 for a package that has no layer, such as a library's.
func layerOf(name string) int {
	return slices.IndexFunc(layers, func(folders []string) bool { return isUnder(name, folders...) })
}

// A graph holds the imports of each of the module's packages, which are named by their folders.
// It does not look into libraries, since even fmt imports os.
type graph map[string][]string

func load(t *testing.T) graph {
	t.Helper()
	list := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "insitu/...")
	var stderr strings.Builder
	list.Stderr = &stderr
	out, err := list.Output()
	if err != nil {
		t.Fatalf("go list: %v\n%s", err, &stderr)
	}
	g := graph{}
	for line := range strings.Lines(string(out)) {
		names := strings.Fields(line)
		for i, name := range names {
			names[i] = strings.TrimPrefix(name, "insitu/")
		}
		g[names[0]] = names[1:]
	}
	return g
}

func (g graph) under(folder string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(g)), func(name string) bool { return !isUnder(name, folder) })
}

// way returns a chain of imports from a package to one that is banned, or nil if there is none.
func (g graph) way(from string, banned func(string) bool) []string {
	if banned(from) {
		return []string{from}
	}
	for _, next := range g[from] {
		rest := g.way(next, banned)
		if rest != nil {
			return append([]string{from}, rest...)
		}
	}
	return nil
}
