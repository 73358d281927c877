package fragment

import "time"

// A task can write amendments faster than the tasks after it take them, and its live rows would then wait behind those.

const (
	amendmentsPerSecond = 25_000
	// Each live entry allows so many more, so that a correction always gains on the live work.
	amendmentsPerEntry = 4
)

// A throttle knows how many amendments a review may write now. It saves up for one second at most.
type throttle struct {
	allowed      int64
	at           time.Time
	fed, written int64
}

// allows takes how many live entries the task has had, and how many amendments it has written.
func (t *throttle) allows(now time.Time, fed, written int64) bool {
	elapsed := min(now.Sub(t.at), time.Minute)
	earned := int64(elapsed.Seconds()*amendmentsPerSecond) + amendmentsPerEntry*(fed-t.fed)
	t.allowed = min(t.allowed+earned-(written-t.written), amendmentsPerSecond)
	t.at = now
	t.fed = fed
	t.written = written
	return t.allowed >= 0
}
