package engine_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"insitu/internal/base/diag"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/internal/lang"
	"insitu/internal/testkit/querygen"
)

// sample is some generated rules and events, with what one engine detects.
type sample struct {
	language, text string
	seed           int
	program        *ir.Program
	in             input
	want           *output
	random         *rand.Rand
}

func (s *sample) expect(t *testing.T, got *output) {
	t.Helper()
	if got.json() != s.want.json() {
		t.Fatalf("%s seed %d:\n%s\ngot:\n%s\nwant:\n%s", s.language, s.seed, s.text, got.json(), s.want.json())
	}
}

// eachSample visits rules in all three languages.
func eachSample(t *testing.T, visit func(*sample)) {
	for seed := range *seeds {
		offer := func(language string) func(string, *ir.Program, input) {
			return func(text string, program *ir.Program, in input) {
				s := &sample{language, text, seed, program, in, &output{}, rand.New(rand.NewPCG(uint64(seed), 7))}
				options := s.want.options(t)
				options.StateLimit = 3000 // some generated rules double without end
				if program != nil && play(engine.New(program, options), in) == nil && len(s.want.detections) < options.StateLimit {
					visit(s)
				}
			}
		}
		for _, family := range querygen.Families() {
			offer("EPL")(generatedQuery(t, family, seed))
		}
		for i := range 3 {
			offer("EPL")(randomShape(t, 3*seed+i))
			offer("EPL")(randomChain(t, 3*seed+i))
			offer("Proton")(randomNetwork(t, 3*seed+i))
			offer("clause")(randomClause(t, 3*seed+i))
		}
	}
}

func generatedQuery(t *testing.T, family string, seed int) (string, *ir.Program, input) {
	c := querygen.Generate(family, uint64(seed))
	program, err := lang.Compile([]diag.Source{{Name: "query.epl", Text: c.Query}}, lang.Options{})
	if err != nil {
		return c.Query, nil, input{}
	}
	return c.Query, program, decode(t, program, c.Events)
}

func randomClause(t *testing.T, seed int) (string, *ir.Program, input) {
	random := rand.New(rand.NewPCG(uint64(seed), 3))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	query := schemas + fmt.Sprintf("QUERY Out PATTERN %s WHERE [k] %s WITHIN %s RETURN a.id AS first, a.k AS k;",
		pick("SEQ(A a, B b)", "SEQ(A a, !B n, A b)", "SEQ(A a, B+ r[], A b)", "AND(A a, B b)", "SEQ(A a, B b, !A n)", "SEQ(A a, AND(A c, B b))"),
		pick("", "AND a.v < 3", "AND b.v > a.v"), pick("2 sec", "4 sec"))
	program, err := lang.Compile([]diag.Source{{Name: "query.cep", Text: query}}, lang.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var short []string
	for id, time := 0, 0; id < 40; id++ {
		time += 500 * random.IntN(2)
		short = append(short, fmt.Sprintf("%d %s id:%d k:%s v:%d", time, pick("A", "B"), id, pick(`"a"`, `"b"`, `"c"`, "null"), random.IntN(5)))
	}
	return query, program, decode(t, program, lines(append(short, "30000")...))
}

func TestAllStateIsGivenBack(t *testing.T) {
	eachSample(t, func(s *sample) {
		e := engine.New(s.program, engine.Options{})
		if err := play(e, s.in); err != nil {
			t.Fatal(err)
		}
		if items, bytes := e.Leaked(); items != 0 || bytes != 0 {
			t.Fatalf("%s seed %d leaves %d items and %d bytes:\n%s", s.language, s.seed, items, bytes, s.text)
		}
	})
}

func TestExpectChangesNothing(t *testing.T) {
	eachSample(t, func(s *sample) {
		got := &output{}
		e := engine.New(s.program, got.options(t))
		check(t, e.Start(s.in.start))
		for _, ev := range s.in.events {
			e.Expect(s.in.events[s.random.IntN(len(s.in.events))])
			check(t, e.Send(ev))
		}
		check(t, e.Advance(s.in.end))
		s.expect(t, got)
		if len(got.faults) != len(s.want.faults) {
			t.Fatalf("%d faults, want %d:\n%s", len(got.faults), len(s.want.faults), s.text)
		}
	})
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
