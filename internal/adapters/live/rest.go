package live

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"insitu/internal/kafka"
	"insitu/internal/secure"
)

const (
	requestTimeout = 30 * time.Second
	// maxRetryAfter bounds the pause that a service can ask for.
	maxRetryAfter = 5 * time.Minute
	// maxDrainBytes of an unwanted body are read, so that the connection can be used again.
	maxDrainBytes = 64 << 10
	maxTagBytes   = 1 << 10
)

// A busyError is a failure after which the service has asked for a pause.
type busyError struct {
	error
	pause time.Duration
}

type restClient struct {
	*adapter
	client *http.Client
}

func newRESTClient(a *adapter) restClient {
	return restClient{a, secure.HTTPClient(&a.Service, requestTimeout)}
}

func (r restClient) Close() error {
	r.client.CloseIdleConnections()
	return nil
}

func (r restClient) send(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, r.URL, bytes.NewReader(body))
	var response *http.Response
	if err == nil {
		request.Header = header
		response, err = r.client.Do(request)
	}
	if err != nil {
		return nil, fmt.Errorf("%s to %s: %w", method, secure.Address(r.URL), secure.Cause(err))
	}
	return response, nil
}

func (r restClient) failure(response *http.Response) error {
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 31) // a date asks for nothing
	err := fmt.Errorf("%s answered %d %s", secure.Address(r.URL), response.StatusCode, http.StatusText(response.StatusCode))
	return busyError{err, min(time.Duration(seconds)*time.Second, maxRetryAfter)}
}

// A restSource polls by GET. Its position is the last response's ETag.
type restSource struct {
	restClient
	producer *producer
	// waiting is the rest of a response whose records a delay spaces out.
	waiting [][]byte
	tag     []byte
}

func newRESTSource(p *producer) *restSource {
	return &restSource{restClient: newRESTClient(p.adapter), producer: p}
}

func (r *restSource) poll(ctx context.Context, position []byte) (items []item, next []byte, more bool, err error) {
	if len(r.waiting) == 0 {
		if r.waiting, r.tag, err = r.get(ctx, position); err != nil {
			return nil, nil, false, err
		}
	} else if !kafka.Sleep(ctx, r.Delay) {
		return nil, nil, false, ctx.Err()
	}
	for len(r.waiting) > 0 && (r.Delay == 0 || items == nil) {
		items, r.waiting = append(items, r.producer.item(ctx, r.waiting[0], "a response of "+secure.Address(r.URL))), r.waiting[1:]
	}
	if len(r.waiting) > 0 {
		return items, position, true, nil
	}
	return items, r.tag, false, nil
}

func (r *restSource) get(ctx context.Context, tag []byte) (records [][]byte, next []byte, _ error) {
	header := http.Header{"Accept": {cmp.Or(r.ContentType, "*/*")}}
	if len(tag) > 0 {
		header.Set("If-None-Match", string(tag))
	}
	response, err := r.send(ctx, http.MethodGet, header, nil)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotModified {
		return nil, tag, nil
	} else if response.StatusCode/100 != 2 {
		return nil, nil, r.failure(response)
	}
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read the response of %s, which may have %d MiB: %w", secure.Address(r.URL), secure.MaxResponseBytes>>20, err)
	}
	if next = []byte(response.Header.Get("ETag")); len(next) > maxTagBytes {
		next = nil
	}
	if r.Single && len(bytes.TrimSpace(body)) > 0 {
		return [][]byte{trimLine(body)}, next, nil
	}
	records, err = splitBody(body)
	return records, next, err
}

// A restSink POSTs each detection.
type restSink struct{ restClient }

func (restSink) flush() error { return nil }

func (r restSink) deliver(ctx context.Context, id string, body []byte) error {
	response, err := r.send(ctx, http.MethodPost, http.Header{"Content-Type": {cmp.Or(r.ContentType, "application/json")}, "Idempotency-Key": {id}}, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxDrainBytes) // the status is the whole answer
	switch code := response.StatusCode; {
	case code/100 == 2:
		return nil
	case code == http.StatusBadRequest, code == http.StatusRequestEntityTooLarge, code == http.StatusUnprocessableEntity:
		return refusal{r.failure(response)}
	}
	return r.failure(response)
}
