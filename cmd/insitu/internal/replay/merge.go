package replay

import (
	"context"
	"slices"
	"time"

	"insitu/internal/format/eventjson"
	"insitu/schemas/wire"
	"insitu/topics/client/sitelog"
)

// checkEvery is the number of events between two looks at the context, and two reports of progress.
const checkEvery = 1024

// merge passes on the events of all logs with from <= time < to, in stamp order.
// It looks for those that were logged up to some time after to.
func (r *Replay) merge(ctx context.Context, from, to int64, after time.Duration, visit func(*wire.Entry, wire.Input) error) error {
	var open []*sitelog.Events
	for _, log := range r.logs {
		c, err := log.Read(ctx, from, to, after)
		if err != nil {
			return err
		}
		defer c.Close()
		if ok, err := c.Next(ctx); err != nil {
			return err
		} else if ok {
			open = append(open, c)
		}
	}
	count := 0
	for ; len(open) > 0; count++ {
		c := slices.MinFunc(open, func(a, b *sitelog.Events) int { return a.Stamp.Compare(&b.Stamp) })
		entry := &c.Entry
		if count%checkEvery == 0 {
			if r.options.Progress(entry.Stamp.Time-from, to-from); ctx.Err() != nil {
				return ctx.Err()
			}
		}
		if err := visit(entry, c.Input); err != nil {
			return err
		}
		if ok, err := c.Next(ctx); err != nil {
			return err
		} else if !ok {
			open = slices.DeleteFunc(open, func(other *sitelog.Events) bool { return other == c })
		}
	}
	if count == 0 {
		r.notef("the logs have no event from %s and before %s", eventjson.FormatTime(from), eventjson.FormatTime(to))
	}
	return nil
}
