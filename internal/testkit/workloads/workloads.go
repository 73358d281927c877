// Package workloads writes seeded deployments for tests and benchmarks: rules, a network, and each site's events.
package workloads

import (
	"bufio"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"insitu/internal/format/eventfile"
	"insitu/internal/trial/demo"
)

//go:embed *.epl
var rules embed.FS

// Saving are the workloads in which few events matter, Sets are whole rule sets, and Hopeless are those in which little can be saved.
var (
	Saving   = []string{"fraud", "takeover", "velocity", "variance"}
	Sets     = []string{"payments", "office"}
	Hopeless = []string{"storm", "crowd", "nomads"}
)

// Workload is files in a folder.
type Workload struct {
	Rules, Network string // paths
	Inputs         []eventfile.Input
}

// Recipe says what to write.
type Recipe struct {
	Events int // besides those of the incidents
	Seed   uint64
	// From, if set, is a folder with another generator of the Saving workloads: NAME.epl, and a generate.py
	// that takes NAME FOLDER --events N --seed N and writes network.csv and SITE.jsonl.
	From string
}

// Write fills an empty folder.
func (r Recipe) Write(name, dir string) (w *Workload, err error) {
	w = &Workload{Rules: filepath.Join(dir, "rules.epl"), Network: filepath.Join(dir, "network.csv")}
	switch kind, known := kinds[name]; {
	case r.From != "" && slices.Contains(Saving, name):
		w.Rules, err = filepath.Join(r.From, name+".epl"), r.generateElsewhere(name, dir)
	case name == "fraud":
		_, err = demo.WriteCalls(dir, r.Events, r.Seed)
		err = errors.Join(err, os.WriteFile(w.Rules, []byte(demo.Rules), 0o600), os.WriteFile(w.Network, []byte(demo.Network), 0o600))
	case name == "office":
		_, err = demo.WriteOffices(dir, r.Events, r.Seed)
		err = errors.Join(err, os.WriteFile(w.Rules, []byte(demo.OfficeRules), 0o600), os.WriteFile(w.Network, []byte(demo.Links), 0o600))
	case known:
		g := &generator{Rand: rand.New(rand.NewPCG(r.Seed, 0)), sites: kind.sites}
		kind.draw(g, r.Events)
		text, _ := rules.ReadFile(kind.rules + ".epl")
		err = errors.Join(os.WriteFile(w.Rules, text, 0o600), g.write(dir, w.Network))
	default:
		err = fmt.Errorf("there is no workload %q", name)
	}
	paths, _ := filepath.Glob(filepath.Join(dir, "*.jsonl"))
	for _, path := range paths {
		w.Inputs = append(w.Inputs, eventfile.Input{Site: strings.TrimSuffix(filepath.Base(path), ".jsonl"), Path: path})
	}
	return w, err
}

func (r Recipe) generateElsewhere(name, dir string) error {
	generate := exec.Command("python3", filepath.Join(r.From, "generate.py"), name, dir, "--events", strconv.Itoa(r.Events), "--seed", strconv.FormatUint(r.Seed, 10))
	if output, err := generate.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", generate, err, output)
	}
	return nil
}

type site struct {
	name, links string
	weight      int
}

type line struct {
	time         int64
	site         int
	kind, fields string
}

type generator struct {
	*rand.Rand
	sites []site
	lines []line
}

// siteOf spreads numbers over the sites by their weights.
func (g *generator) siteOf(n int) int {
	total := 0
	for _, s := range g.sites {
		total += s.weight
	}
	n %= total
	return slices.IndexFunc(g.sites, func(s site) bool { n -= s.weight; return n < 0 })
}

func (g *generator) anywhere() int { return g.siteOf(g.Int()) }

// near returns a key's home, but one time in five any site.
func (g *generator) near(key int) int {
	if g.IntN(5) == 0 {
		return g.anywhere()
	}
	return g.siteOf(key)
}

func (g *generator) add(time int64, site int, kind, format string, values ...any) {
	g.lines = append(g.lines, line{time, site, kind, fmt.Sprintf(format, values...)})
}

func (g *generator) write(dir, networkPath string) error {
	const start = 1_420_070_400_000
	slices.SortStableFunc(g.lines, func(a, b line) int { return cmp.Compare(a.time, b.time) })
	var network strings.Builder
	for i, s := range g.sites {
		file, err := os.Create(filepath.Join(dir, s.name+".jsonl"))
		if err != nil {
			return err
		}
		out, counts := bufio.NewWriter(file), map[string]float64{}
		for _, l := range g.lines {
			if l.site == i {
				counts[l.kind]++
				fmt.Fprintf(out, `{"@type":%q,"@time":%d,%s}`+"\n", l.kind, start+l.time, l.fields)
			}
		}
		if err := errors.Join(out.Flush(), file.Close()); err != nil {
			return err
		}
		fmt.Fprintf(&network, "siteName;%s;%sevents;", s.name, s.links)
		for _, kind := range slices.Sorted(maps.Keys(counts)) {
			fmt.Fprintf(&network, "%s;%.6f;", kind, counts[kind]/float64(span/second))
		}
		network.WriteByte('\n')
	}
	return os.WriteFile(networkPath, []byte(network.String()), 0o600)
}
