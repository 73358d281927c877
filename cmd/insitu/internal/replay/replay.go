// Package replay reads a span of time back from the sites' logs. It writes nothing to Kafka, and joins no group.
package replay

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"insitu/internal/base/event"
	"insitu/internal/format/eventjson"
	"insitu/schemas/wire"
	"insitu/topics/client"
	"insitu/topics/client/sitelog"
)

// Options are the settings of a replay. All are required.
type Options struct {
	Sites    []string      // of the configuration
	From, To int64         // the events with From <= time < To
	Timeout  time.Duration // of each exchange with the brokers
	// Note gets what a user should know, such as which part of the span a log lacks.
	Note     func(message string)
	Progress func(done, total int64)
}

// Replay is the logs as they were when it was opened.
type Replay struct {
	deployment *client.Deployment
	options    Options
	logs       []*sitelog.Log
}

// Open finds the span in each site's log, and notes what is missing of it.
func Open(ctx context.Context, d *client.Deployment, options Options) (*Replay, error) {
	for _, site := range options.Sites {
		if err := d.CheckLog(site); err != nil {
			return nil, err
		}
	}
	r := &Replay{deployment: d, options: options, logs: make([]*sitelog.Log, len(options.Sites))}
	failures := make([]error, len(options.Sites))
	var surveying sync.WaitGroup
	for i, site := range options.Sites {
		surveying.Go(func() {
			r.logs[i], failures[i] = sitelog.Open(ctx, d.Cluster(site), d.Names.Log(site), options.From, options.Timeout)
		})
	}
	surveying.Wait()
	if err := errors.Join(failures...); err != nil {
		return nil, err
	}
	if first := options.Sites[0]; !slices.ContainsFunc(r.logs, func(l *sitelog.Log) bool { return l.Exists }) {
		return nil, fmt.Errorf("deployment %q has no log to replay: %s has no topic %s; check the configuration's name, and that the site has run",
			d.Config.Name, d.Cluster(first), d.Names.Log(first))
	}
	for _, log := range r.logs {
		r.noteGaps(log)
	}
	return r, nil
}

func (r *Replay) notef(format string, args ...any) { r.options.Note(fmt.Sprintf(format, args...)) }

func (r *Replay) noteGaps(l *sitelog.Log) {
	switch {
	case l.Mark == event.NoMark && l.Trimmed:
		r.notef("retention has deleted all of the log of site %s", l.Site)
		return
	case l.Mark == event.NoMark:
		r.notef("site %s has no mark yet, so its log is empty; insitu status shows what it waits for", l.Site)
		return
	}
	if l.Lacks(r.options.From) {
		r.notef("--from is before what retention has kept: the log of site %s is complete only from %s", l.Site, eventjson.FormatTime(l.Kept))
	}
	if l.Mark < r.options.To {
		r.notef("--to is beyond the mark of site %s, %s: its events from then on are not in its log yet", l.Site, eventjson.FormatTime(l.Mark))
	}
}

// Print writes the events as JSON Lines. Each site gives all that it has, whatever the others lack.
func (r *Replay) Print(ctx context.Context, output io.Writer) error {
	out := bufio.NewWriterSize(output, 64<<10)
	var line []byte
	err := r.merge(ctx, r.options.From, r.options.To, r.deployment.Config.Correctable(), func(entry *wire.Entry, _ wire.Input) error {
		if line = append(eventjson.AppendLine(line[:0], entry.Data, entry.Stamp.Time), '\n'); len(line) > out.Available() {
			_ = out.Flush() // so that the progress bar comes between lines; Write reports the error
		}
		_, err := out.Write(line)
		return err
	})
	if flushErr := out.Flush(); flushErr != nil {
		err = fmt.Errorf("cannot write the events: %w", flushErr)
	}
	return err
}
