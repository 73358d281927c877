package task

import (
	"bytes"
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"insitu/internal/config"
	"insitu/internal/deployment"
	"insitu/internal/kafka"
	"insitu/internal/kafka/embedded"
	"insitu/internal/wire"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTask(t *testing.T) *Task {
	broker, err := embedded.StartInMemory(embedded.AnyPort)
	check(t, err)
	t.Cleanup(broker.Close)
	c := config.Default()
	c.Name, c.Sites["s"] = "t", config.Site{Brokers: broker.Addresses()}
	d := deployment.Open(c, slog.New(slog.DiscardHandler), nil)
	t.Cleanup(d.Close)
	check(t, d.CreateSite(t.Context(), "s"))
	return &Task{Group: &Group{Deployment: d, Site: "s"}, log: d.Log}
}

func mustOpen(t *testing.T, task *Task) *store {
	t.Helper()
	s, err := task.open(t.Context(), kgo.NoCompression())
	check(t, err)
	t.Cleanup(s.close)
	return s
}

func logRecord(task *Task, value string) []*kgo.Record {
	return appendRecords(nil, task.Names.Log("s"), 0, [][]byte{[]byte(value)})
}

func TestANewOwnerFencesTheOldAndAbortsItsWork(t *testing.T) {
	task := newTask(t)
	zombie := mustOpen(t, task)
	check(t, zombie.commit(t.Context(), logRecord(task, "first"), []byte("one"), wire.Progress{Mark: 1}))
	check(t, zombie.client.BeginTransaction())
	for _, record := range append(logRecord(task, "torn"), zombie.stateRecord("snapshot-1-0", wire.SplitSnapshot(make([]byte, 1<<20))[0])) {
		zombie.client.Produce(t.Context(), record, nil)
	}
	check(t, zombie.client.Flush(t.Context()))

	owner := mustOpen(t, task)
	if owner.progress.Mark != 1 || string(owner.snapshot) != "one" {
		t.Errorf("recovered %+v and %.20q", owner.progress, owner.snapshot)
	}
	if zombie.client.EndTransaction(t.Context(), kgo.TryCommit) == nil || zombie.commit(t.Context(), logRecord(task, "zombie"), nil, wire.Progress{Mark: 2}) == nil {
		t.Error("the old owner could still commit")
	}
	check(t, owner.commit(t.Context(), logRecord(task, "second"), nil, wire.Progress{Mark: 2}))
	span, err := task.home().Span(t.Context(), task.Names.Log("s"), 0)
	check(t, err)
	var log []string
	check(t, task.home().Read(t.Context(), span, func(r *kafka.Record) error { log = append(log, string(r.Value)); return nil }))
	if strings.Join(log, " ") != "first second" {
		t.Errorf("the log has %q", log)
	}
}

// Another writer's open transaction keeps the last stable offset before the last commit.
func TestRecoveryReadsPastTheLastStableOffset(t *testing.T) {
	task := newTask(t)
	s := mustOpen(t, task)
	check(t, s.commit(t.Context(), nil, []byte("state"), wire.Progress{Mark: 1}))
	other, err := task.home().NewClient(kgo.TransactionalID("other"))
	check(t, err)
	defer other.Close()
	check(t, other.BeginTransaction())
	check(t, other.ProduceSync(t.Context(), s.stateRecord("other", nil)).FirstErr())
	check(t, s.commit(t.Context(), nil, nil, wire.Progress{Mark: 2}))

	aborted := make(chan error)
	time.AfterFunc(300*time.Millisecond, func() { aborted <- other.EndTransaction(t.Context(), kgo.TryAbort) })
	if mark := mustOpen(t, task).progress.Mark; mark != 2 {
		t.Errorf("recovered the stale mark %d", mark)
	}
	check(t, <-aborted)
}

func TestTrimmingKeepsTheLastWholeSnapshot(t *testing.T) {
	task := newTask(t)
	s := mustOpen(t, task)
	snapshot, random := make([]byte, trimBytes/2+1), rand.NewChaCha8([32]byte{})
	for mark := range int64(2) {
		_, _ = random.Read(snapshot) // it cannot fail
		check(t, s.commit(t.Context(), nil, snapshot, wire.Progress{Mark: mark}))
	}
	check(t, s.commit(t.Context(), nil, nil, wire.Progress{Mark: 7}))
	span, err := task.home().Span(t.Context(), s.stateTopic(), 0)
	check(t, err)
	if s = mustOpen(t, task); span.Offset == 0 || s.progress.Mark != 7 || !bytes.Equal(s.snapshot, snapshot) {
		t.Errorf("from offset %d, recovered %+v and %d bytes", span.Offset, s.progress, len(s.snapshot))
	}

	for _, lost := range []int64{span.Offset + 1, span.End - 2, span.End} {
		check(t, task.home().Trim(t.Context(), s.stateTopic(), 0, lost))
		if _, err := task.open(t.Context(), kgo.NoCompression()); !kafka.IsFinal(err) || !strings.Contains(err.Error(), "nothing was reset") {
			t.Errorf("with the state deleted up to offset %d, got %v", lost, err)
		}
	}
}
