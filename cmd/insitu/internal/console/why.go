package console

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"insitu/cmd/insitu/internal/explain"
	"insitu/internal/base/event"
	"insitu/internal/why"
)

func (s *server) why(r *http.Request) (any, error) {
	ask, err := s.questionOf(r)
	if err != nil {
		return nil, err
	}
	release, err := s.computing.take(r.Context())
	if err != nil {
		return nil, err
	}
	defer release()
	x, err := ask(&explain.Explainer{Deployment: s.deployment, Plugins: s.Plugins, Timeout: logPatience, Progress: func(int64, int64) {}})
	switch {
	case err == nil:
		return x, nil
	case errors.Is(err, explain.ErrNotFound):
		return nil, refusal{http.StatusNotFound, err}
	case r.Context().Err() != nil:
		return nil, fmt.Errorf("the logs could not be replayed within %s; insitu why has no such limit", requestPatience)
	}
	return nil, refusal{http.StatusServiceUnavailable, err}
}

func (s *server) questionOf(r *http.Request) (func(*explain.Explainer) (*why.Explanation, error), error) {
	query := r.URL.Query()
	id, rule := query.Get("id"), query.Get("rule")
	if (id == "") == (rule == "") {
		return nil, refusef(http.StatusBadRequest, "give either id, or rule with where")
	}
	if id != "" {
		return func(e *explain.Explainer) (*why.Explanation, error) { return e.Detection(r.Context(), id) }, nil
	}
	where, badWhere := why.ParseWhere(query["where"])
	from, badFrom := optionalTime(r, "from")
	to, badTo := optionalTime(r, "to")
	ask := func(e *explain.Explainer) (*why.Explanation, error) {
		return e.Inquire(r.Context(), rule, where, from, to)
	}
	return ask, cmp.Or(badWhere, badFrom, badTo)
}

func optionalTime(r *http.Request, name string) (*int64, error) {
	if r.URL.Query().Get(name) == "" {
		return nil, nil
	}
	time, err := parameter(r, name, 0, event.MinTime, event.MaxTime)
	return &time, err
}
