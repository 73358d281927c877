package replay_test

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"insitu/cmd/insitu/internal/replay"
	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/config"
	"insitu/internal/lang"
	"insitu/internal/run"
	"insitu/schemas/wire"
	"insitu/topics/client"
	"insitu/topics/kafka/embedded"
)

// rig writes the log of the site north as a sequencer would. The site south has never run.
type rig struct {
	*testing.T
	d      *client.Deployment
	client *kgo.Client
}

func newRig(t *testing.T) *rig {
	broker, err := embedded.StartInMemory(embedded.AnyPort)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(broker.Close)
	c, site := config.Default(), config.Site{Brokers: broker.Addresses()}
	c.Name, c.Sites = "shop", map[string]config.Site{"north": site, "south": site}
	r := &rig{T: t, d: client.Open(c, slog.New(slog.DiscardHandler), nil)}
	t.Cleanup(r.d.Close)
	r.must(r.d.CreateSite(t.Context(), "north"))
	r.client, err = r.d.Cluster("north").NewClient(kgo.TransactionalID("sequencer"), kgo.TransactionTimeout(10*time.Minute),
		kgo.DefaultProduceTopic(r.d.Names.Log("north")))
	r.must(err)
	t.Cleanup(r.client.Close)
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

type logged struct {
	time int64
	rank uint32
	data string
}

func at(time int64, rank uint32) logged {
	return logged{time, rank, fmt.Sprintf(`{"@type":"A","@time":%d,"n":%d}`, time, rank)}
}

func block(mark int64, events ...logged) []byte {
	var w wire.BlockWriter
	for _, e := range events {
		w.AddRaw(&event.Stamp{Time: e.time, Site: "north", Rank: e.rank}, wire.Input{Topic: "in"}, wire.Place{}, nil, []byte(e.data))
	}
	return w.Flush(mark)[0]
}

func (r *rig) begin(blocks ...[]byte) {
	r.must(r.client.BeginTransaction())
	for _, b := range blocks {
		r.must(r.client.ProduceSync(r.Context(), kgo.SliceRecord(b)).FirstErr())
	}
}

func (r *rig) write(end kgo.TransactionEndTry, blocks ...[]byte) {
	r.begin(blocks...)
	r.must(r.client.EndTransaction(r.Context(), end))
}

// replay returns the events or, given rules, their detections, and then the notes.
func (r *rig) replay(from, to int64, rules string, sites ...string) (out, notes string) {
	r.Helper()
	logs, err := replay.Open(r.Context(), r.d, replay.Options{
		Sites: append(sites, "north"), From: from, To: to, Timeout: time.Minute,
		Note: func(note string) { notes += note + "\n" }, Progress: func(int64, int64) {},
	})
	r.must(err)
	var text strings.Builder
	if rules == "" {
		r.must(logs.Print(r.Context(), &text))
		return text.String(), notes
	}
	program, err := lang.Compile([]diag.Source{{Name: "q.epl", Text: "create schema A (n int);" + rules}}, lang.Options{})
	r.must(err)
	_, err = logs.Run(r.Context(), program, run.Options{Output: &text})
	r.must(err)
	return text.String(), notes
}

func lines(from, to int64, events ...logged) (text string) {
	for _, e := range events {
		if e.time >= from && e.time < to {
			text += e.data + "\n"
		}
	}
	return text
}

func TestEverySpanOfALogWithAbortedAndOpenTransactions(t *testing.T) {
	r := newRig(t)
	events := []logged{at(1, 0), at(2, 0), at(2, 1), at(2, 2), at(5, 0), at(6, 0)}
	r.write(kgo.TryAbort, block(9, at(0, 0)))
	r.write(kgo.TryCommit, block(2, events[:2]...), block(2, events[2]), block(3, events[3]))
	r.write(kgo.TryCommit, block(4))
	r.write(kgo.TryAbort, block(4), block(8, at(4, 0)))
	r.write(kgo.TryCommit, block(6, events[4]), block(7, events[5]))
	r.write(kgo.TryAbort, block(8, at(7, 0)), block(9), block(10))
	r.begin(block(9, at(8, 0)))
	for from := range int64(9) {
		for to := from + 1; to <= 9; to++ {
			out, notes := r.replay(from, to, "")
			if out != lines(from, to, events...) || strings.Contains(notes, "mark of site north, 1970-01-01T00:00:00.007Z") != (to > 7) {
				t.Errorf("from %d to %d:\n%s%s", from, to, out, notes)
			}
		}
	}
}

const everyMillisecond = "select * from pattern [every timer:interval(1 msec)]"

func TestRulesStartWhereRetentionLeftTheLogComplete(t *testing.T) {
	r := newRig(t)
	r.write(kgo.TryCommit, block(2, at(1, 0), at(2, 0)), block(4, at(2, 1), at(3, 0)))
	r.write(kgo.TryCommit, block(6))
	trim := func(offset int64) { r.must(r.d.Cluster("north").Trim(t.Context(), r.d.Names.Log("north"), 0, offset)) }
	for _, c := range []struct {
		trimTo, from int64
		events, note string
		ticks        int
	}{
		{1, 0, lines(0, 6, at(2, 1), at(3, 0)), "complete only from 1970-01-01T00:00:00.003Z", 3},
		{1, 3, lines(0, 6, at(3, 0)), "", 3},
		{2, 0, "", "complete only from 1970-01-01T00:00:00.006Z", 0},
		{5, 0, "", "retention has deleted all of the log of site north", 0},
	} {
		trim(c.trimTo)
		if out, notes := r.replay(c.from, 6, ""); out != c.events || !strings.Contains(notes, c.note) || c.note == "" && notes != "" {
			t.Errorf("%+v: got\n%s%s", c, out, notes)
		}
		if out, notes := r.replay(c.from, 6, everyMillisecond); strings.Count(out, "\n") != c.ticks {
			t.Errorf("%+v: the rules give\n%s%s", c, out, notes)
		}
	}
}

func TestASiteWithNoMarkHoldsBackOnlyTheRules(t *testing.T) {
	r := newRig(t)
	r.write(kgo.TryCommit, block(5, at(1, 0)))
	if out, notes := r.replay(0, 5, "", "south"); out != lines(0, 5, at(1, 0)) || !strings.Contains(notes, "site south has no mark yet") {
		t.Errorf("got\n%s%s", out, notes)
	}
	if out, notes := r.replay(0, 5, everyMillisecond, "south"); out != "" || !strings.Contains(notes, "the rules were not run") {
		t.Errorf("the rules give\n%s%s", out, notes)
	}
}

func TestEachEventIsOneLineThatNeedsNoFlag(t *testing.T) {
	r := newRig(t)
	const hour = 3_600_000 // the second date was read in a zone that is this far ahead of UTC
	r.write(kgo.TryCommit, block(2*hour,
		logged{1, 0, " {\r\n\"@type\":\"A\",\n\"@time\":1,\"s\":\"a\\nb\"}\n"},
		logged{hour, 0, `{"Name":"A","OccurrenceTime":"01/01/1970-02:00:00"}`}))
	const want = `{  "@type":"A", "@time":1,"s":"a\nb"}
{"@type":"A","@time":3600000,"Name":"A","OccurrenceTime":"01/01/1970-02:00:00"}
`
	if out, _ := r.replay(0, 2*hour, ""); out != want {
		t.Errorf("got\n%s", out)
	}
}

func TestALateSpanIsFoundWithoutReadingTheLog(t *testing.T) {
	r := newRig(t)
	const blocks = 1000
	var log [][]byte
	var last logged
	size := 0
	for time := range int64(blocks) {
		var noise strings.Builder // which does not compress
		for range 400 {
			noise.WriteString(rand.Text())
		}
		last = logged{time, 0, fmt.Sprintf(`{"@type":"A","@time":%d,"noise":%q}`, time, &noise)}
		log, size = append(log, block(time+1, last)), size+len(last.data)
	}
	r.write(kgo.TryCommit, log...)
	before := r.d.Cluster("north").Bytes()
	out, _ := r.replay(blocks-1, blocks, "")
	if read := r.d.Cluster("north").Bytes() - before; out != last.data+"\n" || read > int64(size/4) {
		t.Errorf("read %d bytes of %d, and printed %.80s", read, size, out)
	}
	if out, _ := r.replay(0, blocks, ""); len(out) != size+blocks {
		t.Errorf("the whole log, which takes several fetches, gives %d bytes", len(out))
	}
}

func TestAForeignRecordIsNamed(t *testing.T) {
	r := newRig(t)
	r.write(kgo.TryCommit, []byte("hello"))
	_, err := replay.Open(t.Context(), r.d, replay.Options{Sites: []string{"north"}, To: 1, Timeout: time.Minute})
	if err == nil || !strings.Contains(err.Error(), "offset 0 of insitu.shop.north.log at site north") {
		t.Errorf("got %v", err)
	}
}
