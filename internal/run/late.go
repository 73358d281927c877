package run

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/base/site/part"
	"insitu/internal/engine"
	"insitu/internal/format/eventjson"
)

const (
	// Late events gather for so long, and after a correction for restFactor times as long as that has taken.
	gatherFor  = 200 * time.Millisecond
	restFactor = 10
)

// A lateEvent has come after a later one.
type lateEvent struct {
	event.Record
	stamp event.Stamp
}

// addLate takes a record from before the time that the input has reached. It ranks after the others of its millisecond, as at a site.
func (f *feeder) addLate(record *event.Record) {
	switch {
	case record.Type == "":
		return
	case ir.IsLoad(record.Type):
		f.options.Refuse(record, errors.New("a load must come in time order"))
		return
	}
	if _, err := f.decoders[versionAt(f.allChanges, record.Time)].Decode(record.Data, &event.Event{Stamp: event.Stamp{Time: record.Time}}); err != nil {
		f.options.Refuse(record, err)
		return
	}
	stamp := event.Stamp{Time: record.Time, Site: record.Site, Rank: part.LateRank(record.Site, f.lateCount)}
	f.batch.late = append(f.batch.late, lateEvent{*record, stamp})
	f.lateCount++
	f.bytes += len(record.Data)
}

// versionAt counts the changes that are in force at a time.
func versionAt(changes []Change, time int64) int {
	return sort.Search(len(changes), func(i int) bool { return changes[i].At > time })
}

// A corrector has the late events that wait, and the run that they are for. Each correction replaces that.
type corrector struct {
	*run
	late    []lateEvent
	bytes   int
	due     <-chan time.Time // nil while none waits
	rest    time.Duration
	printed int // late detections and withdrawals
}

func (c *corrector) consume(b *batch) error {
	if err := c.run.consume(b); err != nil {
		return err
	}
	for _, own := range b.late {
		c.late = append(c.late, own)
		c.bytes += len(own.Data) + keptOverhead
	}
	if c.late != nil && c.bytes > c.history.budget/imagesInHistory {
		return c.correct()
	}
	if c.late != nil && c.due == nil {
		c.due = time.After(max(gatherFor, c.rest))
	}
	return nil
}

// correct runs the history again with the late events, and prints the difference.
func (c *corrector) correct() error {
	began := time.Now()
	late := slices.DeleteFunc(c.late, c.refuses)
	c.late, c.bytes, c.due = nil, 0, nil
	if len(late) == 0 {
		return nil
	}
	oldest := slices.MinFunc(late, func(a, b lateEvent) int { return cmp.Compare(a.Time, b.Time) }).Time
	first := c.history.eraOf(oldest)
	var lines []Stamped
	var rows []printedRow
	for _, e := range c.history.eras[first:] {
		lines = append(lines, e.lines...)
		rows = append(rows, e.rows...)
	}
	for _, own := range late {
		lines = append(lines, Stamped{Stamp: own.stamp, Data: own.Data})
	}
	slices.SortStableFunc(lines, func(a, b Stamped) int { return a.Stamp.Compare(&b.Stamp) })
	next, err := c.again(first, min(c.summary.Start, oldest), lines)
	if err != nil {
		return err
	}
	if err := c.printDifference(rows, next.history.eras[first:]); err != nil {
		return err
	}
	next.out = c.out
	c.run = next
	c.rest = restFactor * time.Since(began)
	return c.flush()
}

func (c *corrector) refuses(own lateEvent) bool {
	if c.stopped == nil && c.history.eraOf(own.Time) >= 0 {
		return false
	}
	cause := fmt.Sprintf("no more than its last %d MiB is kept for corrections", c.history.budget>>20)
	if c.stopped != nil {
		cause = "nothing is corrected once a rule has stopped"
	}
	c.options.Input.Refuse(&own.Record, fmt.Errorf("its time is %s, but the pipe had reached %s, and %s; save it and give the file, which may be in any order",
		eventjson.FormatTime(own.Time), eventjson.FormatTime(c.summary.End), cause))
	return true
}

// again returns a run that has had some lines from an era on, and has printed nothing. The old one must not go on.
func (r *run) again(first int, start int64, lines []Stamped) (*run, error) {
	r.memory.release()
	next := newRun(r.program, r.options)
	next.out = nil
	base := r.history.eras[first]
	next.history = &history{budget: r.history.budget, eras: append(slices.Clone(r.history.eras[:first]), &era{image: base.image, summary: base.summary})}
	for _, e := range next.history.eras {
		next.history.bytes += e.bytes
	}
	next.history.grow(len(base.image))
	next.history.keepsAll = true
	defer func() { next.history.keepsAll = false }()
	if err := next.startFrom(base, start); err != nil {
		return nil, err
	}
	decoders := []*eventjson.Decoder{eventjson.NewDecoder(r.program)}
	for _, change := range r.options.Changes {
		decoders = append(decoders, eventjson.NewDecoder(change.Program))
	}
	var ev event.Event
	for _, line := range lines {
		ev.Schema, ev.Stamp = nil, line.Stamp
		if _, err := decoders[versionAt(r.options.Changes, max(start, line.Stamp.Time))].Decode(line.Data, &ev); err != nil {
			ev.Schema = nil // a clock line, or one that has been rejected
		}
		if err := next.step(&ev, line.Data); err != nil {
			return nil, err
		}
	}
	return next, nil
}

func (r *run) startFrom(base *era, start int64) error {
	if base.image == nil {
		return r.start(start)
	}
	r.summary = base.summary
	r.summary.Faults = slices.Clone(base.summary.Faults)
	r.summary.options = &r.options
	r.engine = r.newPlainEngine()
	return r.engine.(*engine.Engine).Restore(base.image)
}

// printDifference withdraws the old rows that the new eras lack, and prints those that only the new have.
func (c *corrector) printDifference(old []printedRow, eras []*era) error {
	standing := map[string]printedRow{}
	for _, row := range old {
		standing[row.text] = row
	}
	var added []*printedRow
	for _, e := range eras {
		for i, row := range e.rows {
			if was, stands := standing[row.text]; stands {
				e.rows[i] = was
				delete(standing, row.text)
			} else {
				added = append(added, &e.rows[i])
			}
		}
	}
	for _, row := range old {
		if _, falls := standing[row.text]; falls {
			if err := c.withdraw(row); err != nil {
				return err
			}
		}
	}
	for _, row := range added {
		id := c.nextID(row)
		row.id = hex.EncodeToString(id[:])
		text := strings.Replace(row.text, eventjson.IDOf([]byte(row.text)), row.id, 1)
		c.put([]byte(strings.TrimSuffix(text, "}\n") + eventjson.LateEnd + "\n"))
	}
	return nil
}

func (c *corrector) withdraw(row printedRow) error {
	text := []byte(strings.TrimSuffix(row.text, "\n"))
	header, err := eventjson.ReadHeader(text)
	if err != nil {
		return err
	}
	var of [16]byte
	if _, err := hex.Decode(of[:], []byte(cmp.Or(row.id, eventjson.IDOf(text)))); err != nil {
		return err
	}
	withdrawal, err := eventjson.Withdrawal(text, header.Time, c.nextID(&row), of)
	c.put(append(withdrawal, '\n'))
	return err
}

// nextID returns one for a correction of a row.
func (c *corrector) nextID(row *printedRow) [16]byte {
	c.printed++
	sum := sha256.Sum256(fmt.Append(nil, c.printed, row.text))
	return [16]byte(sum[:16])
}

// A loan is the memory that one run's engines have taken, which goes back when another run takes its place.
type loan struct {
	engine.Memory
	bytes int64
}

func (l *loan) Resize(bytes int64) int64 {
	l.bytes += bytes
	return l.Memory.Resize(bytes)
}

func (l *loan) release() {
	if l != nil {
		l.Resize(-l.bytes)
	}
}
