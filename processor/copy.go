package processor

import (
	"context"
	"errors"
	"log/slog"

	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/internal/memory"
	"insitu/processor/internal/host"
	"insitu/processor/internal/task"
	"insitu/schemas/ledger"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
	"insitu/topics/client"
	"insitu/topics/kafka"
)

// CopyState returns a task's state as of its last commit: its last snapshot, with its inputs since then replayed.
// Any process may call it. It writes nothing, and the task does not notice.
func CopyState(ctx context.Context, d *client.Deployment, p *plan.Bound, wanted plan.Task, plugins *ir.Plugins) (snapshot wire.Snapshot, err error) {
	site := p.Fragments[wanted.Fragment].Site
	reader := host.New(d, site)
	defer reader.Close()
	l, err := reader.SyncLedger(ctx)
	if err != nil {
		return snapshot, err
	}
	if l.Version(p.Version) == nil {
		return snapshot, errors.New("the site has not heard of the version")
	}
	version := task.Version{
		Plan: p, Budget: memory.ForRun(),
		Bind:    func(other *plan.Plan) (*plan.Bound, error) { return other.Bind(plugins) },
		Faulted: func(engine.Fault) {},
		IsLast:  func(int64) bool { return false },
	}
	role := task.Role{
		Host: onlooker{reader}, Config: d.Config, Names: d.Names, Log: slog.New(slog.DiscardHandler), Site: site, Version: p.Version,
		TaskName: func(int) string { return p.TaskName(wanted) },
		Changed:  func(bool) {},
	}
	copied := role.NewTask(p.TaskIndex(wanted))
	err = reader.Retry(ctx, func() error { // the task may commit while its state is being read
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		snapshot, err = version.Copy(ctx, copied)
		return err
	})
	return snapshot, err
}

// An onlooker is a host through which nothing can be written. It is its own task.Writer.
type onlooker struct{ task.Host }

var errOnlooker = kafka.Finalf("a copy of a task cannot write")

func (o onlooker) Fence(context.Context, string, bool) (task.Writer, error) { return o, nil }
func (onlooker) Commit(context.Context, []*kafka.Record) error              { return errOnlooker }
func (onlooker) Trim(context.Context, kafka.Position) error                 { return errOnlooker }
func (onlooker) Ask(context.Context, string, wire.Ask)                      {}
func (onlooker) Suggest(context.Context, string, ledger.Entry)              {}
func (onlooker) Close()                                                     {}
