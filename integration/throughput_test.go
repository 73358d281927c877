//go:build integration && soak

package integration

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"insitu/integration/internal/peers"
	"insitu/internal/format/eventjson"
	"insitu/internal/testkit/workloads"
	"insitu/topics/kafka"
)

var (
	rounds      = flag.Int("rounds", 3, "measured rounds of a benchmark, after one that warms up")
	roundEvents = flag.Int("round-events", 2_500_000, "events in a round of BenchmarkThroughput")
	streamsJVM  = flag.String("streams-jvm", "-Xmx512m -XX:+UseParallelGC", "the flags of Kafka Streams' JVM")
)

const streamsSettings = "producer.batch.size=524288 producer.linger.ms=50 producer.compression.type=lz4 consumer.max.poll.records=10000 consumer.max.partition.fetch.bytes=4194304"

// A runner is a contestant that applies a rule, and what it has cost in each round.
type runner struct {
	input           string
	process         *process
	perCPU, perWall sample // millions of events a second
	mu              sync.Mutex
	rows            []string
}

func (a *arena) newRunner(p *process, input, output string) *runner {
	r := &runner{input: input, process: p}
	a.follow(output, func(records []*kafka.Record) {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, record := range records {
			r.rows = append(r.rows, comparableRow(record.Value))
		}
	})
	return r
}

// comparableRow keeps a row's time and columns. It rounds numbers to cents, since Kafka Streams does not keep an exact sum.
func comparableRow(line []byte) string {
	var row map[string]any
	if err := json.Unmarshal(line, &row); err != nil {
		return fmt.Sprintf(`{"@type":"unreadable"} %s`, line)
	}
	delete(row, eventjson.TypeKey)
	delete(row, eventjson.IDKey)
	for column, value := range row {
		if number, isNumber := value.(float64); isNumber {
			row[column] = fmt.Sprintf("%.2f", number)
		}
	}
	return fmt.Sprintf(`{"@type":"row"} %v`, row)
}

func (r *runner) play(a *arena, round int, lines [][]byte) {
	begun := a.backlog(all(r.input, lines))
	before := cpuSeconds(a, r.process)
	promptly(a, "the round's last row", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return slices.ContainsFunc(r.rows[max(0, len(r.rows)-100):], func(row string) bool { return strings.Contains(row, lastKey(round)) })
	})
	if millions := float64(len(lines)) / 1e6; round > 0 {
		r.perWall, r.perCPU = append(r.perWall, millions/time.Since(begun).Seconds()), append(r.perCPU, millions/(cpuSeconds(a, r.process)-before))
	}
}

func all(topic string, lines [][]byte) func(func(string, []byte) bool) {
	return func(yield func(string, []byte) bool) {
		for i := 0; i < len(lines) && yield(topic, lines[i]); i++ {
			continue
		}
	}
}

func lastKey(round int) string { return fmt.Sprintf("last-of-round-%d", round) }

// A race is a workload for which Kafka Streams has a processor.
type race struct {
	workload string
	// finish has events that give one row. Each is a format for a time and a key.
	finish []string
}

var races = []race{
	{"velocity", slices.Repeat([]string{`{"@type":"Authorization","@time":%d,"card":%q,"amount":1}`}, 20)},
	{"takeover", []string{
		`{"@type":"Login","@time":%d,"account":%q,"device":"d"}`,
		`{"@type":"PasswordReset","@time":%d,"account":%q}`,
		`{"@type":"Payment","@time":%d,"account":%q,"payee":"p","amount":1}`,
	}},
}

// backlogs merges the workload's sites, and cuts it into rounds. Each ends with a row of its own, and a clock line.
func (c race) backlogs(b *testing.B) (rules string, cut [][][]byte) {
	w, err := workloads.Recipe{Events: (1 + *rounds) * *roundEvents, Seed: 1, From: *from}.Write(c.workload, b.TempDir())
	check(b, err)
	type timed struct {
		time int64
		line []byte
	}
	var merged []timed
	for _, input := range w.Inputs {
		text, err := os.ReadFile(input.Path)
		check(b, err)
		for line := range bytes.Lines(text) {
			header, err := eventjson.ReadHeader(line)
			check(b, err)
			merged = append(merged, timed{header.Time, bytes.TrimSpace(line)})
		}
	}
	slices.SortFunc(merged, func(a, b timed) int { return cmp.Compare(a.time, b.time) })
	for round := range 1 + *rounds {
		var lines [][]byte
		last := merged[min(*roundEvents, len(merged))-1].time
		for ; len(merged) > 0 && merged[0].time <= last; merged = merged[1:] {
			lines = append(lines, merged[0].line)
		}
		for _, format := range c.finish {
			lines = append(lines, fmt.Appendf(nil, format, last, lastKey(round)))
		}
		cut = append(cut, append(lines, fmt.Appendf(nil, `{"@time":%d}`, last+1)))
	}
	return w.Rules, cut
}

// BenchmarkThroughput has insitu, Kafka Streams and a plain copy work off the same backlogs, in turns.
func BenchmarkThroughput(b *testing.B) {
	for _, c := range races {
		b.Run(c.workload, c.run)
	}
}

func (c race) run(b *testing.B) {
	rulesFile, backlogs := c.backlogs(b)
	rules, err := os.ReadFile(rulesFile)
	check(b, err)
	class, err := peers.Streams.Arguments(b.Context(), filepath.Join("..", ".cache", "bench"))
	check(b, err)
	a := newArena(b)
	a.startCopy("copy-in", "copy-out")
	a.create("streams-in", "streams-out")
	jvm := slices.Concat(strings.Fields(*streamsJVM), class, []string{c.workload, a.brokers[0].address, "streams-in", "streams-out"}, strings.Fields(streamsSettings))
	streams := a.newRunner(spawn(b, "java", jvm...), "streams-in", "streams-out")
	r := a.deploy("throughput", "", string(rules), "hub")
	insitu := a.newRunner(r.processes["hub"][0], r.client.Names.Input("hub"), r.client.Names.Detections())

	var copied sample
	for round, lines := range backlogs {
		insitu.play(a, round, lines)
		streams.play(a, round, lines)
		end, begun := a.stable("copy-out")+int64(len(lines)), a.backlog(all("copy-in", lines))
		if promptly(b, "the copy", func() bool { return a.stable("copy-out") > end }); round > 0 {
			copied = append(copied, float64(len(lines))/1e6/time.Since(begun).Seconds())
		}
	}
	ours, theirs := peakMemory(b, insitu.process), peakMemory(b, streams.process)
	fmt.Printf(`
Millions of events a second, exactly once, on the %s workload.

| | for each CPU second | by the wall clock | most resident MiB |
|---|---|---|---|
| insitu | %s | %s | %.0f |
| Kafka Streams | %s | %s | %.0f |
| plain copy | | %s | |
| insitu over Kafka Streams | %s | %s | %.2f |
| insitu over the copy | | %s | |

`, c.workload, insitu.perCPU, insitu.perWall, ours, streams.perCPU, streams.perWall, theirs, copied,
		insitu.perCPU.over(streams.perCPU), insitu.perWall.over(streams.perWall), ours/theirs, insitu.perWall.over(copied))

	lines := slices.Concat(backlogs...)
	var want []string
	for line := range strings.Lines(spawn(b, binary, "run", "-q", rulesFile, writeFile(b, r.dir, "all.jsonl", string(bytes.Join(lines, []byte("\n"))))).finish(b, 0)) {
		want = append(want, comparableRow([]byte(line)))
	}
	compare(b, insitu.rows, want)
	compare(b, streams.rows, want)
	a.checkCopy("copy-out", lines)
}

func (a *arena) checkCopy(topic string, want [][]byte) {
	span, err := a.kafka.Span(a.Context(), topic, 0)
	check(a, err)
	check(a, a.kafka.Read(a.Context(), span, func(record *kafka.Record) error {
		if len(want) == 0 || !bytes.Equal(record.Value, want[0]) {
			return fmt.Errorf("the copy has %s at offset %d", record.Value, record.Offset)
		}
		want = want[1:]
		return nil
	}))
	if len(want) > 0 {
		a.Errorf("the copy lacks %d records", len(want))
	}
}
