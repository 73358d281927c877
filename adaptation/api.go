package adaptation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net"
	"net/http"
	"path"
	"time"

	"insitu/internal/lang/diag"
	"insitu/internal/plan"
	"insitu/internal/wire"
)

// requestPatience bounds a request's wait for the brokers.
const requestPatience = 30 * time.Second

type file struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// source keeps only what chooses the language, and names the file in errors. Nothing is read from a disk.
func (f file) source() diag.Source { return diag.Source{Name: path.Base(f.Name), Text: f.Text} }

type applyRequest struct {
	Queries []file `json:"queries"`
	Network *file  `json:"network"`
	Shards  int    `json:"shards"`
	Warm    bool   `json:"warm"`
	Prune   bool   `json:"prune"`
	DryRun  bool   `json:"dry_run"`
}

type applyResponse struct {
	Changed bool `json:"changed"`
	plan.Summary
}

// Handler serves /api/v1/apply and /api/v1/versions, to clients on this machine.
func (c *Controller) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/v1/versions", func(w http.ResponseWriter, _ *http.Request) { respond(w, http.StatusOK, c.Report().History()) })
	mux.HandleFunc("POST /api/v1/apply", c.serveApply)
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The host is checked too, since a web page can have its own name resolve to this machine.
		if !loopback(r.RemoteAddr) || !loopback(r.Host) {
			refuse(w, http.StatusForbidden, errors.New("the API answers only on loopback"))
			return
		}
		mux.ServeHTTP(w, r)
	}))
}

func loopback(address string) bool {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		host = address
	}
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

func (c *Controller) serveApply(w http.ResponseWriter, r *http.Request) {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		refuse(w, http.StatusUnsupportedMediaType, errors.New("send application/json"))
		return
	}
	var request applyRequest
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, wire.MaxRecordBytes))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&request); err != nil {
		refuse(w, http.StatusBadRequest, fmt.Errorf("cannot read the request: %w", err))
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), requestPatience)
	defer cancel()
	apply := c.Apply
	if request.DryRun {
		apply = c.Draft
	}
	switch outcome, err := apply(ctx, c.requested(&request)); {
	case errors.Is(err, ErrUnknown) || ctx.Err() != nil:
		refuse(w, http.StatusServiceUnavailable, errors.Join(err, ctx.Err()))
	case errors.Is(err, ErrPrune):
		refuse(w, http.StatusConflict, err)
	case err != nil:
		refuse(w, http.StatusUnprocessableEntity, err)
	default:
		respond(w, http.StatusOK, applyResponse{outcome.Fresh, outcome.Summary()})
	}
}

// requested takes what a request leaves out from the live version.
func (c *Controller) requested(request *applyRequest) Rules {
	var rules Rules
	if live := c.Report().Ledger.Live(); live != nil {
		rules = rulesOf(live.Plan)
	}
	if rules.Warm, rules.Prune, rules.Origin = request.Warm, request.Prune, "REST"; request.Queries != nil {
		rules.Queries = nil
	}
	for _, query := range request.Queries {
		rules.Queries = append(rules.Queries, query.source())
	}
	if request.Network != nil {
		rules.Network = request.Network.source()
	}
	if request.Shards != 0 {
		rules.Shards = request.Shards
	}
	return rules
}

func refuse(w http.ResponseWriter, code int, err error) {
	respond(w, code, map[string]string{"error": err.Error()})
}

func respond(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}
