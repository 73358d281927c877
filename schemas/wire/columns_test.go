package wire

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"testing"

	"insitu/internal/base/event"
	"insitu/internal/format/eventjson"
)

// storedBlock is a block as goavro reads and writes it.
type storedBlock struct {
	Start        int64     `json:"start"`
	Mark         int64     `json:"mark"`
	Cutovers     []Cutover `json:"cutovers"`
	Partial      []int64   `json:"partial"`
	Times        []int64   `json:"times"`
	SiteNames    []string  `json:"site_names"`
	Sites        []int64   `json:"sites"`
	Ranks        []int64   `json:"ranks"`
	Depths       []int64   `json:"depths"`
	PathSizes    []int64   `json:"path_sizes"`
	Paths        []byte    `json:"paths"`
	Routes       []int64   `json:"routes"`
	Inputs       []Input   `json:"inputs"`
	Offsets      []int64   `json:"offsets"`
	Sizes        []int64   `json:"sizes"`
	Data         []byte    `json:"data"`
	Notices      Notices   `json:"notices"`
	Shapes       []string  `json:"shapes"`
	ShapeNumbers []int64   `json:"shape_numbers"`
	Arrears      []Arrears `json:"arrears"`
	Drained      bool      `json:"drained"`
	Items        []int64   `json:"items"`
}

var storedFormat = NewFormat[storedBlock]("block")

func itemsOf(c column) (items []int64) {
	for range c.count {
		items = append(items, c.take())
	}
	return items
}

func (c *columns) stored() *storedBlock {
	return &storedBlock{
		c.start, c.mark, c.cutovers, c.partial, itemsOf(c.times), c.siteNames, itemsOf(c.sites), itemsOf(c.ranks), itemsOf(c.depths),
		itemsOf(c.pathSizes), append([]byte(nil), c.paths...), itemsOf(c.routes), c.inputs, itemsOf(c.offsets), itemsOf(c.sizes),
		append([]byte(nil), c.data...), c.notices, c.shapes, itemsOf(c.shapeNumbers), c.arrears, c.drained, itemsOf(c.items),
	}
}

func sampleBlock(seed uint64, entries int) []byte {
	writer := BlockWriter{Start: -int64(seed)}
	if seed%2 == 1 {
		writer.Partial = new(int64(7))
		writer.Cutovers = []Cutover{{3, 2, 1 << 40, true}, {4, 3, -5, false}}
	}
	if seed%5 == 4 {
		writer.Notices = Notices{{1, true, 2, 3}}
	}
	if writer.Drained = seed%7 == 6; seed%4 == 3 {
		writer.Arrears = []Arrears{{-1, true, Extent{2, 3}, Extent{4, 5}, 6}}
	}
	shapes := []*eventjson.Shape{nil, eventjson.NewShape("a"), eventjson.NewShape("b")}[:1+seed%3]
	for i, entry := range randomEntries(rand.New(rand.NewPCG(seed, 0)), entries, 200) {
		writer.AddRaw(&entry.Stamp, Input{"in", int32(i % 2)}, Place{int64(i), i % int(1+seed%4)}, shapes[i%len(shapes)], entry.Data)
	}
	return writer.Flush(50)[0]
}

// compareColumns checks that goavro reads whatever is read by hand, and reads it alike.
func compareColumns(t *testing.T, record []byte) (read *storedBlock) {
	var ours columns
	if _, err := ours.decode(record); err != nil {
		return nil
	}
	theirs, err := storedFormat.Decode(record)
	if err != nil || !reflect.DeepEqual(ours.stored(), theirs) {
		t.Fatalf("%x is read as %+v, and by goavro as %+v, %v", record, ours.stored(), theirs, err)
	}
	return theirs
}

func TestColumnsAreWhatGoavroWrites(t *testing.T) {
	for seed := range uint64(40) {
		record := sampleBlock(seed, int(seed*seed/2))
		read := compareColumns(t, record)
		if read == nil || !bytes.Equal(storedFormat.Append(nil, read), record) {
			t.Fatalf("block %d cannot be read, or goavro writes it otherwise", seed)
		}
		for size := range min(len(record), 300) {
			if compareColumns(t, record[:size]) != nil {
				t.Fatalf("%d bytes of block %d were read", size, seed)
			}
		}
	}
}

func TestAReaderKnowsWhatCoversTheEntriesThatAreLeft(t *testing.T) {
	for seed := range uint64(60) {
		entries := randomEntries(rand.New(rand.NewPCG(seed, 0)), int(seed%6), 3)
		var writer BlockWriter
		for _, entry := range entries {
			writer.Add(&entry.Stamp, 0, entry.Data)
		}
		const mark = 5
		r, err := ReadBlock(writer.Flush(mark)[0])
		if err != nil {
			t.Fatal(err)
		}
		for ; ; r.Next() {
			want := r.Entry.Stamp.Time
			var rest []event.Stamp
			for entry := range r.Rest() {
				rest = append(rest, entry.Stamp)
				for !entry.Stamp.Within(want) {
					want++
				}
			}
			if r.Len() > 0 && r.Reach() != want || len(rest) != r.Len() {
				t.Fatalf("%v reach %d, want %d", rest, r.Reach(), want)
			}
			if r.Len() == 0 {
				break
			}
		}
	}
}

func FuzzColumns(f *testing.F) {
	f.Add(sampleBlock(1, 3))
	f.Fuzz(func(t *testing.T, record []byte) { compareColumns(t, record) })
}

func BenchmarkColumns(b *testing.B) {
	record := sampleBlock(0, 4000)
	b.Run("hand", func(b *testing.B) {
		for b.Loop() {
			var c columns
			_, _ = c.decode(record) // the test shows that it can
			c.stored()
			c.encode()
		}
	})
	b.Run("goavro", func(b *testing.B) {
		for b.Loop() {
			c, _ := storedFormat.Decode(record)
			storedFormat.Append(nil, c)
		}
	})
}
