package adaptation

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"insitu/adaptation/cutover"
	"insitu/adaptation/status"
	"insitu/schemas/ledger"
	"insitu/schemas/wire"
	"insitu/topics/client"
	"insitu/topics/kafka"
)

// upgradePatience outlasts the time for which the last status of a process that has ended still counts.
const upgradePatience = 15 * time.Second

var raising = ledger.Entry{Step: ledger.Raise, Format: wire.NewestFormat}

func notUpgraded(l *ledger.Ledger, cause string) error {
	return fmt.Errorf("%s, so %w", cause, wire.CheckFormat("nothing was changed: this", wire.NewestFormat, l.WriteFormat()))
}

// finishUpgrade raises the write format, or says what keeps it from rising.
func (c *Controller) finishUpgrade(ctx context.Context) error {
	if c.Report().Format >= wire.NewestFormat {
		return nil
	}
	deadline := time.Now().Add(upgradePatience)
	return c.follow(ctx, func(report *status.Report) (bool, error) {
		if report.Format >= wire.NewestFormat {
			return true, nil
		}
		stepped, err := c.Drive(ctx)
		if stepped || time.Now().Before(deadline) {
			return false, err
		}
		return false, notUpgraded(report.Ledger, cmp.Or(report.CannotRead(wire.NewestFormat, nil), "another controller is at work"))
	})
}

// checkUpgraded is for mending a loss, which cannot wait for a site that is lost.
// If it returns nil, the caller may write in the newest format, and must call raise.
func (c *Controller) checkUpgraded(ctx context.Context, known *ledger.Ledger, lost []string) error {
	if known.WriteFormat() >= wire.NewestFormat {
		return nil
	}
	c.board.SetLedger(known, nil)
	patience, cancel := context.WithTimeout(ctx, lostPatience)
	defer cancel()
	if !c.options.Local {
		c.readStatuses(patience, c.board.Sites())
	}
	cause := c.board.Report(time.Now()).CannotRead(wire.NewestFormat, lost)
	if cause != "" {
		return notUpgraded(known, cause)
	}
	return nil
}

// raise records a new write format. A sequencer that has stopped would not copy that to its site.
func (c *Controller) raise(ctx context.Context, entry ledger.Entry) error {
	l, err := c.follower().Sync(ctx)
	if err == nil && l.WriteFormat() < entry.Format {
		l, err = c.record(ctx, entry)
	}
	if err != nil || l.WriteFormat() < entry.Format {
		return err
	}
	for _, sequencer := range c.Report().Tasks(0) {
		if sequencer.State != wire.Stopped {
			continue
		}
		err := c.deployment.Tell(ctx, sequencer.Site(), raising)
		if err != nil {
			return err
		}
	}
	return nil
}

// upgradeToResume raises the write format, without which a task can neither say what it has lost nor go on.
func (c *Controller) upgradeToResume(ctx context.Context, l *ledger.Ledger, acceptLoss bool) error {
	if !acceptLoss {
		return c.finishUpgrade(ctx)
	}
	err := c.checkUpgraded(ctx, l, nil)
	if err != nil {
		return err
	}
	err = c.raise(ctx, raising)
	if err != nil {
		return err
	}
	told := l.WriteFormat() < wire.NewestFormat
	for _, site := range cutover.Survivors(l, nil) { // a sequencer may have stopped since its last status
		own, err := c.deployment.ReadCopy(ctx, site)
		if err == nil && own.WriteFormat() < wire.NewestFormat {
			told = true
			err = c.deployment.Tell(ctx, site, raising)
		}
		if err != nil {
			return err
		}
	}
	if told {
		kafka.Sleep(ctx, 2*client.StatusInterval) // until each process has reported in the new format
	}
	return ctx.Err()
}

// raiseIfDue reports whether it was.
func (c *Controller) raiseIfDue(ctx context.Context) (bool, error) {
	entry := cutover.Raise(c.Report(), wire.NewestFormat)
	if entry == nil {
		return false, nil
	}
	c.deployment.Log.Info("every site runs this release, so the write format rises", "format", entry.Format)
	return true, c.raise(ctx, *entry)
}
