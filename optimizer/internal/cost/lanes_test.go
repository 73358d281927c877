package cost

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

var live = Pace{Commit: 100 * time.Millisecond, Mark: time.Second}

func TestALaneCostsBetweenARestMarkAndABlockInEachBeat(t *testing.T) {
	const rest = 30
	checkNear(t, "at rest", live.Lane(Lane{Beat: time.Second}), 357.0/rest+2.7)
	checkNear(t, "entries in each beat", live.Lane(Lane{Entries: 1e6, Beat: 3 * time.Second}), 357.0/3)
	checkNear(t, "a standing order", live.Lane(Lane{Needs: 1e6, Beat: time.Second}), 357+290.0/rest)
	checkNear(t, "beside a quicker lane", live.Lane(Lane{Entries: 1e6, Beat: 3 * time.Second, Flush: time.Second}), 357)
	checkNear(t, "no more blocks than commits", live.Lane(Lane{Entries: 1e6, Beat: live.Beat(1, time.Millisecond)}), 3570)
}

// playNeeds has needs come at random, and counts the asks and the beats with a mark, each for a second.
func playNeeds(needs, beat float64) (asks, marks float64) {
	const seconds = 200_000
	random := rand.New(rand.NewPCG(1, 2))
	until := math.Inf(-1) // the end of the last order
	grid := 0.0           // to which that was rounded up
	marked := -1.0        // the last beat with a mark
	for now := 0.0; now < seconds; now += random.ExpFloat64() / needs {
		if now <= until {
			continue
		}
		switch {
		case now-until >= 2*beat:
			grid = 0
		case grid == 0:
			grid = 6
		default:
			grid = 30
		}
		until = now
		if grid > 0 {
			until = math.Ceil(now/grid) * grid
		}
		asks++
		last := math.Floor(until / beat)
		marks += last - max(marked, math.Floor(now/beat)-1)
		marked = last
	}
	return asks / seconds, marks / seconds
}

func TestTheFormulaForAsksAgreesWithPlayingThem(t *testing.T) {
	for _, beat := range []float64{0.25, 1, 3} {
		for _, needs := range []float64{0.01, 0.1, 0.3, 1, 10} {
			asks, marks := asking(needs, beat)
			playedAsks, playedMarks := playNeeds(needs, beat)
			ratio := (askBytes*asks + blockBytes*marks) / (askBytes*playedAsks + blockBytes*playedMarks)
			if ratio < 0.85 || ratio > 1.15 {
				t.Errorf("%v needs, beat %v: %v asks and %v marks, but %v and %v when played", needs, beat, asks, marks, playedAsks, playedMarks)
			}
		}
	}
}
