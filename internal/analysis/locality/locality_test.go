package locality

import (
	"fmt"
	"strings"
	"testing"

	"insitu/internal/base/diag"
	"insitu/internal/base/ir"
	"insitu/internal/lang"
)

const schemas = `create schema A (k string, n int, x double);
	create schema B (k string, n int, x double);
	create schema Rare (k string, n int, x double);`

// compile returns the last statement of some rules.
func compile(t *testing.T, rules string) *ir.Statement {
	t.Helper()
	program, err := lang.Compile([]diag.Source{{Name: "rules.epl", Text: schemas + rules}}, lang.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return program.Statements[len(program.Statements)-1]
}

func pattern(text string) string { return "select * from pattern [" + text + "]" }

func findTrigger(s *ir.Statement) (*Trigger, *Obstacle) {
	rates := map[string]float64{"A": 100, "B": 10, "Rare": 1}
	return FindTrigger(s, func(filter int) float64 { return rates[Filters(s)[filter].Schema.Name] })
}

// checkTriggers takes triggers such as "B -2..3": each B pulls from two seconds before it until three after.
func checkTriggers(t *testing.T, cases map[string]string) {
	t.Helper()
	for rule, want := range cases {
		s := compile(t, rule)
		trigger, obstacle := findTrigger(s)
		if obstacle != nil {
			t.Errorf("%s: %s", rule, obstacle)
			continue
		}
		got := ""
		for _, place := range trigger.Filters {
			got += Filters(s)[place].Schema.Name + " "
		}
		got += fmt.Sprintf("%d..%d", -trigger.Before/1000, trigger.After/1000)
		if got != want {
			t.Errorf("%s: got %s, want %s", rule, got, want)
		}
	}
}

func TestTheTriggerIsTheRarestEventThatEachRowHas(t *testing.T) {
	checkTriggers(t, map[string]string{
		pattern("every Rare -> A where timer:within(5 sec)"):                                   "Rare 0..5",
		pattern("every A -> (Rare -> B) where timer:within(5 sec)"):                            "Rare -5..5",
		pattern("every A -> (Rare or B) where timer:within(5 sec)"):                            "Rare B -5..0", // either one ends the match
		"select * from A#time(2 sec), Rare#time(3 sec)":                                        "Rare -3..3",
		"select * from A#time(2 sec), Rare unidirectional":                                     "Rare -2..0",
		"select * from A#time(2 sec) a left outer join Rare#time(3 sec) r on a.k = r.k":        "A -3..2",
		"select * from Rare#time(2 sec) r right outer join A#time(3 sec) a on a.k = r.k":       "A -3..3",
		pattern("(every Rare -> timer:interval(2 sec)) or (every B -> timer:interval(3 sec))"): "Rare B 0..3",
	})
}

// The match is made by the absence of the rare event, so waiting for one would miss every match.
func TestANegatedEventIsNoTrigger(t *testing.T) {
	checkTriggers(t, map[string]string{pattern("every A -> (timer:interval(5 sec) and not Rare)"): "A 0..5"})
}

func TestWaitsInARowAddUp(t *testing.T) {
	checkTriggers(t, map[string]string{
		pattern("every Rare -> A where timer:within(2 sec) -> B where timer:within(3 sec)"):                           "Rare 0..5",
		`select (select count(*) from B#time(4 sec)) from pattern [every A -> (Rare -> A) where timer:within(5 sec)]`: "Rare -9..5",
	})
}

func TestWhatDependsOnEventsOfAnyAgeHasNoTrigger(t *testing.T) {
	for rule, want := range map[string]string{
		pattern("every Rare -> A"):                                                                "can wait for ever",
		pattern("every Rare -> A where timer:within(2 sec) -> B"):                                 "can wait for ever",
		pattern("Rare -> A where timer:within(2 sec)"):                                            "depends on all earlier matches",
		pattern("every (Rare -> A where timer:within(2 sec))"):                                    "depends on all earlier matches",
		pattern("every-distinct(r.k) r=Rare -> A where timer:within(2 sec)"):                      "remembers earlier events",
		"select * from A#length(9), Rare#time(3 sec)":                                             "of any age",
		"select * from A#time(2 sec) a full outer join Rare#time(3 sec) r on a.k = r.k":           "lack any one stream",
		"select * from A#time(2 sec), Rare#time(3 sec) output every 5 events":                     "output clause",
		"create variable int least = 1; select * from A(n > least)#time(2 sec), Rare#time(3 sec)": "a variable",
	} {
		_, obstacle := findTrigger(compile(t, rule))
		if obstacle == nil || !strings.Contains(obstacle.Cause, want) {
			t.Errorf("%s: got %v, want %s", rule, obstacle, want)
		}
	}
}

func matchRecognize(clauses string) string {
	return "select * from A#time(5 sec) match_recognize (partition by k measures 1 as one " + clauses + ")"
}

func TestAMatchThatCanRuleOutAChainOfOthersHasNoTrigger(t *testing.T) {
	for clauses, want := range map[string]bool{
		"pattern (a b) define b as b.n > a.n":                                    false,
		"after match skip to next row pattern (a b) define b as b.n > a.n":       true,
		"after match skip to current row pattern (a b) define b as b.n > a.n":    true,
		"pattern (a+ b) define a as a.n < 3, b as b.n >= 3":                      true,
		"pattern (a+ b) define a as a.n <= 3, b as b.n >= 3":                     false,
		"pattern (a+ b) define a as a.n < 3, b as 2 < b.x":                       false,
		"pattern (a b{3}) define a as a.k = 'x', b as b.k = 'y'":                 true,
		"pattern (a b{3}) define a as a.k != 'x', b as b.k = 'y'":                false,
		"pattern (a b c) define a as a.n > 1, b as not (b.n > 1), c as c.n > 1":  false,
		"pattern (a b a) define a as a.n > 1, b as not (b.n > 1)":                false,
		"pattern (a{2} b?) define a as a.n > 1, b as not (b.n > 1)":              false,
		"after match skip to next row pattern (a b) define b as b.n > prev(b.n)": true,
		// These can look at an event before the match.
		"after match skip to next row pattern (a b) define b as b.n > prev(b.n, 2)": false,
		"after match skip to next row pattern (a? b) define b as b.n > prev(b.n)":   false,
	} {
		s := compile(t, matchRecognize(clauses))
		trigger, obstacle := findTrigger(s)
		_, bounded := Horizon(s)
		if (trigger != nil) != want || bounded != want {
			t.Errorf("%s: got %v, %v and %v", clauses, trigger, obstacle, bounded)
		}
	}
}

func TestAnEventThatIsJudgedByItsWindowIsItsOwnTrigger(t *testing.T) {
	checkTriggers(t, map[string]string{
		"select n from A#time(5 sec) group by k having n > 100 and n > 10 * avg(n)":  "A -5..0",
		"select n from A#groupwin(k)#time(5 sec) where n > 100 and n > 10 * prev(n)": "A -5..0",
	})
	for _, rule := range []string{
		"select n from A#time(5 sec) group by k having n > 10 * avg(n)",
		"select irstream n from A#time(5 sec) group by k having n > 100 and n > 10 * avg(n)",
		"select k from A#time(5 sec) group by k having k = 'x' and count(*) < 3",
		"select n from A#time(5 sec) where n > 100 and n > 10 * prior(1, n)",
		"select n from A#length(5) where n > 100 and n > 10 * prev(n)",
	} {
		trigger, _ := findTrigger(compile(t, rule))
		if trigger != nil {
			t.Errorf("%s: got %v", rule, trigger)
		}
	}
}

func TestAnAlibiNeedsASubqueryThatAsksOnlyForTheKey(t *testing.T) {
	for where, want := range map[string]string{
		"not exists (select * from A#time(5 sec) a where a.k = r.k and r.n = a.n)":       "2 keys, alibi true",
		"not exists (select * from A#time(5 sec) a where a.k = r.k and a.n > 3)":         "1 keys, alibi true",
		"not exists (select * from A#time(5 sec))":                                       "0 keys, alibi true",
		"not exists (select * from A#time(5 sec) a where a.k = r.k and a.n > r.n)":       "1 keys, alibi false",
		"not exists (select * from A#time(5 sec) a where a.k = r.k or a.n = r.n)":        "0 keys, alibi false",
		"not exists (select * from A#time(5 sec) a where a.x = r.x)":                     "1 keys, alibi false",
		"exists (select * from A#time(5 sec) a where a.k = r.k)":                         "1 keys, alibi false",
		"n > 1 or not exists (select * from A#time(5 sec) a where a.k = r.k)":            "1 keys, alibi false",
		"not exists (select * from Rare#time(5 sec) a where a.n = r.n + 1)":              "0 keys, alibi false",
		"not exists (select 1 from A#time(5 sec) a where a.k = r.k having count(*) > 1)": "1 keys, alibi false",
	} {
		s := compile(t, "select k from Rare r where "+where)
		trigger, obstacle := findTrigger(s)
		if obstacle != nil {
			t.Fatalf("%s: %s", where, obstacle)
		}
		got := fmt.Sprint(len(trigger.Split.Keys[s.Streams[0].Filter.Schema]), " keys, alibi ", trigger.Alibi != nil)
		if got != want {
			t.Errorf("%s: got %s, want %s", where, got, want)
		}
	}
}

// describe writes a condition as in "(sum > 4 or overflow)".
func describe(w *Watch, c *Condition) string {
	if c.Parts == nil {
		b := w.Bounds[c.Bound]
		return map[BoundKind]string{
			Whole:     fmt.Sprintf("sum > %v", b.Limit),
			Real:      fmt.Sprintf("real sum > %.7g", b.Limit),
			Spread:    fmt.Sprintf("spread >= %.7g", b.Limit),
			Magnitude: "overflow",
		}[b.Kind]
	}
	var parts []string
	for _, part := range c.Parts {
		parts = append(parts, describe(w, part))
	}
	if c.All {
		return "(" + strings.Join(parts, " and ") + ")"
	}
	return "(" + strings.Join(parts, " or ") + ")"
}

// checkWatches takes having clauses, each with its condition or with "none".
func checkWatches(t *testing.T, cases map[string]string) {
	t.Helper()
	for having, want := range cases {
		got := "none"
		watch, _ := FindWatch(compile(t, "select k from A#time(1 min) group by k having "+having))
		if watch != nil {
			got = describe(watch, watch.Condition)
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", having, got, want)
		}
	}
}

func TestAThresholdBecomesTheMostThatIsSafe(t *testing.T) {
	checkWatches(t, map[string]string{
		"count(*) > 20":       "sum > 20",
		"count(*) >= 20":      "sum > 19",
		"count(*) = 20":       "sum > 19",
		"20 < count(*)":       "sum > 20",
		"not (count(*) < 20)": "sum > 19",
		"max(x) > 7":          "sum > 0", // of the events above 7
	})
}

func TestRoundingAndOverflowCountAsViolations(t *testing.T) {
	checkWatches(t, map[string]string{
		"sum(x) > 1":                "real sum > 0.999999",
		"stddev(x) > 1":             "spread >= 0.999999",
		"stddev(x) * stddev(x) > 4": "spread >= 1.999998",
		"sum(n) > 500":              "(sum > 500 or overflow)",
	})
}

// Sites with no events report nothing, so silence must prove that there is no row.
func TestWhatAnEmptyWindowMeetsCannotBeWatched(t *testing.T) {
	checkWatches(t, map[string]string{
		"count(*) < 5":  "none",
		"count(*) >= 0": "none",
		"count(*) != 5": "none",
	})
}

func TestOnlyAnAndMayHaveAPartThatIsNotUnderstood(t *testing.T) {
	checkWatches(t, map[string]string{
		"count(*) > 20 and median(x) > 1":       "sum > 20",
		"count(*) > 20 or median(x) > 1":        "none",
		"not (count(*) <= 20 or median(x) > 1)": "sum > 20",
		"count(*) > 20 and max(x) > 7":          "(sum > 20 and sum > 0)",
		"count(*) > 20 or max(x) > 7":           "(sum > 20 or sum > 0)",
	})
}

func TestOnlyAWindowThatEachSiteCanKeepAloneIsWatched(t *testing.T) {
	for window, want := range map[string]bool{
		"time(1 min)":           true,
		"time_batch(1 min, 0L)": true,
		"time_batch(1 min)":     false, // it is timed from the first event of any site
		"length(100)":           false,
	} {
		watch, obstacle := FindWatch(compile(t, "select count(*) from A#"+window+" having count(*) > 20"))
		if (watch != nil) != want {
			t.Errorf("%s: got %v, %v", window, watch, obstacle)
		}
	}
}

// The horizon is how much history gives the right rows, and the span how much gives the right windows.
func TestHowFarBackStateReaches(t *testing.T) {
	const none = -1
	seconds := func(millis int64, ok bool) int64 {
		if !ok {
			return none
		}
		return millis / 1000
	}
	for _, c := range []struct {
		rule          string
		horizon, span int64
	}{
		{"select * from A", 0, 0},
		{"select count(*) from A", none, none},
		{"select count(*) from A#time(5 sec)", 5, 5},
		{"select count(*) from A#length(5)", none, none},
		{"select count(*) from A#time(5 sec)#length(5)", none, 5},
		{"select count(*) from A#time_batch(5 sec, 0L)", 10, 10}, // the batch before leaves as this one ends
		{"select count(*) from A#time_batch(5 sec)", none, none},
		{"select count(*) from A#time(5 sec) output every 3 events", none, 5},
		{"select firstever(n) from A#time(5 sec)", none, none},
		{pattern("every A -> B where timer:within(5 sec)"), 5, none},
	} {
		s := compile(t, c.rule)
		horizon := seconds(Horizon(s))
		span := seconds(Span(s))
		if horizon != c.horizon || span != c.span {
			t.Errorf("%s: got %d and %d, want %d and %d", c.rule, horizon, span, c.horizon, c.span)
		}
	}
}
