package console

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"slices"
	"strconv"

	"insitu/topics/kafka"
)

const (
	defaultRecords, maxRecords = 100, 1000
	// Of a record over maxRecordBytes, only the first excerptBytes are sent.
	maxRecordBytes, excerptBytes = 64 << 10, 2 << 10
	// offsetsPerRecord allows for a transaction's marker after each.
	offsetsPerRecord = 2
)

// A filter reads so many offsets at a time, and one request has at most maxWindows of them.
const filterWindow, maxWindows = 1024, 64

type record struct {
	Offset  int64           `json:"offset"`
	Written int64           `json:"written"` // wall time
	Value   json.RawMessage `json:"value,omitempty"`
	Excerpt string          `json:"excerpt,omitempty"` // in place of a Value that is too long, or no JSON
	// Withdrawn is set in a detection that a search has found, and Resent in a dead letter.
	Withdrawn bool `json:"withdrawn,omitempty"`
	Resent    bool `json:"resent,omitempty"`
}

func recordOf(r *kafka.Record) record {
	own := record{Offset: r.Offset, Written: r.Timestamp.UnixMilli()}
	if len(r.Value) <= maxRecordBytes && json.Valid(r.Value) {
		own.Value = bytes.Clone(r.Value) // a copy lets the rest of its batch go
	} else {
		own.Excerpt = string(r.Value[:min(len(r.Value), excerptBytes)])
	}
	return own
}

// records is a page of a topic.
type records struct {
	Records []record `json:"records"` // oldest first
	Next    int64    `json:"next"`
	Skipped bool     `json:"skipped"` // some may lie between where the client was and the first of these
	// Older is set with Skipped, if the topic still has those. It is the before of their page.
	Older int64 `json:"older,omitempty"`
}

func (s *server) detections(r *http.Request) (any, error) {
	_, err := s.live()
	if err != nil {
		return nil, err
	}
	l := s.controller.Report().Ledger
	control := l.Control // after a drop, the live plan still names the lost site
	if err := s.deployment.CheckDetections(l, control, s.deployment.Here()); err != nil {
		return nil, refusal{http.StatusForbidden, err}
	}
	return latest(r, s.deployment.Cluster(control), s.deployment.Names.Detections(), nil)
}

// latest reads the newest records of a topic that a request asks for, and that any filter wants.
// The server keeps nothing between requests.
func latest(r *http.Request, cluster *kafka.Cluster, topic string, wants func(*kafka.Record) bool) (*records, error) {
	from, badFrom := parameter(r, "from", 0, 0, math.MaxInt64)
	before, badBefore := parameter(r, "before", math.MaxInt64, 0, math.MaxInt64)
	limit, badLimit := parameter(r, "limit", defaultRecords, 1, maxRecords)
	if err := errors.Join(badFrom, badBefore, badLimit); err != nil {
		return nil, err
	}
	found := &records{Records: []record{}}
	span, err := cluster.StableSpan(r.Context(), topic)
	if errors.Is(err, kafka.ErrNoTopic) {
		return found, nil
	}
	if err == nil {
		if from > span.End { // the topic was made anew
			from = 0
		}
		found.Next = span.End
		found.Skipped = span.Offset > from
		span.Offset = max(span.Offset, from)
		span.End = min(span.End, before)
		err = found.fill(r.Context(), cluster, span, int(limit), wants)
	}
	if err != nil {
		return nil, refusef(http.StatusServiceUnavailable, "cannot read %s at %s: %w", topic, cluster, err)
	}
	return found, nil
}

// fill reads a span backwards, a window at a time, until it has one record more than the limit.
func (found *records) fill(ctx context.Context, cluster *kafka.Cluster, span kafka.Span, limit int, wants func(*kafka.Record) bool) error {
	width := offsetsPerRecord * int64(limit+1)
	if wants != nil {
		width = max(width, filterWindow)
	}
	for windows := 0; span.Offset < span.End && len(found.Records) <= limit && windows < maxWindows; windows++ {
		var own []record
		window := span.Last(width)
		err := cluster.Scan(ctx, window, func(next *kafka.Record) error {
			if wants == nil || wants(next) {
				own = append(own, recordOf(next))
			}
			return nil
		})
		if err != nil {
			return err
		}
		found.Records = slices.Insert(found.Records, 0, own...)
		span.End = window.Offset
	}
	if extra := len(found.Records) - limit; extra > 0 {
		found.Records = found.Records[extra:]
		span.End = found.Records[0].Offset
	}
	if span.Offset < span.End {
		found.Skipped = true
		found.Older = span.End
	}
	return nil
}

func parameter(r *http.Request, name string, fallback, least, most int64) (int64, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return fallback, nil
	}
	value, err := strconv.ParseInt(text, 10, 64)
	if err != nil || value < least || value > most {
		return 0, refusef(http.StatusBadRequest, "%s is %q, but must be a whole number from %d to %d", name, text, least, most)
	}
	return value, nil
}
