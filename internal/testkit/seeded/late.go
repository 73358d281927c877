package seeded

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"insitu/internal/base/ir"
	"insitu/internal/format/eventjson"
)

// Delay has some events arrive after later ones, singly or in runs. It returns each site's lines as they arrive.
// Lines then has those of one millisecond in that order too. Now and then an event comes from before the start of time.
func (w *Workload) Delay(random *rand.Rand) (arrivals map[string][]string) {
	arrivals = map[string][]string{}
	oneIn := []int{3, 10, 40}[random.IntN(3)]
	start := w.Start(w.Sites)
	for _, site := range w.Sites {
		lines := w.Lines[site]
		oneIn := min(oneIn, max(2, len(lines)/4))
		type turn struct {
			line  string
			place int
		}
		var turns []turn
		for i, delay := 0, 0; i < len(lines); i++ {
			if random.IntN(2) == 0 {
				delay = 0
			}
			if random.IntN(oneIn) == 0 {
				delay = 1 + random.IntN([]int{4, 20, len(lines)}[random.IntN(3)])
			}
			header, _ := eventjson.ReadHeader([]byte(lines[i]))
			if header.Type == "" || ir.IsLoad(header.Type) || header.Time >= w.End {
				turns = append(turns, turn{lines[i], i})
				continue
			}
			turns = append(turns, turn{lines[i], min(i+delay, len(lines)-2)})
			if random.IntN(20*len(lines)) == 0 && i > 0 {
				early := strings.Replace(lines[i], fmt.Sprint(`"@time":`, header.Time), fmt.Sprint(`"@time":`, start-1-random.Int64N(2000)), 1)
				turns = append(turns, turn{early, i})
			}
		}
		slices.SortStableFunc(turns, func(a, b turn) int { return a.place - b.place })
		for _, next := range turns {
			arrivals[site] = append(arrivals[site], next.line)
		}
		w.Lines[site] = slices.SortedStableFunc(slices.Values(arrivals[site]), func(a, b string) int { return cmp.Compare(timeOf(a), timeOf(b)) })
	}
	return arrivals
}

// IsCorrection reports whether a record of the detections is a late one or a withdrawal.
func IsCorrection(record string) bool {
	return strings.Contains(record, `"@late":true`) || strings.HasPrefix(record, `{"@type":"@withdrawn"`)
}

// A late event has an id of its own, and so has all that stems from it.
var incidentals = regexp.MustCompile(`,"(@id|EventId)":"[\w-]+"|,"@late":true`)

// Settled takes records as they were published, and returns the detections that stand, sorted, and without @id and @late.
// It fails if an @id comes twice, or if something is withdrawn that does not stand.
func Settled(records []string) (standing []string, _ error) {
	type head struct {
		Type string `json:"@type"`
		Time int64  `json:"@time"`
		ID   string `json:"@id"`
	}
	heads, texts := map[string]head{}, map[string]string{}
	for _, record := range records {
		var own head
		var withdrawal struct{ Rule, Of string }
		if err := json.Unmarshal([]byte(record), &own); err != nil || heads[own.ID].ID != "" {
			return nil, fmt.Errorf("%s is no JSON, or its @id has come before", record)
		}
		heads[own.ID] = own
		if own.Type != "@withdrawn" {
			texts[own.ID] = incidentals.ReplaceAllString(record, "")
			continue
		}
		_ = json.Unmarshal([]byte(record), &withdrawal) // it has been read
		if texts[withdrawal.Of] == "" || heads[withdrawal.Of] != (head{withdrawal.Rule, own.Time, withdrawal.Of}) {
			return nil, fmt.Errorf("%s withdraws nothing that stands", record)
		}
		delete(texts, withdrawal.Of)
	}
	for _, text := range texts {
		standing = append(standing, text)
	}
	slices.Sort(standing)
	return standing, nil
}

// Without returns some lines, less one for each of the others.
func Without(lines, others []string) []string {
	counts := map[string]int{}
	for _, line := range others {
		counts[line]++
	}
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
		counts[line]--
		return counts[line] >= 0
	})
}
