package simulation

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"insitu/adaptation/status"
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
// None may be refused but for a cause that the manual names.
func (s *scenario) forgetTooOld() (count int64) {
	for _, site := range s.order {
		for _, record := range site.all(s.names.Dead(site.name)) {
			letter, err := wire.DecodeLetter(record.Value)
			if s.check(err); !strings.HasPrefix(letter.Reason, "late:") {
				continue
			}
			if !s.excuses(letter.Reason) {
				s.failf("%s was refused: %s", letter.Text, letter.Reason)
			}
			if strings.Contains(letter.Text, copyMark) {
				s.tooOldCopies++
				continue
			}
			letter.Text = withoutID(letter.Text)
			name, _, _ := strings.Cut(site.name, ".")
			lines := s.load.Lines[name]
			last := len(lines) - 1
			for lines[last] != letter.Text && string(s.asProduced(lines[last])) != letter.Text {
				last--
			}
			s.load.Lines[name] = slices.Delete(slices.Clone(lines), last, last+1)
			count++
		}
	}
	return count
}

func (s *scenario) excuses(reason string) bool {
	for cause, applies := range map[string]bool{
		"correct_within": s.config.CorrectWithin < time.Hour, "dropped": s.lost || s.splits, "control site moved": s.moves || s.lost,
		"resumed": s.crowded || s.damaged, "no longer kept": s.config.CorrectWithin < time.Hour || s.lost || s.splits || s.moves || s.crowded || s.damaged,
	} {
		if applies && strings.Contains(reason, cause) {
			return true
		}
	}
	return false
}

// isCorrected reports whether every version has made all corrections.
func (s *scenario) isCorrected(report *status.Report) bool {
	if s.arrivals == nil {
		return true
	}
	for _, sequencer := range report.Tasks(0) {
		for _, recall := range sequencer.Recalls {
			if _, closed := s.plans.Serves(recall); closed != nil {
				return false
			}
		}
	}
	for _, v := range s.plans.Running() {
		for _, task := range report.Tasks(v.Version) {
			if slices.Min(slices.Concat([]int64{int64(task.Mark)}, task.Corrected)) < s.load.End {
				return false
			}
		}
	}
	return true
}

// settled returns the detections that stand, by time and without their ids, if some events come late.
func (s *scenario) settled(records []string) []string {
	if !s.mayBeLate() {
		return records
	}
	if slices.ContainsFunc(records, seeded.IsCorrection) {
		s.seen["seeds with corrections"] = 1
	}
	if s.hasLostEvents() || s.repeats {
		records = withoutIdleWithdrawals(records)
	}
	standing, err := seeded.Settled(records)
	s.check(err)
	slices.SortStableFunc(standing, func(a, b string) int { return cmp.Compare(header(a).Time, header(b).Time) })
	return standing
}

var withdrawnID = regexp.MustCompile(`"of":("\w+")`)

// withoutIdleWithdrawals leaves out those of detections that were never given, which a lost correction or topic can cause.
func withoutIdleWithdrawals(records []string) []string {
	all := strings.Join(records, "")
	return slices.DeleteFunc(slices.Clone(records), func(record string) bool {
		of := withdrawnID.FindStringSubmatch(record)
		return of != nil && !strings.Contains(all, `"@id":`+of[1])
	})
}

func (w *world) describeArrears() (text string) {
	report := w.report()
	for _, v := range w.plans.Running() {
		for _, task := range report.Tasks(v.Version) {
			if task.Corrected != nil {
				text += fmt.Sprintf("%s/v%d/%s at %d is corrected by %d, and has heard %d\n", task.Site(), v.Version, task.Name, task.Mark, task.Corrected, task.Heard)
			}
		}
	}
	return text
}

// mayBeLate reports whether events are delayed, or the copy of one that its input has lost can take its place.
func (s *scenario) mayBeLate() bool { return s.arrivals != nil || s.harmed == feedTopic }
