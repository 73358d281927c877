// Package query answers fire-and-forget queries on a deployment's tables and named windows.
// It runs them on a copy of a task's state, so no site's process spends anything on them.
package query

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/internal/format/eventjson"
	"insitu/internal/lang"
	"insitu/schemas/plan"
	"insitu/topics/client"
)

// An answer is cut at MaxRows rows, or once it has maxBytes.
const (
	MaxRows  = 100_000
	maxBytes = 64 << 20
)

// ErrNoState is wrapped by the error of a good query whose state cannot be had now.
var ErrNoState = errors.New("the state cannot be read")

// Answer is the result of a query.
type Answer struct {
	Version int               `json:"version"`
	Task    string            `json:"task"` // as SITE/NAME
	Mark    int64             `json:"mark"` // the rows are those after all events before it
	Columns []string          `json:"columns"`
	Rows    []json.RawMessage `json:"rows"`
	Total   int               `json:"total"` // more than there are Rows if it was cut
	// Behind, if set, says why the rows are older than the task's last commit.
	Behind string `json:"behind,omitempty"`
}

// Run answers a select on the live version p with at most limit rows.
func Run(ctx context.Context, d *client.Deployment, p *plan.Plan, plugins *ir.Plugins, text string, limit int) (*Answer, error) {
	bound, err := p.Bind(plugins)
	if err != nil {
		return nil, err
	}
	statement, err := lang.CompileQuery(bound.Program, text)
	if err != nil {
		return nil, err
	}
	if statement.Branches != nil {
		return nil, errors.New("only a select can run on a deployment: its state changes through events, so that a replay gives the same")
	}
	task, unit, err := keeper(bound, statement)
	if err != nil {
		return nil, err
	}
	answer := &Answer{Version: p.Version, Task: taskPath(p, task), Columns: []string{}, Rows: []json.RawMessage{}}
	c := &copier{Deployment: d, plan: bound, plugins: plugins, deadline: time.Now().Add(catchUpPatience)}
	copied, mark, err := c.copyState(ctx, task, unit)
	if errors.Is(err, client.ErrResidency) {
		return nil, err
	}
	if err != nil {
		return nil, fmt.Errorf("%w from %s: %w", ErrNoState, answer.Task, err)
	}
	rows, err := copied.Query(statement)
	if err != nil {
		return nil, fmt.Errorf("the query failed: %w", err)
	}
	if c.behind != nil {
		answer.Behind = c.behind.Error()
	}
	answer.Mark = mark
	answer.Total = len(rows)
	for _, field := range statement.Schema.Fields {
		answer.Columns = append(answer.Columns, field.Name)
	}
	return answer, answer.add(rows[:min(len(rows), limit, MaxRows)])
}

func (a *Answer) add(rows []*event.Event) error {
	size := 0
	for _, row := range rows {
		line, err := eventjson.AppendUnstamped(nil, &ir.Detection{Row: row})
		if err != nil {
			return fmt.Errorf("row %d: %w", len(a.Rows)+1, err)
		}
		size += len(line)
		if size > maxBytes {
			break
		}
		// A row is a detection without a type.
		members := bytes.TrimPrefix(bytes.TrimPrefix(line, []byte(`{"`+eventjson.TypeKey+`":""`)), []byte(","))
		a.Rows = append(a.Rows, append([]byte("{"), members...))
	}
	return nil
}

func taskPath(p *plan.Plan, task plan.Task) string {
	return p.Fragments[task.Fragment].Site + "/" + p.TaskName(task)
}

// keeper returns the one task that keeps all that a query reads, and a unit of that.
func keeper(p *plan.Bound, query *ir.Statement) (task plan.Task, unit *ir.Unit, _ error) {
	stores, variables := reads(query)
	kept := map[string][]string{} // the names, by task
	for i, fragment := range p.Fragments {
		if !p.Copy(i).Gives("") { // all copies keep the same, so the coordinator's speaks for them
			continue
		}
		for _, u := range p.Units(fragment.Units) {
			if p.IsHomed(u) && fragment.Site != p.Statements[u.Statements[0].Rank].Coordinator {
				continue
			}
			own := plan.Task{Fragment: i, Shard: engine.HomeShard(u, fragment.Shards)}
			path := taskPath(p.Plan, own)
			if p.IsHomed(u) {
				path = "the homes of " + u.Statements[0].Name
			}
			note := func(name string) {
				task = own
				unit = u
				kept[path] = append(kept[path], name)
			}
			for _, store := range u.Stores {
				if stores[store] {
					note(store.Name)
					delete(stores, store)
				}
			}
			for _, variable := range u.Variables {
				if variables[variable] {
					note(variable.Name)
				}
			}
		}
	}
	for _, store := range p.Program.Stores {
		if stores[store] {
			return task, nil, fmt.Errorf("no statement uses %s, so no site keeps it", store.Name)
		}
	}
	if len(kept) == 0 {
		return task, nil, errors.New("the query reads no table or named window")
	}
	if len(kept) == 1 {
		return task, unit, nil
	}
	var places []string
	for _, path := range slices.Sorted(maps.Keys(kept)) {
		places = append(places, strings.Join(kept[path], ", ")+" in "+path)
	}
	return task, nil, fmt.Errorf("the query reads the state of several tasks, whose snapshots are of different times: %s; query each on its own", strings.Join(places, "; "))
}

func reads(query *ir.Statement) (map[*ir.Store]bool, map[*ir.Variable]bool) {
	stores := map[*ir.Store]bool{}
	variables := map[*ir.Variable]bool{}
	query.Walk(ir.Visitor{
		Store: func(store *ir.Store) { stores[store] = true },
		Expr: func(e *ir.Expr) {
			e.Has(func(part *ir.Expr) bool {
				if part.Op == ir.OpVariable {
					variables[part.Variable] = true
				}
				return false
			})
		},
	})
	return stores, variables
}
