package client

import (
	"context"
	"time"

	"insitu/topics/kafka"
)

// Old events share a site's partition, its log and its lanes with the live ones. So a backlog goes in portions, and rests between.

const (
	portionBytes, restFactor = 2 << 20, 3
	// portionPatience is how long a site may take for one. If it takes longer it is not running, and nothing live can be held up.
	portionPatience = 10 * time.Second
)

// A Backlog paces the late events that a producer writes.
type Backlog struct {
	Deployment *Deployment
	Producer   *Producer
	Site       string

	bytes     int
	isUnpaced bool
}

// Add follows each write of a late event. After a portion, it waits until the site has read that, and then for longer, for the tasks after it.
func (b *Backlog) Add(ctx context.Context, bytes int) error {
	if b.bytes += bytes; b.bytes < portionBytes || b.isUnpaced {
		return nil
	}
	b.bytes = 0
	began := time.Now()
	if err := b.Producer.Flush(ctx); err != nil {
		return err
	}
	bounded, cancel := context.WithTimeout(ctx, portionPatience)
	defer cancel()
	_, err := b.Deployment.AwaitRead(bounded, b.Site)
	if b.isUnpaced = err != nil; !b.isUnpaced {
		kafka.Sleep(ctx, restFactor*time.Since(began))
	}
	return ctx.Err()
}
