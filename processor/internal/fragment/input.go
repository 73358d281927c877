package fragment

import (
	"time"

	"insitu/schemas/wire"
)

// An Input is one of the types below, or the answer to a Need.
type Input interface{ input() }

// Work has the machine do a bounded amount of work on what it has been given. The time only paces its output.
type Work struct{ Now time.Time }

// Block is the next record of a lane. A run of them must end with Fetched.
type Block struct {
	Lane   int
	Offset int64
	Record []byte
}

// Fetched says that a lane has no block to come below Next.
type Fetched struct {
	Lane    int
	TopicID []byte
	Next    int64
}

// Close ends a lane whose writer is lost, where it is. It must be given again after a restart.
type Close struct{ Lane int }

// Skip has a lane go on with whatever block comes next, since those before it are gone.
type Skip struct {
	Lane      int
	Recreated bool // the lane goes on in a new topic
}

// Cutovers are those that the lanes may not bring, since the machine has not read them from the start.
type Cutovers []wire.Cutover

// Orders replace those of an output lane. They say which bare marks its reader waits for.
type Orders struct {
	Lane   int
	Orders []wire.Order
}

// CodicilChunk is the next record of a testator.
type CodicilChunk struct {
	Testator int
	Offset   int64
	Record   []byte
}

// Heard says that the machine has all of a testator's codicils for the late events within a mark, or all that it will get.
type Heard struct {
	Testator int
	Mark     int64
}

func (CodicilChunk) input() {}
func (Heard) input()        {}
func (Orders) input()       {}
func (Work) input()         {}
func (Block) input()        {}
func (Fetched) input()      {}
func (Close) input()        {}
func (Skip) input()         {}
func (Cutovers) input()     {}
