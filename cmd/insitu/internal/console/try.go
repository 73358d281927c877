package console

import (
	"fmt"
	"net/http"
	"time"

	"insitu/cmd/insitu/internal/console/trial"
	"insitu/cmd/insitu/internal/replay"
	"insitu/internal/base/event"
)

const (
	defaultTrialMinutes, maxTrialMinutes = 60, 7 * 24 * 60
	// logPatience is how long a site's brokers may take to answer a trial.
	logPatience = 10 * time.Second
)

// try compares some rules with the live ones, on the events before the deployment's mark.
func (s *server) try(r *http.Request) (any, error) {
	request := struct {
		Queries []file `json:"queries"`
		Minutes int64  `json:"minutes"`
	}{Minutes: defaultTrialMinutes}
	if err := decode(r, &request); err != nil {
		return nil, err
	}
	if request.Minutes < 1 || request.Minutes > maxTrialMinutes {
		return nil, refusef(http.StatusBadRequest, "minutes is %d, but must be from 1 to %d", request.Minutes, maxTrialMinutes)
	}
	edited, err := s.compile(request.Queries)
	if err != nil {
		return nil, err
	}
	live, err := s.live()
	if err != nil {
		return nil, err
	}
	present, err := live.Bind(s.Plugins)
	if err != nil {
		return nil, refusal{http.StatusInternalServerError, err}
	}
	span, err := s.recentSpan(r, time.Duration(request.Minutes)*time.Minute)
	if err != nil {
		return nil, err
	}
	release, err := s.computing.take(r.Context())
	if err != nil {
		return nil, err
	}
	defer release()
	result, err := trial.Run(r.Context(), s.deployment, span, present.Program, edited)
	if err != nil && r.Context().Err() != nil {
		return nil, fmt.Errorf("the trial did not end within %s; try a shorter time, or insitu replay", requestPatience)
	}
	return result, err
}

func (s *server) recentSpan(r *http.Request, length time.Duration) (replay.Options, error) {
	report := s.controller.Look(r.Context())
	span := replay.Options{To: int64(report.Mark), Timeout: logPatience}
	if span.To == event.NoMark {
		return span, refusef(http.StatusConflict, "there is no history yet, since time has not started: %s", report.HeldBy)
	}
	span.From = span.To - length.Milliseconds()
	for _, site := range report.Sites {
		span.Sites = append(span.Sites, site.Name)
	}
	return span, nil
}
