package processor_test

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"insitu/internal/base/diag"
	"insitu/internal/config"
	"insitu/internal/format/eventjson"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

var readings = diag.Source{Name: "r.epl", Text: "create schema R (v int, note string); @name('Seen') select v, note from R;"}

// reading returns an Avro record of two longs, under the schema 1 of a registry.
func reading(at, v int64) []byte {
	return binary.AppendVarint(binary.AppendVarint([]byte{0, 0, 0, 0, 1}, at), v)
}

func (r *rig) write(topic string, values ...[]byte) {
	r.t.Helper()
	for _, value := range values {
		r.check(r.client.Cluster("s").Append(r.ctx, topic, value))
	}
}

func (r *rig) records(topic string) (records []*kafka.Record) {
	r.t.Helper()
	spans, err := r.client.Cluster("s").Spans(r.ctx, topic)
	r.check(err)
	for _, span := range spans {
		r.check(r.client.Cluster("s").Read(r.ctx, span, func(record *kafka.Record) error { records = append(records, record); return nil }))
	}
	return records
}

func (r *rig) letters() (letters []*wire.Letter) {
	for _, record := range r.records(r.client.Names.Dead("s")) {
		letter, err := wire.DecodeLetter(record.Value)
		r.check(err)
		letters = append(letters, letter)
	}
	return letters
}

func valuesOf(detections []string) (values string) {
	for _, line := range detections {
		_, rest, _ := strings.Cut(line, `"v":`)
		values += rest[:strings.IndexByte(rest, ',')] + " "
	}
	return values
}

func TestARegistryOutageIsWaitedOutEvenInARecovery(t *testing.T) {
	t.Parallel()
	r, registry := newRig(t, true, "s"), srfake.New()
	t.Cleanup(registry.Close)
	registry.SeedSchema("r", 1, 1, sr.Schema{Schema: `{"type":"record","name":"R","fields":[{"name":"at","type":"long"},{"name":"v","type":"long"}]}`})
	var down atomic.Bool
	registry.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		isDown := down.Load()
		if isDown {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return isDown
	})
	avro := config.Records{Format: config.Avro, Framing: config.RegistryFraming, Header: eventjson.Format{TimeField: "at"}}
	r.config.Sites["s"] = config.Site{
		Brokers: r.config.Sites["s"].Brokers, Registry: &config.Service{URL: registry.URL()},
		Inputs: []string{"r"}, Settings: map[string]*config.Input{"r": {Records: avro}},
	}
	r.check(r.client.CreateForeignInputs(r.ctx, "s"))
	r.apply(readings)
	misfit := reading(30, 1<<40)
	r.write("r", reading(10, 1), []byte("no Avro"), reading(20, 2), misfit)
	for _, waiting := range []int64{3, 5} {
		down.Store(true)
		p := r.start("s")
		p.await(wire.SequencerTask, func(s wire.TaskStatus) bool { return strings.Contains(s.Waiting, "it answered 503") })
		down.Store(false)
		p.await(wire.SequencerTask, func(s wire.TaskStatus) bool { return s.StateSize == waiting })
		p.stop()
		r.write("r", reading(37+waiting, waiting), reading(37+waiting, waiting+1))
	}
	r.write("r", reading(1000, 0), reading(1000, 0))
	r.start("s")
	if got := valuesOf(r.detections(100)); got != "1 2 3 4 5 6 " {
		t.Errorf("detected %s", got)
	}
	if letters := r.letters(); len(letters) != 2 || letters[0].Text != "no Avro" || !slices.Equal(letters[1].Binary, misfit) || letters[1].Origin.Offset != 3 {
		t.Errorf("the dead letters are not the two bad records as they were written: %+v", letters)
	}
}

func TestPatternsAndStarts(t *testing.T) {
	t.Parallel()
	r := newRig(t, true, "s")
	table := config.Records{Format: config.CSV, Columns: []string{"v"}, Header: eventjson.Format{Type: "R"}, TimeFrom: config.FromTimestamp}
	r.config.Sites["s"] = config.Site{Brokers: r.config.Sites["s"].Brokers, Inputs: []string{"dated", "clock", "*"}, Settings: map[string]*config.Input{
		"*": {Records: table, Start: config.Newest}, "dated": {Records: table, Start: 20},
	}}
	client, _ := r.admin("s")
	write := func(topic string, at int64) {
		r.check(r.client.Cluster("s").Create(r.ctx, kafka.Topic{Name: topic, Partitions: 1}))
		r.check(client.ProduceSync(r.ctx, &kgo.Record{Topic: topic, Timestamp: time.UnixMilli(at), Value: fmt.Append(nil, at)}).FirstErr())
	}
	r.check(r.client.CreateForeignInputs(r.ctx, "s"))
	write("dated", 10)
	write("dated", 20)
	write("early", 30)
	r.apply(readings)
	holding := func(records int64) func(wire.TaskStatus) bool {
		return func(s wire.TaskStatus) bool { return s.StateSize == records }
	}
	p := r.start("s")
	p.await(wire.SequencerTask, holding(1))
	p.stop()
	write("early", 40) // a restart does not start again at the newest
	p = r.start("s")
	p.await(wire.SequencerTask, holding(2))
	write("later", 50)
	p.await(wire.SequencerTask, holding(3))
	r.write("clock", []byte(clock(100)))
	if got := valuesOf(r.detections(100)); got != "20 40 50 " || r.letters() != nil {
		t.Errorf("detected %s, with the dead letters %+v", got, r.letters())
	}
}

func TestAnOutputHasEachDetectionOnceThroughCuts(t *testing.T) {
	t.Parallel()
	const rounds, each, topicLimit = 4, 300, 4000
	r := newRig(t, true, "s")
	r.config.Outputs = []config.Output{{Topic: "out", Statements: []string{"Seen"}, Key: "v"}}
	r.check(r.client.Cluster("s").Create(r.ctx, kafka.Topic{Name: "out", Partitions: 3, Settings: map[string]string{"max.message.bytes": fmt.Sprint(topicLimit)}}))
	r.apply(readings, diag.Source{Name: "other.epl", Text: "@name('Other') select v from R(v = 1);"})
	p := r.start("s")
	for round := range rounds {
		var lines []string
		for i := round * each; i < (round+1)*each; i++ {
			lines = append(lines, fmt.Sprintf(`{"@type":"R","@time":%d,"v":%d}`, i, i%7))
		}
		r.produce("s", lines...)
		p.await("delivery", reached(int64(round*each)))
		p.cut(false)
	}
	r.produce("s", clock(rounds*each))
	want := slices.DeleteFunc(r.detections(rounds*each), func(line string) bool { return strings.Contains(line, "Other") })
	r.eventually("the output", func() bool { return len(r.records("out")) >= len(want) })
	var got []string
	partitions := map[string]bool{}
	for _, record := range r.records("out") {
		got, partitions[fmt.Sprint(string(record.Key), record.Partition)] = append(got, string(record.Value)), true
	}
	slices.Sort(got)
	if slices.Sort(want); len(got) != rounds*each || !slices.Equal(got, want) || len(partitions) != 7 {
		t.Errorf("%d records of %d, with the keys and partitions %v", len(got), len(want), partitions)
	}
}

func TestASiteStopsIfItsIDsAreGone(t *testing.T) {
	t.Parallel()
	r := newRig(t, true, "s")
	input := &config.Input{Records: config.Records{IDFields: []string{"v"}}}
	r.config.Sites["s"] = config.Site{Brokers: r.config.Sites["s"].Brokers, Inputs: []string{"r"}, Settings: map[string]*config.Input{"r": input}}
	r.check(r.client.CreateForeignInputs(r.ctx, "s"))
	r.apply(readings)
	record := []byte(`{"@type":"R","@time":1,"v":1}`)
	r.write("r", record, record)
	p := r.start("s")
	p.await(wire.SequencerTask, func(s wire.TaskStatus) bool { return s.Counts.Repeated == 1 })
	p.stop()
	_, admin := r.admin("s")
	_, err := admin.DeleteTopic(r.ctx, r.client.Names.IDs("s"))
	r.check(err)
	stopped := r.start("s").await(wire.SequencerTask, func(s wire.TaskStatus) bool { return s.Loss != 0 })
	if !strings.Contains(stopped.Waiting, "sequencer.ids was deleted") {
		t.Errorf("it says %s", stopped.Waiting)
	}
}
