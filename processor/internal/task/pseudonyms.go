package task

import (
	"errors"
	"fmt"
	"time"

	"insitu/internal/format/pseudonym"
	"insitu/schemas/plan"
	"insitu/topics/kafka"
)

// A site notes each pseudonym's value again after so long, or after so many others.
// So a note outlives the last event with that value by nearly the whole retention.
const notesLife, mostNoted = time.Hour, 1 << 16

// Pseudonyms are those that a site gives, by its own configuration.
type Pseudonyms struct {
	pseudonym.Replacer
	// AreNew lets them differ from those of the live version, until one that has them is applied.
	AreNew bool
}

// Check refuses a plan that has other pseudonyms, since those would not match the site's.
func (p *Pseudonyms) Check(planned *plan.Plan) error {
	change := p.Policy().PseudonymChange(planned.Residency)
	if change == "" {
		return nil
	}
	return fmt.Errorf("this site has %s, unlike version %d, so its values would not match those of the other sites", change, planned.Version)
}

// notes are what a sequencing keeps so that people at the site can look pseudonyms up.
type notes struct {
	noted      map[string]bool
	notedSince time.Time
	unwritten  []*kafka.Record
}

// checkIntake says why the site must not log events yet. A pseudonym under a wrong key could never be put right.
func (s *sequencing) checkIntake() error {
	live := s.scribe.ledger.Live()
	switch {
	case s.Pseudonyms.AreNew || live == nil && s.Pseudonyms.Replacer == nil:
		return nil
	case live == nil:
		return errors.New("the first version, with which it compares its key for pseudonyms")
	}
	if err := s.Pseudonyms.Check(live.Plan); err != nil {
		return fmt.Errorf("the right pseudonyms: %w", err)
	}
	return nil
}

func (s *sequencing) notePseudonym(pseudonym, value string) {
	if s.noted[pseudonym] {
		return
	}
	if s.noted == nil || len(s.noted) >= mostNoted {
		s.forgetNotes()
	}
	s.noted[pseudonym] = true
	s.unwritten = append(s.unwritten, &kafka.Record{Topic: s.Names.Pseudonyms(s.Site), Key: []byte(pseudonym), Value: []byte(value)})
}

func (s *sequencing) forgetNotes() {
	s.noted = map[string]bool{}
	s.notedSince = s.Now()
}

// takeNotes returns the records for the next transaction.
func (s *sequencing) takeNotes() []*kafka.Record {
	if s.noted != nil && s.Now().Sub(s.notedSince) >= notesLife {
		s.forgetNotes()
	}
	records := s.unwritten
	s.unwritten = nil
	return records
}
