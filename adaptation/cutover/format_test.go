package cutover_test

import (
	"errors"
	"testing"
	"testing/fstest"
	"time"

	"github.com/linkedin/goavro/v2"

	"insitu/adaptation/cutover"
	"insitu/adaptation/status"
	"insitu/schemas/ledger"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

const (
	madeUpFormat = 99
	madeUpFile   = "note.99.avsc"
	madeUpSchema = `{"type": "record", "name": "Note", "fields": [{"name": "text", "type": "string"}]}`
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAMadeUpFormatIsWrittenOnlyOnceEveryProcessReadsIt(t *testing.T) {
	catalog := must(wire.NewCatalog(fstest.MapFS{madeUpFile: {Data: []byte(madeUpSchema)}}))
	note := must(must(goavro.NewCodec(madeUpSchema)).SingleFromNative(nil, map[string]any{"text": "hello"}))

	first := ledger.Proposal(&plan.Plan{Version: 1, Control: "east", Sites: []plan.Site{{Name: "east"}, {Name: "west"}}})
	today := must((&ledger.Ledger{}).Add(&first))
	if today.WriteFormat() != wire.NewestFormat {
		t.Fatalf("a new deployment has format %d", today.WriteFormat())
	}
	l, board := today, status.NewBoard("test", nil)
	board.SetLedger(l, nil)
	var raise *ledger.Entry
	for _, step := range []struct {
		second int64
		site   string
		reads  int
		holds  string
	}{
		{1, "east", madeUpFormat, "no process of site west reports"},
		{2, "west", wire.NewestFormat, "site west has a process of an earlier release"},
		{3, "west", madeUpFormat, "site west has a process of an earlier release"},
		{11, "east", madeUpFormat, "site west has a process of an earlier release"},
		{14, "east", madeUpFormat, "no process of site west reports"},
		{15, "west", madeUpFormat, ""},
	} {
		if err := wire.CheckFormat("a note", catalog.Needs(note), l.WriteFormat()); !errors.Is(err, wire.ErrUpgrade) {
			t.Fatalf("before second %d, a note gives %v", step.second, err)
		}
		board.Add(&wire.Status{Site: step.site, Time: 1000 * step.second, Reads: step.reads})
		report := board.Report(time.Unix(step.second, 0))
		if got := report.CannotRead(madeUpFormat, nil); got != step.holds {
			t.Errorf("at second %d: %q, want %q", step.second, got, step.holds)
		}
		if raise = cutover.Raise(report, madeUpFormat); raise != nil {
			l = must(l.Add(raise))
		}
	}
	if err := wire.CheckFormat("a note", catalog.Needs(note), l.WriteFormat()); err != nil {
		t.Fatal(err)
	}
	if lower := must(l.Add(&ledger.Entry{Step: ledger.Raise, Format: wire.NewestFormat})); lower.WriteFormat() != madeUpFormat {
		t.Errorf("the format has fallen to %d", lower.WriteFormat())
	}
	// A process of today's release that was down meanwhile must not go on.
	if _, err := today.Read(ledger.Format.Append(nil, raise)); !errors.Is(err, wire.ErrFormat) {
		t.Errorf("a release that cannot read the format gets %v", err)
	}
}
