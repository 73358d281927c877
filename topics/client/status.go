package client

import (
	"context"
	"errors"
	"strconv"
	"time"

	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

const (
	// StatusInterval is the longest that a running site process goes without reporting.
	StatusInterval = 3 * time.Second
	// DigestInterval is the longest that it goes until its next status is also a digest.
	DigestInterval = 15 * time.Second
	// newReports is how many reports a follower begins with if it can wait for each process's next one.
	newReports = 16
)

// WriteStatus publishes a process's status at its own site, in a write format.
func (d *Deployment) WriteStatus(ctx context.Context, status *wire.Status, format int) error {
	return d.writeReport(ctx, d.Names.Status(status.Site), status, format)
}

// WriteDigest is WriteStatus for the topic that a controller always follows.
func (d *Deployment) WriteDigest(ctx context.Context, status *wire.Status, format int) error {
	return d.writeReport(ctx, d.Names.Digest(status.Site), status, format)
}

func (d *Deployment) writeReport(ctx context.Context, topic string, status *wire.Status, format int) error {
	reads := kafka.Header{Key: wire.ReadsHeader, Value: []byte(strconv.Itoa(status.Reads))}
	return d.Cluster(status.Site).Append(ctx, topic, status.Encode(format), reads)
}

// ReadStatuses passes on a site's latest statuses, oldest first.
func (d *Deployment) ReadStatuses(ctx context.Context, site string, visit func(*wire.Status)) error {
	cluster := d.Cluster(site)
	return cluster.Retry(ctx, func() error {
		err := cluster.ReadLast(ctx, d.Names.Status(site), recentOffsets, asStatuses(visit))
		if errors.Is(err, kafka.ErrNoTopic) {
			return nil
		}
		return err
	})
}

// FollowStatuses is ReadStatuses, but goes on until ctx ends.
func (d *Deployment) FollowStatuses(ctx context.Context, site string, visit func(*wire.Status)) error {
	return followRecent(ctx, d.Cluster(site), d.Names.Status(site), recentOffsets, asStatuses(visit))
}

// FollowNewStatuses is FollowStatuses for a caller who knows the older ones.
func (d *Deployment) FollowNewStatuses(ctx context.Context, site string, visit func(*wire.Status)) error {
	return followRecent(ctx, d.Cluster(site), d.Names.Status(site), newReports, asStatuses(visit))
}

// FollowDigests passes on a site's latest digests, oldest first, and goes on until ctx ends.
func (d *Deployment) FollowDigests(ctx context.Context, site string, visit func(*wire.Status)) error {
	return followRecent(ctx, d.Cluster(site), d.Names.Digest(site), newReports, asStatuses(visit))
}

// asStatuses returns a visitor of records that decodes each for visit.
func asStatuses(visit func(*wire.Status)) func(*kafka.Record) error {
	return func(record *kafka.Record) error {
		status, err := wire.StatusFormat.Decode(record.Value)
		if err != nil {
			return kafka.Finalf("offset %d of %s: %w", record.Offset, record.Topic, err)
		}
		reads := kafka.HeaderOf(record, wire.ReadsHeader)
		status.Reads, _ = strconv.Atoi(string(reads)) // anything else counts as the first format
		visit(status)
		return nil
	}
}
