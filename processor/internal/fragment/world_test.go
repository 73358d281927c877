package fragment

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"insitu/internal/engine"
	"insitu/internal/plan"
	"insitu/internal/wire"
	"insitu/optimizer"
	"insitu/processor/internal/sequencer"
	"insitu/processor/internal/workload"
)

// A world runs all tasks of a plan in one goroutine, over lanes that are slices.
type world struct {
	t     *testing.T
	plan  *plan.Bound
	now   time.Time
	tasks []*worker // the delivery is last
	lanes map[plan.Lane]*[][]byte
	logs  map[string]*[][]byte

	cacheBytes        int  // of the time machines
	replays, replayed int  // times, and blocks
	faulty            bool // the rules may have faults

	detections []Detection
	letters    [][]byte
}

type worker struct {
	Machine
	task     plan.Task
	in, out  []*[][]byte
	next     []int64
	snapshot []byte
	progress *wire.Progress
}

const markInterval = time.Second

func newWorld(t *testing.T, request optimizer.Request) *world {
	t.Helper()
	return newWorldWithCache(t, request, 1<<20)
}

func newWorldWithCache(t *testing.T, request optimizer.Request, cacheBytes int) *world {
	t.Helper()
	p, err := optimizer.Plan(request)
	if err == nil {
		p, err = plan.Decode(p.Encode())
	}
	if err != nil {
		t.Fatal(err)
	}
	w := &world{t: t, cacheBytes: cacheBytes, now: time.Unix(0, 0), lanes: map[plan.Lane]*[][]byte{}, logs: map[string]*[][]byte{}}
	if w.plan, err = p.Bind(nil); err != nil {
		t.Fatal(err)
	}
	for _, lane := range p.Lanes() {
		w.lanes[lane] = new([][]byte)
	}
	for i, f := range p.Fragments {
		for shard := range f.Shards {
			k := &worker{task: plan.Task{Fragment: i, Shard: shard}}
			if f.Kind == plan.Source {
				w.logs[f.Site] = new([][]byte)
				k.in = append(k.in, w.logs[f.Site])
			}
			in, out := p.LanesOf(k.task)
			for _, lane := range in {
				k.in = append(k.in, w.lanes[lane])
			}
			for _, lane := range out {
				k.out = append(k.out, w.lanes[lane])
			}
			w.tasks = append(w.tasks, k)
			w.recover(k)
		}
	}
	return w
}

// sequence writes a site's whole log, ending a block after each line for which cut says so.
func (w *world) sequence(site string, lines []string, cut func() bool) {
	s := sequencer.New(sequencer.Options{Site: site, BufferBytes: sequencer.DefaultBufferBytes})
	s.AddPartition(wire.Input{Topic: "in"}, nil, 0, 0)
	for i, line := range lines {
		if s.Add(0, int64(i), []byte(line), 0); i == len(lines)-1 || cut() {
			*w.logs[site] = append(*w.logs[site], s.Take().Log...)
		}
	}
}

func (w *world) recover(k *worker) {
	options := Options{MarkInterval: markInterval, CacheBytes: w.cacheBytes}
	options.Faulted = func(f engine.Fault) {
		if !w.faulty {
			w.t.Errorf("fault: %v", f.Err)
		}
	}
	options.Replay = func(lane int, offset int64, visit func([]byte) (bool, error)) error {
		w.replays++
		for _, block := range (*k.in[lane])[offset:k.next[lane]] {
			w.replayed++
			if more, err := visit(block); !more || err != nil {
				return err
			}
		}
		return nil
	}
	var err error
	if k.Machine, err = New(w.plan, k.task, options, k.snapshot, k.progress); err != nil {
		w.t.Fatal(err)
	}
	k.next = nil
	for _, cursor := range k.Cursors() {
		k.next = append(k.next, max(0, cursor.Offset))
	}
}

func (w *world) fetch(k *worker, lane, most int) {
	for blocks := *k.in[lane]; most > 0 && k.Wants(lane) && k.next[lane] < int64(len(blocks)); most-- {
		if err := k.Receive(lane, k.next[lane], blocks[k.next[lane]]); err != nil {
			w.t.Fatal(err)
		}
		k.next[lane]++
	}
	k.Reach(lane, nil, k.next[lane])
}

func (w *world) step(k *worker) bool {
	more, err := k.Step()
	if err != nil {
		w.t.Fatal(err)
	}
	return more
}

func (w *world) commit(k *worker, snapshot bool) {
	if at, ok := k.Due(); !ok || w.now.Before(at) {
		return
	}
	out := k.Take(w.now, false)
	if snapshot || k.progress == nil || k == w.delivery() {
		k.snapshot = k.Snapshot()
	}
	k.progress = &wire.Progress{Mark: out.Mark, Counts: out.Counts}
	for i, blocks := range out.Blocks {
		*k.out[i] = append(*k.out[i], blocks...)
	}
	w.detections, w.letters = append(w.detections, out.Detections...), append(w.letters, out.Letters...)
}

func (w *world) delivery() *worker { return w.tasks[len(w.tasks)-1] }

// settle runs every task, in plan order, on all that its lanes hold.
func (w *world) settle() {
	for _, k := range w.tasks {
		for more := true; more; {
			before := slices.Clone(k.next)
			for lane := range k.in {
				w.fetch(k, lane, len(*k.in[lane]))
			}
			more = w.step(k) || !slices.Equal(before, k.next)
			w.commit(k, false)
		}
	}
}

func (w *world) finished(mark int64) bool {
	return !slices.ContainsFunc(w.tasks, func(k *worker) bool { return k.progress == nil || k.progress.Mark < mark })
}

func (w *world) output() (lines []string) {
	slices.SortFunc(w.detections, func(a, b Detection) int { return bytes.Compare(a.Stamp, b.Stamp) })
	for _, detection := range w.detections {
		lines = append(lines, string(detection.JSON))
	}
	return lines
}

// scramble runs the workload with tasks that take random turns and crash, and compares the outcome with one engine's.
func (w *world) scramble(random *rand.Rand, load *workload.Workload) *workload.Outcome {
	want, err := load.Expected(w.t.Context(), w.t.TempDir())
	if err != nil {
		w.t.Fatal(err)
	}
	for _, site := range load.Sites {
		w.sequence(site, load.Lines[site], func() bool { return random.IntN(4) == 0 })
	}
	for turns := 0; !w.finished(load.End); turns++ {
		if turns > 1_000_000 {
			w.t.Fatal("the deployment is stuck")
		}
		k := w.tasks[random.IntN(len(w.tasks))]
		w.now = w.now.Add(markInterval / 50)
		w.fetch(k, random.IntN(len(k.in)), random.IntN(6))
		w.step(k)
		if roll := random.IntN(30 * len(k.in)); roll == 0 {
			w.recover(k)
		} else if roll%2 == 0 {
			w.commit(k, random.IntN(4) == 0)
		}
	}
	if events := w.count(plan.Source).Events; events != want.Events || int64(len(w.letters)) != want.Rejected {
		w.t.Errorf("%d events and %d dead letters, want %d and %d", events, len(w.letters), want.Events, want.Rejected)
	}
	got := append(w.output(), "the end")
	for i, line := range append(want.Detections, "the end") {
		if got[i] != line {
			var rules []byte
			for _, query := range w.plan.Queries {
				rules = append(append(rules, query.Text...), '\n')
			}
			w.t.Fatalf("detection %d is\n%s, want\n%s\n%s\n%s", i, got[i], line, rules, w.plan.Summary())
		}
	}
	return want
}

// count adds up the counts of all fragments of a kind.
func (w *world) count(kind plan.Kind) (total wire.Counts) {
	for _, k := range w.tasks {
		if w.plan.Fragments[k.task.Fragment].Kind == kind && k.progress != nil {
			own := k.progress.Counts
			total.Events, total.Reports, total.Pulls = total.Events+own.Events, total.Reports+own.Reports, total.Pulls+own.Pulls
		}
	}
	return total
}
