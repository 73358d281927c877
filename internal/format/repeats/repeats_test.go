package repeats

import (
	"encoding/hex"
	"errors"
	"maps"
	"math/rand/v2"
	"testing"

	"insitu/internal/format/eventjson"
)

func idOf(t *testing.T, scope, record string, fields ...string) (ID, error) {
	members, err := eventjson.Split(nil, []byte(record))
	if err != nil {
		t.Fatal(err)
	}
	return IDOf(scope, members, fields)
}

func TestWhichIDsAreTheSame(t *testing.T) {
	first, _ := idOf(t, "A", `{"a":7,"b":{"c":"xy"}}`, "a", "b.c")
	for record, want := range map[string]bool{
		`{"z":1, "b":{"c":"\u0078y"}, "a":"7"}`: true,
		`{"a":7.0,"b.c":"xy"}`:                  true,
		`{"a":"7x","b":{"c":"y"}}`:              false,
		`{"a":"07","b":{"c":"xy"}}`:             false,
		`{"a":7}`:                               false,
	} {
		if id, err := idOf(t, "A", record, "a", "b.c"); err != nil || (id == first) != want {
			t.Errorf("%s: the same is %v, %v", record, id == first, err)
		}
	}
	if other, _ := idOf(t, "B", `{"a":7,"b":{"c":"xy"}}`, "a", "b.c"); other == first {
		t.Error("two scopes share an id")
	}
	for _, record := range []string{`{}`, `{"a":null}`, `{"a":""}`} {
		if _, err := idOf(t, "A", record, "a"); !errors.Is(err, ErrNoID) {
			t.Errorf("%s gives %v", record, err)
		}
	}
}

// Sites store pages, so no release may make them otherwise. The digest is the start of the SHA-256 of "\x01A\x017".
func TestAPageIsAsItHasAlwaysBeen(t *testing.T) {
	id, _ := idOf(t, "A", `{"a":7}`, "a")
	var m Memory
	m.Note(id, 258)
	if got := hex.EncodeToString(m.Close()); got != "c728eb15920d4ed06d551e0d35ce57fb"+"0000000000000102" {
		t.Errorf("got %s", got)
	}
}

func TestTimeAndTheLimitEndAMemory(t *testing.T) {
	m := Memory{Within: 10, Limit: 2}
	note := func(id byte, time int64) {
		m.Note(ID{id}, time)
		m.Close()
	}
	note(1, 100)
	for time, want := range map[int64]bool{89: false, 90: true, 110: true, 111: false} {
		if m.Has(ID{1}, time) != want {
			t.Errorf("at %d, want %v", time, want)
		}
	}
	if early := m.Forget(110); early != 0 || !m.Has(ID{1}, 100) {
		t.Error("an id is forgotten while a copy could still count")
	}
	note(1, 111)
	if early := m.Forget(111); early != 0 || m.Pages() != 1 || !m.Has(ID{1}, 111) {
		t.Error("the first use of an id does not go alone")
	}
	note(2, 112)
	note(3, 113)
	if early := m.Forget(113); early != 1 || m.Has(ID{1}, 111) || !m.Has(ID{2}, 112) {
		t.Errorf("the limit takes %d", early)
	}
}

func TestPagesFromAnyEarlierOneOnGiveTheSameMemory(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	m := Memory{Within: 20, Limit: 25}
	var pages [][]byte
	for now := range int64(500) {
		for range random.IntN(4) {
			id, time := ID{byte(random.IntN(80))}, now+random.Int64N(30)-15
			if !m.Has(id, time) {
				m.Note(id, time)
			}
		}
		pages = append(pages, m.Close())
		m.Forget(now)
		again := Memory{Within: m.Within, Limit: m.Limit}
		for _, page := range pages[random.IntN(len(pages)-m.Pages()+1):] {
			again.Restore(page)
			again.Forget(now)
		}
		if !maps.Equal(again.times, m.times) {
			t.Fatalf("at %d it has %v, and again %v", now, m.times, again.times)
		}
	}
}
