package why_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"insitu/internal/base/diag"
	"insitu/internal/base/ir"
	"insitu/internal/base/site"
	"insitu/internal/format/eventfile"
	"insitu/internal/lang"
	"insitu/internal/run"
	"insitu/internal/why"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A bench is some rules and their events.
type bench struct {
	*testing.T
	program *ir.Program
	inputs  []eventfile.Input
}

func newBench(t *testing.T, name, rules string, lines ...string) *bench {
	t.Helper()
	program, err := lang.Compile([]diag.Source{{Name: name, Text: rules}}, lang.Options{})
	check(t, err)
	return &bench{t, program, fileOf(t, t.TempDir(), site.Default, strings.Join(lines, "\n"))}
}

func fileOf(t *testing.T, dir, site, text string) []eventfile.Input {
	t.Helper()
	path := filepath.Join(dir, site+".jsonl")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return []eventfile.Input{{Site: site, Path: path}}
}

func (b *bench) history() *why.History { return why.OfFiles(b.program, b.inputs, run.Options{}) }

// run returns the detections of an engine that is not traced.
func (b *bench) run(inputs []eventfile.Input) [][]byte {
	b.Helper()
	var out bytes.Buffer
	_, err := run.Run(b.Context(), b.program, inputs, run.Options{Output: &out})
	check(b.T, err)
	return bytes.FieldsFunc(out.Bytes(), func(r rune) bool { return r == '\n' })
}

func (b *bench) explain(detection []byte) *why.Explanation {
	b.Helper()
	x, err := b.history().Explain(b.Context(), detection)
	if err != nil {
		b.Fatalf("%s: %v", detection, err)
	}
	return x
}
