package sitelog

import (
	"context"

	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// Cursor walks a log's events with from <= time < to. It holds one fetch, and one block of it decoded.
type Cursor struct {
	log      *Log
	from, to int64
	reader   *kafka.Reader
	fetched  int64 // the offset to come
	records  []*kafka.Record
	block    *wire.Block // what is left of it
}

// Read returns a cursor, which must be closed, before the first event.
func (l *Log) Read(from, to int64) *Cursor {
	return &Cursor{log: l, from: from, to: to, reader: l.cluster.NewReader(l.span.Position), fetched: l.span.Offset, block: &wire.Block{BlockHead: wire.BlockHead{Mark: from}}}
}

// Close ends the fetching.
func (c *Cursor) Close() { c.reader.Close() }

// Head is the event at hand. Its Data is JSON.
func (c *Cursor) Head() *wire.Entry { return &c.block.Entries[0] }

// Input is where that event came from.
func (c *Cursor) Input() wire.Input { return c.block.Inputs[c.Head().Route] }

// Next moves to the next event, or reports that none is left.
func (c *Cursor) Next(ctx context.Context) (ok bool, err error) {
	if len(c.block.Entries) > 0 {
		c.block.Entries = c.block.Entries[1:]
	}
	return c.fill(ctx)
}

// fill makes Head valid, or reports that no event is left.
func (c *Cursor) fill(ctx context.Context) (ok bool, err error) {
	for err == nil {
		switch {
		case len(c.block.Entries) > 0 && c.Head().Stamp.Time < c.from:
			c.block.Entries = c.block.Entries[1:]
		case len(c.block.Entries) > 0:
			head := c.Head()
			head.Data = head.JSON()
			head.Shape = nil
			return head.Stamp.Time < c.to, nil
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

func (c *Cursor) fetch(ctx context.Context) error {
	batch, err := c.reader.Next(ctx)
	c.records, c.fetched = batch.Records, batch.Next.Offset
	return err
}
