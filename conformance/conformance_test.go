package conformance_test

import (
	"path/filepath"
	"strings"
	"testing"

	"insitu/internal/cases"
	"insitu/internal/engine"
	"insitu/internal/event"
	"insitu/internal/ir"
	"insitu/internal/lang"
	"insitu/internal/runner"
)

// forEachCase checks every case with the way of running that how returns for it.
func forEachCase(t *testing.T, how func(t *testing.T, index int) cases.RunFunc) {
	t.Helper()
	var dirs []string
	for _, root := range []string{".", "../examples"} {
		found, err := cases.Find(root)
		if err != nil {
			t.Fatal(err)
		}
		dirs = append(dirs, found...)
	}
	for i, dir := range dirs {
		t.Run(strings.TrimPrefix(filepath.ToSlash(dir), "../"), func(t *testing.T) {
			t.Parallel()
			if err := cases.Check(t.Context(), dir, lang.Options{}, how(t, i)); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestOneEngine(t *testing.T) {
	forEachCase(t, func(t *testing.T, _ int) cases.RunFunc {
		return cases.OneEngine(runner.Options{Warn: func(fault string) { t.Log(fault) }})
	})
}

func TestRestoredAfterEveryLine(t *testing.T) {
	forEachCase(t, func(*testing.T, int) cases.RunFunc {
		return cases.OneEngine(runner.Options{NewEngine: func(program *ir.Program, options engine.Options) runner.Engine {
			return &restarting{engine.New(program, options), program, options}
		}})
	})
}

// restarting moves its state to a new engine after every step.
type restarting struct {
	*engine.Engine
	program *ir.Program
	options engine.Options
}

func (r *restarting) Start(time int64) error     { return r.restart(r.Engine.Start(time)) }
func (r *restarting) Send(ev *event.Event) error { return r.restart(r.Engine.Send(ev)) }
func (r *restarting) Advance(mark int64) error   { return r.restart(r.Engine.Advance(mark)) }

func (r *restarting) restart(stepErr error) error {
	if stepErr != nil {
		return stepErr
	}
	snapshot := r.Snapshot()
	r.Engine = engine.New(r.program, r.options)
	return r.Restore(snapshot)
}
