package replay

import (
	"context"
	"slices"

	"insitu/internal/eventjson"
	"insitu/internal/kafka"
	"insitu/internal/wire"
)

// cursor walks a log's events with from <= time < to. It holds one fetch, and one block of it decoded.
type cursor struct {
	*siteLog
	from, to int64
	reader   *kafka.Reader
	fetched  int64 // the offset to come
	records  []*kafka.Record
	block    *wire.Block // what is left of it
}

func (c *cursor) head() *wire.Entry { return &c.block.Entries[0] }

// fill makes head valid, or reports that no event is left.
func (c *cursor) fill(ctx context.Context) (ok bool, err error) {
	for err == nil {
		switch {
		case len(c.block.Entries) > 0 && c.head().Stamp.Time < c.from:
			c.block.Entries = c.block.Entries[1:]
		case len(c.block.Entries) > 0:
			return c.head().Stamp.Time < c.to, nil
		case c.block.Mark >= c.to:
			return false, nil
		case len(c.records) > 0 && c.records[0].Offset < c.span.End:
			c.block, err = c.decode(c.records[0])
			c.records = c.records[1:]
		case c.fetched >= c.span.End:
			return false, nil
		default:
			err = c.ask(ctx, c.fetch)
		}
	}
	return false, err
}

func (c *cursor) fetch(ctx context.Context) error {
	batch, err := c.reader.Next(ctx)
	c.records, c.fetched = batch.Records, batch.Next.Offset
	return err
}

// checkEvery is the number of events between two looks at the context, and two reports of progress.
const checkEvery = 1024

// merge passes on the events of all logs with from <= time < to, in stamp order.
func (r *Replay) merge(ctx context.Context, from, to int64, visit func(*wire.Entry, wire.Input) error) error {
	var open []*cursor
	for _, log := range r.logs {
		c := &cursor{siteLog: log, from: from, to: to, reader: log.cluster.NewReader(log.span.Position), fetched: log.span.Offset, block: &wire.Block{Mark: from}}
		defer c.reader.Close()
		if ok, err := c.fill(ctx); err != nil {
			return err
		} else if ok {
			open = append(open, c)
		}
	}
	count := 0
	for ; len(open) > 0; count++ {
		c := slices.MinFunc(open, func(a, b *cursor) int { return a.head().Stamp.Compare(&b.head().Stamp) })
		entry := c.head()
		if count%checkEvery == 0 {
			if r.options.Progress(entry.Stamp.Time-from, to-from); ctx.Err() != nil {
				return ctx.Err()
			}
		}
		if err := visit(entry, c.block.Inputs[entry.Route]); err != nil {
			return err
		}
		c.block.Entries = c.block.Entries[1:]
		if ok, err := c.fill(ctx); err != nil {
			return err
		} else if !ok {
			open = slices.DeleteFunc(open, func(other *cursor) bool { return other == c })
		}
	}
	if count == 0 {
		r.notef("the logs have no event from %s and before %s", eventjson.FormatTime(from), eventjson.FormatTime(to))
	}
	return nil
}
