package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
)

// adapter takes its properties as name=value.
func adapter(name, kind, rest string, properties ...string) string {
	for i, property := range properties {
		key, value, _ := strings.Cut(property, "=")
		properties[i] = fmt.Sprintf(`{"name":%q,"value":%q}`, key, value)
	}
	return fmt.Sprintf(`{"name":%q,"type":%q,%s"properties":[%s]}`, name, kind, rest, strings.Join(properties, ","))
}

// echoNetwork publishes its input type, to the consumer Echo.
func echoNetwork(echoFile string, producers ...string) string {
	echo := adapter("Echo", "File", `"events":[{"name":"Reading","condition":"Reading.id != 'quiet'"}],`, "filename="+echoFile,
		"formatter=csv", "csvEventType=Reading", "csvAttributeNames=id,level,OccurrenceTime", "dateFormat=HH:mm:ss")
	return `{"epn":{"name":"echo","epas":[],"contexts":{"temporal":[],"segmentation":[],"composite":[]},
		"events":[{"name":"Reading","attributes":[{"name":"id","type":"String"},{"name":"level","type":"Integer","defaultValue":"3"}]}],
		"consumers":[` + echo + `],"producers":[` + strings.Join(producers, ",") + `]}}`
}

// expectReadings wants the detections as id@time.
func expectReadings(t *testing.T, line string, code int, want string, stderrParts ...string) {
	t.Helper()
	outcome := typed(t, line)
	var got []string
	for text := range strings.Lines(outcome.stdout) {
		var row struct {
			ID   string `json:"id"`
			Time int64  `json:"@time"`
		}
		if err := json.Unmarshal([]byte(text), &row); err != nil {
			t.Fatal(err)
		}
		got = append(got, fmt.Sprint(row.ID, "@", row.Time))
	}
	ok := outcome.code == code && strings.Join(got, " ") == want
	for _, part := range stderrParts {
		ok = ok && strings.Contains(outcome.stderr, part)
	}
	if !ok {
		t.Errorf("insitu %s: exit %d, %q\n%s\nwant exit %d, %s, %q", line, outcome.code, got, outcome.stderr, code, want, stderrParts)
	}
}

func expectFile(t *testing.T, path, want string) {
	t.Helper()
	got, err := os.ReadFile(path)
	if string(got) != want || (err != nil) != (want == "") {
		t.Errorf("%s holds %q, %v, want %q", path, got, err, want)
	}
}

func spacedProducer(file string) string {
	return adapter("Spaced", "File", `"filterOutEvents":[{"name":"Reading","condition":"Reading.level > 8"}],`,
		"filename="+file, "formatter=json", "pollingInterval=500", "sendingDelay=2000")
}

func TestProtonFilesOnTheCommandLine(t *testing.T) {
	inFolder(t, map[string]string{
		"net.json": echoNetwork("out.csv", spacedProducer("gone.txt"), adapter("Table", "Timed", "", `filename=C:\data\log.csv`,
			"formatter=multi_csv", "csvAttributeNames=Name,OccurrenceTime,unused,id", "dateFormat=ss.SSS")),
		"bare.json":   echoNetwork("out.csv"),
		"tags.txt":    "Name=Reading;OccurrenceTime=01/01/1970-02:00:01;id=a;\nName=Reading;OccurrenceTime=7;id=b\n",
		"untimed.txt": `{"Name":"Reading","id":1}` + "\n" + `{"Name":"Reading","id":"2","level":"9"}`,
		"log.csv":     "Reading,04.250,x,c\nReading,5\n",
		"other.csv":   "Reading,9,x,d\n",
		"headed.csv":  "Name,id,OccurrenceTime\nReading,e,12\n",
		"own.jsonl":   `{"@type":"Reading","id":"f"}`,
	})
	expectReadings(t, "run -q bare.json tags.txt headed.csv", 0, "b@7 e@12 a@7201000")
	expectReadings(t, "run -q bare.json --timezone Europe/Athens tags.txt", 0, "b@7 a@1000")
	expectReadings(t, "run -q net.json untimed.txt", 0, "1@500 2@2500")
	expectReadings(t, "run -q net.json untimed.txt other.csv", 0, "d@9 1@509 2@2509")
	expectReadings(t, "run -q net.json log.csv", 1, "c@4250", "log.csv:2: the row has 2 cells")
	expectReadings(t, "run -q bare.json untimed.txt", 2, "", "untimed.txt:1: no event time", "--sending-delay")
	expectReadings(t, "run -q bare.json --sending-delay 1m untimed.txt", 0, "1@0 2@60000")
	expectReadings(t, "run -q bare.json --sending-delay 0s untimed.txt", 2, "", "1ms or more")
	expectReadings(t, "run -q net.json own.jsonl", 2, "", "--time-field")
	expectReadings(t, "run -q net.json", 2, "", "--adapters")
	expectFile(t, "out.csv", "")
}

func TestAdapters(t *testing.T) {
	timed := func(file string) string { return adapter("Timed "+file, "timed", "", "filename="+file) }
	inFolder(t, map[string]string{
		"rules/query.json":    echoNetwork(`.\out\echo.csv`, spacedProducer(`.\in\spaced.txt`), timed("early.txt"), timed("sample/late.txt")),
		"rules/in/spaced.txt": `{"Name":"Reading","id":"dropped","level":9}` + "\n" + `{"Name":"Reading","id":"s"}`,
		"rules/early.txt":     "Name=Reading;id=e1;OccurrenceTime=10000\nName=Reading;id=quiet;OccurrenceTime=10001\n",
		"rules/late.txt":      "Name=Reading;id=l1;OccurrenceTime=70000\nName=Reading;id=l2;OccurrenceTime=71000;level=5\n",
		"elsewhere/early.txt": "Name=Reading;id=x,y;OccurrenceTime=20000\n",
	})
	const all, echoed = "e1@10000 l1@10000 l2@11000 s@12500", "e1,3,00:00:10\nl1,3,00:01:10\nl2,5,00:01:11\ns,3,00:00:12\n"
	for _, command := range []string{"run", "simulate"} {
		expectReadings(t, command+" -q rules/query.json --adapters", 0, all, "reads rules/late.txt, as there is no rules/sample/late.txt")
		expectFile(t, "rules/out/echo.csv", echoed)
		if err := os.Remove("rules/out/echo.csv"); err != nil {
			t.Fatal(err)
		}
	}
	expectReadings(t, "run -q rules/query.json --adapters elsewhere/early.txt", 1, "x,y@20000 l1@20000 l2@21000 s@22500",
		`left out the Reading of 1970-01-01T00:00:20Z: id holds a line break or ","`, "1 detection could not be written")

	var expected string
	for _, row := range []string{`"e1","level":3`, `"l1","level":3`, `"l2","level":5`, `"s","level":3`} {
		expected += `{"@type":"Reading","id":` + row + "}\n"
	}
	if err := os.WriteFile("rules/expected.jsonl", []byte(expected), 0o600); err != nil {
		t.Fatal(err)
	}
	expectOutcome(t, "test --adapters rules", 0, "ok   rules\n1 passed, 0 failed\n", "writes rules/out/echo.csv")
}

func TestAdaptersThatCannotStart(t *testing.T) {
	inFolder(t, map[string]string{
		"missing.json": echoNetwork("kept.csv", spacedProducer("data/gone.txt")),
		"live.json":    echoNetwork("kept.csv", adapter("Feed", "Rest", "", "URL=http://127.0.0.1:1/")),
		"delay.json":   echoNetwork("kept.csv", adapter("Slow", "File", "", "filename=in.txt", "sendingDelay=soon")),
		"loop.json":    echoNetwork("./in.txt", spacedProducer("in.txt")),
		"self.json":    echoNetwork("self.json", spacedProducer("in.txt")),
		"drive.json":   echoNetwork(`D:\out.csv`, spacedProducer("in.txt")),
		"none.json":    echoNetwork("kept.csv"),
		"in.txt":       `{"Name":"Reading"}`,
		"kept.csv":     "old",
	})
	for query, want := range map[string]string{
		"missing.json":       "there is no file data/gone.txt; correct its filename, which is relative to the query file, or give a file named gone.txt",
		"live.json":          `producer "Feed": REST adapters are not supported`,
		"delay.json":         `producer "Slow": sendingDelay must be a number of milliseconds`,
		"loop.json":          "it would overwrite in.txt",
		"self.json":          "it would overwrite self.json",
		"drive.json":         "cannot write D:/out.csv",
		"none.json":          "the query has no producer",
		"none.json gone.txt": "cannot read the events in gone.txt",
	} {
		expectOutcome(t, "run --adapters -q "+query, 2, "", want)
	}
	expectFile(t, "kept.csv", "old")
}
