// Package console serves a deployment's web page, and the REST API that openapi.yaml describes.
package console

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"time"

	"insitu/adaptation"
	"insitu/internal/base/diag"
	"insitu/internal/base/ir"
	"insitu/topics/client"
)

//go:embed page
var page embed.FS

//go:embed openapi.yaml
var description []byte

// requestPatience bounds a request's wait for the brokers, and for its turn.
const requestPatience = 30 * time.Second

// Options are a console's settings.
type Options struct {
	Plugins *ir.Plugins
	// Tokens returns those of which one must come with a request to the API. If it is nil or gives none, the API answers only on loopback.
	Tokens func() (Tokens, error)
	// Exposed says that the listener is not confined to loopback. With no token, the API then answers nobody.
	Exposed bool
	// Network, if set, returns the network of a first version whose request names none.
	Network func() (diag.Source, error)
}

type server struct {
	Options
	deployment *client.Deployment
	controller *adaptation.Controller
	// A query, a trial or an explanation holds much state, so they take turns at computing. Each sender of dead letters fences the one before.
	computing, resending turns
}

// turns lets one request at a time do something.
type turns chan struct{}

func (t turns) take(ctx context.Context) (release func(), _ error) {
	select {
	case t <- struct{}{}:
		return func() { <-t }, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("an earlier request of this kind is still running: %w", ctx.Err())
	}
}

// An endpoint returns what is to be sent as JSON. An error that is not a refusal is the client's fault.
type endpoint func(*http.Request) (any, error)

func (s *server) routes() map[string]http.Handler {
	return map[string]http.Handler{
		"GET /api/v1/status":                    endpoint(s.status),
		"GET /api/v1/versions":                  endpoint(s.versions),
		"GET /api/v1/plan":                      endpoint(s.plan),
		"GET /api/v1/rules":                     endpoint(s.rules),
		"GET /api/v1/detections":                endpoint(s.detections),
		"GET /api/v1/sites/{site}/dead-letters": endpoint(s.deadLetters),
		"GET /api/v1/detections/search":         endpoint(s.search),
		"GET /api/v1/detections/rates":          endpoint(s.rates),
		"GET /api/v1/why":                       endpoint(s.why),
		"POST /api/v1/sites/{site}/resend":      endpoint(s.resend),
		"POST /api/v1/try":                      endpoint(s.try),
		"POST /api/v1/check":                    endpoint(s.check),
		"POST /api/v1/apply":                    endpoint(s.apply),
		"POST /api/v1/query":                    endpoint(s.query),
	}
}

// Handler serves the page at / and the API under /api/.
func Handler(d *client.Deployment, controller *adaptation.Controller, options Options) http.Handler {
	s := &server{Options: options, deployment: d, controller: controller, computing: make(turns, 1), resending: make(turns, 1)}
	api := http.NewServeMux()
	for pattern, handler := range s.routes() {
		api.Handle(pattern, handler)
	}
	files, _ := fs.Sub(page, "page") // it fails only on a malformed name
	public := http.NewServeMux()
	public.Handle("GET /", withMediaTypes(http.FileServerFS(files)))
	public.HandleFunc("GET /openapi.yaml", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8") // which a browser shows, and does not download
		_, _ = w.Write(description)                                 // the client has gone
	})
	mux := http.NewServeMux()
	mux.Handle("/api/", s.guard(api))
	mux.Handle("/", public)
	return withPolicy(mux)
}

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), requestPatience)
	defer cancel()
	switch body, err := e(r.WithContext(ctx)); {
	case err == nil:
		respond(w, http.StatusOK, body)
	case ctx.Err() != nil:
		refuse(w, refusal{http.StatusServiceUnavailable, err})
	default:
		refuse(w, err)
	}
}
