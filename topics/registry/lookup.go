package registry

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"insitu/internal/format/avro"
)

const (
	maxReferences = 100 // of one schema, however indirect
	// refusalLife spares the registry a request for each of many records with one bad id.
	refusalLife = time.Second
)

// The registry's error codes for what it does not have.
const (
	subjectNotFound = 40401
	versionNotFound = 40402
	schemaNotFound  = 40403
)

// ID names a schema, by its number or else by its GUID.
type ID struct {
	Number int
	GUID   string
}

func (id ID) String() string {
	if id.GUID != "" {
		return id.GUID
	}
	return strconv.Itoa(id.Number)
}

// CutID reads a zero byte and a number of 4 bytes, or a one and a GUID of 16.
func CutID(data []byte) (id ID, rest []byte, found bool) {
	switch {
	case len(data) > 4 && data[0] == 0:
		number := binary.BigEndian.Uint32(data[1:])
		return ID{Number: int(number)}, data[5:], number <= math.MaxInt32
	case len(data) > 16 && data[0] == 1:
		guid := fmt.Sprintf("%x-%x-%x-%x-%x", data[1:5], data[5:7], data[7:9], data[9:11], data[11:17])
		return ID{GUID: guid}, data[17:], true
	}
	return ID{}, nil, false
}

// unknownError says that the registry lacks a schema, or one that it refers to.
// The node that answered may only be behind the others.
type unknownError struct {
	ID        ID
	reference *sr.SchemaReference
}

func (e *unknownError) Error() string {
	if e.reference != nil {
		return fmt.Sprintf("the registry has no version %d of the subject %s, which schema %s refers to", e.reference.Version, e.reference.Subject, e.ID)
	}
	return fmt.Sprintf("the registry has no schema %s", e.ID)
}

// A verdict is what the registry has said of an id.
type verdict struct {
	schema *Schema
	err    error
	at     time.Time
}

// Schema returns the schema that has an id.
func (c *Client) Schema(ctx context.Context, id ID) (*Schema, error) {
	v, cached := c.cached(id)
	if cached {
		return v.schema, v.err
	}
	err := c.call(func(client *sr.Client) (err error) {
		v, err = fetch(ctx, client, id)
		return err
	})
	if err != nil {
		return nil, err
	}
	c.remember(id, v)
	return v.schema, v.err
}

// Latest returns the newest schema of the first of the subjects that exists. It returns
// nil if none does, if that is not Avro, or if the registry does not show subjects to this client.
func (c *Client) Latest(ctx context.Context, subjects ...string) (latest *avro.Schema, _ error) {
	const newest = -1
	err := c.call(func(client *sr.Client) error {
		for _, subject := range subjects {
			found, err := client.SchemaByVersion(ctx, subject, newest)
			if isWithheld(err) {
				continue
			}
			if err != nil {
				return err
			}
			schema, err := c.compiled(ctx, client, found)
			if schema != nil {
				latest = schema.Avro
			}
			return err
		}
		return nil
	})
	return latest, err
}

func (c *Client) compiled(ctx context.Context, client *sr.Client, found sr.SubjectSchema) (*Schema, error) {
	id := ID{Number: found.ID}
	v, cached := c.cached(id)
	if cached {
		return v.schema, nil
	}
	v, err := compile(ctx, client, id, found.Schema)
	if isWithheld(err) {
		return nil, nil
	}
	if v.schema != nil {
		c.remember(id, v)
	}
	return v.schema, err
}

// isWithheld reports whether asking again would get the same refusal.
func isWithheld(err error) bool {
	refusal, refused := errors.AsType[*sr.ResponseError](err)
	if !refused || refusal.StatusCode == http.StatusTooManyRequests || refusal.StatusCode == http.StatusRequestTimeout {
		return false
	}
	return refusal.StatusCode < http.StatusInternalServerError
}

func hasCode(err error, codes ...int) bool {
	refusal, refused := errors.AsType[*sr.ResponseError](err)
	return refused && slices.Contains(codes, refusal.ErrorCode)
}

func (c *Client) cached(id ID) (verdict, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	v, known := c.schemas[id]
	if known {
		return v, true
	}
	v, refused := c.refusals[id]
	return v, refused && time.Since(v.at) < refusalLife
}

// remember keeps refusals apart, so that a flood of bad ids does not push the schemas out.
func (c *Client) remember(id ID, v verdict) {
	c.mu.Lock()
	defer c.mu.Unlock()
	cache := c.schemas
	if v.err != nil {
		cache = c.refusals
	}
	if len(cache) >= maxCached {
		clear(cache)
	}
	v.at = time.Now()
	cache[id] = v
}

// fetch takes only the registry's own error codes as an answer. Any other 404 may come from a proxy, or from a wrong address.
func fetch(ctx context.Context, client *sr.Client, id ID) (verdict, error) {
	var found sr.SubjectSchema
	var err error
	if id.GUID == "" {
		found.Schema, err = client.SchemaByID(ctx, id.Number)
	} else {
		found, err = client.SchemaByGUID(ctx, id.GUID)
	}
	hasNoGUIDs := id.GUID != "" && hasCode(err, http.StatusNotFound) // it is older than they are
	if hasNoGUIDs || hasCode(err, schemaNotFound) {
		return verdict{err: &unknownError{ID: id}}, nil
	}
	if err != nil {
		return verdict{}, err
	}
	return compile(ctx, client, id, found.Schema)
}

func compile(ctx context.Context, client *sr.Client, id ID, found sr.Schema) (verdict, error) {
	r := resolver{client: client}
	err := r.add(ctx, found.References)
	switch {
	case errors.Is(err, errTooManyReferences):
		return verdict{err: fmt.Errorf("schema %s: %w", id, err)}, nil
	case hasCode(err, subjectNotFound, versionNotFound):
		return verdict{err: &unknownError{id, &r.seen[len(r.seen)-1]}}, nil
	case err != nil:
		return verdict{}, err
	}
	schema, err := newSchema(found, r.texts)
	if err != nil {
		err = fmt.Errorf("schema %s: %w", id, err)
	}
	return verdict{schema: schema, err: err}, nil
}

var errTooManyReferences = fmt.Errorf("it refers to more than the limit of %d schemas", maxReferences)

// A resolver lists schemas, each after those that it refers to. Of several versions of one
// name it takes the first that it meets, depth first, as the serializer did that wrote the data.
type resolver struct {
	client *sr.Client
	seen   []sr.SchemaReference
	texts  []named
}

func (r *resolver) add(ctx context.Context, references []sr.SchemaReference) error {
	for _, reference := range references {
		if r.hasSeen(reference) {
			continue
		}
		if len(r.seen) == maxReferences {
			return errTooManyReferences
		}
		r.seen = append(r.seen, reference)
		found, err := r.client.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), reference.Subject, reference.Version)
		if err == nil {
			err = r.add(ctx, found.References)
		}
		if err != nil {
			return err
		}
		r.texts = append(r.texts, named{reference.Name, found.Schema.Schema})
	}
	return nil
}

func (r *resolver) hasSeen(reference sr.SchemaReference) bool {
	return slices.ContainsFunc(r.seen, func(other sr.SchemaReference) bool {
		return other.Name == reference.Name || other.Subject == reference.Subject && other.Version == reference.Version
	})
}
