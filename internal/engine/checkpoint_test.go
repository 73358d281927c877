package engine_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"insitu/internal/engine"
)

// saver writes an engine's checkpoints, a few bytes at a time, and keeps the pages that a restart would need.
type saver struct {
	open           *engine.Checkpoint
	pages, kept    [][]byte
	openAt, keptAt int // how many events had been sent, and how many rows given
	openRows       int
	keptRows       int
}

func (s *saver) work(t *testing.T, bytes int) {
	page, more, err := s.open.Next(bytes)
	check(t, err)
	s.pages = append(s.pages, page)
	if more {
		return
	}
	if s.open.Whole {
		s.kept = nil
	}
	*s = saver{kept: append(s.kept, s.pages...), keptAt: s.openAt, keptRows: s.openRows}
}

func TestCheckpointsSurviveCrashes(t *testing.T) {
	chains := 0
	eachSample(t, func(s *sample) {
		got := &output{}
		e := engine.New(s.program, got.options(t))
		check(t, e.Start(s.in.start))
		var store saver
		onlyChanges := false
		for next, crashes := 0, 3; next < len(s.in.events); {
			switch dice := s.random.IntN(12); {
			case dice < 3 && store.open == nil:
				store.open = e.BeginCheckpoint(s.random.IntN(6) == 0)
				store.openAt = next
				store.openRows = len(got.detections)
			case dice < 7 && store.open != nil:
				whole := store.open.Whole
				if store.work(t, s.random.IntN(100)); store.open == nil {
					onlyChanges = !whole
				}
			case dice == 7 && crashes > 0 && store.kept != nil && s.random.IntN(3) == 0:
				crashes--
				e = e.Sibling()
				check(t, e.Restore(store.kept...))
				store = saver{kept: store.kept, keptAt: store.keptAt, keptRows: store.keptRows}
				next = store.keptAt
				got.detections = got.detections[:store.keptRows]
				if onlyChanges {
					chains++
				}
			default:
				check(t, e.Send(s.in.events[next]))
				next++
			}
		}
		check(t, e.Advance(s.in.end))
		s.expect(t, got)
	})
	if chains < *seeds {
		t.Errorf("only %d restarts were from a checkpoint of changes", chains)
	}
}

func allPages(t testing.TB, c *engine.Checkpoint) (pages [][]byte, bytes int) {
	for more := true; more; {
		page, goesOn, err := c.Next(1 << 10)
		check(t, err)
		pages = append(pages, page)
		bytes += len(page)
		more = goesOn
	}
	return pages, bytes
}

func TestACheckpointHasOnlyTheKeysThatChanged(t *testing.T) {
	var short []string
	for i := range 1000 {
		short = append(short, fmt.Sprintf(`1 A k:"%d"`, i))
	}
	program := compile(t, schemas+`select k, count(*) from A#time(1 day) group by k`, nil)
	e := engine.New(program, engine.Options{})
	check(t, play(e, decode(t, program, lines(short...))))
	_, whole := allPages(t, e.BeginCheckpoint(false))
	check(t, e.Send(decode(t, program, lines(`2 A k:"7"`)).events[0]))
	pages, changes := allPages(t, e.BeginCheckpoint(false))
	if changes > whole/100 {
		t.Errorf("one key of 1,000 takes %d bytes, and all take %d", changes, whole)
	}
	if err := e.Sibling().Restore(pages...); err == nil {
		t.Error("the changes were restored without the checkpoint before them")
	}
}

func TestALaterCheckpointAbandonsOneUnderWay(t *testing.T) {
	_, e := run(t, `select k, count(*) from A#time(1 day) group by k`, `1 A k:"a"`)
	allPages(t, e.BeginCheckpoint(true))
	first, second := e.BeginCheckpoint(false), e.BeginCheckpoint(false)
	if _, _, err := first.Next(1); !errors.Is(err, engine.ErrAbandoned) || !second.Whole {
		t.Errorf("got %v, and the second is whole: %v", err, second.Whole)
	}
}

// BenchmarkCheckpoint compares the longest pause in a whole checkpoint of a million keys with the time for a snapshot.
func BenchmarkCheckpoint(b *testing.B) {
	c := newCrowd(b, 1_000_000)
	var longest, snapshot time.Duration
	for b.Loop() {
		start := time.Now()
		c.Snapshot()
		snapshot = time.Since(start)
		start = time.Now()
		checkpoint := c.BeginCheckpoint(true)
		for more := true; more; start = time.Now() {
			_, more, _ = checkpoint.Next(1 << 20)
			longest = max(longest, time.Since(start))
		}
	}
	b.ReportMetric(longest.Seconds()*1000, "ms/pause")
	b.ReportMetric(float64(longest)/float64(snapshot), "pause/snapshot")
}
