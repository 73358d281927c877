package index

import "math/bits"

// With these, one filter in two thousand claims a value that it lacks.
const bitsPerValue, probes = 16, 8

// maxValues bounds the values of a stretch, and so its filters to about 512 KiB in all. With more, they rule nothing out.
const maxValues = 64 * StretchOffsets

// A filter is a Bloom filter of hashes. An empty one may have any.
type filter []byte

func partitionOf(hash uint64) int32 { return 1 + int32(hash%filterParts) }

func newFilter(hashes []uint64) filter {
	f := make(filter, 1+len(hashes)*bitsPerValue/8)
	for _, hash := range hashes {
		for probe := range probes {
			at, mask := f.place(hash, probe)
			f[at] |= mask
		}
	}
	return f
}

// place derives each probe from the one hash, by double hashing.
func (f filter) place(hash uint64, probe int) (at uint64, mask byte) {
	mixed := hash + uint64(probe)*bits.RotateLeft64(hash, 32)
	bit, _ := bits.Mul64(mixed, 8*uint64(len(f)))
	return bit / 8, 1 << (bit % 8)
}

func (f filter) mayHaveAll(hashes []uint64) bool {
	if len(f) == 0 {
		return true
	}
	for _, hash := range hashes {
		for probe := range probes {
			at, mask := f.place(hash, probe)
			if f[at]&mask == 0 {
				return false
			}
		}
	}
	return true
}
