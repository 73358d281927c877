package simulate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"sync/atomic"
	"unique"

	"insitu/internal/base/event"
	"insitu/internal/format/eventfile"
	"insitu/internal/format/eventjson"
	"insitu/internal/lang"
	"insitu/schemas/wire"
)

// lines are the input files, and how far the simulation has come through them.
type lines struct {
	eventfile.Ahead
	cancel   context.CancelFunc
	progress func(done, total int64)
	// read is the connector's progress, in thousandths.
	read, produced, handled atomic.Int64
}

// A place is where a record came from.
type place struct {
	file unique.Handle[string]
	// Lines and items are counted as in a connector.Record.
	line, item int
}

// small reports whether the inputs are files that the brokers can keep in memory, even if they are compressed.
func small(inputs []eventfile.Input) bool {
	room := int64(8 << 20)
	for _, input := range inputs {
		info, err := os.Stat(input.Path)
		if err != nil || !info.Mode().IsRegular() {
			return false
		}
		room -= info.Size()
	}
	return room >= 0
}

func (s *simulation) open(ctx context.Context, inputs []eventfile.Input) (l *lines, err error) {
	l = &lines{progress: s.Input.Progress}
	options := s.Input
	if options.Waiting, options.NoteNames = nil, true; s.Warn != nil {
		options.Note = func(message string) { s.Warn("insitu: " + message) }
	}
	for _, change := range s.Changes {
		if len(change.Queries) == 0 {
			continue
		}
		program, err := lang.Compile(change.Queries, lang.Options{Timezone: s.Timezone, Plugins: s.Plugins})
		if err != nil {
			return nil, err
		}
		options.Later = append(options.Later, program)
	}
	options.Progress = func(done, total int64) {
		l.read.Store(1000 * done / max(1, total))
		l.showProgress()
	}
	ctx, l.cancel = context.WithCancel(ctx)
	l.Reader, err = eventfile.Open(ctx, inputs, options)
	return l, err
}

// showProgress gives a third each to reading the files, producing them and handling them.
func (l *lines) showProgress() {
	if read := l.read.Load(); l.progress != nil {
		l.progress(2*read+max(0, 2*read-1000)*l.handled.Load()/max(1, l.produced.Load()), 3000)
	}
}

// produce writes each line to its site, and then ends time at all sites with a clock line.
func (s *simulation) produce(ctx context.Context, lines *lines) error {
	defer context.AfterFunc(ctx, lines.cancel)()
	sites := map[string]*site{}
	for _, site := range s.sites {
		sites[site.name] = site
	}
	if err := s.produceLoads(ctx); err != nil {
		return err
	}
	end, at := event.NoMark, place{file: unique.Make("")}
	for {
		record, err := lines.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if err := s.steer(ctx, lines, record.Time); err != nil {
			return err
		}
		if at.line, at.item = record.Line, record.Item; at.file.Value() != record.File {
			at.file = unique.Make(record.File)
		}
		site := sites[record.Site]
		if err := site.producer.Write(ctx, record.Data); err != nil {
			return err
		}
		if s.start == event.NoMark {
			s.start, s.rested = record.Time, record.Time
		}
		site.places, end = append(site.places, at), record.Time
		lines.produced.Add(1)
	}
	if end == event.NoMark {
		return errFinished // time never starts
	}
	if s.Until != nil {
		end = max(end, *s.Until)
	}
	if err := s.applyUpTo(ctx, lines, end); err != nil {
		return err
	}
	for _, change := range s.pending {
		s.warn(fmt.Sprintf("the change at %s never happened, since time ended before it", eventjson.FormatTime(change.At)))
	}
	return s.endTime(ctx, end)
}

func (s *simulation) endTime(ctx context.Context, end int64) error {
	if end == event.MaxTime {
		return fmt.Errorf("time must end before %s, the last instant that a site can reach", eventjson.FormatTime(end))
	}
	s.end.Store(end)
	return s.tick(ctx, end+1)
}

// tick writes a clock line at every site.
func (s *simulation) tick(ctx context.Context, time int64) error {
	clock := []byte(`{"@time":` + strconv.FormatInt(time, 10) + `}`)
	for _, site := range s.sites {
		if err := site.producer.Write(ctx, clock); err != nil {
			return err
		}
		site.places = append(site.places, place{})
	}
	for _, site := range s.sites {
		if err := site.producer.Flush(ctx); err != nil {
			return err
		}
	}
	return nil
}

// reject reports the dead letters by file and line, in the order in which one engine meets them.
func (s *simulation) reject(ctx context.Context) error {
	type rejection struct {
		place
		time   int64
		reason string
		text   []byte
	}
	var rejections []rejection
	for _, site := range s.sites {
		err := site.deployment.ReadDead(ctx, site.name, func(record []byte) error {
			letter, err := wire.DecodeLetter(record)
			if err != nil {
				return err
			}
			if letter.Origin.Offset >= int64(len(site.places)) {
				return fmt.Errorf("site %s rejected a record that is in no file: %s", site.name, letter.Reason)
			}
			text := slices.Concat(letter.Binary, []byte(letter.Text))
			header, _ := eventjson.ReadHeader(text) // the connector has checked it
			rejections = append(rejections, rejection{site.places[letter.Origin.Offset], header.Time, letter.Reason, text})
			return nil
		})
		if err != nil {
			return err
		}
	}
	slices.SortStableFunc(rejections, func(a, b rejection) int { return cmp.Compare(a.time, b.time) })
	for _, r := range rejections {
		s.Input.Refuse(&event.Record{File: r.file.Value(), Line: r.line, Item: r.item, Data: r.text}, errors.New(r.reason))
	}
	return nil
}
