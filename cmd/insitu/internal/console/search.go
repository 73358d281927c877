package console

import (
	"errors"
	"net/http"
	"strings"

	"insitu/topics/client/index"
)

// maxConditions is how many values one search may ask for.
const maxConditions = 16

// found is a page of a search.
type found struct {
	Records []record `json:"records"` // the last to be published first
	Next    string   `json:"next,omitempty"`
	Gone    []string `json:"gone,omitempty"` // the former control sites that cannot be read
}

func (s *server) search(r *http.Request) (any, error) {
	query, err := queryOf(r)
	if err != nil {
		return nil, err
	}
	holders, gone, err := s.holders(r)
	if err != nil {
		return nil, err
	}
	page, err := index.Search(r.Context(), holders, query)
	if err != nil {
		return nil, refusal{http.StatusServiceUnavailable, err}
	}
	answer := found{Records: []record{}, Gone: gone}
	for _, match := range page.Matches {
		own := recordOf(match.Record)
		own.Withdrawn = match.IsWithdrawn
		answer.Records = append(answer.Records, own)
	}
	if page.Next != nil {
		answer.Next = page.Next.String()
	}
	return answer, nil
}

func (s *server) rates(r *http.Request) (any, error) {
	period, err := periodOf(r)
	if err != nil {
		return nil, err
	}
	holders, _, err := s.holders(r)
	if err != nil {
		return nil, err
	}
	rates, err := index.Count(r.Context(), holders, period)
	if err != nil {
		return nil, refusal{http.StatusServiceUnavailable, err}
	}
	return rates, nil
}

func (s *server) holders(r *http.Request) (holders []*index.Holder, gone []string, err error) {
	if _, err := s.live(); err != nil {
		return nil, nil, err
	}
	holders, gone, err = s.deployment.OpenHolders(r.Context(), s.controller.Report().Ledger)
	if err != nil {
		return nil, nil, refusal{http.StatusServiceUnavailable, err}
	}
	return holders, gone, nil
}

func periodOf(r *http.Request) (index.Period, error) {
	all := index.Always
	from, badFrom := parameter(r, "from", all.From, all.From, all.To)
	to, badTo := parameter(r, "to", all.To, all.From, all.To)
	err := errors.Join(badFrom, badTo)
	if err == nil && from >= to {
		err = refusef(http.StatusBadRequest, "to must be after from")
	}
	return index.Period{From: from, To: to}, err
}

func queryOf(r *http.Request) (index.Query, error) {
	given := r.URL.Query()
	period, badPeriod := periodOf(r)
	limit, badLimit := parameter(r, "limit", defaultRecords, 1, maxRecords)
	query := index.Query{Period: period, Rule: given.Get("rule"), Limit: int(limit)}
	if err := errors.Join(badPeriod, badLimit); err != nil {
		return query, err
	}
	if len(given["where"]) > maxConditions {
		return query, refusef(http.StatusBadRequest, "a search may have at most %d conditions", maxConditions)
	}
	for _, text := range given["where"] {
		field, value, isSplit := strings.Cut(text, "=")
		if !isSplit {
			return query, refusef(http.StatusBadRequest, "where is %.60q, but must be FIELD=VALUE, or =VALUE for any field", text)
		}
		query.Where = append(query.Where, index.Condition{Field: field, Value: value})
	}
	if given.Has("before") {
		before, err := index.ParseCursor(given.Get("before"))
		if err != nil {
			return query, refusef(http.StatusBadRequest, "before: %w", err)
		}
		query.Before = before
	}
	return query, nil
}
