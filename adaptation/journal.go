package adaptation

import (
	"log/slog"
	"time"

	"insitu/adaptation/status"
	"insitu/schemas/ledger"
	"insitu/schemas/plan"
	"insitu/topics/client"
)

const (
	// stallTime is how long the detections' mark must stand still before the controller names a site that is in trouble.
	stallTime = 10 * time.Second
	// restTime is how long it must before any other cause is given. A mark at rest moves rarely, and is heard of later still.
	restTime = stallTime + plan.RestInterval + client.DigestInterval
)

// A journal logs each change of a version's state, and what holds time back.
type journal struct {
	*slog.Logger
	ledger  *ledger.Ledger
	mark    status.Mark
	movedAt time.Time
	said    string
}

func (j *journal) note(r *status.Report) {
	if r.Ledger != j.ledger {
		j.noteVersions(r.Ledger)
		j.ledger = r.Ledger
	}
	cause := causeOfStall(r, time.Since(j.movedAt))
	switch {
	case r.Mark != j.mark:
		j.mark = r.Mark
		j.movedAt = time.Now()
		if j.said != "" {
			j.said = ""
			j.Info("time moves again", "mark", j.mark)
		}
	case cause != "" && cause != j.said:
		j.said = cause
		j.Warn("time is held back", "mark", j.mark, "by", j.said)
	}
}

func causeOfStall(r *status.Report, stalled time.Duration) string {
	switch {
	case stalled >= restTime:
		return r.HeldBy
	case stalled >= stallTime:
		return r.Trouble()
	}
	return ""
}

func (j *journal) noteVersions(l *ledger.Ledger) {
	for _, v := range l.Versions {
		was := j.ledger.Version(v.Version)
		switch {
		case was != nil && was.State == v.State:
		case v.State == ledger.Aborted:
			j.Warn("a version was aborted; the live one goes on", "version", v.Version, "cause", v.Cause)
		case v.State == ledger.Live:
			j.Info("a version is live", "version", v.Version, "cutover", status.Mark(v.Cutover), "why", v.Reason)
		default:
			j.Info("a version is "+string(v.State), "version", v.Version)
		}
	}
}
