package fragment

import (
	"encoding/binary"
	"maps"

	"github.com/cespare/xxhash/v2"

	"insitu/internal/base/event"
	"insitu/schemas/wire"
)

// A row can be withdrawn, given anew with other values, and withdrawn again, and all those records need ids of their own.
// So a delivery counts the editions of each row that has been amended. The first has the row's own id.
type editions struct {
	counts  map[uint64]edition // by a hash of the row's id and its lane
	changed map[uint64]edition // since the last checkpoint; nil if the next must be whole
}

type edition struct {
	number int64
	time   int64 // of the row
}

// A rowID is a detection's @id.
type rowID = [16]byte

// amend returns the id of the record that adds or removes a row, and the id and the number of the edition that this is about.
// A row that another lane may have had cannot be added as the first edition.
func (e *editions) amend(row rowID, lane int, a *wire.Amendment, mayHaveMoved bool) (own, of rowID, number int64) {
	key := xxhash.Sum64(binary.AppendUvarint(row[:], uint64(lane)))
	number = e.counts[key].number
	if a.Change == wire.Added && number == 0 && mayHaveMoved {
		number = 1
		e.set(key, edition{number, a.Stamp.Time})
	}
	of = row
	if number > 0 {
		of = derive(row, lane, number)
	}
	if a.Change == wire.Added {
		return of, of, number
	}
	e.set(key, edition{number + 1, a.Stamp.Time})
	return derive(row, lane, -number-1), of, number
}

func derive(row rowID, lane int, number int64) (id rowID) {
	text := binary.AppendVarint(binary.AppendUvarint(row[:], uint64(lane)), number)
	binary.BigEndian.PutUint64(id[:], xxhash.Sum64(text))
	binary.BigEndian.PutUint64(id[8:], xxhash.Sum64(append(text, 0)))
	return id
}

func (e *editions) set(key uint64, next edition) {
	if e.counts == nil {
		e.counts = map[uint64]edition{}
	}
	e.counts[key] = next
	if e.changed != nil {
		e.changed[key] = next
	}
}

// checkpoint forgets the rows from before a time, if it is whole.
func (e *editions) checkpoint(head []byte, whole bool, oldest int64) wire.Checkpoint {
	c := wire.Checkpoint{Head: head, OnlyChanges: !whole && e.changed != nil && len(e.counts) > 0}
	owed := e.changed
	if !c.OnlyChanges {
		maps.DeleteFunc(e.counts, func(_ uint64, own edition) bool { return own.time < oldest })
		owed = e.counts
	}
	e.changed = map[uint64]edition{}
	if len(owed) == 0 {
		return c
	}
	page := newPage(nil)
	for key, own := range owed {
		own.transfer(page, &key)
	}
	c.Next = func(int) ([]byte, bool, error) { return page.Bytes(), false, nil }
	return c
}

func (e *edition) transfer(c *event.Codec, key *uint64) {
	event.Int(c, key)
	event.Int(c, &e.number)
	event.Int(c, &e.time)
}

func (e *editions) restore(pages [][]byte) (err error) {
	for i := 0; i < len(pages) && err == nil; i++ {
		err = readPage(pages[i], func(c *event.Codec) {
			for !c.Exhausted() {
				var key uint64
				var own edition
				own.transfer(c, &key)
				e.set(key, own)
			}
		})
	}
	return err
}
