package querygen

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

// SparseSchemas declares the events of SparseRule and SparseEvent.
const SparseSchemas = `create schema A (k string, g int, v int, d double, l long, f float);
create schema A2 (extra int) inherits A;
create schema B (k string, g int, v int, d double, l long, f float);
create schema C (k string, g int, v int, d double, l long, f float);
`

// SparseRule returns a query file with a rule that may need few of its events, and the file's extension.
// Many such rules can be pulled or monitored, and many narrowly cannot. Those of different numbers go together.
func SparseRule(random *rand.Rand, number int) (text, extension string) {
	extension = pick(random, "epl", "epl", "epl", "epl", "cep", "json")
	return (&expansion{sparseRules(), random, map[string]string{}}).call(extension, []string{strconv.Itoa(number)}), extension
}

// LastingRule returns an EPL file with a rule whose state lasts: in a table, a variable, a context or an endless aggregate.
func LastingRule(random *rand.Rand, number int) string {
	return (&expansion{sparseRules(), random, map[string]string{}}).call("lasting", []string{strconv.Itoa(number)})
}

// DividedRule returns an EPL file with a rule whose state lasts, and can mostly be divided by a key.
func DividedRule(random *rand.Rand, number int) string {
	return (&expansion{sparseRules(), random, map[string]string{}}).call("divided", []string{strconv.Itoa(number)})
}

// UncommonRule is a DividedRule with one of the rarer features of EPL, such as a window that a context declares.
func UncommonRule(random *rand.Rand, number int) string {
	return (&expansion{sparseRules(), random, map[string]string{}}).call("uncommon", []string{strconv.Itoa(number)})
}

// ReportingRule is a DividedRule that reports on all its groups in each period.
func ReportingRule(random *rand.Rand, number int) string {
	return (&expansion{sparseRules(), random, map[string]string{}}).call("reported", []string{strconv.Itoa(number)})
}

// UnusualRule returns an EPL file like those of SparseRule, but only of the kinds that it seldom gives.
func UnusualRule(random *rand.Rand, number int) string {
	return (&expansion{sparseRules(), random, map[string]string{}}).call("unusual", []string{strconv.Itoa(number)})
}

// SparseEvent returns an event with one of so many keys. With odd, a few of its values are null or extreme.
func SparseEvent(random *rand.Rand, time int64, keys int, odd bool) string {
	key := random.IntN(keys)
	// Half of the keys have values that lie close together.
	d := float64(random.IntN(24)-4) / 2
	if key%2 == 0 {
		d = float64(key) + float64(random.IntN(10))/10
	}
	var line strings.Builder
	fmt.Fprintf(&line, `{"@type":%q,"@time":%d`, pick(random, "A", "A", "A", "A", "A", "A2", "B", "B", "B", "C"), time)
	for _, f := range []struct {
		name  string
		usual any
		odd   string
	}{
		{"k", fmt.Sprintf(`"k%d"`, key), `null;""`},
		{"x", 0, `"undeclared"`},
		{"g", random.IntN(2), "null"},
		{"v", random.IntN(10), "null;-9;2147483647;-2147483648"},
		{"d", d, `null;1e308;-1e308;1e-310;1e17;"NaN";"Infinity"`},
		{"l", random.IntN(10) - 1, "null;9223372036854775807;-9223372036854775807;9007199254740993"},
		{"f", float64(random.IntN(100)) / 10, "null;3e38;-3e38"},
	} {
		if odd && random.IntN(25) == 0 {
			f.usual = pick(random, values(f.odd)...)
		}
		fmt.Fprintf(&line, ",%q:%v", f.name, f.usual)
	}
	return line.String() + "}"
}
