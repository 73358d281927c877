package fragment

import (
	"slices"
	"time"

	"insitu/internal/base/event"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// A version goes on correcting its own time after it has been replaced. If that changes the state which a task has handed over,
// the task writes a codicil, and its heirs correct what they have made of that state. Codicils hold no live work up.

// A Testator is a task whose codicils another reads.
type Testator struct {
	Site string
	// Task is the index of a task of the base, or else BaseDelivery or OwnDirectory.
	Task int
}

const (
	// BaseDelivery has no state to correct. It tells the next delivery how far its version's corrections have got.
	BaseDelivery = -1 - iota
	// OwnDirectory reads the codicils for homed units, and tells each home of those for its keys.
	OwnDirectory
)

// Testators returns those of a task. An input names one by its index.
func Testators(p *plan.Bound, task plan.Task) []Testator {
	f := &p.Fragments[task.Fragment]
	switch {
	case !p.BaseCorrects:
		return nil
	case f.Kind == plan.Delivery:
		return []Testator{{Task: BaseDelivery}}
	case f.Kind == plan.Directory:
		return testatorsOfHomes(p, task.Fragment)
	}
	var all []Testator
	if directory, isHome := p.DirectoryOf(task.Fragment); isHome && testatorsOfHomes(p, directory) != nil {
		all = append(all, Testator{p.Fragments[directory].Site, OwnDirectory})
	}
	for _, donor := range f.Donors {
		if unit := p.Program.Units[donor.Heir]; !p.IsHomed(unit) && ownsAt(f, task.Shard, unit) {
			all = addTestator(all, donor, unit.Keyed, task.Shard)
		}
	}
	return all
}

func testatorsOfHomes(p *plan.Bound, directory int) (all []Testator) {
	for _, home := range p.HomesOf(directory) {
		f := &p.Fragments[home]
		for _, donor := range f.Donors {
			unit := p.Program.Units[donor.Heir]
			for shard := 0; shard < f.Shards && p.IsHomed(unit) && donor.Share != plan.NoKeys; shard++ {
				all = addTestator(all, donor, unit.Keyed, shard)
			}
		}
	}
	return all
}

func addTestator(all []Testator, donor plan.Donor, isKeyed bool, shard int) []Testator {
	next := Testator{donor.Site, donor.Task}
	if isKeyed {
		next.Task += shard
	}
	if slices.Contains(all, next) {
		return all
	}
	return append(all, next)
}

// A testator has the codicils of one task that have come, and are not yet taken.
type testator struct {
	Testator
	next    int64 // the offset after the last that has been taken
	heard   int64 // its Corrected
	chunks  wire.SnapshotReader
	waiting []waitingCodicil
}

type waitingCodicil struct {
	*wire.Codicil
	next int64
}

func (t *testator) add(chunk CodicilChunk) error {
	codicil, err := t.chunks.AddToCodicil(chunk.Record)
	if codicil != nil {
		t.waiting = append(t.waiting, waitingCodicil{codicil, chunk.Offset + 1})
	}
	return err
}

// takeCodicils takes those whose late events lie within a mark. By then the directory has had those events' claims.
func (in *inputs) takeCodicils(mark int64, take func(*testator, *wire.Codicil) error) error {
	for _, t := range in.testators {
		for len(t.waiting) > 0 && (t.waiting[0].Clauses == nil || t.waiting[0].Mark <= mark) {
			first := t.waiting[0]
			if first.Clauses != nil {
				if err := take(t, first.Codicil); err != nil {
					return err
				}
			}
			t.waiting[0] = waitingCodicil{}
			t.waiting = t.waiting[1:]
			t.next = first.next
			t.heard = max(t.heard, first.Corrected)
			in.moved = true
		}
	}
	return nil
}

// heard returns the mark within which the task has the codicils of all its testators.
func (in *inputs) heard() int64 {
	mark := event.Forever
	for _, t := range in.testators {
		mark = min(mark, t.heard)
	}
	return mark
}

// heardOf returns the Heard of a progress.
func (in *inputs) heardOf() []int64 {
	if in.testators == nil {
		return nil
	}
	return []int64{in.heard()}
}

// awaitedCodicils returns the mark beyond which the task knows that codicils may come, or event.Forever.
// Before its cutover they always may, since that can fall on the very mark at which the task stands.
func (in *inputs) awaitedCodicils(l *life) int64 {
	heard := in.heard()
	if l.first() || heard >= max(l.begin, in.recalled) {
		return event.Forever
	}
	return heard
}

// A legatee is a core that codicils are for.
type legatee interface {
	takeCodicil(from *testator, codicil *wire.Codicil, mark int64) error
}

// heedCodicils has a snapshot follow any that it takes, since a replay could not tell when that was.
func (s *shard) heedCodicils() error {
	core, ok := s.core.(legatee)
	if !ok || s.life.phase == shadow || s.replaying() {
		return nil
	}
	return s.takeCodicils(s.mark, func(from *testator, codicil *wire.Codicil) error {
		s.changes++
		return core.takeCodicil(from, codicil, s.mark)
	})
}

// tellInterval is how often a task that has nothing to change tells its heirs how far it has got.
const tellInterval = 5 * time.Second

// A teller writes the codicils for one partition.
type teller struct {
	partition int32
	next      wire.Codicil
	told      int64 // the Corrected of the last
	toldAt    time.Time
	wasBehind bool // its task had arrears then
}

func newTeller(partition int32) *teller { return &teller{partition: partition, told: event.NoMark} }

func (t *teller) add(mark int64, clauses ...wire.Clause) {
	t.next.Mark = mark
	t.next.Clauses = append(t.next.Clauses, clauses...)
}

func (t *teller) isDue(corrected int64, now time.Time) bool {
	return t.next.Clauses != nil || corrected > t.told && (t.wasBehind || now.Sub(t.toldAt) >= tellInterval)
}

// take appends the codicil that is due, if one is.
func (t *teller) take(all []Codicil, corrected int64, isBehind bool, now time.Time) []Codicil {
	if !t.isDue(corrected, now) {
		t.wasBehind = t.wasBehind || isBehind
		return all
	}
	t.next.Corrected = corrected
	all = append(all, Codicil{t.partition, wire.SplitSnapshot(wire.CodicilFormat.Append(nil, &t.next))})
	*t = teller{partition: t.partition, told: corrected, toldAt: now, wasBehind: isBehind}
	return all
}

// tellers returns those that the shard has now, with the mark that they are to tell.
func (s *shard) tellers() (all []*teller, corrected int64, isBehind bool) {
	switch core := s.core.(type) {
	case *directory:
		return core.tellers, s.heard(), true // its testators have set the pace
	case *corrector:
		if s.life.phase >= draining && s.life.lingers() {
			return []*teller{core.teller}, wire.CorrectedBy(s.mark, s.out.arrears), s.out.arrears != nil
		}
	}
	return nil, 0, false
}

func (s *shard) owesCodicils() bool {
	tellers, corrected, _ := s.tellers()
	return slices.ContainsFunc(tellers, func(t *teller) bool { return t.isDue(corrected, s.wall) })
}

func (s *shard) takeOwnCodicils() (all []Codicil) {
	tellers, corrected, isBehind := s.tellers()
	for _, t := range tellers {
		all = t.take(all, corrected, isBehind, s.wall)
	}
	return all
}
