package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"insitu/internal/base/event"
)

func randomEntries(random *rand.Rand, count, size int) []Entry {
	entries := make([]Entry, count)
	for i := range entries {
		stamp := event.Stamp{Time: random.Int64N(50) - 10, Site: []string{"", "a", "b"}[random.IntN(3)], Rank: uint32(i)}
		for range random.IntN(3) {
			stamp = stamp.Child(event.Hop{Step: random.IntN(300), Index: random.IntN(2)})
		}
		entries[i] = Entry{Stamp: stamp, Route: random.IntN(3) / 2, Data: bytes.Repeat([]byte{byte(i)}, random.IntN(size))}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return a.Stamp.Compare(&b.Stamp) })
	return entries
}

func TestBlocksKeepTheirEntriesAndSplitUnderTrueMarks(t *testing.T) {
	for seed, shape := range []struct{ count, size, blocks int }{{0, 1, 1}, {1, 9, 1}, {200, 30, 1}, {2*blockEntries + 1, 2, 3}, {100, blockBytes / 10, 4}} {
		want := randomEntries(rand.New(rand.NewPCG(uint64(seed), 0)), shape.count, shape.size)
		writer := BlockWriter{Start: -10}
		for _, entry := range want {
			writer.Add(&entry.Stamp, entry.Route, entry.Data)
		}
		records, mark := writer.Flush(40), event.NoMark
		for _, record := range records {
			block, err := DecodeBlock(record)
			if err != nil || block.Start != -10 {
				t.Fatalf("%+v: %v", shape, err)
			}
			for _, got := range block.Entries {
				if got.Stamp != want[0].Stamp || got.Route != want[0].Route || !bytes.Equal(got.Data, want[0].Data) || got.Stamp.Within(mark) {
					t.Fatalf("%+v: after mark %d got %+v, want %+v", shape, mark, got.Stamp, want[0].Stamp)
				}
				want = want[1:]
			}
			mark = block.Mark
		}
		if len(want) > 0 || mark != 40 || len(records) < shape.blocks || writer.Size() != 0 {
			t.Errorf("%+v: %d entries are missing from %d blocks that end at %d", shape, len(want), len(records), mark)
		}
	}
}

// A fingerprint is a stored format's version, so changing a schema must be a decision.
func TestFingerprintsAreFixed(t *testing.T) {
	for name, c := range map[string]struct{ got, want uint64 }{
		"block":           {blockFormat.codec().Rabin, 0x4d848a853a6c1e96},
		"chunk":           {chunkFormat.codec().Rabin, 0xce0104aa3f613bd9},
		"progress":        {ProgressFormat.codec().Rabin, 0x4425635a3f60350d},
		"shard_state":     {ShardStateFormat.codec().Rabin, 0xa2b221313623bfab},
		"sequencer_state": {SequencerStateFormat.codec().Rabin, 0x8ba2c2031157d700},
		"status":          {StatusFormat.codec().Rabin, 0x5ff457ab9a8ae4a8},
		"plan":            {NewFormat[any]("plan").codec().Rabin, 0x15f289fddbfe1f89},
		"report":          {ReportFormat.codec().Rabin, 0x9d9b479d9e69e3fc},
		"request":         {RequestFormat.codec().Rabin, 0xa48105977345261d},
		"reply":           {ReplyFormat.codec().Rabin, 0x78e0af029ac48e28},
		"bequest":         {BequestFormat.codec().Rabin, 0xaaf0be1683a521c9},
		"entry":           {NewFormat[any]("entry").codec().Rabin, 0xc8bb7d3bac8b328c},
	} {
		if c.got != c.want {
			t.Errorf("%s.avsc has the fingerprint %#x, and stored records have %#x", name, c.got, c.want)
		}
	}
}

func TestFormatsRefuseWhatTheyDidNotWrite(t *testing.T) {
	want := &Status{Site: "s", Time: -1, Links: []Link{{"a", "b", 3}}, Tasks: []TaskStatus{
		{Name: "source", Version: 1, State: Running, Mark: math.MinInt64, Drained: 4, Counts: Counts{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 13, 14, 15, 16, map[string]int64{"A": 1}, map[string]int64{"a": 2}}, Waiting: "x"},
	}}
	record := StatusFormat.Append(nil, want)
	if got, err := StatusFormat.Decode(record); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := ProgressFormat.Decode(record); !errors.Is(err, ErrFormat) {
		t.Errorf("another format gives %v", err)
	}
	for size := range len(record) {
		if _, err := StatusFormat.Decode(record[:size]); !errors.Is(err, ErrDamaged) {
			t.Errorf("the first %d bytes give %v", size, err)
		}
	}
	if _, err := StatusFormat.Decode(append(record, 0)); !errors.Is(err, ErrDamaged) {
		t.Errorf("a trailing byte gives %v", err)
	}
}

func TestAClaimOfALongArrayAllocatesLittle(t *testing.T) {
	record := binary.AppendVarint(append(new(BlockWriter).Flush(0)[0][:singleObjectHeader], 0, 0), 1<<30)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := DecodeBlock(record)
	if runtime.ReadMemStats(&after); err == nil || after.TotalAlloc-before.TotalAlloc > 4<<20 {
		t.Errorf("allocated %d bytes: %v", after.TotalAlloc-before.TotalAlloc, err)
	}
}

func FuzzDecodeBlock(f *testing.F) {
	var writer BlockWriter
	for i, entry := range randomEntries(rand.New(rand.NewPCG(1, 0)), 5, 9) {
		writer.AddRaw(&entry.Stamp, Input{"in", int32(i % 2)}, Place{Offset: int64(i)}, nil, entry.Data)
	}
	f.Add(writer.Flush(50)[0])
	f.Fuzz(func(t *testing.T, record []byte) {
		if block, err := DecodeBlock(record); err == nil && len(block.Entries) > len(record) {
			t.Errorf("%d entries from %d bytes", len(block.Entries), len(record))
		}
	})
}

func TestASnapshotIsWholeOrRefused(t *testing.T) {
	snapshot := make([]byte, 2*ChunkBytes+1)
	snapshot[ChunkBytes] = 1
	old, chunks := SplitSnapshot([]byte("old")), SplitSnapshot(snapshot)
	flipped := slices.Clone(chunks[1])
	flipped[100] ^= 1
	for name, c := range map[string]struct {
		records [][]byte
		want    []byte
	}{
		"whole":     {slices.Concat(old, chunks), snapshot},
		"cut short": {slices.Concat(old, chunks[:2]), nil},
		"beheaded":  {chunks[1:], nil},
		"reordered": {[][]byte{chunks[0], chunks[2], chunks[1]}, nil},
		"flipped":   {[][]byte{chunks[0], flipped, chunks[2]}, nil},
	} {
		var reader SnapshotReader
		for _, record := range c.records {
			if err := reader.Add(record); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := reader.Last(); !bytes.Equal(got, c.want) || errors.Is(err, ErrDamaged) != (c.want == nil) {
			t.Errorf("%s: got %d bytes, %v", name, len(got), err)
		}
	}
}

func TestALetterKeepsTheOriginalBytes(t *testing.T) {
	origin := Origin{Input{"in", 2}, Place{Offset: 7}}
	const want = `{"format":1,"site":"s","reason":"why","origin":{"topic":"in","partition":2,"offset":7},"record":"<a \"b\">"}`
	if got := EncodeLetter("s", origin, []byte(`<a "b">`), errors.New("why")); string(got) != want {
		t.Errorf("got %s", got)
	}
	for _, record := range []string{"", "\xff\x00", strings.Repeat("\x01", maxTextBytes), strings.Repeat("\x01", maxTextBytes+1), strings.Repeat("\x01", maxLetterBytes+1)} {
		stored := EncodeLetter("s", origin, []byte(record), errors.New("it quotes "+record))
		letter, err := DecodeLetter(stored)
		if err != nil || len(stored) > 7<<20 || letter.Truncated != (len(record) > maxLetterBytes) ||
			letter.Text+string(letter.Binary) != record[:min(len(record), maxLetterBytes)] {
			t.Errorf("a record of %d bytes takes %d: %v", len(record), len(stored), err)
		}
	}
}
