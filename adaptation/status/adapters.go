package status

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"insitu/schemas/wire"
)

// Adapter is the last report of an output, a consumer or a producer.
type Adapter struct {
	Role     wire.Role  `json:"role"`
	Name     string     `json:"name"`
	State    wire.State `json:"state"`
	Cause    string     `json:"cause,omitempty"` // why it fails
	reported wire.TaskStatus
}

// adapters leaves out those that no process reports any more, since they may have left the configuration.
func (b *Board) adapters(site string, now time.Time) (adapters []Adapter) {
	for id, last := range b.tasks {
		if id.site != site || !last.IsAdapter() || !last.isFresh(now) {
			continue
		}
		role, name := last.Adapter()
		if role == wire.Standby {
			role = wire.Producer
			last.Name = wire.AdapterStatus(role, name, nil).Name
			holder := b.tasks[taskID{site, 0, last.Name}]
			if holder.isFresh(now) {
				continue
			}
		}
		adapters = append(adapters, Adapter{Role: role, Name: name, State: last.State, Cause: last.Waiting, reported: last.TaskStatus})
	}
	slices.SortFunc(adapters, func(a, b Adapter) int { return strings.Compare(a.reported.Name, b.reported.Name) })
	return adapters
}

func (r *Report) failingAdapters() (problems []string) {
	for _, site := range r.Sites {
		for _, a := range site.Adapters {
			if a.State == wire.Failing {
				problems = append(problems, fmt.Sprintf("the %s %s at site %s is failing: %s", a.Role, a.Name, site.Name, a.Cause))
			}
		}
	}
	return problems
}

func (r *Report) writeAdapters(table io.Writer) {
	if slices.ContainsFunc(r.Sites, func(site Site) bool { return len(site.Adapters) > 0 }) {
		fmt.Fprintln(table, "\nADAPTER\tSTATE\tCAUSE")
	}
	for _, site := range r.Sites {
		for _, a := range site.Adapters {
			fmt.Fprintf(table, "%s/%s\t%s\t%s\n", site.Name, a.reported.Name, a.State, a.Cause)
		}
	}
}
