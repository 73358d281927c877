package arena_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"insitu/internal/engine/arena"
)

// The families of several parents share one index, and pass to and fro between few members and many.
func TestFamiliesAreLikeOrderedMaps(t *testing.T) {
	var a arena.Arena
	var layout arena.Layout
	family := arena.NewFamily(&layout, 1)
	number := arena.Reserve[int](family.Layout)
	parents := []arena.Record{a.New(layout.Words()), a.New(layout.Words()), a.New(layout.Words())}
	order, numbers := make([][]string, len(parents)), map[string]int{}
	random := rand.New(rand.NewPCG(1, 2))
	for step := range 30_000 {
		i := random.IntN(len(parents))
		n := random.IntN([]int{6, 30, 300}[i])
		key := strings.Repeat("x", n%23) + strings.Repeat("y", n/23)
		name, known := fmt.Sprint(i, key), slices.Contains(order[i], key)
		found := family.Find(&a, parents[i], key)
		if found.Exists() != known || known && *number.In(found) != numbers[name] {
			t.Fatalf("step %d: the key %q is wrong", step, key)
		}
		switch grows := step/2000%2 == 0; {
		case grows && !known:
			member, _ := family.Ensure(&a, parents[i], key)
			numbers[name] = *number.In(member) + step // a new member is zeros
			*number.In(member) = step
			order[i] = append(order[i], key)
		case !grows && known:
			family.Remove(&a, found)
			order[i] = slices.DeleteFunc(order[i], func(other string) bool { return other == key })
		}
		a.Sweep()
		var keys []string
		for member := range family.All(&a, parents[i]) {
			keys = append(keys, family.Key(member))
		}
		if !slices.Equal(keys, order[i]) || a.Items != len(slices.Concat(order...)) {
			t.Fatalf("step %d: %d items and the keys %q, want %q", step, a.Items, keys, order[i])
		}
	}
}

func TestAVectorIsLikeASlice(t *testing.T) {
	var a arena.Arena
	var vector arena.Vector[int32]
	var want []int32
	random := rand.New(rand.NewPCG(3, 4))
	for step := range int32(20_000) {
		switch dice := random.IntN(100); {
		case dice == 0:
			want = slices.Repeat([]int32{step}, random.IntN(300))
			vector.Set(&a, want)
		case dice < 15:
			i := random.IntN(2) * random.IntN(len(want)+1)
			j := min(i+random.IntN(9), len(want))
			vector.Delete(&a, i, j)
			want = slices.Delete(want, i, j)
		default:
			vector.Push(&a, step)
			want = append(want, step)
		}
		a.Sweep()
		if !slices.Equal(vector.Items(&a), want) {
			t.Fatalf("step %d: got %v, want %v", step, vector.Items(&a), want)
		}
	}
	vector.Clear(&a)
	if a.Sweep(); a.Used() != 0 {
		t.Errorf("%d bytes are still in use", a.Used())
	}
}

func TestRecordsOfAnySizeAreZerosAndApart(t *testing.T) {
	var a arena.Arena
	type held struct {
		record arena.Record
		words  int
		fill   uint64
	}
	var all []held
	random := rand.New(rand.NewPCG(5, 6))
	isFilled := func(h held) bool {
		return !slices.ContainsFunc(arena.Items[uint64](a.At(h.record.Ref), 0, h.words), func(word uint64) bool { return word != h.fill })
	}
	for step := range uint64(3000) {
		h := held{words: 1 + random.IntN(1<<random.IntN(18))}
		if h.record = a.New(h.words); !isFilled(h) {
			t.Fatalf("step %d: a new record is not zeros", step)
		}
		h.fill = step
		copy(arena.Items[uint64](h.record, 0, h.words), slices.Repeat([]uint64{step}, h.words))
		if all = append(all, h); len(all) < 50 {
			continue
		}
		i := random.IntN(len(all))
		if !isFilled(all[i]) {
			t.Fatalf("step %d: a record has been overwritten", step)
		}
		a.FreeNow(all[i].record.Ref, all[i].words)
		all = slices.Delete(all, i, i+1)
	}
}

// BenchmarkFamily has random keys come and go, each with a count, beside a Go map that does the same.
func BenchmarkFamily(b *testing.B) {
	keys := make([]string, 1<<18)
	for i := range keys {
		keys[i] = fmt.Sprint("card-", rand.IntN(100_000))
	}
	b.Run("family", func(b *testing.B) {
		var a arena.Arena
		var layout arena.Layout
		family := arena.NewFamily(&layout, 1)
		count := arena.Reserve[int](family.Layout)
		parent := a.New(layout.Words())
		for i := 0; b.Loop(); i++ {
			member, _ := family.Ensure(&a, parent, keys[i%len(keys)])
			if *count.In(member)++; *count.In(member) == 3 {
				family.Remove(&a, member)
				a.Sweep()
			}
		}
	})
	b.Run("map", func(b *testing.B) {
		counts := map[string]*int{}
		for i := 0; b.Loop(); i++ {
			key := keys[i%len(keys)]
			count := counts[key]
			if count == nil {
				count = new(int)
				counts[strings.Clone(key)] = count
			}
			if *count++; *count == 3 {
				delete(counts, key)
			}
		}
	})
}

// Leads are read from records that may have become anything. Checking pointers, as -race does, finds a read outside a slab.
func TestAFetcherFollowsAnyNumbersAndChangesNothing(t *testing.T) {
	var a arena.Arena
	var fetcher arena.Fetcher
	forward, backward := arena.Layout{}, arena.BackwardLayout(8)
	arena.ReserveItems[uint64](&backward, 20)
	backward.Leads(int(arena.Reserve[arena.Ref](&backward)), arena.Few)
	next := arena.Reserve[arena.Ref](&forward)
	forward.LeadsOn(int(next), &backward)
	random := rand.New(rand.NewPCG(5, 6))
	written := map[arena.Record]arena.Ref{}
	for range 5000 {
		record := a.New(forward.Words())
		*next.In(record) = arena.Ref(random.IntN(30)<<16 + random.IntN(300))
		written[record] = *next.In(record)
		for range random.IntN(200) { // at times more than it has room for
			fetcher.Record(&a, record.Ref, &forward)
		}
		fetcher.Record(&a, arena.Ref(random.Uint32()), &forward)
		fetcher.Step()
	}
	for record, want := range written {
		if got := *next.In(record); got != want {
			t.Fatalf("the record %d has %d, want %d", record.Ref, got, want)
		}
	}
}
