package task

import (
	"slices"
	"testing"

	"insitu/topics/kafka"
)

// A shortcutRig has one partition, whose records say their own offsets.
type shortcutRig struct {
	Shortcuts
	writer *store
	wakes  int
}

func recordAt(offset int64) *kafka.Record {
	return &kafka.Record{Topic: "log", Offset: offset, Value: []byte{byte(offset)}}
}

func (r *shortcutRig) commit(offsets ...int64) {
	var records []*kafka.Record
	for _, offset := range offsets {
		records = append(records, recordAt(offset))
	}
	r.publish(r.writer, partitionID{topic: "log"}, records)
}

func (r *shortcutRig) boardAfter(fetched *kafka.Record) *rider {
	return r.board(fetched, func() { r.wakes++ })
}

func (r *shortcutRig) takeAll(from *rider) (offsets []int64, ok bool) {
	for {
		record, _, ok := r.take(from)
		if record == nil {
			return offsets, ok
		}
		offsets = append(offsets, record.Offset)
	}
}

// newShortcutRig has committed the offsets 0 and 2, and has a rider after those.
func newShortcutRig() (*shortcutRig, *rider) {
	r := &shortcutRig{writer: &store{}}
	r.commit(0)
	r.commit(2)
	return r, r.boardAfter(recordAt(2))
}

func TestEachRiderGetsEachRecordOnce(t *testing.T) {
	r, first := newShortcutRig()
	r.commit(4, 5)
	second := r.boardAfter(recordAt(5))
	r.commit(7)
	if got, _ := r.takeAll(second); !slices.Equal(got, []int64{7}) {
		t.Errorf("the second rider gets %v", got)
	}
	if got, _ := r.takeAll(first); !slices.Equal(got, []int64{4, 5, 7}) {
		t.Errorf("the first rider gets %v", got)
	}
	if r.bytes != 0 || r.wakes != 3 {
		t.Errorf("%d bytes are left after %d wakes", r.bytes, r.wakes)
	}
}

func TestOnlyAReaderThatHasCaughtUpBoards(t *testing.T) {
	r, _ := newShortcutRig()
	ofAnotherTopic := recordAt(2)
	ofAnotherTopic.Value = nil
	for _, fetched := range []*kafka.Record{recordAt(0), recordAt(4), ofAnotherTopic} {
		if r.boardAfter(fetched) != nil {
			t.Errorf("a reader boards after %+v", fetched)
		}
	}
}

func TestAShortcutEndsWhereKafkaMayHaveMore(t *testing.T) {
	large := recordAt(4)
	large.Value = make([]byte, shortcutBytes)
	for name, breakIt := range map[string]func(*shortcutRig){
		"another's record between transactions": func(r *shortcutRig) { r.commit(5) },
		"another's record within one":           func(r *shortcutRig) { r.commit(4, 6) },
		"a new topic":                           func(r *shortcutRig) { r.commit(0) },
		"a writer that stops":                   func(r *shortcutRig) { r.withdraw(r.writer) },
		"a rider that is far behind":            func(r *shortcutRig) { r.publish(r.writer, partitionID{topic: "log"}, []*kafka.Record{large}) },
		"another writer": func(r *shortcutRig) {
			r.writer = &store{}
			r.commit(4)
		},
	} {
		r, rider := newShortcutRig()
		breakIt(r)
		got, ok := r.takeAll(rider)
		if got != nil || ok || r.wakes == 0 || r.bytes != 0 {
			t.Errorf("%s: the rider gets %v, %t after %d wakes, and %d bytes are left", name, got, ok, r.wakes, r.bytes)
		}
	}
}
