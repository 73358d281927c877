package why_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/format/eventjson"
	"insitu/internal/lang"
	"insitu/internal/run"
	"insitu/internal/testkit/querygen"
	"insitu/internal/testkit/seeded"
	"insitu/internal/testkit/workloads"
	"insitu/internal/trial/cases"
	"insitu/internal/why"
)

var (
	seeds     = flag.Uint64("seeds", 10, "how many rules of each family to draw")
	moreCases = flag.String("cases", "", "another folder of cases")
)

// ids matches a detection's own, and those of Proton's events. Both follow from the events' ranks.
var ids = regexp.MustCompile(`"@id":"\w+"|\w{8}-\w{4}-8\w{3}-\w{4}-\w{12}`)

// checkEvidence has `run` give some of the detections again, each from the lines of its explanation alone.
func (b *bench) checkEvidence() {
	b.Helper()
	const mostTried = 6
	all, dir := b.run(b.inputs), b.TempDir()
	for i := len(all) - 1; i >= 0; i -= len(all)/mostTried + 1 {
		x := b.explain(all[i])
		b.checkNumbers(x)
		notes := strings.Join(x.Notes, "\n")
		if strings.Contains(notes, "reads @site") || strings.Contains(notes, "reports at times") {
			continue
		}
		lines := bytes.Join(x.Lines, []byte("\n"))
		isSame := func(other []byte) bool { return bytes.Equal(ids.ReplaceAll(other, nil), ids.ReplaceAll(all[i], nil)) }
		if notes != "" || !slices.ContainsFunc(b.run(fileOf(b.T, dir, "case", string(lines))), isSame) {
			b.Fatalf("%s does not come from\n%s\n%s%s\n%s", all[i], lines, x, notes, x.Place)
		}
	}
}

func (b *bench) checkNumbers(x *why.Explanation) {
	b.Helper()
	_, err := json.Marshal(x)
	check(b.T, err)
	for _, ev := range x.Events {
		if ev.DerivedBy == "" && len(ev.Roles) == 0 && x.Detection != nil && x.Place != nil && x.Place.Text != "" {
			b.Fatalf("event %d has no role:\n%s", ev.Number, x)
		}
	}
}

// checkInquiry asks about the last detection's first text. Each detection that has it must be named, and no other id.
func (b *bench) checkInquiry() {
	b.Helper()
	all := b.run(b.inputs)
	if len(all) == 0 {
		return
	}
	members, err := eventjson.Split(nil, all[len(all)-1])
	check(b.T, err)
	i := slices.IndexFunc(members, func(m eventjson.Member) bool { return m.Key[0] != '@' && m.Value[0] == '"' && !ids.Match(m.Value) })
	if i < 0 {
		return
	}
	rule, _ := eventjson.Text(members[0].Value)
	value, _ := eventjson.Text(members[i].Value)
	q := &why.Question{Rule: rule, Where: why.Where{{Field: members[i].Key, Value: value}}, From: event.MinTime, To: event.MaxTime, Since: event.MinTime}
	x, err := b.history().Inquire(b.Context(), q)
	check(b.T, err)
	b.checkNumbers(x)
	text, whole := x.String(), bytes.Join(all, nil)
	for _, named := range regexp.MustCompile(`with the id (\w+)`).FindAllStringSubmatch(text, -1) {
		if !bytes.Contains(whole, []byte(named[1])) {
			b.Fatalf("no detection has the id %s:\n%s", named[1], text)
		}
	}
	if id := eventjson.IDOf(all[len(all)-1]); !strings.Contains(text, id) && len(x.Findings) < why.MostShown {
		b.Fatalf("%s is not named:\n%s", all[len(all)-1], text)
	}
}

func TestTheConformanceCases(t *testing.T) {
	for _, root := range slices.DeleteFunc([]string{"../../conformance", "../../examples", *moreCases}, func(s string) bool { return s == "" }) {
		dirs, err := cases.Find(root)
		check(t, err)
		for _, dir := range dirs {
			t.Run(strings.TrimPrefix(dir, "../../"), func(t *testing.T) {
				t.Parallel()
				// Whether the case passes is another test's business.
				_ = cases.Check(t.Context(), dir, lang.Options{}, func(_ context.Context, c *cases.Case, _ io.Writer) error {
					b := &bench{t, c.Program, c.Inputs(false)}
					b.checkEvidence()
					b.checkInquiry()
					return nil
				})
			})
		}
	}
}

func TestGeneratedRules(t *testing.T) {
	for _, family := range querygen.Families() {
		for seed := range *seeds {
			t.Run(fmt.Sprint(family, "-", seed), func(t *testing.T) {
				t.Parallel()
				c := querygen.Generate(family, seed)
				if _, err := lang.Compile([]diag.Source{{Name: "q.epl", Text: c.Query}}, lang.Options{}); err != nil {
					return // some are meant to be refused
				}
				t.Log(c.Query)
				b := newBench(t, "q.epl", c.Query, c.Events...)
				b.checkEvidence()
				b.checkInquiry()
			})
		}
	}
}

// These are window-local, in all three languages, and their events arise at several sites.
func TestGeneratedRulesAcrossSites(t *testing.T) {
	for seed := range 10 * *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			w := seeded.NewSparse(rand.New(rand.NewPCG(seed, 0)), 150)
			program, err := lang.Compile(w.Queries, lang.Options{})
			check(t, err)
			t.Log(w.Queries[1:])
			b, dir := &bench{T: t, program: program}, t.TempDir()
			for _, site := range w.Sites {
				b.inputs = append(b.inputs, fileOf(t, dir, site, strings.Join(w.Lines[site], "\n"))...)
			}
			b.checkEvidence()
			b.checkInquiry()
		})
	}
}

func TestThePaymentsRulesNameNoEventOfAnotherKey(t *testing.T) {
	w, err := workloads.Recipe{Events: 40_000, Seed: 1}.Write("payments", t.TempDir())
	check(t, err)
	text, err := os.ReadFile(w.Rules)
	check(t, err)
	b := newBench(t, "payments.epl", string(text))
	b.inputs = w.Inputs
	last := map[string][]byte{}
	for _, detection := range b.run(b.inputs) {
		header, err := eventjson.ReadHeader(detection)
		check(t, err)
		last[header.Type] = detection
	}
	const rules = 14
	if len(last) != rules {
		t.Errorf("only %d rules have fired", len(last))
	}
	for rule, detection := range last {
		var row map[string]any
		check(t, json.Unmarshal(detection, &row))
		key := []string{"card", "device", "merchant"}[slices.IndexFunc([]string{"card", "device", "merchant"}, func(key string) bool { return row[key] != nil })]
		x, err := why.OfFiles(b.program, b.inputs, run.Options{}).Explain(t.Context(), detection)
		check(t, err)
		if len(x.Events) == 0 || !x.Suffices && len(x.Notes) != 1 {
			t.Errorf("%s: %s%s", rule, x, x.Notes)
		}
		for _, ev := range x.Events {
			if !(why.Where{{Field: key, Value: row[key].(string)}}).Holds(ev.Record) {
				t.Errorf("%s of %s %s names %s", rule, key, row[key], ev.Record)
			}
		}
	}
}
