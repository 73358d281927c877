package console

import (
	"cmp"
	"errors"
	"net/http"
	"time"

	"insitu/adaptation/status"
	"insitu/cmd/insitu/internal/query"
	"insitu/internal/config"
	"insitu/schemas/plan"
)

// defaultRows is how many rows answer a query that sets no limit.
const defaultRows = 1000

func (s *server) status(r *http.Request) (any, error) {
	report := s.controller.Look(r.Context())
	now := time.Now()
	var began int64
	if first := report.Ledger.Version(1); first != nil {
		began = first.Proposed
	}
	return struct {
		*status.Report
		Now       int64        `json:"now"`
		Clock     config.Clock `json:"clock"`
		Problems  []string     `json:"problems"`
		Began     int64        `json:"began"` // which tells this deployment from an earlier one of the same name
		MayChange bool         `json:"may_change"`
	}{report, now.UnixMilli(), s.deployment.Config.Clock, report.Problems(now, s.deployment.Config.AllowedLag()), began, callerOf(r).mayChange}, nil
}

func (s *server) versions(r *http.Request) (any, error) {
	return s.controller.Look(r.Context()).History(), nil
}

func (s *server) live() (*plan.Plan, error) {
	report := s.controller.Report()
	if live := report.Ledger.Live(); live != nil {
		return live.Plan, nil
	}
	return nil, refusal{http.StatusNotFound, errors.New(report.HeldBy)}
}

func (s *server) plan(*http.Request) (any, error) {
	live, err := s.live()
	if err != nil {
		return nil, err
	}
	return s.describe(live), nil
}

func (s *server) query(r *http.Request) (any, error) {
	var request struct {
		Query string `json:"query"`
		Limit int    `json:"limit"`
	}
	if err := decode(r, &request); err != nil {
		return nil, err
	}
	if request.Limit < 0 || request.Limit > query.MaxRows {
		return nil, refusef(http.StatusBadRequest, "limit is %d, but must be from 1 to %d", request.Limit, query.MaxRows)
	}
	live, err := s.live()
	if err != nil {
		return nil, err
	}
	release, err := s.computing.take(r.Context())
	if err != nil {
		return nil, err
	}
	defer release()
	answer, err := query.Run(r.Context(), s.deployment, live, s.Plugins, request.Query, cmp.Or(request.Limit, defaultRows))
	if errors.Is(err, query.ErrNoState) {
		return nil, refusal{http.StatusServiceUnavailable, err}
	}
	return answer, err
}
