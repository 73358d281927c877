// Package part names the parts of a site that is split. Each part has a sequencer, a log and tasks
// of its own, as any site has, but the events of all are one site's to the rules.
package part

import (
	"strconv"
	"strings"
)

// Max is how many parts a site may have.
const Max = 32

// rankBits leaves each part its own ranks within a millisecond, more than its buffer can hold records.
const rankBits = 26

// Name returns that of a site's part, counting from 0. The first has the site's own.
func Name(site string, index int) string {
	if index == 0 {
		return site
	}
	return site + "." + strconv.Itoa(index+1)
}

// Site returns the site that a part is of.
func Site(name string) string {
	site, _, _ := strings.Cut(name, ".")
	return site
}

// Index is the reverse of Name.
func Index(name string) int {
	_, number, numbered := strings.Cut(name, ".")
	if !numbered {
		return 0
	}
	n, _ := strconv.Atoi(number) // Name wrote it
	return max(n-1, 0)
}

// FirstRank returns the rank of a part's first event in each millisecond.
func FirstRank(name string) uint32 { return uint32(Index(name)) << rankBits }

// LateRank returns the rank of a part's late event, given how many it has had. That comes after all punctual ones of the site.
func LateRank(name string, earlier int64) uint32 {
	const ranks = 1<<rankBits - 1 // the very highest is that of an amendment
	return Max<<rankBits + FirstRank(name) + uint32(earlier%ranks)
}

// Owns reports whether a part reads an input partition, when its site has so many parts.
func Owns(name string, parts int, partition int32) bool { return int(partition)%parts == Index(name) }
