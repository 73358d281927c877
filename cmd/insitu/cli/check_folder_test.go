package cli

import (
	"os"
	"strings"
	"testing"

	"insitu/internal/lang"
)

const databaseJoin = "select * from Ordered, sql:shop['select 1'];\n"

func TestCheckReportsEveryFileOfAFolder(t *testing.T) {
	inFolder(t, map[string]string{
		"rules/a.epl":          orderTypes + databaseJoin + databaseJoin + "select nite from Ordered;",
		"rules/b.epl":          echoRules, // it declares what a.epl does, so the two are not one rule set
		"rules/deep/er/c.EPL":  orderTypes + databaseJoin,
		"rules/events.json":    eventLine("Ordered", 1, 1),
		"rules/notes.txt":      "not a rule",
		"rules/.history/a.epl": "not a rule",
	})
	const report = `refused rules/a.epl
ok      rules/b.epl: 1 statement
refused rules/deep/er/c.EPL
skipped rules/events.json: not a Proton network, since it has no "epn"

3 files: 1 ok, 2 refused

FILES  PLACES  REFUSED                              FIRST AT
2      3       reading from a database or a method  rules/a.epl:2:24
1      1       an undeclared field                  rules/a.epl:4:8
`
	for _, line := range []string{"check rules", "check -q rules/", "check rules rules/deep"} {
		expectOutcome(t, line, exitFailed, report, "rules/a.epl:3:24: ", "rules/deep/er/c.EPL:2:24: ", "  select nite from Ordered;\n         ^", "2 files refused")
	}
}

func TestCheckPutsTheFilesOfQBeforeEachFile(t *testing.T) {
	inFolder(t, map[string]string{
		"rules/types.epl": orderTypes + "@Audit insert into Noted select * from Ordered;",
		"rules/a.epl":     "@name('Seen') select id from Noted;",
		"rules/b.epl":     "@name('Seen') select id from Paid;\n@Audit select id from Paid;",
	})
	const line = "check -q ./rules/types.epl rules"
	expectOutcome(t, line, exitDone, "ok      rules/a.epl: 1 statement\nok      rules/b.epl: 2 statements\n\n2 files: 2 ok, 0 refused\n", "rules/b.epl:2:")
	if warnings := typed(t, line).stderr; strings.Count(warnings, "types.epl:2:") != 1 {
		t.Errorf("want the shared file's warning once, got\n%s", warnings)
	}
}

func TestCheckNamesWhatIsRefused(t *testing.T) {
	for feature, rule := range map[string]string{
		"a substitution parameter":          "select * from Ordered(id = ?)",
		"lookahead in a regular expression": "select * from Ordered(note regexp '(?=a)b')",
		"the unknown function riskOf":       "select riskOf(id) from Ordered",
		"the unknown data window newest":    "select * from Ordered#newest(3)",
		"the unknown method shout":          "select note.shout() from Ordered",
		"an undeclared event type":          "select * from Shipped",
		"an undeclared field":               "select o.nite from Ordered as o",
		"an undeclared context":             "context Daily select * from Ordered",
		"a syntax error":                    "select * Ordered",
		"other errors":                      "select note * 2 from Ordered",
	} {
		inFolder(t, map[string]string{"r.epl": orderTypes + rule})
		if got := typed(t, "check ."); !strings.Contains(got.stdout, "\n1      1       "+feature) {
			t.Errorf("%s: want %q in the table, got\n%s%s", rule, feature, got.stdout, got.stderr)
		}
	}
}

func TestCheckGoesOnPastFilesItCannotRead(t *testing.T) {
	inFolder(t, map[string]string{
		"rules/huge.epl":     strings.Repeat(" ", lang.MaxSourceBytes+1),
		"rules/network.json": `{"epn": {`,
		"rules/z.epl":        echoRules,
	})
	for link, target := range map[string]string{"rules/gone.epl": "nowhere", "rules/loop.epl": ".", "linked": "rules"} {
		if err := os.Symlink(target, link); err != nil {
			t.Skip(err)
		}
	}
	got := typed(t, "check linked")
	for _, want := range []string{
		"refused linked/gone.epl\nrefused linked/huge.epl\nskipped linked/loop.epl: not a regular file\nrefused linked/network.json\nok      linked/z.epl",
		"4 files: 1 ok, 3 refused",
		"2      2       a file that is unreadable or too large",
		"cannot read the query",
		"at most 4 MiB",
	} {
		if got.code != exitFailed || !strings.Contains(got.stdout+got.stderr, want) {
			t.Errorf("want exit 2 and %q, got exit %d\n%s%s", want, got.code, got.stdout, got.stderr)
		}
	}
}

func TestCheckOfAFolderCannotStart(t *testing.T) {
	inFolder(t, map[string]string{"rules/a.epl": echoRules, "empty/notes.txt": "", "bad.epl": "select"})
	for line, complaint := range map[string]string{
		"check empty":                 "no query file to check in empty",
		"check absent":                "cannot read the folder",
		"check -q bad.epl rules":      "bad.epl:1:",
		"check --timezone Mars rules": `unknown time zone "Mars"`,
	} {
		expectOutcome(t, line, exitFailed, "", complaint)
	}
}
