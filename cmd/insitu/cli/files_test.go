package cli

import (
	"os"
	"strings"
	"testing"
)

func TestRunReadsAFolderOfExports(t *testing.T) {
	inFolder(t, map[string]string{
		"q.epl":                     unpaidRules,
		"exports/ordered.csv":       "@time,id\n0,1\n0,2\n",
		"exports/later/PAID.TSV.gz": gzipped("@time\tid\n500\t1\n"),
		"exports/later/part-00000":  `{"@time":2000}`,
		"exports/_SUCCESS":          "done", "exports/.git/x.csv": "x", "exports/README.md": "# Orders",
	})
	expectOutcome(t, "run -q q.epl exports", exitDone, eventLine("Unpaid", 1000, 2), `left out what is not named like an event file: "README.md"`)
}

func TestRunSaysWhyNothingWasDetected(t *testing.T) {
	inFolder(t, map[string]string{
		"q.epl": orderTypes + `insert into Big select id from Ordered(id > 1);
			@name('Noted') select id from Ordered where note = 'urgent';
			@name('Settled') select b.id from pattern [every b=Big -> Paid(id = b.id)];`,
		"e": eventLine("Ordered", 1, 1) + eventLine("Ordered", 2, 2) + eventLine("Ordered", 3, 3),
	})
	expectOutcome(t, "run -q q.epl e", exitDone, "", "insitu: nothing was detected\n",
		"type Ordered: 3 events; always null: note\n", "type Paid: 0 events\n", "type Big: 2 events\n", "3 events of Ordered, of which 2 passed its filter\n",
		`statement "Noted": 3 events of Ordered, of which 0 passed its filter`, `statement "Settled": 2 events of Big; 0 events of Paid`)
}

func TestRunFormats(t *testing.T) {
	inFolder(t, map[string]string{
		"q.epl": "create schema Ordered (id int, note string, tags string[]); @name('Ordered') select * from Ordered;",
		"e":     `{"@type":"Ordered","@time":1500,"id":-1,"note":"a, b","tags":["x"]}`,
		"none":  "",
	})
	expectOutcome(t, "run -q q.epl --format table e", exitDone,
		"@type    @time                   id  note  tags\nOrdered  1970-01-01T00:00:01.5Z  -1  a, b  [\"x\"]\n")
	expectOutcome(t, "run -q q.epl --format csv none", exitDone, "@type,@time,@id,id,note,tags\n", "no event was read")
	expectOutcome(t, "run -q q.epl --format xls e", exitFailed, "", "jsonl, csv or table")
	if err := os.WriteFile("again.csv", []byte(typed(t, "run -q q.epl --format csv e").stdout), 0o600); err != nil {
		t.Fatal(err)
	}
	expectOutcome(t, "run -q q.epl --format jsonl again.csv", exitDone, `{"@type":"Ordered","@time":1500,"id":-1,"note":"a, b","tags":["x"]}`+"\n")
}

func TestRejectedRecordsAreKept(t *testing.T) {
	const misfit = `{"@type":"Ordered","@time":2,"id":"x"}`
	inFolder(t, map[string]string{"q.epl": echoRules, "e": "[" + strings.TrimSpace(eventLine("Ordered", 1, 1)) + ",\xe9," + misfit + "]"})
	for range 2 {
		expectOutcome(t, "run -q q.epl --rejected bad e", exitIncomplete, eventLine("Seen", 1, 1), "e:1: record 2 of the file: ", "e:1: record 3 of the file: field Ordered.id")
	}
	kept, err := os.ReadFile("bad")
	if lines := strings.Split(string(kept), "\n"); err != nil || len(lines) != 3 || !strings.HasSuffix(lines[0], `"file":"e","line":1,"binary":"6Q=="}`) ||
		!strings.HasSuffix(lines[1], `"text":"`+strings.ReplaceAll(misfit, `"`, `\"`)+`"}`) {
		t.Errorf("kept %s, %v", kept, err)
	}
	expectOutcome(t, "run -q q.epl --rejected e e", exitFailed, "", "e holds something else")
}

func TestRulesToComeSayWhatColumnsHold(t *testing.T) {
	inFolder(t, map[string]string{
		"old.epl": "create schema Paid (id int);", "new.epl": echoRules,
		"e.csv": "@type,@time,ID\nPaid,1,1\nOrdered,9,2\n",
	})
	for _, command := range []string{"run", "simulate"} {
		if got := typed(t, command+" -q old.epl --apply 5=new.epl e.csv"); anyID.ReplaceAllString(got.stdout, "") != eventLine("Seen", 9, 2) {
			t.Errorf("%s gave %+v", command, got)
		}
	}
}

func TestSchemaDeclaresWhatRunThenReads(t *testing.T) {
	readable, forms := inFolderOfForms(t, map[string]string{"sales-2024.csv": "Sales\nMade,2024-03-15\n" + cleanCSV, "all.epl": "select * from Sale;", "empty": ""})
	const columns = " (\n  kind string,\n  at long,\n  id long,\n  city string,\n  net_amount double,\n  units long,\n  paid boolean,\n  due long\n);\n"
	expectOutcome(t, "schema sales-2024.csv", exitDone, "create schema Sales"+columns, "--type Sales", "--type-field kind", `--time-field: one of "at, due"`)
	expectOutcome(t, "schema --type-field kind --time-field at json-clean", exitDone, "create schema Sale"+columns)
	expectOutcome(t, "schema empty", exitFailed, "", "no event was read")
	for _, name := range readable {
		flags := "--type-field kind --time-field at " + forms[name].flags + " " + name
		schema := typed(t, "schema "+flags)
		if err := os.WriteFile("types.epl", []byte(schema.stdout), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := typed(t, "run -q types.epl -q all.epl "+flags); got.code != exitDone || strings.Count(got.stdout, "\n") != 3 || strings.Contains(got.stderr, "skipped") {
			t.Errorf("%s: %+v gave %+v", name, schema, got)
		}
	}
}
