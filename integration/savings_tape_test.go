//go:build integration && soak

package integration

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"insitu/internal/testkit/workloads"
	"insitu/internal/trial/simulate"
	"insitu/topics/client"
)

// A workload has its full size from the full rate on. There it is played 50 times as fast as it happened, fraud 400 times,
// and a whole rule set 110 to 170 times.
// A lower rate has fewer events at that speed, and a higher rate has the same events at a higher speed.
const fullRate = 2300

// A library makes each workload, and each baseline, once.
type library struct {
	dir       string
	written   map[string]*workloads.Workload // by folder
	baselines map[string]float64             // by workload
}

func (l *library) workload(t *testing.T, name string, events int) *workloads.Workload {
	dir := filepath.Join(l.dir, fmt.Sprint(name, events))
	if l.written[dir] == nil {
		check(t, os.Mkdir(dir, 0o700))
		w, err := workloads.Recipe{Events: events, Seed: *faultSeed, From: *from}.Write(name, dir)
		check(t, err)
		l.written[dir] = w
	}
	return l.written[dir]
}

// baseline returns the bytes that central sends for each event in a replay, which is its cheapest case.
func (l *library) baseline(t *testing.T, name string) float64 {
	if l.baselines[name] == 0 {
		w := l.workload(t, name, workloads.UsualEvents(name))
		path := filepath.Join(l.dir, "report.json")
		args := []string{"simulate", "-q", w.Rules, "--network", w.Network, "--strategy", "central", "--report", path}
		for _, input := range w.Inputs {
			args = append(args, input.Site+"="+input.Path)
		}
		spawn(t, binary, args...).finish(t, 0)
		var report simulate.Report
		check(t, json.Unmarshal(readAll(t, path), &report))
		l.baselines[name] = float64(report.WANBytes) / float64(report.Events)
	}
	return l.baselines[name]
}

func readAll(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return data
}

// A cue is an event that is due so many milliseconds into a tape. Its line is cut where its time belongs.
type cue struct {
	due           int64
	delay         int64 // after which it is sent
	site          int
	before, after []byte
}

func (c *cue) line(start int64) []byte {
	return fmt.Appendf(nil, `%s"@time":%d,%s`, c.before, start+c.due, c.after)
}

// cutTime returns a line as a cue that is due at the line's own time.
func cutTime(t *testing.T, site int, line []byte) cue {
	before, rest, _ := bytes.Cut(bytes.TrimSpace(line), []byte(`"@time":`))
	digits, after, _ := bytes.Cut(rest, []byte(","))
	due, err := strconv.ParseInt(string(digits), 10, 64)
	check(t, err)
	return cue{due: due, site: site, before: before, after: after}
}

// A tape is a part of a workload, sped up, with rules whose periods are divided alike.
type tape struct {
	rules   string
	network string // has no rates, so the planner takes those of the events; if it is empty, a full mesh
	sites   []string
	cues    []cue
	length  time.Duration
	speed   float64
}

var networkRates = regexp.MustCompile(`events *;.*`)

// tape returns the middle of a workload, at a rate.
func (l *library) tape(t *testing.T, name string, rate float64, length time.Duration) *tape {
	events := float64(workloads.UsualEvents(name)) * min(1, rate/fullRate)
	events = max(events, rate*length.Seconds())
	w := l.workload(t, name, int(events))
	span := cmp.Or(map[string]time.Duration{"fraud": 48 * time.Hour, "payments": 4 * time.Hour}[name], 6*time.Hour)
	speed := span.Seconds() * rate / events
	p := &tape{
		rules:   dividePeriods(string(readAll(t, w.Rules)), speed),
		network: networkRates.ReplaceAllString(string(readAll(t, w.Network)), ""),
		length:  length,
		speed:   speed,
	}
	middle := time.Date(2015, 1, 1, 0, 0, 0, 0, time.UTC).Add(span / 2).UnixMilli()
	for site, input := range w.Inputs {
		p.sites = append(p.sites, input.Site)
		for line := range bytes.Lines(readAll(t, input.Path)) {
			c := cutTime(t, site, line)
			c.due = int64(float64(c.due-middle)/speed) + length.Milliseconds()/2
			if c.due >= 0 && c.due < length.Milliseconds() {
				p.cues = append(p.cues, c)
			}
		}
	}
	p.sort()
	return p
}

func (p *tape) sort() {
	slices.SortStableFunc(p.cues, func(a, b cue) int { return cmp.Or(cmp.Compare(a.due, b.due), cmp.Compare(a.delay, b.delay)) })
}

// delay has a part of the events come late, by up to an hour of the workload. All come before the tape ends.
func (p *tape) delay(part float64) {
	random := rand.New(rand.NewPCG(*faultSeed, 1))
	for i := range p.cues {
		delay := random.Int64N(int64(float64(time.Hour.Milliseconds()) / p.speed))
		if random.Float64() < part && p.cues[i].due+delay < p.length.Milliseconds() {
			p.cues[i].delay = delay
		}
	}
	p.sort()
}

var (
	period      = regexp.MustCompile(`\b(\d+) (min|hour|day)s?\b`)
	periodUnits = map[string]time.Duration{"min": time.Minute, "hour": time.Hour, "day": 24 * time.Hour}
)

func dividePeriods(rules string, speed float64) string {
	return period.ReplaceAllStringFunc(rules, func(text string) string {
		match := period.FindStringSubmatch(text)
		count, _ := strconv.ParseFloat(match[1], 64) // it has only digits
		return fmt.Sprintf("%.0f msec", count*float64(periodUnits[match[2]].Milliseconds())/speed)
	})
}

// attackRate is the events a second that plantAttacks adds.
const attackRate = 2

// plantAttacks gives a tape of takeover enough alerts to time, whatever its rate. They keep in step with no clock.
func (p *tape) plantAttacks() {
	const gap = 100 // milliseconds between an attack's events
	steps := []struct{ kind, fields string }{
		{"Login", `"device":"stolen"`},
		{"PasswordReset", `"channel":"sms"`},
		{"Payment", `"payee":"thief","amount":999.0`},
	}
	every := int64(len(steps)) * 1000 / attackRate
	random := rand.New(rand.NewPCG(*faultSeed, 0))
	for slot := int64(0); slot+every <= p.length.Milliseconds(); slot += every {
		due := slot + random.Int64N(every-gap*int64(len(steps)))
		for _, step := range steps {
			before := fmt.Appendf(nil, `{"@type":%q,`, step.kind)
			after := fmt.Appendf(nil, `"account":"victim-%d",%s}`, slot, step.fields)
			p.cues = append(p.cues, cue{due: due, site: random.IntN(len(p.sites)), before: before, after: after})
			due += gap
		}
	}
	p.sort()
}

// spread deals the events to another number of sites, in a full mesh. Each site's go to the same few.
func (p *tape) spread(sites int) {
	had := len(p.sites)
	if sites == had {
		return
	}
	for i := range p.cues {
		turn := i % max(1, sites/had)
		p.cues[i].site = (p.cues[i].site + had*turn) % sites
	}
	p.network = ""
	p.sites = nil
	for site := range sites {
		p.sites = append(p.sites, fmt.Sprint("site", site))
	}
}

// write returns a file for each site, as SITE=PATH, with the events of a tape that starts at some time.
func (p *tape) write(t *testing.T, start int64) (files []string) {
	texts := make([]bytes.Buffer, len(p.sites))
	for _, c := range p.cues {
		texts[c.site].Write(c.line(start))
		texts[c.site].WriteByte('\n')
	}
	dir := t.TempDir()
	for i, site := range p.sites {
		files = append(files, site+"="+writeFile(t, dir, site+".jsonl", texts[i].String()))
	}
	return files
}

// play writes each event to its site once the wall clock has reached its time. It returns when the tape began.
func (p *tape) play(r *rig) (start time.Time) {
	ctx := r.t.Context()
	var producers []*client.Producer
	for _, site := range p.sites {
		producer, err := r.client.NewProducer(ctx, site)
		check(r.t, err)
		defer producer.Close()
		producers = append(producers, producer)
	}
	cues := slices.SortedStableFunc(slices.Values(p.cues), func(a, b cue) int { return cmp.Compare(a.due+a.delay, b.due+b.delay) })
	start = time.Now()
	for _, c := range cues {
		time.Sleep(time.Until(start.Add(time.Duration(c.due+c.delay) * time.Millisecond)))
		check(r.t, producers[c.site].Write(ctx, c.line(start.UnixMilli())))
	}
	for _, producer := range producers {
		check(r.t, producer.Flush(ctx))
	}
	time.Sleep(time.Until(start.Add(p.length)))
	return start
}

// countFrom returns how many events are due from some way into the tape.
func (p *tape) countFrom(offset time.Duration) int {
	earlier, _ := slices.BinarySearchFunc(p.cues, offset.Milliseconds(), func(c cue, due int64) int { return cmp.Compare(c.due, due) })
	return len(p.cues) - earlier
}
