// Package registry looks up schemas in a Schema Registry, and registers those of outputs.
package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"insitu/internal/config"
	"insitu/topics/secure"
)

const (
	timeout   = 5 * time.Second
	maxCached = 1000 // schemas; the cache then starts again
)

// ErrUnavailable is wrapped by an error that is no verdict on a record. The call must be made again.
var ErrUnavailable = errors.New("the schema is unavailable")

// Client is safe for concurrent use. It must be closed.
type Client struct {
	service *config.Service
	http    *http.Client

	mu       sync.Mutex
	schemas  map[ID]verdict
	refusals map[ID]verdict
	ids      map[[2]string]int // by subject and schema
}

// New connects to nothing yet. With no service, every call fails.
func New(service *config.Service) *Client {
	c := &Client{service: service, schemas: map[ID]verdict{}, refusals: map[ID]verdict{}, ids: map[[2]string]int{}}
	if service != nil {
		c.http = secure.HTTPClient(service, timeout)
	}
	return c
}

// Close ends the connections.
func (c *Client) Close() {
	if c.http != nil {
		c.http.CloseIdleConnections()
	}
}

func (c *Client) call(request func(*sr.Client) error) error {
	if c.service == nil {
		return fmt.Errorf("%w: the site has no registry", ErrUnavailable)
	}
	client, err := sr.NewClient(sr.URLs(c.service.URL), sr.HTTPClient(c.http), sr.UserAgent("insitu"))
	if err == nil {
		err = request(client)
	}
	if refusal, refused := errors.AsType[*sr.ResponseError](err); refused {
		err = fmt.Errorf("it answered %d, with the error code %d", refusal.StatusCode, refusal.ErrorCode)
		if refusal.StatusCode == http.StatusConflict {
			err = fmt.Errorf("%w: the schema is not compatible with the subject's earlier ones", err)
		}
	}
	if err != nil {
		return fmt.Errorf("%w: the registry at %s: %w", ErrUnavailable, secure.Address(c.service.URL), secure.Cause(err))
	}
	return nil
}

// Ping says why the registry cannot be used.
func (c *Client) Ping(ctx context.Context) error {
	return c.call(func(client *sr.Client) error {
		_, err := client.Subjects(ctx)
		return err
	})
}

// Register returns the id of a schema under a subject, to which it is added if need be.
func (c *Client) Register(ctx context.Context, subject, schema string) (int, error) {
	key := [2]string{subject, schema}
	c.mu.Lock()
	id, cached := c.ids[key]
	c.mu.Unlock()
	if cached {
		return id, nil
	}
	err := c.call(func(client *sr.Client) (err error) {
		const chosenByRegistry = -1
		id, err = client.RegisterSchema(ctx, subject, sr.Schema{Schema: schema}, chosenByRegistry, chosenByRegistry)
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("subject %s: %w", subject, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.ids) >= maxCached {
		clear(c.ids)
	}
	c.ids[key] = id
	return id, nil
}
