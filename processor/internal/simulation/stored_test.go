package simulation

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"errors"
	"flag"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/linkedin/goavro/v2"

	"insitu/internal/testkit/seeded"
	"insitu/schemas"
	"insitu/schemas/ledger"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

var storeAs = flag.String("store", "", "write a deployment in today's formats to this file. Those of releases are never written again")

// A stored deployment was stopped in the middle of a cutover, with pulls under way.
type stored struct {
	Lines   map[string][]string // all of each site's input, of which its topic has the first
	End     int64
	Crowded bool                      // a rule has stopped, and has to be resumed
	Records map[string][]storedRecord // by site
	Sizes   map[string]map[string][]int64
	IDs     map[string][]byte // by site and topic, joined with a space
}

type storedRecord struct {
	Topic      string
	Partition  int32
	Offset     int64
	Key, Value []byte
	Headers    []kafka.Header
}

func TestStoredDeploymentsGoOn(t *testing.T) {
	if *storeAs != "" {
		store(t, *storeAs)
	}
	files, _ := filepath.Glob("testdata/*.json.gz") // the pattern is sound
	formats := map[string]bool{}
	for _, file := range files {
		s := load(t, file, 1)
		s.noteFormats(formats)
		if s.crowded {
			s.do(func() { s.resumeAll(new(false)) })
		}
		s.goOn()
		if s.end(); s.failure == "" {
			s.verify()
		}
		if s.failure != "" {
			t.Errorf("%s: %s", file, s.failure)
		}
	}
	entries, err := schemas.Files.ReadDir(".")
	ofTheIndex := []string{"stretch.avsc", "filter.avsc"} // a record of it that cannot be read is only passed over
	for _, entry := range entries {
		if !formats[entry.Name()] && !slices.Contains(ofTheIndex, entry.Name()) {
			err = errors.Join(err, errors.New("no stored deployment has a record of today's "+entry.Name()))
		}
	}
	if err != nil {
		t.Errorf("%v\nadd one with -store testdata/NAME.json.gz, and keep those of releases readable", err)
	}
}

// goOn gives a stored deployment the rest of its input.
func (s *scenario) goOn() {
	s.spawn(&s.own, s.drive)
	for _, site := range s.load.Sites {
		own := s.sites[site]
		s.do(func() { s.produce(own, s.load.Lines[site][len(own.all(s.names.Input(site))):]) })
	}
	s.finish()
}

func store(t *testing.T, file string) {
	random := rand.New(rand.NewPCG(1, 0))
	load := seeded.New(random, 300, true)
	s := &scenario{world: newWorld(t, random, load.Sites), load: load, parts: 1}
	defer s.end()
	s.stormy = false
	s.onDemand = true
	s.config.StateLimit = 25
	s.chunkBytes = 1024
	s.config.SnapshotInterval = 200 * time.Millisecond
	for _, site := range load.Sites {
		s.do(func() { s.produce(s.sites[site], load.Lines[site]) })
	}
	request := s.request(load.Queries)
	request.Strategy = "auto" // the rules ask for a pull and monitors
	s.check(s.propose(request))
	s.spawn(&s.own, s.drive)
	s.spawn(&s.own, func() {
		for s.report().Stopped == nil && s.sleep(100*time.Millisecond) {
			continue
		}
		s.change(seeded.Change{Queries: load.Queries})
	})
	for s.failure == "" && s.now < time.Minute && !slices.ContainsFunc(s.order, (*site).hasHandedOverAStop) {
		s.turn()
	}
	d := stored{Crowded: true, Lines: load.Lines, End: load.End, Records: map[string][]storedRecord{}, Sizes: map[string]map[string][]int64{}}
	d.IDs = map[string][]byte{}
	for _, site := range s.order {
		site.create(s.names.Status(site.name), 1)
		status := site.processes[0].status()
		s.check(site.append(&kafka.Record{Topic: s.names.Status(site.name), Value: status.Encode(wire.NewestFormat)}, nil))
		// Only a loss gives a checkpoint a gap, and then no run could be compared. So this one is only read.
		lost := wire.SequencerState{Notices: wire.Notices{wire.LogGap(1, 2)}}
		site.create("spare.checkpoint", 1)
		s.check(site.append(&kafka.Record{Topic: "spare.checkpoint", Value: wire.SequencerStateFormat.Append(nil, &lost)}, nil))
		page := wire.IDPage{Parts: 1, IDs: make([]byte, 24), Verdicts: []wire.Verdicts{{Through: 1, Repeats: []wire.Offsets{{FromItem: 2, ToItem: 3}}}}}
		site.create("spare.ids", 1)
		s.check(site.append(&kafka.Record{Topic: "spare.ids", Value: wire.IDPageFormat.Append(nil, &page)}, nil))
		d.add(site)
	}
	var data bytes.Buffer
	zipped := gzip.NewWriter(&data)
	if err := errors.Join(json.NewEncoder(zipped).Encode(d), zipped.Close(), os.WriteFile(file, data.Bytes(), 0o600)); err != nil || s.failure != "" {
		t.Fatal(err, s.failure)
	}
}

func (s *site) hasHandedOverAStop() bool {
	isStop := func(e entry) bool {
		var chunks wire.SnapshotReader
		if e.Record == nil || chunks.Add(e.Value) != nil {
			return false
		}
		bequest, _ := chunks.Last() // one of several chunks is passed over
		return wire.Needs(bequest) > wire.FirstFormat
	}
	return slices.ContainsFunc(s.topics[s.world.names.Handover(s.name, 1)], func(p *partition) bool {
		return slices.ContainsFunc(p.entries[:p.stable()], isStop)
	})
}

func (d *stored) add(site *site) {
	for _, id := range slices.Sorted(maps.Keys(site.producers)) {
		site.fence(id)
	}
	d.Sizes[site.name] = map[string][]int64{}
	for _, topic := range slices.Sorted(maps.Keys(site.topics)) {
		for i, p := range site.topics[topic] {
			batch, _ := site.fetch(kafka.Position{Topic: topic, Partition: int32(i), Offset: kafka.Oldest}, 1<<30) // the oldest is never gone
			for _, r := range batch.Records {
				d.Records[site.name] = append(d.Records[site.name], storedRecord{r.Topic, r.Partition, r.Offset, r.Key, r.Value, r.Headers})
			}
			d.Sizes[site.name][topic] = append(d.Sizes[site.name][topic], p.end())
			d.IDs[site.name+" "+topic] = p.id
		}
	}
}

func load(t *testing.T, file string, seed uint64) *scenario {
	var d stored
	data, err := os.ReadFile(file)
	if zipped, failure := gzip.NewReader(bytes.NewReader(data)); errors.Join(err, failure) != nil || json.NewDecoder(zipped).Decode(&d) != nil {
		t.Fatal("cannot read", file, err, failure)
	}
	sites := slices.Sorted(maps.Keys(d.Lines))
	s := &scenario{world: newWorld(t, rand.New(rand.NewPCG(seed, 0)), sites), load: &seeded.Workload{Sites: sites, Lines: d.Lines, End: d.End, InForce: true}}
	s.stormy = false
	s.onDemand = true
	for _, site := range s.order {
		for topic, sizes := range d.Sizes[site.name] {
			site.create(topic, len(sizes))
			for i, size := range sizes {
				site.topics[topic][i].entries = make([]entry, size)
				if id := d.IDs[site.name+" "+topic]; id != nil {
					site.topics[topic][i].id = id
				}
			}
		}
		for _, r := range d.Records[site.name] {
			record := &kafka.Record{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Key: r.Key, Value: r.Value, Headers: r.Headers}
			site.partition(r.Topic, r.Partition).entries[r.Offset].Record = record
		}
	}
	for _, record := range s.control.all(s.names.Plans()) {
		s.plans, err = s.plans.Read(record.Value)
		s.check(err)
	}
	s.parts = 1
	s.crowded = d.Crowded
	s.load.Queries = s.plans.Version(1).Sources()
	return s
}

// noteFormats reads the records that going on does not, and notes which of today's schemas are among all.
func (w *world) noteFormats(formats map[string]bool) {
	entries, _ := schemas.Files.ReadDir(".") // its caller checks that
	names := map[string]string{}
	for _, entry := range entries {
		text, _ := schemas.Files.ReadFile(entry.Name())
		codec, err := goavro.NewCodec(string(text))
		w.check(err)
		names[string(binary.LittleEndian.AppendUint64([]byte("\xc3\x01"), codec.Rabin))] = entry.Name()
	}
	note := func(data []byte) { formats[names[string(data[:min(len(data), 10)])]] = true }
	for _, site := range w.order {
		for topic, partitions := range site.topics {
			for _, p := range partitions {
				for _, e := range p.entries {
					if e.Record != nil {
						w.check(readRecord(topic, e.Value, note))
					}
				}
			}
		}
	}
	for _, v := range w.plans.Running() {
		for _, lane := range v.Lanes() {
			w.readLane(v.Plan, lane, formats)
		}
	}
}

func readRecord(topic string, value []byte, note func([]byte)) (err error) {
	note(value)
	var chunks wire.SnapshotReader
	switch kind := topic[strings.LastIndex(topic, ".")+1:]; {
	case kind == "status":
		_, err = wire.StatusFormat.Decode(value)
	case kind == "checkpoint":
		_, err = wire.SequencerStateFormat.Decode(value)
	case kind == "ids":
		_, err = wire.IDPageFormat.Decode(value)
	case kind == "asks":
		_, err = wire.AskFormat.Decode(value)
	case kind == "dead":
		_, err = wire.DecodeLetter(value)
	case kind == "plans":
		var e *ledger.Entry
		if e, err = ledger.Format.Decode(value); err == nil {
			note(e.Plan)
		}
	case chunks.Add(value) == nil:
		snapshot, _ := chunks.Last() // one of several chunks says nothing of its format
		note(snapshot)
	}
	return err
}

// readLane reads the entries of a pull, which do not name their schemas.
func (w *world) readLane(p *plan.Plan, lane plan.Lane, formats map[string]bool) {
	outbox := w.sites[lane.From].partition(w.names.Outbox(lane.From, lane.To, p.Version), lane.Partition)
	if outbox == nil {
		return
	}
	for _, e := range outbox.entries {
		if e.Record == nil {
			continue
		}
		block, err := wire.DecodeBlock(e.Value)
		for i := 0; err == nil && i < len(block.Entries); i++ {
			switch data := block.Entries[i].Data; p.Cargo(&p.Channels[lane.Channel]) {
			case plan.Reports:
				_, err = wire.ReportFormat.DecodeBare(data)
				formats["report.avsc"] = true
			case plan.Requests:
				_, err = wire.RequestFormat.DecodeBare(data)
				formats["request.avsc"] = true
			case plan.Replies:
				_, err = wire.ReplyFormat.DecodeBare(data)
				formats["reply.avsc"] = true
			}
		}
		w.check(err)
	}
}
