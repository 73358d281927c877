package status

import (
	"time"

	"insitu/schemas/wire"
)

// silence is how old a task's last report may be before its process is taken for gone.
const silence = 10 * time.Second

// A hearing is the last time that a report told of something, and how long that counts.
type hearing struct{ at, expires time.Time }

func (h *hearing) isFresh(now time.Time) bool { return !now.After(h.expires) }

// renew never shortens the time, since what was heard before may have promised a longer pause.
func (h *hearing) renew(at time.Time, pause time.Duration) {
	if at.After(h.at) {
		h.at = at
	}
	expires := at.Add(silence + pause)
	if expires.After(h.expires) {
		h.expires = expires
	}
}

// allow gives it a pause, unless it has expired.
func (h *hearing) allow(pause time.Duration, now time.Time) {
	if h.isFresh(now) {
		h.renew(h.at, pause)
	}
}

// AllowPause says how much longer than usual the processes' next reports may take, since only their digests are heard.
func (b *Board) AllowPause(pause time.Duration, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pause = pause
	for id, last := range b.tasks {
		last.allow(pause, now)
		b.tasks[id] = last
	}
	for id, last := range b.readers {
		last.allow(pause, now)
		b.readers[id] = last
	}
}

// HeardSince reports whether all that it says of the tasks that run was reported at a time or later.
func (r *Report) HeardSince(since time.Time) bool {
	for _, site := range r.Sites {
		for _, task := range site.Tasks {
			if task.State == wire.Running && site.Problem == "" && task.at.Before(since) {
				return false
			}
		}
	}
	return true
}
