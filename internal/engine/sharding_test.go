package engine_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"insitu/internal/base/diag"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/internal/lang"
	"insitu/internal/testkit/querygen"
)

var seeds = flag.Int("seeds", 60, "how many seeds each property test runs per family of queries")

// checkSharded compares one engine with scattered ones: rows, their order, and their ids.
func checkSharded(t *testing.T, label, query string, program *ir.Program, in input) {
	t.Helper()
	whole := &output{}
	options := whole.options(t)
	options.StateLimit = 100_000
	if play(engine.New(program, options), in) != nil {
		return // some generated patterns double without end
	}
	for i, d := range whole.detections[:max(len(whole.detections)-1, 0)] {
		if next := whole.detections[i+1]; d.stamp.Compare(&next.stamp) >= 0 {
			t.Fatalf("%s: %s does not come before %s\n%s", label, d.brief, next.brief, query)
		}
	}
	ids := map[[16]byte]bool{}
	for _, d := range whole.detections {
		ids[d.id] = true
	}
	if len(ids) != len(whole.detections) {
		t.Fatalf("%s: %d detections share %d ids\n%s", label, len(whole.detections), len(ids), query)
	}
	if want, got := whole.json(), runSharded(t, program, in, 3).json(); got != want {
		t.Fatalf("%s:\n%s\none engine:\n%s\nthree shards:\n%s", label, query, want, got)
	}
}

func TestGeneratedQueriesSurviveSharding(t *testing.T) {
	keyed := 0
	for _, family := range querygen.Families() {
		for seed := range *seeds {
			c := querygen.Generate(family, uint64(seed))
			program, err := lang.Compile([]diag.Source{{Name: "query.epl", Text: c.Query}}, lang.Options{})
			if err != nil {
				continue
			}
			if slices.ContainsFunc(program.Units, func(u *ir.Unit) bool { return u.Keyed }) {
				keyed++
			}
			checkSharded(t, fmt.Sprint(family, " seed ", seed), c.Query, program, decode(t, program, c.Events))
		}
	}
	if keyed < 2**seeds {
		t.Errorf("only %d queries were split by key", keyed)
	}
}

// Each of these makes rows with an id and a k from the stream $. Most can be split by k.
var stages = []string{
	`select max(id) as id, k from $#time(3 sec) group by k`,
	`select max(id) as id, k from $#time_batch(2 sec, 0L) group by k`,
	`select id, k, count(*) as n from $#time_batch(2 sec, 0L) group by k`,
	`select max(id) as id, k from $#groupwin(k)#length(2) group by k`,
	`select max(id) as id, k from $#groupwin(k)#time_batch(2 sec) group by k`,
	`select max(id) as id, k from $#groupwin(id % 3)#time(2 sec) group by k`,
	`select min(id) as id, k from $#time(2 sec)#unique(k, id % 2) group by k`,
	`select min(id) as id, k from $#time(2 sec)#time(3 sec) retain-union group by k`,
	`select a.id as id, a.k as k from pattern [every a=$ -> timer:interval(2 sec) and not B(k = a.k)]`,
	`select a.id as id, a.k as k from pattern [every a=$ -> (every timer:interval(1 sec) and not B(k = a.k)) where timer:within(4 sec)]`,
	`select max(a.id) as id, a.k as k from pattern [every a=$ -> timer:interval(1 sec) and not B(k = a.k)]#time(2 sec) group by a.k`,
	`select b.id as id, a.k as k from pattern [every a=$ -> (b=B(k = a.k) and c=B(k is b.k)) where timer:within(4 sec)]`,
	`select max(y.id) as id, x.k as k from $#time(2 sec) as x, B#time(3 sec) as y where x.k = y.k group by x.k`,
	`select x.id as id, y.k as k from $#time(2 sec) as x full outer join B#time(3 sec) as y on x.k = y.k`,
	`select * from $ match_recognize (partition by k measures P.id as id, P.k as k pattern (P Q*) interval 2 sec define Q as Q.id % 2 = 0)`,
	`context Per$ select max(id) as id, k from $#time(2 sec)`,
	`context Per$ select max(id) as id, k from $ having count(*) < 4 output last every 3 sec`,
	`select id, k from $(id % 4 != 0)`,
	`select prior(1, id) as id, k from $`,
}

func TestChainsSurviveSharding(t *testing.T) {
	for seed := range 5 * *seeds {
		query, program, in := randomChain(t, seed)
		checkSharded(t, fmt.Sprint("seed ", seed), query, program, in)
	}
}

func TestShapesSurviveSharding(t *testing.T) {
	for seed := range 4 * *seeds {
		if query, program, in := randomShape(t, seed); program != nil {
			checkSharded(t, fmt.Sprint("seed ", seed), query, program, in)
		}
	}
}

// randomChain ends with a statement that notices any change in the order of rows, also among the timers of one instant.
func randomChain(t *testing.T, seed int) (string, *ir.Program, input) {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	query, streams := schemas, []string{"A"}
	for i := range 1 + random.IntN(3) {
		from, into := streams[random.IntN(len(streams))], fmt.Sprint("S", i)
		stage := strings.ReplaceAll(stages[random.IntN(len(stages))], "$", from)
		if strings.HasPrefix(stage, "context") && !strings.Contains(query, "Per"+from) {
			query += fmt.Sprintf("create context Per%s partition by k from %[1]s;\n", from)
		}
		query += strings.Replace(stage, "select", "insert into "+into+" select", 1) + ";\n"
		query += fmt.Sprintf("insert into Merged select id, k from %s;\n", into)
		streams = append(streams, into)
	}
	query += "@name('Out') select id, k, prior(1, k) as before from Merged;"
	var short []string
	for id, time := 0, 0; id < 40; id++ {
		time += 1000 * (random.IntN(3) / 2)
		key := []string{`"a"`, `"b"`, `"c"`, `"d"`, `"e"`, "null"}[random.IntN(6)]
		short = append(short, fmt.Sprintf("%d %s id:%d k:%s", time, []string{"A", "A", "B"}[random.IntN(3)], id, key))
	}
	program := compile(t, query, nil)
	return query, program, decode(t, program, lines(append(short, "40000")...))
}
