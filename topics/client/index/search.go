package index

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// Period is the event times from From on, and before To.
type Period struct{ From, To int64 }

// Always is the period that leaves nothing out.
var Always = Period{math.MinInt64, math.MaxInt64}

func (p Period) has(time int64) bool        { return p.From <= time && time < p.To }
func (p Period) meets(s *wire.Stretch) bool { return p.From <= s.Latest && s.Earliest < p.To }

// Query says which detections are wanted.
type Query struct {
	Period
	Rule  string // empty for any
	Where []Condition
	// Withdrawals has those found too, as records of their own.
	Withdrawals bool
	// Before, if set, is the Next of an earlier page.
	Before *Cursor
	Limit  int
}

// Cursor is a place among all detections.
type Cursor struct {
	Holder int // by its place among the holders, the oldest first
	Offset int64
}

func (c Cursor) String() string { return fmt.Sprintf("%d.%d", c.Holder, c.Offset) }

// ParseCursor reads what String wrote.
func ParseCursor(text string) (*Cursor, error) {
	var c Cursor
	_, err := fmt.Sscanf(text, "%d.%d", &c.Holder, &c.Offset)
	if err != nil || c.String() != text || c.Holder < 0 || c.Offset < 0 {
		return nil, fmt.Errorf("%.40q is not the next of an earlier answer", text)
	}
	return &c, nil
}

// Match is a record that a search has found.
type Match struct {
	*kafka.Record
	IsWithdrawn bool

	id int64 // as a summary has it
}

// Page has matches, the last to be published first. If Next is set there may be more, even if it is not full.
type Page struct {
	Matches []Match
	Next    *Cursor
}

// maxPageBytes ends a page early.
const maxPageBytes = 16 << 20

// A search is one call of Search.
type search struct {
	Query
	Page
	reads int
	// withdrawn has the ids that the stretches so far withdraw. A withdrawal follows its detection, so it is met first.
	withdrawn map[int64]bool
}

// Search returns a page of what some open holders have. They are in order, the oldest first.
func Search(ctx context.Context, holders []*Holder, q Query) (*Page, error) {
	s := &search{Query: q, withdrawn: map[int64]bool{}}
	for i, h := range slices.Backward(holders) {
		if err := s.visit(ctx, h, i); err != nil {
			return nil, fmt.Errorf("cannot search %s at %s: %w", h.Detections, h.Cluster, err)
		}
	}
	for i := range s.Matches {
		s.Matches[i].IsWithdrawn = s.withdrawn[s.Matches[i].id]
	}
	return &s.Page, nil
}

func (s *search) visit(ctx context.Context, h *Holder, place int) error {
	var lacking map[int64]bool
	for number := range h.newestFirst() {
		if s.Next != nil {
			return nil
		}
		summary, err := h.summary(ctx, number)
		if err == nil && summary != nil && lacking == nil {
			lacking, err = h.lacking(ctx, s.hashes())
		}
		if err != nil {
			return err
		}
		span := h.retained(number)
		isWanted := s.isAhead(Cursor{place, span.Offset}) && !lacking[number] && s.mayMatch(summary)
		switch {
		case summary != nil && !isWanted:
			s.noteWithdrawn(summary.Withdrawn...)
		case isWanted && s.reads == maxReads:
			s.Next = &Cursor{place, span.End}
		default:
			if isWanted {
				s.reads++
			}
			if err := s.read(ctx, h, place, number); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *search) noteWithdrawn(ids ...int64) {
	for _, id := range ids {
		s.withdrawn[id] = true
	}
}

// read adds a stretch's last matches to the page, and ends that if it has no room for the others.
func (s *search) read(ctx context.Context, h *Holder, place int, number int64) error {
	var found []Match
	size := 0
	for _, m := range s.Matches {
		size += len(m.Value)
	}
	err := h.read(ctx, number, func(e *entry) {
		if e.withdraws != "" {
			s.noteWithdrawn(int64(hashOf(e.withdraws)))
		}
		at := Cursor{place, e.Offset}
		if !s.isAhead(at) || !s.matches(e) {
			return
		}
		found = append(found, Match{Record: detached(e.Record), id: int64(hashOf(e.id))})
		size += len(e.Value)
		for len(s.Matches)+len(found) > s.Limit || size > maxPageBytes && len(found) > 1 {
			s.Next = &Cursor{place, found[0].Offset + 1}
			size -= len(found[0].Value)
			found = found[1:]
		}
	})
	slices.Reverse(found)
	s.Matches = append(s.Matches, found...)
	isFull := len(s.Matches) == s.Limit || size > maxPageBytes
	hasOlder := place > 0 || h.retained(number).Offset > h.span.Offset
	if s.Next == nil && isFull && hasOlder {
		s.Next = &Cursor{place, h.retained(number).Offset}
	}
	return err
}

// detached returns a copy that lets the rest of a record's batch go.
func detached(record *kafka.Record) *kafka.Record {
	own := &kafka.Record{Topic: record.Topic, Offset: record.Offset, Timestamp: record.Timestamp, Value: bytes.Clone(record.Value)}
	for _, header := range record.Headers {
		own.Headers = append(own.Headers, kafka.Header{Key: strings.Clone(header.Key), Value: bytes.Clone(header.Value)})
	}
	return own
}

// isAhead reports whether a place was not on an earlier page.
func (q *Query) isAhead(at Cursor) bool {
	return q.Before == nil || at.Holder < q.Before.Holder || at.Holder == q.Before.Holder && at.Offset < q.Before.Offset
}

func (q *Query) hashes() (hashes []uint64) {
	for _, c := range q.Where {
		if isFiltered(c.Field) {
			hashes = append(hashes, hashOf(c.Value))
		}
	}
	return hashes
}

// mayMatch takes nil for a stretch of which nothing is known.
func (q *Query) mayMatch(s *wire.Stretch) bool {
	isWanted := func(rule wire.RuleCounts) bool { return q.Rule == "" || rule.Name == q.Rule }
	return s == nil || q.meets(s) && slices.ContainsFunc(s.Rules, isWanted)
}

func (q *Query) matches(e *entry) bool {
	if !q.has(e.time) || q.Rule != "" && e.rule != q.Rule || e.withdraws != "" && !q.Withdrawals {
		return false
	}
	return !slices.ContainsFunc(q.Where, func(c Condition) bool { return !c.holds(e) })
}
