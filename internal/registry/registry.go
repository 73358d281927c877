// Package registry looks up and registers Avro schemas in a Schema Registry.
package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"insitu/internal/avroin"
	"insitu/internal/config"
	"insitu/internal/secure"
)

const (
	timeout       = 5 * time.Second
	maxCached     = 1000 // schemas; the cache then starts again
	maxReferences = 100  // of one schema, however indirect
	// refusalLife spares the registry a request for each of many records with one bad id.
	refusalLife = time.Second

	schemaNotFound = 40403
)

// ErrUnavailable is wrapped by an error that is no verdict on a record. The call must be made again.
var ErrUnavailable = errors.New("the schema is unavailable")

// Client is safe for concurrent use. It must be closed.
type Client struct {
	service *config.Service
	http    *http.Client

	mu      sync.Mutex
	schemas map[int]verdict
	ids     map[[2]string]int // by subject and schema
}

type verdict struct {
	schema *avroin.Schema
	err    error
	at     time.Time
}

// New connects to nothing yet. With no service, every call fails.
func New(service *config.Service) *Client {
	c := &Client{service: service, schemas: map[int]verdict{}, ids: map[[2]string]int{}}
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

// Schema returns the schema that has an id.
func (c *Client) Schema(ctx context.Context, id int) (*avroin.Schema, error) {
	c.mu.Lock()
	v, cached := c.schemas[id]
	c.mu.Unlock()
	if cached && (v.err == nil || time.Since(v.at) < refusalLife) {
		return v.schema, v.err
	}
	err := c.call(func(client *sr.Client) (err error) {
		v, err = fetch(ctx, client, id)
		return err
	})
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if v.at = time.Now(); len(c.schemas) >= maxCached {
		clear(c.schemas)
	}
	c.schemas[id] = v
	return v.schema, v.err
}

func fetch(ctx context.Context, client *sr.Client, id int) (verdict, error) {
	found, err := client.SchemaByID(ctx, id)
	// Any other 404 may come from a proxy, or from a wrong address.
	if refusal, refused := errors.AsType[*sr.ResponseError](err); refused && refusal.ErrorCode == schemaNotFound {
		return verdict{err: fmt.Errorf("the registry has no schema %d", id)}, nil
	} else if err != nil {
		return verdict{}, err
	} else if found.Type != sr.TypeAvro {
		return verdict{err: fmt.Errorf("schema %d is %s, not Avro", id, found.Type)}, nil
	}
	r := resolver{client: client, seen: map[sr.SchemaReference]bool{}}
	if err := r.add(ctx, found.References); errors.Is(err, errTooManyReferences) {
		return verdict{err: fmt.Errorf("schema %d: %w", id, err)}, nil
	} else if err != nil {
		return verdict{}, err
	}
	schema, err := avroin.Compile(found.Schema, r.texts...)
	if err != nil {
		err = fmt.Errorf("schema %d: %w", id, err)
	}
	return verdict{schema: schema, err: err}, nil
}

var errTooManyReferences = fmt.Errorf("it refers to more than the limit of %d schemas", maxReferences)

// A resolver lists schemas, each after those that it refers to.
type resolver struct {
	client *sr.Client
	seen   map[sr.SchemaReference]bool
	texts  []string
}

func (r *resolver) add(ctx context.Context, references []sr.SchemaReference) error {
	for _, reference := range references {
		if reference.Name = ""; r.seen[reference] {
			continue
		}
		if r.seen[reference] = true; len(r.seen) > maxReferences {
			return errTooManyReferences
		}
		found, err := r.client.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), reference.Subject, reference.Version)
		if err == nil {
			err = r.add(ctx, found.References)
		}
		if err != nil {
			return err
		}
		r.texts = append(r.texts, found.Schema.Schema)
	}
	return nil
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
