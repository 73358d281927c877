package wire

import (
	"errors"
	"strings"
	"testing"

	"insitu/internal/format/eventjson"
)

func TestAReasonAdvisesNoFlag(t *testing.T) {
	for _, record := range []string{`{"@time":1,"n":1}`, `{"@type":"A"}`, `{"@type":"A","@time":"noon"}`, `{"@type":"A","@time":1.5}`, `{"@type":"A","@time":1e30}`} {
		_, err := eventjson.ReadHeader([]byte(record))
		if err == nil {
			t.Fatalf("%s is taken", record)
		}
		if reason := Reason(err); strings.Contains(reason, "--") || len(reason) < 20 || !strings.HasPrefix(err.Error(), reason) {
			t.Errorf("%s: %q has become %q", record, err, reason)
		}
	}
	const quoting = `"a; give --type" is not a number`
	if reason := Reason(errors.New(quoting)); reason != quoting {
		t.Errorf("what is quoted has become %q", reason)
	}
}

func TestCountsOfUndeclaredTypesWaitForTheirFormat(t *testing.T) {
	var counts Counts
	counts.Skip(strings.Repeat("é", 100))
	if name := strings.Repeat("é", 32) + "…"; counts.Undeclared[name] != 1 {
		t.Errorf("got %v", counts.Undeclared)
	}
	for format := FirstFormat; format <= NewestFormat; format++ {
		progress := Progress{Drained: 1, Counts: counts.Within(format)}
		if needs := Needs(ProgressFormat.Append(nil, &progress)); needs != format || progress.Counts.Skipped != 1 {
			t.Errorf("in format %d, %+v needs format %d", format, progress.Counts, needs)
		}
	}
}
