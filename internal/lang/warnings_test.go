package lang_test

import (
	"strings"
	"testing"

	"insitu/internal/base/diag"
	"insitu/internal/lang"
)

func warningsOf(t *testing.T, rules string) (messages []string) {
	t.Helper()
	const types = `create schema Pay (card string, amount int); create schema Ask (card string); create variable int n;
create table T (card string primary key, total sum(int)); create window W#keepall as Pay;
`
	program, err := lang.Compile([]diag.Source{{Name: "q.epl", Text: types + rules}}, lang.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, warning := range program.Warnings {
		messages = append(messages, warning.Error())
	}
	return messages
}

func TestAHostsAnnotationIsNamedOnce(t *testing.T) {
	got := warningsOf(t, `import com.acme.rules.*; import static com.acme.Util.*;
@RSAAlert(oneInSeconds=0, identifiers={"card"}) @com.acme.Route(to=@Queue(Kind.FAST)) select * from Pay;
@RSAAlert @Title('x') @com.espertech.esper.client.annotation.Name('Named') select * from Ask;`)
	want := []string{"q.epl:4:2: @RSAAlert is not", "q.epl:4:50: @com.acme.Route is not", "q.epl:5:12: @Title is not"}
	if len(got) != len(want) {
		t.Fatalf("got %q", got)
	}
	for i := range want {
		if !strings.HasPrefix(got[i], want[i]) {
			t.Errorf("got %q, want %q", got[i], want[i])
		}
	}
}

func TestAPropertyThatIsAlwaysNullIsNamedOnce(t *testing.T) {
	got := warningsOf(t, `insert into S select tip? as tip from Pay; select fee?, tip? from S(fee? is not null);`)
	if len(got) != 1 || !strings.Contains(got[0], "fee? is always null") {
		t.Errorf("got %q", got)
	}
}

func TestANameThatIsUsedTwiceIsNamed(t *testing.T) {
	got := warningsOf(t, `@name('X') select * from Pay; @name('X') select * from Ask;`)
	if len(got) != 1 || !strings.HasPrefix(got[0], `q.epl:3:32: another statement is already named "X"`) {
		t.Errorf("got %q", got)
	}
}

func TestARaceIsNamed(t *testing.T) {
	const writer = "into table T select sum(amount) as total from Pay group by card;\n"
	const reader = "select T[card].total from Pay;\n"
	for rules, want := range map[string]string{
		writer + reader: "q.epl:4:1: this statement reads the table T, and the one at q.epl:3:1 changes it on the same Pay. " +
			"They run in the order written, so this one sees the change; Esper leaves that order open. " +
			"The higher @Priority runs first: to keep the order, put @Priority(1) before the other",
		reader + writer: "does not see the change yet",
		`on Pay set n = amount; select n from Pay`:                                       "reads the variable n",
		`on Pay set n = 1; on Pay(amount > 1) set n = 2`:                                 "reads the variable n",
		`on Ask delete from W; select (select count(*) from W) from Ask`:                 "reads the named window W",
		`on Pay merge T insert select card; select * from Pay as p, T where T.total > 1`: "reads the table T",

		"@Priority(1) " + writer + reader:                                     "",
		writer + `select T[card].total from Ask`:                              "",
		`on Pay(amount > 5) set n = 1; select n from Pay(amount < 5)`:         "",
		`on Pay set n = amount; select * from Pay(amount > n)`:                "",
		`insert into W select * from Pay; on Pay select count(*) from W as w`: "",
	} {
		got := warningsOf(t, rules)
		if want == "" && got != nil || want != "" && (len(got) != 1 || !strings.Contains(got[0], want)) {
			t.Errorf("%s\n got %q\nwant %q", rules, got, want)
		}
	}
}
