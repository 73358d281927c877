package wire

import (
	"slices"
	"strings"
	"testing"
)

// recordsOf cuts a checkpoint into chunks of two bytes.
func recordsOf(t *testing.T, link int, head string, pages ...string) [][]byte {
	c := Checkpoint{Head: []byte(head)}
	c.Next = func(int) ([]byte, bool, error) {
		page := pages[0]
		pages = pages[1:]
		return []byte(page), len(pages) > 0, nil
	}
	var records [][]byte
	for w := NewCheckpointWriter(c, link, 2); !w.Done(); {
		some, err := w.Take(1)
		if err != nil || len(some) != 1 {
			t.Fatalf("took %d records, and %v", len(some), err)
		}
		records = append(records, some...)
	}
	return records
}

func recovered(records ...[][]byte) string {
	var r StateReader
	r.Add([]byte(ProgressKey), ProgressFormat.Append(nil, &Progress{}))
	for _, record := range slices.Concat(records...) {
		r.Add(nil, record)
	}
	snapshot, err := r.Snapshot(0)
	if err != nil {
		return "damage"
	}
	pages := []string{string(snapshot.Head)}
	for _, page := range snapshot.Pages {
		pages = append(pages, string(page))
	}
	return strings.Join(pages, " ")
}

func TestOnlyAnUnbrokenChainOfFinishedCheckpointsCounts(t *testing.T) {
	whole := recordsOf(t, 0, "one", "aaa", "b")
	second := recordsOf(t, 1, "two", "ccc", "ddd")
	third := recordsOf(t, 2, "three", "e")
	later := recordsOf(t, 0, "four", "fff")
	junk := [][]byte{[]byte("junk")}
	expect := func(what, got, want string) {
		t.Helper()
		if got != want {
			t.Errorf("%s: got %q, want %q", what, got, want)
		}
	}
	expect("a chain", recovered(whole, second, third), "three aaa b ccc ddd e")
	expect("a later whole one", recovered(whole, second, later), "four fff")
	expect("a missing link", recovered(whole, third), "damage")
	expect("junk in the chain", recovered(whole, junk, second), "damage")
	expect("a whole one after junk", recovered(whole, junk, later), "four fff")
	expect("one page after a chain", recovered(whole, second, SplitSnapshot([]byte("five"))), "five")
	for i := range second {
		expect("a crash", recovered(whole, second[:i]), "one aaa b")
		expect("a whole one after a crash", recovered(whole, second[:i], later), "four fff")
		expect("a missing chunk", recovered(whole, second[:i], second[i+1:], third), "damage")
	}
	for i := range whole {
		expect("a trimmed chain", recovered(whole[i+1:], second), "damage")
	}
}
