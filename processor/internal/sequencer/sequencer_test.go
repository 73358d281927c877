package sequencer

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"insitu/internal/base/event"
	"insitu/schemas/wire"
)

// A rig is a sequencer with its input partitions and all that it has committed.
type rig struct {
	t       *testing.T
	options Options
	*Sequencer
	input [][]string
	next  []int64
	now   int64

	state       []byte
	counts      wire.Counts
	start, mark int64
	logged      []wire.Entry
	dead        []*wire.Letter
}

func line(offset int64, text string) Record {
	return Record{Offset: offset, Original: []byte(text), JSON: []byte(text)}
}

func forAll(timing Timing) func(string) Timing { return func(string) Timing { return timing } }

func newRig(t *testing.T, partitions int, options Options) *rig {
	options.Site, options.BufferBytes = "s", cmp.Or(options.BufferBytes, DefaultBufferBytes)
	if options.Timing == nil {
		options.Timing = forAll(Timing{})
	}
	r := &rig{t: t, options: options, input: make([][]string, partitions), start: event.NoMark, mark: event.NoMark}
	r.restart()
	return r
}

// restart drops all that is not committed.
func (r *rig) restart() {
	r.next = make([]int64, len(r.input))
	if r.state == nil {
		r.Sequencer = New(r.options)
		for i := range r.input {
			r.AddPartition(wire.Input{Topic: "in", Partition: int32(i)}, nil, 0, r.now)
		}
		return
	}
	state := r.checkpoint()
	r.Sequencer = Restore(r.options, state, r.counts, r.now)
	for i, p := range state.Partitions {
		r.next[i] = p.Resume
	}
}

func (r *rig) checkpoint() *wire.SequencerState {
	state, err := wire.SequencerStateFormat.Decode(r.state)
	if err != nil {
		r.t.Fatal(err)
	}
	return state
}

func at(time int64) string    { return fmt.Sprintf(`{"@type":"E","@time":%d}`, time) }
func clock(time int64) string { return fmt.Sprintf(`{"@time":%d}`, time) }

func (r *rig) read(partition, most int) {
	for ; most > 0 && r.next[partition] < int64(len(r.input[partition])); most-- {
		if r.next[partition] == 2 { // so that whole records wait among cut ones
			r.UseFormat(wire.NewestFormat)
		}
		record := line(r.next[partition], r.input[partition][r.next[partition]])
		r.Add(partition, record, r.now)
		clear(record.Original) // as recycling does
		clear(record.JSON)
		r.next[partition]++
	}
}

// give appends records to a partition, has all of it read, and commits.
func (r *rig) give(partition int, records ...string) {
	r.input[partition] = append(r.input[partition], records...)
	r.read(partition, len(r.input[partition]))
	r.commit()
}

func (r *rig) probe() {
	var ends []int64
	for _, records := range r.input {
		ends = append(ends, int64(len(records)))
	}
	r.Probe(ends, r.now)
}

func (r *rig) commit() Output {
	r.t.Helper()
	out := r.Take()
	r.state, r.counts = wire.SequencerStateFormat.Append(nil, &out.State), out.Counts
	for _, record := range out.Log {
		block, err := wire.DecodeBlock(record)
		if err != nil || block.Mark < r.mark || block.Mark < block.Start || r.start != event.NoMark && block.Start != r.start {
			r.t.Fatalf("after start %d and mark %d comes %+v: %v", r.start, r.mark, block, err)
		}
		for _, entry := range block.Entries {
			if entry.Stamp.Within(r.mark) {
				r.t.Fatalf("%+v comes after the mark %d", entry.Stamp, r.mark)
			}
			entry.Data = entry.JSON()
			entry.Shape = nil
			entry.Route = int(block.Inputs[entry.Route].Partition)
			r.logged = append(r.logged, entry)
		}
		r.start, r.mark = block.Start, block.Mark
	}
	for _, record := range out.Letters {
		letter, err := wire.DecodeLetter(record)
		if err != nil {
			r.t.Fatal(err)
		}
		r.dead = append(r.dead, letter)
	}
	return out
}

func (r *rig) expect(mark int64, dead int, times ...int64) {
	r.t.Helper()
	var got []int64
	for _, entry := range r.logged {
		got = append(got, entry.Stamp.Time)
	}
	if r.mark != mark || len(r.dead) != dead || !slices.Equal(got, times) {
		r.t.Fatalf("mark %d, %d dead, log %v; want mark %d, %d dead, log %v", r.mark, len(r.dead), got, mark, dead, times)
	}
}

func TestSortsWithinTheLateness(t *testing.T) {
	r := newRig(t, 1, Options{Timing: forAll(Timing{Lateness: 10})})
	r.give(0, at(105), at(100), at(103))
	r.expect(event.NoMark, 0) // the mark, 90, has not reached the earliest line
	r.give(0, at(95), at(114), at(120), at(103), at(104), "{")
	r.expect(104, 2, 95, 100, 103)
	if r.start != 95 || !strings.HasPrefix(r.dead[0].Reason, "late") || r.dead[0].Text != at(103) || r.dead[1].Origin.Offset != 8 {
		t.Errorf("start %d, dead letters %+v and %+v", r.start, r.dead[0], r.dead[1])
	}
}

func TestTheMarkIsLoggedAgainAfterALoss(t *testing.T) {
	r := newRig(t, 1, Options{})
	r.give(0, at(1), clock(5))
	state := r.checkpoint()
	for _, forgives := range []bool{false, true} {
		r.options.Forgives = forgives
		s := Restore(r.options, state, r.counts, r.now)
		if changed, first, second := s.Changed(), s.Take(), s.Take(); changed != forgives || (len(first.Log) > 0) != forgives || len(second.Log) > 0 {
			t.Errorf("after a loss: %t; changed: %t, with %d blocks and then %d", forgives, changed, len(first.Log), len(second.Log))
		}
	}
}

func TestOneFutureTimestampMakesNothingLate(t *testing.T) {
	const future = 1 << 40
	r := newRig(t, 1, Options{})
	r.give(0, at(future), at(1), at(2), at(future), at(3), at(4), at(5))
	r.expect(4, 0, 1, 2, 3)
	if p := r.checkpoint().Partitions[0]; p.Resume != 5 || len(p.Strays) != 2 {
		t.Errorf("the strays should be in the checkpoint, and not pin its offset: %+v", p)
	}
	r.restart()
	r.give(0, clock(future+1))
	r.expect(future+1, 0, 1, 2, 3, 4, 5, future, future)
}

func TestAStrayTooLargeToEmbedPinsOnlyTheOffset(t *testing.T) {
	r := newRig(t, 1, Options{})
	r.give(0, fmt.Sprintf(`{"@type":"E","@time":%d,"text":%q}`, int64(1<<40), strings.Repeat("x", maxStrayBytes)))
	for time := range int64(100) {
		r.give(0, at(time))
	}
	if p := r.checkpoint().Partitions[0]; p.Resume != 0 || p.Strays != nil || r.partitions[0].held.len() > 10 {
		t.Errorf("resume %d, with %d strays and %d records in memory", p.Resume, len(p.Strays), r.partitions[0].held.len())
	}
	r.restart()
	if r.give(0, clock(1<<41)); len(r.logged) != 101 || len(r.dead) != 0 {
		t.Errorf("%d are logged and %d dead, want 101 and 0", len(r.logged), len(r.dead))
	}
}

func TestClockLineWaitsForTheOtherPartitions(t *testing.T) {
	r := newRig(t, 2, Options{Timing: forAll(Timing{Lateness: 1000})})
	r.input[1] = []string{at(5), at(7)}
	r.give(0, at(7), clock(50))
	r.restart() // the clock line is behind the offset now, and must not be forgotten
	r.read(0, 2)
	if !r.WantsEnds() {
		t.Fatal("the clock line is not waiting")
	}
	r.probe()
	r.commit()
	r.expect(event.NoMark, 0)
	r.give(1)
	r.expect(50, 0, 5, 7, 7)
	if a, b := r.logged[1], r.logged[2]; a.Route != 0 || a.Stamp.Rank != 0 || b.Route != 1 || b.Stamp.Rank != 1 {
		t.Errorf("equal times should rank by partition: %+v, %+v", a, b)
	}
}

func TestOnlyACaughtUpSilentInputFollowsTheWallClock(t *testing.T) {
	r := newRig(t, 1, Options{Wall: true, Timing: forAll(Timing{Lateness: 10, IdleTimeout: 100})})
	r.input[0] = []string{at(500)}
	r.now = 1000
	r.probe() // silent for long, but not caught up
	r.give(0)
	r.now = 1099
	r.probe() // caught up, but not silent for long
	r.commit()
	r.expect(event.NoMark, 0)
	r.now = 5000
	r.give(0) // no probe has answered, as when the broker is away
	r.expect(event.NoMark, 0)
	r.probe()
	r.commit()
	r.expect(4990, 0, 500)

	r.give(0, at(9000), at(9001), clock(9002), at(5000))
	r.expect(5000, 0, 500) // neither events nor clock lines lead the wall clock
}

func TestRejectedRecordsDoNotHoldTheWallClock(t *testing.T) {
	r := newRig(t, 1, Options{Wall: true, Timing: forAll(Timing{Lateness: 10, IdleTimeout: 100})})
	r.now = 1000
	r.probe()
	for ; r.now < 1300; r.now += 50 {
		r.give(0, at(5), "not JSON")
		r.probe()
	}
	r.commit()
	r.expect(1240, 12)
}

func TestAnIdleSiteStartsAtItsFirstMark(t *testing.T) {
	r := newRig(t, 1, Options{Wall: true, Timing: forAll(Timing{Lateness: 10, IdleTimeout: 100})})
	r.give(0, at(1<<40))
	r.now = 200
	r.probe()
	r.commit()
	if r.expect(190, 0); r.start != 190 {
		t.Errorf("start %d, want 190", r.start)
	}
}

func TestTheEventClockIgnoresTheWall(t *testing.T) {
	r := newRig(t, 1, Options{Timing: forAll(Timing{IdleTimeout: 100})})
	r.give(0, at(1), at(2), at(3))
	r.now = 1 << 40
	r.probe()
	r.commit()
	r.expect(2, 0, 1)
}

func TestAFullBuffer(t *testing.T) {
	room := 3 * (&record{content: content{jsonBytes: len(at(10))}}).size()
	r := newRig(t, 2, Options{BufferBytes: room})
	r.give(0, at(10), at(20), at(30), at(40), at(50))
	r.expect(21, 0, 10, 20) // although the other partition has said nothing
	r.input[1] = []string{at(15)}
	if r.probe(); r.Wants(0) || !r.Wants(1) {
		t.Error("the partition that is ahead should wait for the one that is behind")
	}
	r.give(1)
	r.expect(21, 1, 10, 20)

	r = newRig(t, 1, Options{Wall: true, BufferBytes: room, Timing: forAll(Timing{IdleTimeout: -1})})
	r.give(0, at(10), at(20), at(30), at(40))
	if r.expect(event.NoMark, 0); r.Wants(0) {
		t.Error("a buffer that is full of the future should stop the input")
	}
	r.now = 15
	r.probe()
	r.commit()
	if r.expect(11, 0, 10); !r.Wants(0) {
		t.Error("the wall clock has made room")
	}
}

// Whatever the crashes, each record is logged or dead-lettered once, and only disorder beyond the lateness is late.
func TestEveryRecordHasOneFate(t *testing.T) {
	const lateness, end = 20, 1 << 41
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		r := newRig(t, 1+random.IntN(3), Options{Timing: forAll(Timing{Lateness: lateness})})
		mayDie, events := map[[2]int64]bool{}, 0
		for p := range r.input {
			time, strayed := int64(1000), false
			for offset := range int64(random.IntN(80)) {
				time += random.Int64N(4)
				record := at(time - random.Int64N(lateness+1))
				switch roll := random.IntN(20); {
				case roll == 0:
					record, mayDie[[2]int64{int64(p), offset}] = "junk", true
				case roll == 1:
					record, mayDie[[2]int64{int64(p), offset}], strayed = at(time-100), true, false
				case roll == 2 && !strayed:
					record, strayed = at(end/2), true
				default:
					strayed = false
				}
				r.input[p], events = append(r.input[p], record), events+1
			}
		}
		r.input[0] = append(r.input[0], clock(end))
		for r.mark != end {
			switch roll := random.IntN(20); {
			case roll == 0:
				r.restart()
			case roll < 4:
				r.probe()
			case roll < 9:
				r.commit()
			default:
				r.read(random.IntN(len(r.input)), random.IntN(10))
			}
		}
		r.checkFates(seed, events, mayDie)
	}
}

func (r *rig) checkFates(seed uint64, records int, mayDie map[[2]int64]bool) {
	seen := map[[2]int64]bool{}
	for _, letter := range r.dead {
		key := [2]int64{int64(letter.Origin.Partition), letter.Origin.Offset}
		if seen[key] = true; !mayDie[key] {
			r.t.Fatalf("seed %d: %+v was within the lateness", seed, letter)
		}
	}
	previous := wire.Entry{Stamp: event.Stamp{Time: event.NoMark}}
	for _, entry := range r.logged {
		seen[[2]int64{int64(entry.Route), entry.Offset}] = true
		rank := uint32(0)
		if entry.Stamp.Time == previous.Stamp.Time {
			rank = previous.Stamp.Rank + 1
		}
		order := cmp.Or(cmp.Compare(previous.Stamp.Time, entry.Stamp.Time), cmp.Compare(previous.Route, entry.Route), cmp.Compare(previous.Offset, entry.Offset))
		if order >= 0 || entry.Stamp.Rank != rank || string(entry.Data) != r.input[entry.Route][entry.Offset] || string(entry.Data) != at(entry.Stamp.Time) {
			r.t.Fatalf("seed %d: %+v follows %+v", seed, entry, previous)
		}
		previous = entry
	}
	if len(seen) != records || len(r.logged)+len(r.dead) != records || r.counts.Events+r.counts.Rejected != int64(records) {
		r.t.Fatalf("seed %d: of %d records, %d are logged and %d dead; %d are distinct; counts %+v", seed, records, len(r.logged), len(r.dead), len(seen), r.counts)
	}
	if len(r.logged) > 0 && r.start != r.logged[0].Stamp.Time {
		r.t.Fatalf("seed %d: start %d, but the first event is at %d", seed, r.start, r.logged[0].Stamp.Time)
	}
}
