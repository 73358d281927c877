package event

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"strings"
)

// Stamp is a position in the total order that every plan reproduces.
//
// An input event is a root, stamped (Time, Site, Rank). The timers due at one
// time share a root with no site, which sorts before that time's events. What
// a root causes follows it breadth-first, by (Depth, Path).
type Stamp struct {
	Time  int64
	Site  string
	Rank  uint32 // among the site's events of this millisecond
	Depth uint32 // number of hops in Path
	Path  string // hops, encoded so that byte order is their order
}

// Hop leads from a cause to one row that it produced.
type Hop struct {
	Step int // the statement that reacted
	// Class and Origin tell apart the timers of a statement that is split by
	// key, whose shards cannot count each other's rows. Class 0 has no Origin.
	Class  byte
	Origin Stamp
	// With a class of response, Responder is the statement that gave the row, and Index counts its rows only.
	// Place orders the rows of all responders, and is no part of an identity.
	Place, Responder int
	Index            int
}

// Response is the class of a row that follows from what the statement in Step did to a named window or a variable.
const Response byte = 0x7F

// KeyedResponse is a Response with an Origin, among whose rows alone Place and Index count.
const KeyedResponse byte = 0x80

// Compare orders two stamps.
func (s *Stamp) Compare(other *Stamp) int {
	if s.Time != other.Time {
		return cmp.Compare(s.Time, other.Time)
	}
	return cmp.Or(strings.Compare(s.Site, other.Site), cmp.Compare(s.Rank, other.Rank),
		cmp.Compare(s.Depth, other.Depth), strings.Compare(s.Path, other.Path))
}

// NoMark is below every mark: nothing is known yet.
const NoMark int64 = math.MinInt64

// Forever is above every mark: nothing more will come. A period can still be added to it.
const Forever int64 = 1 << 62

// Within reports whether a mark covers s. The mark T covers events before T,
// timers due by T, and all that those cause.
func (s *Stamp) Within(mark int64) bool {
	return s.Time < mark || s.Time == mark && s.Site == ""
}

// Child returns the stamp of the row at the end of hop.
func (s *Stamp) Child(hop Hop) Stamp {
	child := *s
	child.Depth++
	if s.Path == "" && hop.Class == 0 && hop.Index == 0 && uint(hop.Step) <= oneByteLimit {
		child.Path = firstHops[hop.Step]
		return child
	}
	var space [64]byte
	path := append(appendOrdered(append(space[:0], s.Path...), uint64(hop.Step)), hop.Class)
	if hasOrigin(hop.Class) {
		path = hop.Origin.AppendKey(path)
	}
	if hop.Class >= Response {
		path = appendOrdered(appendOrdered(path, uint64(hop.Place)), uint64(hop.Responder))
	}
	child.Path = string(appendOrdered(path, uint64(hop.Index)))
	return child
}

func hasOrigin(class byte) bool { return class != 0 && class != Response }

// firstHops has the commonest paths, by step: those of the first row that a root causes. They then need no memory.
var firstHops = func() (paths [oneByteLimit + 1]string) {
	for step := range paths {
		paths[step] = string([]byte{byte(step), 0, 0})
	}
	return paths
}()

// AppendKey appends bytes that sort as the stamps do.
func (s *Stamp) AppendKey(b []byte) []byte {
	b = binary.BigEndian.AppendUint64(b, uint64(s.Time)^1<<63)
	b = append(append(b, s.Site...), 0)
	b = appendOrdered(appendOrdered(b, uint64(s.Rank)), uint64(s.Depth))
	return append(b, s.Path...)
}

// AppendIdentity appends bytes that name s, with each hop's step replaced by its identity, so that they survive
// a reordering of the statements. timed is set for a hop that leads straight from the timers of an instant.
func (s *Stamp) AppendIdentity(b []byte, identify func(step int, timed bool) uint64) []byte {
	var space [128]byte
	b, _ = rewriteKey(b, s.AppendKey(space[:0]), identify, true)
	return b
}

// AfterStamp returns what follows the key of a stamp.
func AfterStamp(key []byte) []byte {
	_, rest := rewriteKey(nil, key, func(int, bool) uint64 { return 0 }, false)
	return rest
}

// renumbered returns s with each hop's step replaced.
func (s Stamp) renumbered(renumber func(step int, timed bool) uint64) Stamp {
	if s.Depth > 0 {
		key := s.AppendKey(nil)
		rewritten, _ := rewriteKey(nil, key, renumber, false)
		s.Path = string(rewritten[len(key)-len(s.Path):])
	}
	return s
}

// rewriteKey moves one stamp from the front of key to out, with other steps, as an identity or as a key.
// Damaged input gives arbitrary bytes.
func rewriteKey(out, key []byte, replace func(int, bool) uint64, identity bool) (rewritten, rest []byte) {
	root := min(8, len(key))
	for root < len(key) && key[root] != 0 {
		root++
	}
	timed := root == 8
	root = min(root+1, len(key))
	out, key = append(out, key[:root]...), key[root:]
	rank, key := cutOrdered(key)
	depth, key := cutOrdered(key)
	out = appendOrdered(appendOrdered(out, rank), depth)
	for ; depth > 0 && len(key) > 0; depth-- {
		var step, class, index uint64
		step, key = cutOrdered(key)
		class, key = cutOrdered(key)
		out, timed = append(appendStep(out, replace(int(step), timed), identity), byte(class)), false
		if hasOrigin(byte(class)) {
			out, key = rewriteKey(out, key, replace, identity)
		}
		if byte(class) >= Response {
			var place, responder uint64
			place, key = cutOrdered(key)
			if responder, key = cutOrdered(key); !identity {
				out = appendOrdered(out, place)
			}
			out = appendStep(out, replace(int(responder), false), identity)
		}
		index, key = cutOrdered(key)
		out = appendOrdered(out, index)
	}
	return out, key
}

func appendStep(b []byte, step uint64, identity bool) []byte {
	if identity {
		return binary.BigEndian.AppendUint64(b, step)
	}
	return appendOrdered(b, step)
}

// Small numbers take one byte. A first byte above this limit counts the bytes that follow.
const oneByteLimit = 0xF7

func appendOrdered(b []byte, n uint64) []byte {
	if n <= oneByteLimit {
		return append(b, byte(n))
	}
	size := (bits.Len64(n) + 7) / 8
	b = append(b, byte(oneByteLimit+size))
	for shift := 8 * (size - 1); shift >= 0; shift -= 8 {
		b = append(b, byte(n>>shift))
	}
	return b
}

func cutOrdered(b []byte) (n uint64, rest []byte) {
	if len(b) == 0 {
		return 0, nil
	}
	if b[0] <= oneByteLimit {
		return uint64(b[0]), b[1:]
	}
	end := min(1+int(b[0]-oneByteLimit), len(b))
	for _, digit := range b[1:end] {
		n = n<<8 | uint64(digit)
	}
	return n, b[end:]
}
