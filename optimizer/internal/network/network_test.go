package network

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
)

const (
	ferari = "\ufeffsiteName ;a;links; b; 5;c;20;events; Call; 0.5;\r\n\r\n# a comment\nsiteName;b;links;c;7\nsiteName; c ;events ;Call;2;Text;1e-3;\n"
	asYAML = `sites:
  a: {links: {b: 5, c: 20}, events: {Call: 0.5}}
  b:
    links: {c: 7}
  c: {events: {Call: 2, Text: 0.001}}
`
)

func TestBothFormats(t *testing.T) {
	n, err := Parse("net.csv", ferari)
	if err != nil {
		t.Fatal(err)
	}
	if got := []float64{n.Latency("c", "a"), n.Latency("b", "a"), n.Between(1, 1)}; !reflect.DeepEqual(got, []float64{12, 5, 0}) || n.Centre() != "b" {
		t.Errorf("got %v and the centre %s", got, n.Centre())
	}
	if got := fmt.Sprintln(n.Rate("a", "Call")) + fmt.Sprintln(n.Rate("b", "Call")) + fmt.Sprintln(n.Rate("b", "Unrated")); got != "0.5 true\n0 true\n0 false\n" {
		t.Errorf("the rates are %q", got)
	}
	if other, err := Parse("net.YML", asYAML); err != nil || !reflect.DeepEqual(other, n) {
		t.Errorf("YAML gives %+v, %v", other, err)
	}
}

func TestErrorsNameTheLine(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"n.csv", "", "n.csv: the network has no sites"},
		{"n.csv", "\nsite;a", "n.csv:2: expected siteName;NAME"},
		{"n.csv", "siteName;a b", "n.csv:1: "},
		{"n.csv", "siteName;a\nsiteName;a", "n.csv:2: site a is already declared on line 1"},
		{"n.csv", "siteName;a;b;1", `n.csv:1: expected links or events, not "b"`},
		{"n.csv", "siteName;a;links;b", `n.csv:1: a number must follow "b"`},
		{"n.csv", "siteName;a;links;b;-1", `n.csv:1: the latency to "b" must be a number from 0`},
		{"n.csv", "siteName;a;events;E;NaN", `n.csv:1: the rate of "E" must be a number`},
		{"n.csv", "siteName;a;events;E;1;E;2", `n.csv:1: the rate of "E" is given twice`},
		{"n.csv", "siteName;north\nsiteName;a;links;nort;1", `n.csv:2: the link leads to "nort", which is not a site; did you mean "north"?`},
		{"n.csv", "siteName;a;links;b;1\nsiteName;b\nsiteName;c", "n.csv:3: no path of links joins c to a"},
		{"n.yaml", "sites:\n  a:\n    link: {}", `n.yaml:3: unknown key "link": expected links or events`},
		{"n.yaml", "sites: [a]", "n.yaml:1: expected keys with values"},
		{"n.yaml", "sites:\n  a: {events: {E: often}}", `n.yaml:2: the rate of "E" must be a number`},
		{"n.yaml", "sites:\n\ta:", "n.yaml: yaml: line 2"},
	} {
		if _, err := Parse(c.name, c.text); err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%q gives %v, want %s", c.text, err, c.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(ferari, false)
	f.Add(asYAML, true)
	f.Fuzz(func(t *testing.T, text string, yaml bool) {
		name := map[bool]string{false: "n.csv", true: "n.yaml"}[yaml]
		n, err := Parse(name, text)
		if err != nil {
			if !strings.HasPrefix(err.Error(), name+":") {
				t.Errorf("the error has no place: %v", err)
			}
			return
		}
		for _, site := range n.Sites() {
			if latency := n.Latency(site, n.Centre()); math.IsInf(latency, 0) || math.IsNaN(latency) || latency < 0 {
				t.Errorf("%s is %v from the centre", site, latency)
			}
		}
	})
}
