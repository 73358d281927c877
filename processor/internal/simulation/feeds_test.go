package simulation

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"time"

	"insitu/adaptation/status"
	"insitu/internal/base/ir"
	"insitu/internal/config"
	"insitu/internal/format/envelope"
	"insitu/topics/kafka"
)

// feedTopic has documents of events, among which are copies that only their ids give away.
const feedTopic, copyMark = "feed", `,"copy":true`

// A feeding is what the producers of a seed with such topics have done.
type feeding struct {
	feedChance           *rand.Rand // nil if the sites read their own inputs
	copies, tooOldCopies int64
}

// feed has the sites read documents with ids.
func (s *scenario) feed(seed uint64) {
	s.feedChance = rand.New(rand.NewPCG(seed, 2))
	input := &config.Input{Records: config.Records{Envelope: envelope.Format{Records: "in.all"}, IDFields: []string{"n"}}}
	for _, site := range s.order {
		settings := s.config.Sites[site.name]
		settings.Inputs = []string{feedTopic}
		settings.Settings = map[string]*config.Input{feedTopic: input}
		s.config.Sites[site.name] = settings
		site.create(s.names.IDs(site.name), 1)
		site.create(feedTopic, max(1, len(site.topics[s.names.Input(site.name)])))
	}
	s.seen["documents with ids"]++
}

func (s *scenario) inputOf(site *site) string {
	if s.feedChance != nil {
		return feedTopic
	}
	return s.names.Input(site.name)
}

// produceDocuments sends a copy to its event's partition, as a key would.
func (s *scenario) produceDocuments(site *site, lines []string) {
	random := s.feedChance
	partitions := len(site.topics[feedTopic])
	open := make([][]string, partitions)
	sent := make([][]string, partitions)
	send := func(partition int, value string) {
		s.check(site.append(&kafka.Record{Topic: feedTopic, Partition: int32(partition), Value: []byte(value)}, nil))
	}
	closeDocument := func(partition int) {
		send(partition, `{"in":{"all":[`+strings.Join(open[partition], ",")+`]}}`)
		open[partition] = nil
	}
	for n, line := range lines {
		if s.chance(4) && !s.sleep(time.Duration(s.random.Int64N(int64(8*inputTime)/int64(len(lines))))) {
			return
		}
		if header(line).Type == "" {
			for i := range partitions {
				closeDocument(i)
				send(i, line)
			}
			continue
		}
		i := random.IntN(partitions)
		item := fmt.Sprintf(`%s,"n":%d}`, strings.TrimSuffix(string(s.asProduced(line)), "}"), n)
		open[i] = append(open[i], item)
		if !ir.IsLoad(header(line).Type) {
			sent[i] = append(sent[i], item)
		}
		for len(sent[i]) > 0 && random.IntN(4) == 0 {
			back := random.IntN(min(len(sent[i]), []int{1, 5, 1000}[random.IntN(3)]))
			open[i] = append(open[i], strings.TrimSuffix(sent[i][len(sent[i])-1-back], "}")+copyMark+"}")
			s.copies++
		}
		if random.IntN(3) == 0 {
			closeDocument(i)
		}
	}
}

var itemID = regexp.MustCompile(`,"n":\d+}$`)

// withoutID returns an item as the workload has it.
func withoutID(item string) string { return itemID.ReplaceAllString(item, "}") }

// awaitsCounts reports whether verifyCopies would read a status that is older than the last copy.
func (s *scenario) awaitsCounts(report *status.Report) bool {
	if s.feedChance == nil || s.lost || s.crowded || s.damaged {
		return false
	}
	isBehind := func(t *status.Task) bool { return int64(t.Mark) < s.load.End }
	sequencers := len(s.load.Sites) - 1 + s.plans.Live().Parts(s.last)
	return len(report.Tasks(0)) < sequencers || slices.ContainsFunc(report.Tasks(0), isBehind)
}

// verifyCopies checks that each was counted once, as a repeat or as too old.
func (s *scenario) verifyCopies() {
	dropped := s.tooOldCopies
	for _, sequencer := range s.report().Tasks(0) {
		dropped += sequencer.Counts.Repeated
	}
	if dropped != s.copies {
		s.failf("%d copies are counted, want %d", dropped, s.copies)
	}
}
