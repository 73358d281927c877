package simulation

import (
	"cmp"
	"slices"
	"strings"

	"insitu/internal/testkit/seeded"
	"insitu/schemas/wire"
)

// arrivalsAt returns a site's lines in the order in which they are produced.
func (s *scenario) arrivalsAt(site string) []string {
	if s.arrivals != nil {
		return s.arrivals[site]
	}
	return s.load.Lines[site]
}

// forgetTooOld takes the events that were refused as too old out of the workload, and returns how many those are.
// None may be refused unless a version has taken over since its time.
func (s *scenario) forgetTooOld() (count int64) {
	for _, site := range s.order {
		for _, record := range site.all(s.names.Dead(site.name)) {
			letter, err := wire.DecodeLetter(record.Value)
			if s.check(err); !strings.HasPrefix(letter.Reason, "late:") {
				continue
			}
			if !strings.Contains(letter.Reason, "had taken over") && !s.lost {
				s.failf("%s was refused: %s", letter.Text, letter.Reason)
			}
			name, _, _ := strings.Cut(site.name, ".")
			lines := s.load.Lines[name]
			last := len(lines) - 1
			for lines[last] != letter.Text {
				last--
			}
			s.load.Lines[name] = slices.Delete(slices.Clone(lines), last, last+1)
			count++
		}
	}
	return count
}

// settled returns the detections that stand, by time and without their ids, if some events come late.
func (s *scenario) settled(records []string) []string {
	if s.arrivals == nil {
		return records
	}
	if slices.ContainsFunc(records, seeded.IsCorrection) {
		s.seen["seeds with corrections"] = 1
	}
	standing, err := seeded.Settled(records)
	s.check(err)
	slices.SortStableFunc(standing, func(a, b string) int { return cmp.Compare(header(a).Time, header(b).Time) })
	return standing
}
