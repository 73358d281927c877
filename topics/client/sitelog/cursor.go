package sitelog

import (
	"context"

	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// A cursor walks a log's entries with from <= time < to. It holds one fetch, and one block of it decoded.
type cursor struct {
	log      *Log
	from, to int64
	reader   *kafka.Reader
	fetched  int64 // the offset to come
	records  []*kafka.Record
	block    *wire.Block // what is left of it
}

// newCursor returns one that must be closed, before the first entry.
func (l *Log) newCursor(from, to int64) *cursor {
	return &cursor{log: l, from: from, to: to, reader: l.cluster.NewReader(l.span.Position), fetched: l.span.Offset, block: &wire.Block{BlockHead: wire.BlockHead{Mark: from}}}
}

func (c *cursor) close() { c.reader.Close() }

func (c *cursor) head() *wire.Entry { return &c.block.Entries[0] }

func (c *cursor) input() wire.Input { return c.block.Inputs[c.head().Route] }

// next moves to the next entry, or reports that none is left.
func (c *cursor) next(ctx context.Context) (ok bool, err error) {
	if len(c.block.Entries) > 0 {
		c.block.Entries = c.block.Entries[1:]
	}
	return c.fill(ctx)
}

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
		case len(c.records) > 0 && c.records[0].Offset < c.log.span.End:
			c.block, err = c.log.decode(c.records[0])
			c.records = c.records[1:]
		case c.fetched >= c.log.span.End:
			return false, nil
		default:
			err = c.log.ask(ctx, c.fetch)
		}
	}
	return false, err
}

func (c *cursor) fetch(ctx context.Context) error {
	batch, err := c.reader.Next(ctx)
	c.records, c.fetched = batch.Records, batch.Next.Offset
	return err
}
