package task_test

import (
	"bytes"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"insitu/internal/config"
	"insitu/processor/internal/host"
	"insitu/processor/internal/task"
	"insitu/schemas/wire"
	"insitu/topics/client"
	"insitu/topics/kafka"
	"insitu/topics/kafka/embedded"
)

const logTopic, stateTopic = "insitu.t.s.log", "insitu.t.s.sequencer.state"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTask(t *testing.T) (*task.Task, *kafka.Cluster) {
	broker, err := embedded.StartInMemory(embedded.AnyPort)
	check(t, err)
	t.Cleanup(broker.Close)
	c := config.Default()
	c.Name, c.Sites["s"] = "t", config.Site{Brokers: broker.Addresses()}
	d := client.Open(c, slog.New(slog.DiscardHandler), nil)
	t.Cleanup(d.Close)
	check(t, d.CreateSite(t.Context(), "s"))
	h := host.New(d, "s")
	t.Cleanup(h.Close)
	role := &task.Role{Host: h, Config: c, Names: d.Names, Log: d.Log, Site: "s", TaskName: func(int) string { return "task" }}
	return role.NewTask(0), h.Cluster
}

func mustOpen(t *testing.T, own *task.Task) task.Store {
	t.Helper()
	s, err := own.Open(t.Context())
	check(t, err)
	t.Cleanup(s.Close)
	return s
}

func logged(value string) []*kafka.Record {
	return []*kafka.Record{{Topic: logTopic, Value: []byte(value)}}
}

// begin leaves a transaction open.
func begin(t *testing.T, cluster *kafka.Cluster, id string, records ...*kafka.Record) *kgo.Client {
	client, err := cluster.NewClient(kgo.TransactionalID(id))
	check(t, err)
	t.Cleanup(client.Close)
	check(t, client.BeginTransaction())
	check(t, client.ProduceSync(t.Context(), records...).FirstErr())
	return client
}

func TestANewOwnerFencesTheOldAndAbortsItsWork(t *testing.T) {
	own, cluster := newTask(t)
	zombie := mustOpen(t, own)
	check(t, zombie.Commit(t.Context(), logged("first"), []byte("one"), 1))
	mustOpen(t, own)
	if zombie.Commit(t.Context(), logged("zombie"), nil, 2) == nil {
		t.Error("the old owner could still commit")
	}
	chunk := &kafka.Record{Topic: stateTopic, Key: []byte("snapshot-1-0"), Value: wire.SplitSnapshot(make([]byte, 1<<20))[0]}
	torn := begin(t, cluster, own.Names.TransactionalID("s", 0, 0), logged("torn")[0], chunk)

	owner := mustOpen(t, own)
	if progress, snapshot := owner.Recovered(); progress.Mark != 1 || string(snapshot) != "one" {
		t.Errorf("recovered %+v and %.20q", progress, snapshot)
	}
	if torn.EndTransaction(t.Context(), kgo.TryCommit) == nil {
		t.Error("the open transaction could still commit")
	}
	check(t, owner.Commit(t.Context(), logged("second"), nil, 2))
	span, err := cluster.Span(t.Context(), logTopic, 0)
	check(t, err)
	var log []string
	check(t, cluster.Read(t.Context(), span, func(r *kafka.Record) error { log = append(log, string(r.Value)); return nil }))
	if strings.Join(log, " ") != "first second" {
		t.Errorf("the log has %q", log)
	}
}

// Another writer's open transaction keeps the last stable offset before the last commit.
func TestRecoveryReadsPastTheLastStableOffset(t *testing.T) {
	own, cluster := newTask(t)
	s := mustOpen(t, own)
	check(t, s.Commit(t.Context(), nil, []byte("state"), 1))
	other := begin(t, cluster, "other", &kafka.Record{Topic: stateTopic, Key: []byte("other")})
	check(t, s.Commit(t.Context(), nil, nil, 2))

	aborted := make(chan error)
	time.AfterFunc(300*time.Millisecond, func() { aborted <- other.EndTransaction(t.Context(), kgo.TryAbort) })
	if progress, _ := mustOpen(t, own).Recovered(); progress.Mark != 2 {
		t.Errorf("recovered the stale mark %d", progress.Mark)
	}
	check(t, <-aborted)
}

func TestTrimmingKeepsTheLastWholeSnapshot(t *testing.T) {
	own, cluster := newTask(t)
	s := mustOpen(t, own)
	snapshot, random := make([]byte, task.TrimBytes/2+1), rand.NewChaCha8([32]byte{})
	for mark := range int64(2) {
		_, _ = random.Read(snapshot) // it cannot fail
		check(t, s.Commit(t.Context(), nil, snapshot, mark))
	}
	check(t, s.Commit(t.Context(), nil, nil, 7))
	span, err := cluster.Span(t.Context(), stateTopic, 0)
	check(t, err)
	if progress, recovered := mustOpen(t, own).Recovered(); span.Offset == 0 || progress.Mark != 7 || !bytes.Equal(recovered, snapshot) {
		t.Errorf("from offset %d, recovered %+v and %d bytes", span.Offset, progress, len(recovered))
	}

	for _, lost := range []int64{span.Offset + 1, span.End - 2, span.End} {
		check(t, cluster.Trim(t.Context(), stateTopic, 0, lost))
		if _, err := own.Open(t.Context()); !kafka.IsFinal(err) || !strings.Contains(err.Error(), "nothing was reset") {
			t.Errorf("with the state deleted up to offset %d, got %v", lost, err)
		}
	}
}

func TestAChainIsRenewedOnceItHasDoubledAndACrashLosesNoLink(t *testing.T) {
	const pages = 20
	own, cluster := newTask(t)
	own.ChunkBytes = 32 << 10
	page := make([]byte, own.ChunkBytes/2)
	s := mustOpen(t, own)
	s.UseFormat(wire.NewestFormat)
	save := func(head string) {
		check(t, s.Begin(head, page, pages))
		check(t, s.Commit(t.Context(), nil, nil, 1))
		for s.IsWriting() {
			check(t, s.WritePages(t.Context()))
		}
	}
	// A whole one, as many of one page as that has pages, a whole one, and two of one page.
	for i := range 1 + pages + 1 + 2 {
		save(strconv.Itoa(i))
	}
	span, err := cluster.Span(t.Context(), stateTopic, 0)
	check(t, err)
	stored := 0
	check(t, cluster.Read(t.Context(), span, func(r *kafka.Record) error { stored += len(r.Value); return nil }))
	if stored/len(page) != pages+2 {
		t.Errorf("the partition has %d pages' worth", stored/len(page))
	}

	next := mustOpen(t, own)
	next.UseFormat(wire.NewestFormat)
	check(t, next.Begin("unfinished", page, pages))
	check(t, next.Commit(t.Context(), nil, nil, 2))
	last := mustOpen(t, own)
	progress, head := last.Recovered()
	if progress.Mark != 2 || string(head) != strconv.Itoa(pages+3) || last.RecoveredPages() != pages+2 {
		t.Errorf("recovered the mark %d, the head %q and %d pages", progress.Mark, head, last.RecoveredPages())
	}
}
