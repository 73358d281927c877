package fragment

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"insitu/internal/base/event"
	"insitu/internal/engine"
	"insitu/internal/format/eventjson"
	"insitu/internal/testkit/seeded"
	"insitu/optimizer"
	"insitu/optimizer/planning"
	"insitu/processor/internal/sequencer"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// A world runs all tasks of all versions in one goroutine, over lanes that are slices.
type world struct {
	t        testing.TB
	plan     *plan.Bound // the first
	versions []*version
	now      time.Time
	random   *rand.Rand
	tasks    []*worker // a version's delivery is its last
	logs     map[string]*[][]byte

	cacheBytes        int // of the time machines
	replays, replayed int // times, and blocks
	recalls           int // of kept state
	strained          bool
	faulty            bool // the rules may have faults

	detections []Detection
	letters    [][]byte
	refused    [][]byte // by the sequencers
	complete   int64
}

type version struct {
	*plan.Bound
	cutover int64
	tasks   []*worker
}

type worker struct {
	*Machine
	*version
	task     plan.Task
	in, out  []*[][]byte
	handover [][]byte
	shares   []Share
	kept     map[string][][]byte
	codicils map[int32][][]byte
	nextOwed []int64 // by testator
	next     []int64
	snapshot wire.Snapshot
	links    int // how many checkpoints that has
	draft    *draft
	progress *wire.Progress
}

func (k *worker) fragment() *plan.Fragment { return &k.Fragments[k.task.Fragment] }

const markInterval = time.Second

func newWorld(t *testing.T, request planning.Request) *world {
	t.Helper()
	return newWorldWithCache(t, request, 1<<20)
}

func newWorldWithCache(t testing.TB, request planning.Request, cacheBytes int) *world {
	t.Helper()
	w := &world{t: t, strained: true, cacheBytes: cacheBytes, now: time.Unix(0, 0), logs: map[string]*[][]byte{}, complete: event.NoMark}
	if err := w.add(request, event.MinTime); err != nil {
		t.Fatal(err)
	}
	w.plan = w.versions[0].Bound
	return w
}

// add plans a version. Only the first starts at once, since the others need their logs to seek in.
func (w *world) add(request planning.Request, cutover int64) error {
	p, err := optimizer.Plan(request)
	if err != nil {
		return err
	}
	seeded.ShortenLeases(p)
	if p, err = plan.Decode(p.Encode()); err != nil {
		w.t.Fatal(err)
	}
	v := &version{cutover: cutover}
	if v.Bound, err = p.Bind(nil); err != nil {
		w.t.Fatal(err)
	}
	lanes := map[plan.Lane]*[][]byte{}
	for _, lane := range p.Lanes() {
		lanes[lane] = new([][]byte)
	}
	for i, f := range p.Fragments {
		for shard := range f.Shards {
			k := &worker{version: v, task: plan.Task{Fragment: i, Shard: shard}, kept: map[string][][]byte{}, codicils: map[int32][][]byte{}}
			if f.Kind == plan.Source {
				k.in = append(k.in, w.log(f.Site))
			}
			in, out := p.LanesOf(k.task)
			for _, lane := range in {
				k.in = append(k.in, lanes[lane])
			}
			for _, lane := range out {
				k.out = append(k.out, lanes[lane])
			}
			if f.Kind == plan.Delivery && p.Base > 0 {
				k.in = append(k.in, &w.delivery().handover)
			}
			if v.tasks = append(v.tasks, k); p.Base == 0 {
				w.recover(k)
			}
		}
	}
	w.versions, w.tasks = append(w.versions, v), append(w.tasks, v.tasks...)
	return nil
}

func (w *world) log(site string) *[][]byte {
	if w.logs[site] == nil {
		w.logs[site] = new([][]byte)
	}
	return w.logs[site]
}

func (w *world) cutovers(site string) (cutovers []wire.Cutover) {
	for _, v := range w.versions[1:] {
		cutovers = append(cutovers, wire.Cutover{Version: v.Version, Base: v.Base, Time: v.cutover, Leaves: v.Site(site) != nil && v.Site(site).Leaves})
	}
	return cutovers
}

// horizon takes late events back to the last version that has other sites than its base.
func (w *world) horizon(mark int64) (oldest int64, why string) {
	oldest = mark - w.plan.CorrectWithin
	for _, v := range w.versions[1:] {
		if v.cutover <= mark && slices.ContainsFunc(v.Sites, func(s plan.Site) bool { return s.Leaves || s.Since == plan.AtCutover }) {
			oldest = max(oldest, v.cutover)
		}
	}
	return min(oldest, mark), "that is too old"
}

// sequence writes a site's whole log, ending a block after each line for which cut says so.
// A cutover comes at the last moment, which may be when the log already stands at its time.
func (w *world) sequence(site string, lines []string, cut func() bool) {
	noLateness := func(string) sequencer.Timing { return sequencer.Timing{} }
	s := sequencer.New(sequencer.Options{Site: site, BufferBytes: sequencer.DefaultBufferBytes, Timing: noLateness, Horizon: w.horizon})
	s.AddPartition(wire.Input{Topic: "in"}, nil, 0, 0)
	take := func() {
		out := s.Take()
		*w.log(site) = append(*w.log(site), out.Log...)
		w.refused = append(w.refused, out.Letters...)
	}
	cutovers, offset := w.cutovers(site), int64(0)
	add := func(line string) {
		if offset == int64(len(lines)/4) { // so the log has whole events, and then cut ones
			s.UseFormat(wire.NewestFormat)
		}
		s.Add(0, sequencer.Record{Offset: offset, Original: []byte(line), JSON: []byte(line)}, 0)
		offset++
	}
	for i, line := range lines {
		header, _ := eventjson.ReadHeader([]byte(line))
		for ; len(cutovers) > 0 && cutovers[0].Time <= header.Time; cutovers = cutovers[1:] {
			if at := cutovers[0].Time; at > event.MinTime && w.random.IntN(2) == 0 {
				add(clocks(int(at))[0])
			}
			take()
			s.Announce(cutovers[0])
			take()
		}
		if add(line); i == len(lines)-1 || cut() {
			take()
		}
	}
}

func (w *world) recover(k *worker) {
	options := Options{MarkInterval: markInterval, CacheBytes: w.cacheBytes, Strained: w.strained}
	var first int64
	var passed []wire.Cutover
	if k.fragment().Kind == plan.Source && k.progress == nil {
		first, passed = w.seek(*k.in[0], k.From)
	}
	k.draft = nil
	machine, need, err := New(k.Bound, k.task, options, k.snapshot, k.progress)
	if err != nil {
		w.t.Fatal(err)
	}
	k.Machine = machine
	if need != nil {
		w.give(k, w.answer(k, need))
	}
	w.give(k, Cutovers(passed))
	k.next = nil
	for _, lane := range k.Status().Lanes {
		k.next = append(k.next, max(first, lane.Cursor.Offset))
	}
	k.nextOwed = nil
	for _, testator := range k.Status().Testators {
		k.nextOwed = append(k.nextOwed, testator.Next)
	}
}

// give steps a machine with an input and with the answers to its needs. It reports whether there is more to do.
func (w *world) give(k *worker, in Input) bool {
	result, err := k.Step(in)
	if err != nil {
		w.t.Fatalf("%v\n%s", err, w)
	}
	if result.Faults != nil && !w.faulty {
		w.t.Errorf("fault: %v", result.Faults[0].Err)
	}
	_, isOld := in.(OldBlock)
	if result.Need == nil || isOld {
		return result.More
	}
	return w.give(k, w.answer(k, result.Need))
}

func (w *world) answer(k *worker, need Need) Input {
	switch need := need.(type) {
	case NeedSuccessor:
		return Successor{w.versions[need.Version-1].Bound}
	case NeedBequest:
		state, err := w.inherit(k, need)
		return Bequest{state, err}
	case NeedKept:
		var chunks wire.SnapshotReader
		for _, record := range k.kept[Keepsake(need).Key()] {
			_ = chunks.Add(record) // Last fails too
		}
		data, _ := chunks.Last()
		state, err := wire.CodicilFormat.Decode(data)
		w.recalls++
		return Kept{state, err}
	case NeedBlocks:
		old := OldBlocks{Next: min(need.Offset+1+w.random.Int64N(3), k.next[need.Lane])}
		if !w.strained {
			old.Next = min(need.Offset+100, k.next[need.Lane])
		}
		for offset := need.Offset; offset < old.Next; offset++ {
			old.Blocks = append(old.Blocks, Block{Lane: need.Lane, Offset: offset, Record: (*k.in[need.Lane])[offset]})
		}
		return old
	case NeedVerdict:
		return Verdict{Stands: true}
	case NeedReplay:
		w.replays++
		for _, block := range (*k.in[need.Lane])[need.Offset:k.next[need.Lane]] {
			w.replayed++
			more := w.give(k, OldBlock{block})
			if !more {
				break
			}
		}
		return Replayed{Whole: true}
	}
	w.t.Fatalf("nothing has stopped, but a task has a %T", need)
	return nil
}

func (w *world) seek(log [][]byte, from int64) (offset int64, passed []wire.Cutover) {
	for _, record := range log {
		block, err := wire.DecodeBlock(record)
		if err != nil || block.Mark >= from {
			break
		}
		offset, passed = offset+1, append(passed, block.Cutovers...)
	}
	return offset, passed
}

// inherit lets the earlier versions run until a task of one has handed over.
func (w *world) inherit(heir *worker, need NeedBequest) (*wire.Bequest, error) {
	base := w.versions[need.Version-1]
	donor := base.worker(base.Tasks(need.Site)[need.Task])
	earlier := w.tasks[:slices.Index(w.tasks, base.tasks[len(base.tasks)-1])+1]
	if base == heir.version { // it comes before its homes
		earlier = w.tasks[:slices.Index(w.tasks, donor)+1]
	}
	w.turnUntil(earlier, func() bool { return donor.handover != nil || donor.shares != nil })
	records := donor.handover
	if need.Share {
		records = nil
		for _, share := range donor.shares {
			if share.Partition == heir.SharePartition(heir.fragment().Site) {
				records = append(records, share.Records...)
			}
		}
	}
	var chunks wire.SnapshotReader
	for _, record := range records {
		if err := chunks.Add(record); err != nil || chunks.Whole() && &record[0] != &records[len(records)-1][0] {
			w.t.Fatalf("the handover is damaged, or was written twice: %v", err)
		}
	}
	data, err := chunks.Last()
	if err != nil {
		return nil, err
	}
	return wire.BequestFormat.Decode(data)
}

func (w *world) fetch(k *worker, lane, most int) {
	for blocks := *k.in[lane]; most > 0 && k.next[lane] < int64(len(blocks)); most-- {
		status := k.Status().Lanes[lane]
		if !status.Wanted || status.Over {
			break
		}
		w.give(k, Block{Lane: lane, Offset: k.next[lane], Record: blocks[k.next[lane]]})
		k.next[lane]++
	}
	w.give(k, Fetched{Lane: lane, Next: k.next[lane]})
}

// codicilsOf returns what one of a task's testators has written for it.
func (w *world) codicilsOf(k *worker, testator Testator) [][]byte {
	base := w.versions[k.Base-1]
	task := base.DeliveryTask()
	switch testator.Task {
	case OwnDirectory:
		directory, _ := k.DirectoryOf(k.task.Fragment)
		return k.version.worker(plan.Task{Fragment: directory}).codicils[k.HomeCodicils(k.task.Fragment)]
	case BaseDelivery:
	default:
		task = base.Tasks(testator.Site)[testator.Task]
	}
	return base.worker(task).codicils[base.TaskCodicils(task)]
}

func (v *version) worker(task plan.Task) *worker {
	return v.tasks[slices.IndexFunc(v.tasks, func(k *worker) bool { return k.task == task })]
}

func (w *world) fetchCodicils(k *worker) {
	for i, testator := range Testators(k.Bound, k.task) {
		records := w.codicilsOf(k, testator)
		for most := w.random.IntN(4); most > 0 && k.Status().Testators[i].Wanted && k.nextOwed[i] < int64(len(records)); most-- {
			w.give(k, CodicilChunk{Testator: i, Offset: k.nextOwed[i], Record: records[k.nextOwed[i]]})
			k.nextOwed[i]++
		}
	}
}

func (w *world) step(k *worker) bool { return w.give(k, Work{Now: w.now}) }

func (w *world) commit(k *worker, snapshot bool) {
	status := k.Status()
	if !status.Owes || w.now.Before(status.Due) {
		return
	}
	out := k.Take(w.now, false)
	w.save(k, snapshot, k.progress == nil || out.Save)
	k.progress, k.handover = new(out.Progress), append(k.handover, out.Handover...)
	k.shares = append(k.shares, out.Shares...)
	for _, keeping := range out.Keepings {
		k.kept[keeping.Key()] = keeping.Records
	}
	for _, codicil := range out.Codicils {
		k.codicils[codicil.Partition] = append(k.codicils[codicil.Partition], codicil.Records...)
	}
	for i, blocks := range out.Blocks {
		*k.out[i] = append(*k.out[i], blocks...)
	}
	for _, detection := range out.Detections {
		if time, _ := wire.StampTime(detection.Stamp); time < w.complete && !seeded.IsCorrection(string(detection.JSON)) {
			w.t.Fatalf("%s came after all was said to be complete up to %d", detection.JSON, w.complete)
		}
	}
	w.detections, w.letters, w.complete = append(w.detections, out.Detections...), append(w.letters, out.Letters...), max(w.complete, out.Complete)
}

// A draft is a checkpoint, and the pages that have been taken of it.
type draft struct {
	wire.Checkpoint
	pages [][]byte
}

// save takes one page with each commit, unless the state must go with this one.
func (w *world) save(k *worker, due, required bool) {
	for required && k.draft != nil {
		w.takePage(k)
	}
	if k.draft == nil && (due || required) {
		k.draft = &draft{Checkpoint: k.Checkpoint(k.links > 5)}
	}
	for more := k.draft != nil; more; more = required && k.draft != nil {
		w.takePage(k)
	}
}

func (w *world) takePage(k *worker) {
	d := k.draft
	if d.Next != nil {
		page, more, err := d.Next(1 << (4 * len(d.pages))) // the first pages have one key at most
		if errors.Is(err, engine.ErrAbandoned) {
			k.draft = nil
			return
		}
		d.pages = append(d.pages, page)
		if more {
			return
		}
	}
	if d.OnlyChanges {
		d.pages = slices.Concat(k.snapshot.Pages, d.pages)
	} else {
		k.links = 0
	}
	k.links++
	k.snapshot = wire.Snapshot{Head: d.Head, Pages: d.pages}
	k.draft = nil
}

// delivery returns that of the latest version.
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
	return w.complete >= mark && !slices.ContainsFunc(w.tasks, func(k *worker) bool {
		if k.progress == nil || k.Version < len(w.versions) && w.versions[k.Version].cutover == event.MinTime {
			return k.Version == len(w.versions) || w.versions[k.Version].cutover != event.MinTime // one that never began is not waited for
		}
		if k.CorrectWithin > 0 {
			return wire.CorrectedBy(k.progress.Mark, k.progress.Arrears) < mark
		}
		return k.progress.Mark < mark && k.progress.Drained == event.NoMark
	})
}

func (w *world) output() (lines []string) {
	slices.SortFunc(w.detections, func(a, b Detection) int { return bytes.Compare(a.Stamp, b.Stamp) })
	for _, detection := range w.detections {
		lines = append(lines, string(detection.JSON))
	}
	return lines
}

func (w *world) String() (text string) {
	for _, v := range w.versions {
		text += "\nfrom " + eventjson.FormatTime(v.cutover) + ":\n"
		for _, query := range v.Queries {
			text += string(query.Text) + "\n"
		}
		text += v.Summary().String()
	}
	return text
}

// turnUntil has some tasks take random turns, and crash.
func (w *world) turnUntil(tasks []*worker, done func() bool) {
	for turns := 0; !done(); turns++ {
		if turns > 2_000_000 {
			for _, k := range tasks {
				w.t.Logf("v%d %s/%s: %+v", k.Version, k.fragment().Site, k.TaskName(k.task), k.progress)
			}
			w.t.Fatalf("the deployment is stuck\n%s", w)
		}
		k := tasks[w.random.IntN(len(tasks))]
		w.now = w.now.Add(markInterval / 50)
		w.fetch(k, w.random.IntN(len(k.in)), w.random.IntN(6))
		if k.BaseCorrects {
			w.fetchCodicils(k)
		}
		w.step(k)
		if roll := w.random.IntN(30 * len(k.in)); roll == 0 {
			w.recover(k)
		} else if roll%2 == 0 {
			w.commit(k, w.random.IntN(4) == 0)
		}
	}
}

// scramble runs the workload, and compares the outcome with one engine's.
func (w *world) scramble(random *rand.Rand, load *seeded.Workload) *seeded.Outcome {
	w.random = random
	for _, site := range load.Sites {
		w.sequence(site, load.Lines[site], func() bool { return random.IntN(4) == 0 })
	}
	return w.compare(load)
}

func (w *world) runAll(load *seeded.Workload) {
	for _, k := range w.tasks {
		w.recover(k)
	}
	w.turnUntil(w.tasks, func() bool { return w.finished(load.End) })
}

func (w *world) compare(load *seeded.Workload) *seeded.Outcome {
	want, err := load.Expected(w.t.Context(), w.t.TempDir())
	if err != nil {
		w.t.Fatalf("%v\n%s", err, w)
	}
	w.runAll(load)
	got := append(w.output(), "the end")
	for i, line := range append(want.Detections, "the end") {
		if got[i] != line {
			w.t.Fatalf("detection %d is\n%s, want\n%s\n%s", i, got[i], line, w)
		}
	}
	if events := w.count(plan.Source).Events; events != want.Events || int64(len(w.letters)) != want.Rejected {
		w.t.Errorf("%d events and %d dead letters, want %d and %d", events, len(w.letters), want.Events, want.Rejected)
	}
	return want
}

// count adds up the counts of all fragments of a kind.
func (w *world) count(kind plan.Kind) (total wire.Counts) {
	for _, k := range w.tasks {
		if k.fragment().Kind == kind && k.progress != nil {
			own := k.progress.Counts
			total.Events, total.Reports, total.Pulls = total.Events+own.Events, total.Reports+own.Reports, total.Pulls+own.Pulls
		}
	}
	return total
}
