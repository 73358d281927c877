package live

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"mime"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/time/rate"

	"insitu/internal/format/eventjson"
	"insitu/topics/kafka"
	"insitu/topics/secure"
)

// The limits of HTTP ingest, besides the rate and those of a record.
const (
	maxRequestBytes  = 8 << 20
	maxOpenRequests  = 64
	maxHeaderBytes   = 16 << 10
	receiveTimeout   = 30 * time.Second
	durableTimeout   = 10 * time.Second
	ingestQueueBytes = 64 << 20
)

// A browser cannot send these to another origin without asking, so a web page cannot post events.
var ingestTypes = []string{"application/json", "application/x-ndjson", "application/jsonl", "text/csv"}

// An ingest takes events by POST, in every process of its site.
type ingest struct {
	*producer
	limiter  *rate.Limiter
	open     chan struct{}
	maxBytes int // of an event
	client   *kgo.Client
	keyed    *keyedWriter
	exposed  bool // it listens beyond loopback
}

var errUnguarded = errors.New("beyond loopback an http producer needs a token, or tls with a ca")

func (p *producer) serve(ctx context.Context) error {
	// Another process of the site may have the port, and this one then takes over when that ends.
	return p.retry(ctx, time.Second, slowestRetry, func() error {
		if err := p.deployment.CreateSite(ctx, p.site); err != nil {
			return err
		}
		listener, err := p.listen()
		if err != nil {
			return err
		}
		defer listener.Close()
		return p.serveAt(ctx, listener)
	})
}

func (p *producer) listen() (net.Listener, error) {
	if p.TLS == nil {
		return net.Listen("tcp", p.Listen)
	}
	warnings := rate.Sometimes{Interval: warnInterval}
	settings, err := secure.ServerTLS(p.TLS, func(cause error) {
		warnings.Do(func() { p.log.Warn("the adapter keeps its old certificate", "cause", cause) })
	})
	if err != nil {
		return nil, err
	}
	return tls.Listen("tcp", p.Listen, settings)
}

func (p *producer) serveAt(ctx context.Context, listener net.Listener) error {
	cluster := p.deployment.Cluster(p.site)
	limit := cluster.BatchLimit(ctx, p.target)
	client, err := cluster.NewClient(kgo.ProducerBatchMaxBytes(int32(limit)), kgo.MaxBufferedBytes(ingestQueueBytes), kgo.AllowIdempotentProduceCancellation())
	if err != nil {
		return err
	}
	defer client.Close()
	keyed := startKeyedWriter(ctx, p.adapter, client, limit)
	defer keyed.close()
	i := &ingest{
		producer: p, limiter: rate.NewLimiter(rate.Limit(p.Rate), p.Rate), open: make(chan struct{}, maxOpenRequests),
		maxBytes: limit - kafka.BatchOverhead, client: client, keyed: keyed, exposed: !secure.IsLoopback(listener.Addr().String()),
	}
	routes := http.NewServeMux()
	routes.Handle("POST /events", i)
	server := &http.Server{
		Handler: routes, ReadTimeout: receiveTimeout, WriteTimeout: receiveTimeout + 2*durableTimeout, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: slog.NewLogLogger(p.log.Handler(), slog.LevelDebug),
	}
	defer server.Close()
	if i.exposed && !i.authenticates() {
		p.fails(errUnguarded)
	} else {
		p.works()
		p.log.Info("taking events by POST at /events", "address", listener.Addr().String())
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), p.deployment.Config.SessionTimeout/2)
		defer cancel()
		return errors.Join(ctx.Err(), server.Shutdown(grace))
	}
}

func (i *ingest) authenticates() bool { return i.Token.Given() || i.TLS != nil && i.TLS.CA != "" }

func (i *ingest) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	accepted, status, err := i.take(w, request)
	answer := map[string]any{"accepted": accepted}
	if err != nil {
		answer = map[string]any{"error": err.Error()}
	}
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", secure.Challenge)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(answer) // the client has gone
}

func (i *ingest) take(w http.ResponseWriter, request *http.Request) (accepted, status int, _ error) {
	if status, err := i.admit(request); err != nil {
		return 0, status, err
	}
	select {
	case i.open <- struct{}{}:
		defer func() { <-i.open }()
	default:
		return 0, http.StatusTooManyRequests, fmt.Errorf("the limit of %d requests at a time has been reached", maxOpenRequests)
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, maxRequestBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return 0, http.StatusRequestEntityTooLarge, errLargeBody
	} else if err != nil {
		return 0, http.StatusBadRequest, errors.New("the body is cut off")
	}
	records, status, err := i.events(request.Context(), body)
	if err != nil {
		return 0, status, fmt.Errorf("nothing was written: %w", err)
	}
	ctx, cancel := context.WithTimeout(request.Context(), durableTimeout)
	defer cancel()
	key := request.Header.Get("Idempotency-Key")
	if key == "" {
		err = i.client.ProduceSync(ctx, records...).FirstErr()
	} else {
		err = i.keyed.write(ctx, key, body, func() []*kafka.Record {
			// Events with no time happen when they are written, so that the wait for a key cannot make them late.
			stamped, _, _ := i.events(ctx, body) // they have been checked
			return stamped
		})
	}
	return len(records), i.statusOf(request, err), explain(key, err)
}

// statusOf also has the adapter's status follow the outcome of a write.
func (i *ingest) statusOf(request *http.Request, err error) int {
	switch {
	case err == nil:
		i.recovers()
		return http.StatusOK
	case errors.Is(err, errKeyReused):
		return http.StatusUnprocessableEntity
	case request.Context().Err() == nil: // the client has not given up
		i.stumbles(fmt.Errorf("cannot write to %s: %w", i.target, err))
	}
	return http.StatusServiceUnavailable
}

// explain keeps the brokers' names and errors from a client.
func explain(key string, err error) error {
	switch {
	case err == nil, errors.Is(err, errKeyReused):
		return err
	case key != "":
		return errors.New("the brokers have not confirmed the events; post them again with the same Idempotency-Key")
	}
	return errors.New("the brokers have not confirmed the events; some may have been written")
}

var errLargeBody = fmt.Errorf("the body is over the limit of %d MiB", maxRequestBytes>>20)

// admit checks the token before the rate, so that strangers cannot use that up.
func (i *ingest) admit(request *http.Request) (status int, _ error) {
	token, err := i.Token.Read()
	mediaType, _, _ := mime.ParseMediaType(request.Header.Get("Content-Type")) // one that is malformed is not listed
	switch {
	case err != nil:
		i.stumbles(err)
		return http.StatusServiceUnavailable, errors.New("the server cannot read its token")
	case token != "" && !secure.Bears(request, token):
		return http.StatusUnauthorized, errors.New("give the token, as Authorization: Bearer TOKEN")
	case !i.authenticates() && (i.exposed || !secure.IsLocal(request)):
		return http.StatusForbidden, errUnguarded
	case !i.limiter.Allow():
		return http.StatusTooManyRequests, fmt.Errorf("the limit of %d requests a second has been reached", i.Rate)
	case !slices.Contains(ingestTypes, mediaType) || request.Header.Get("Content-Encoding") != "":
		return http.StatusUnsupportedMediaType, fmt.Errorf("give a Content-Type among %v, and no Content-Encoding", ingestTypes)
	case request.ContentLength > maxRequestBytes:
		return http.StatusRequestEntityTooLarge, errLargeBody
	}
	return http.StatusOK, nil
}

// events refuses a whole body for one bad record, since the sender is there to be told.
func (i *ingest) events(ctx context.Context, body []byte) (records []*kafka.Record, status int, _ error) {
	texts, err := splitBody(body, &i.Records)
	if errors.Is(err, errTooManyRecords) || errors.Is(err, eventjson.ErrTooLong) {
		return nil, http.StatusRequestEntityTooLarge, err
	}
	if err != nil {
		return nil, http.StatusBadRequest, err
	}
	for n, text := range texts {
		switch item := i.item(ctx, text, ""); {
		case len(text) > eventjson.MaxRecordBytes || len(item.event) > i.maxBytes:
			return nil, http.StatusRequestEntityTooLarge, fmt.Errorf("record %d is over the limit of %d bytes", n+1, min(i.maxBytes, eventjson.MaxRecordBytes))
		case item.err != nil:
			return nil, http.StatusBadRequest, fmt.Errorf("record %d: %w", n+1, item.err)
		case item.event != nil:
			records = append(records, &kafka.Record{Topic: i.target, Value: item.event})
		}
	}
	return records, http.StatusOK, nil
}
