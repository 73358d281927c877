package processor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"insitu/schemas/wire"
	"insitu/topics/client"
)

// noteChange has the status published soon or, if a cutover may wait for it, at once.
func (s *Site) noteChange(urgent bool) {
	if urgent {
		s.hasNews.Store(true)
		nudge(s.urgent)
	}
	nudge(s.changed)
	if s.options.Changed != nil {
		s.options.Changed()
	}
}

// Status returns what the tasks that this process has now are doing.
func (s *Site) Status() wire.Status {
	status := s.report()
	status.Tasks = slices.DeleteFunc(status.Tasks, func(t wire.TaskStatus) bool { return t.State == wire.Released })
	return status
}

func (s *Site) report() wire.Status {
	status := wire.Status{Site: s.name, Time: time.Now().UnixMilli(), Links: s.deployment.Links(s.name), Reads: wire.NewestFormat}
	if s.options.Adapters != nil {
		status.Tasks = s.options.Adapters()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, group := range s.groups {
		tasks, _ := group.Status()
		status.Tasks = append(status.Tasks, tasks...)
	}
	for _, version := range slices.Sorted(maps.Keys(s.refused)) {
		status.Tasks = append(status.Tasks, refusal(version, s.refused[version]))
	}
	return status
}

// Ready says why the process is not doing its share. Other sites, and a version that is only starting, have no bearing on it.
func (s *Site) Ready() error {
	outage := s.deployment.Cluster(s.name).Outage()
	if outage != nil {
		return outage
	}
	s.mu.Lock()
	groups := slices.Clone(s.groups)
	s.mu.Unlock()
	if len(groups) == 0 {
		return fmt.Errorf("site %s is not a member of its groups", s.name)
	}
	l := s.host.Ledger()
	for _, group := range groups {
		if group.Version > 0 && !l.Version(group.Version).Committed() {
			continue
		}
		tasks, joined := group.Status()
		for _, t := range tasks {
			if t.State != wire.Running && t.State != wire.Released {
				return fmt.Errorf("%s/%s is %s: %s", s.name, t.Name, t.State, t.Waiting)
			}
		}
		if !joined {
			return fmt.Errorf("site %s is not a member of its groups", s.name)
		}
	}
	return nil
}

// statusSpacing is the least time between two statuses that are not urgent, and how long the last may take.
const statusSpacing = 500 * time.Millisecond

// publish writes a status soon after a change, and at least every client.StatusInterval. Some also go out as digests.
func (s *Site) publish(ctx context.Context) {
	_, _ = s.host.SyncLedger(ctx) // for the write format; runVersions returns any error
	digests := digester{interval: s.digestInterval()}
	for ctx.Err() == nil {
		digests.owed = s.hasNews.Swap(false) || digests.owed
		status := s.Status()
		s.write(ctx, s.deployment.WriteStatus, status, client.StatusInterval)
		if digests.isDue(&status) {
			s.takeStatistics(&status)
			written := s.write(ctx, s.deployment.WriteDigest, status, client.StatusInterval)
			digests.note(&status, written)
		}
		select {
		case <-s.urgent:
			continue
		case <-time.After(statusSpacing):
		case <-ctx.Done():
		}
		select {
		case <-s.changed:
		case <-time.After(client.StatusInterval - statusSpacing):
		case <-ctx.Done():
		}
	}
}

// farewell reports the tasks as released, so that nobody takes the last status for a live one.
func (s *Site) farewell() {
	s.write(context.Background(), s.deployment.WriteStatus, s.report(), statusSpacing)
	s.write(context.Background(), s.deployment.WriteDigest, s.report(), statusSpacing)
}

type statusWriter func(ctx context.Context, status *wire.Status, format int) error

func (s *Site) write(ctx context.Context, to statusWriter, status wire.Status, timeout time.Duration) (written bool) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := to(ctx, &status, s.host.Ledger().WriteFormat())
	if err != nil {
		s.deployment.Log.Debug("cannot write the status", "cause", err)
	}
	return err == nil
}
