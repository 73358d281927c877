package run_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"insitu/internal/format/eventfile"
	"insitu/internal/lang"
	"insitu/internal/run"
	"insitu/internal/testkit/seeded"
)

// The same lines in a file are sorted, and so say what must stand.
func TestAPipeOutOfOrderSettlesAsAFileWould(t *testing.T) {
	corrected, refused := 0, 0
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 0))
		load := seeded.NewChanging(random, 50+random.IntN(400), int(seed%3/2*2))
		site := load.Sites[0]
		lines := load.Delay(random)[site]
		program, err := lang.Compile(load.Queries, lang.Options{})
		if err != nil {
			t.Fatal(err)
		}
		var out bytes.Buffer
		options := run.Options{Output: &out, Corrects: true, HistoryBytes: []int{0, 30_000}[seed%2]}
		for _, change := range load.Changes {
			next, err := lang.Compile(change.Queries, lang.Options{})
			if err != nil {
				t.Fatal(err)
			}
			options.Changes = append(options.Changes, run.Change{At: change.At, Program: next, Warm: change.Warm})
		}
		options.Input.Stdin = strings.NewReader(strings.Join(lines, "\n"))
		options.Input.Reject = func(_ string, line int, reason error) {
			if strings.Contains(reason.Error(), "kept for corrections") {
				refused++
				load.Lines[site] = seeded.Without(load.Lines[site], lines[line-1:line])
			}
		}
		if _, err := run.Run(t.Context(), program, []eventfile.Input{{Site: site, Path: eventfile.Stdin}}, options); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		load.Sites = load.Sites[:1]
		expected, err := load.Expected(t.Context(), t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		records := strings.FieldsFunc(out.String(), func(r rune) bool { return r == '\n' })
		got, err := seeded.Settled(records)
		want, _ := seeded.Settled(expected.Detections)
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("seed %d: %v; missed %q, wrong %q", seed, err, seeded.Without(want, got), seeded.Without(got, want))
		}
		if slices.ContainsFunc(records, seeded.IsCorrection) {
			corrected++
		}
	}
	if corrected < 30 || refused == 0 {
		t.Errorf("%d runs had corrections, and %d events were too old", corrected, refused)
	}
}
