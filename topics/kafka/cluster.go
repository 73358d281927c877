// Package kafka is the little that insitu needs of franz-go: clients with its
// settings, topics, and reading a partition from an exact offset.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	dialTimeout = 5 * time.Second
	// sharedIdleTimeout outlasts the pause between a site's chores, since connecting costs more than they do.
	sharedIdleTimeout = 3 * time.Minute
	// warnInterval spaces the warnings about a broker that stays unreachable.
	warnInterval = 10 * time.Second
	// The pause between attempts doubles from the first of these to the second.
	firstRetry, slowestRetry = 25 * time.Millisecond, 2 * time.Second
)

// Dialer opens a connection to a broker.
type Dialer func(ctx context.Context, network, address string) (net.Conn, error)

// Cluster is one site's brokers, as one process sees them. It is safe for concurrent use.
type Cluster struct {
	Site    string
	brokers []string
	dialer  Dialer
	// Security and Replication may be set before the first use. Replication 0 leaves the choice to Create.
	Security    Security
	Replication int

	log   *slog.Logger
	bytes atomic.Int64

	mu       sync.Mutex
	shared   *kgo.Client // for administration and writes outside transactions
	outage   error       // of the last dial
	failedAt time.Time   // when one last failed
	warnedAt time.Time
}

// NewCluster connects to nothing yet. The dialer may be nil.
func NewCluster(site string, brokers []string, dialer Dialer, log *slog.Logger) *Cluster {
	if dialer == nil {
		dialer = (&net.Dialer{Timeout: dialTimeout}).DialContext
	}
	return &Cluster{Site: site, brokers: brokers, dialer: dialer, log: log}
}

func (c *Cluster) String() string {
	return "site " + c.Site + " (" + strings.Join(c.brokers, ", ") + ")"
}

// NewClient returns a client that the caller must close.
func (c *Cluster) NewClient(options ...kgo.Opt) (*kgo.Client, error) {
	if c.Security.SASL != nil {
		options = append([]kgo.Opt{kgo.SASL(c.Security.SASL)}, options...)
	}
	return kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(c.brokers...),
		kgo.ClientID("insitu"),
		kgo.Dialer(c.dial),
		kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.ProducerLinger(0),
		// An idle connection to another site should cost next to nothing.
		kgo.DisableClientMetrics(),
		kgo.MetadataMaxAge(time.Hour),
		kgo.FetchMaxWait(25 * time.Second),
		kgo.MetadataMinAge(100 * time.Millisecond),
	}, options...)...)
}

func (c *Cluster) client() (*kgo.Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.shared != nil {
		return c.shared, nil
	}
	var err error
	c.shared, err = c.NewClient(kgo.ProducerBatchMaxBytes(largestBatchBytes), kgo.RetryTimeout(dialTimeout),
		kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.AllowIdempotentProduceCancellation(), kgo.ConnIdleTimeout(sharedIdleTimeout))
	return c.shared, err
}

// Request sends a request through the cluster's own client. It makes the cluster a kmsg.Requestor.
func (c *Cluster) Request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	client, err := c.client()
	if err != nil {
		return nil, err
	}
	return client.Request(ctx, request)
}

// Close closes the cluster's own client.
func (c *Cluster) Close() {
	c.mu.Lock()
	shared := c.shared
	c.mu.Unlock()
	if shared != nil {
		shared.Close()
	}
}

// Bytes counts what has passed, both ways, on all connections.
func (c *Cluster) Bytes() int64 { return c.bytes.Load() }

// Outage returns why the last attempt to connect failed, if it did.
func (c *Cluster) Outage() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.outage
}

// LastUnreachable returns when an attempt to connect last failed, or the zero time.
func (c *Cluster) LastUnreachable() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.failedAt
}

func (c *Cluster) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := c.dialer(ctx, network, address)
	if err == nil {
		conn, err = c.Security.encrypt(ctx, &countedConn{conn, &c.bytes}, address)
	}
	if ctx.Err() == nil {
		c.noteDial(address, err)
	}
	return conn, err
}

func (c *Cluster) noteDial(address string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.outage = nil; err == nil {
		return
	}
	c.failedAt = time.Now()
	c.outage = fmt.Errorf("cannot reach broker %s of site %s: %w", address, c.Site, err)
	if time.Since(c.warnedAt) >= warnInterval {
		c.warnedAt = time.Now()
		c.log.Warn("cannot reach a broker; retrying", "broker", address, "of", c.Site, "cause", err)
	}
}

type countedConn struct {
	net.Conn
	bytes *atomic.Int64
}

func (c *countedConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	c.bytes.Add(int64(n))
	return n, err
}

func (c *countedConn) Write(b []byte) (int, error) {
	n, err := c.Conn.Write(b)
	c.bytes.Add(int64(n))
	return n, err
}

// finalError is a fault that trying again cannot mend.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// Finalf returns an error that trying again cannot mend.
func Finalf(format string, args ...any) error { return finalError{fmt.Errorf(format, args...)} }

// IsFinal reports whether err came from Finalf.
func IsFinal(err error) bool {
	_, final := errors.AsType[finalError](err)
	return final
}

// Retry calls attempt until it succeeds or fails for good. If ctx ends first, the error names the last cause.
func (c *Cluster) Retry(ctx context.Context, attempt func() error) error {
	var cause error
	warnedAt := time.Now()
	for pause := firstRetry; ; pause = min(2*pause, slowestRetry) {
		err := attempt()
		if err == nil || IsFinal(err) {
			return err
		}
		if cause == nil || ctx.Err() == nil {
			cause = err
		}
		outage := c.Outage()
		if outage == nil && ctx.Err() == nil && !errors.Is(err, ErrNoTopic) && time.Since(warnedAt) >= warnInterval {
			warnedAt = time.Now()
			c.log.Warn("a request to Kafka keeps failing; retrying", "of", c.Site, "cause", err)
		}
		switch {
		case Sleep(ctx, pause):
		case errors.Is(ctx.Err(), context.Canceled):
			return ctx.Err()
		case outage != nil:
			return outage
		default:
			return fmt.Errorf("%s: %w", c, cause)
		}
	}
}

// Sleep pauses, and reports false if ctx ended first.
func Sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
