package adaptation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"insitu/adaptation/cutover"
	"insitu/adaptation/status"
	"insitu/schemas/ledger"
	"insitu/topics/kafka"
)

// lostPatience is how long the brokers of a site that is being dropped are given to answer.
const lostPatience = 10 * time.Second

// settleControl returns the site that has the plans from now on, once all the others read them there and it has them whole.
// That holds for as long as the term lasts.
func (c *Controller) settleControl(ctx context.Context, known *ledger.Ledger, lost []string) (heir string, term int, err error) {
	var ledgers []*ledger.Ledger
	if slices.Contains(lost, known.Control) {
		last := c.seal(ctx, known.Control)
		if last != nil {
			ledgers = append(ledgers, last)
		}
	} else if len(known.Controls) == 1 { // no site can be reading any other
		return known.Control, known.Term, nil
	}
	heir, copies, err := c.appeal(ctx, cutover.Survivors(known, lost), lost)
	if err != nil {
		return "", 0, err
	}
	longest := cutover.Longest(append(ledgers, copies...))
	there, err := c.deployment.ReadPlans(ctx, heir)
	if err != nil {
		return "", 0, err
	}
	if there.Lost.Has(longest.Control) { // an earlier try has gone on from what it had
		return heir, there.Term, nil
	}
	return heir, longest.Term, c.deployment.SeedPlans(ctx, heir, longest)
}

// seal has a control site's own topic say that it is dropped, and returns the ledger up to there. That is nil if it does not answer.
func (c *Controller) seal(ctx context.Context, site string) *ledger.Ledger {
	ctx, cancel := context.WithTimeout(ctx, lostPatience)
	defer cancel()
	l, err := c.deployment.ReadPlans(ctx, site)
	if err == nil && l.Control == site {
		err = c.deployment.AppendEntry(ctx, site, ledger.Entry{Step: ledger.Drop, Site: site, Term: l.Term})
	}
	if err == nil {
		l, err = c.deployment.ReadPlans(ctx, site)
	}
	if err != nil {
		c.deployment.Log.Info("the control site does not answer, so the plans come from the other sites' copies", "cause", err)
		return nil
	}
	return l.UntilDrop(site)
}

// appeal has the sites read the plans at one of them, and returns their copies once no other can add to those.
func (c *Controller) appeal(ctx context.Context, sites, lost []string) (heir string, copies []*ledger.Ledger, _ error) {
	remind := c.reminder("waiting until every other site reads the plans at the new control site")
	for {
		copies = nil
		for _, site := range sites {
			own, err := c.deployment.ReadCopy(ctx, site)
			if err != nil {
				return "", nil, err
			}
			copies = append(copies, own)
		}
		if cutover.Longest(copies).Live() == nil {
			return "", nil, errors.New("no other site has ever had the plans: deploy under a new name")
		}
		heir, entries, done := cutover.Appeals(copies, lost, c.deployment.Config.Control)
		if heir == "" {
			return "", nil, errors.New("every other site is leaving, so none can have the plans: deploy under a new name")
		}
		late := slices.IndexFunc(copies, func(own *ledger.Ledger) bool { return own.Source() != heir })
		if done {
			there, err := c.deployment.ReadPlans(ctx, heir)
			if err != nil {
				return "", nil, err
			}
			late = cutover.Behind(copies, there)
			if late < 0 {
				return heir, copies, nil
			}
		}
		for i, entry := range entries {
			err := c.deployment.Tell(ctx, sites[i], entry)
			if err != nil {
				return "", nil, err
			}
		}
		remind("no process answers for site " + sites[max(late, 0)])
		if !kafka.Sleep(ctx, tick) {
			return "", nil, ctx.Err()
		}
	}
}

// moveDeliveries has the heir deliver for the versions whose control site is lost.
func (c *Controller) moveDeliveries(ctx context.Context, l *ledger.Ledger, heir string) error {
	var last []ledger.Delivery
	for _, v := range l.Undelivered() {
		delivery, whole, err := c.lastDelivery(ctx, v)
		if err != nil && c.deployment.ShareBrokers(v.Control, heir) {
			return err // the same topic would get detections twice
		}
		if whole && err == nil {
			last = append(last, delivery)
		}
	}
	c.board.SetLedger(l, nil)
	patience, cancel := context.WithTimeout(ctx, lostPatience)
	defer cancel()
	c.readStatuses(patience, c.board.Sites())
	move := cutover.Move(c.Report(), heir, last)
	if len(last) < len(l.Undelivered()) {
		c.deployment.Log.Warn(fmt.Sprintf("what the lost site had delivered is not known, so %s gets all detections after %s, with the same ids as before",
			heir, status.Mark(move.Time)))
	}
	_, err := c.record(ctx, move)
	return err
}

// lastDelivery first tells the lost site that it is dropped, so that a process which comes back there delivers nothing.
func (c *Controller) lastDelivery(ctx context.Context, v *ledger.Version) (last ledger.Delivery, whole bool, _ error) {
	outage := c.deployment.Cluster(v.Control).Outage()
	if outage != nil {
		return last, false, outage
	}
	ctx, cancel := context.WithTimeout(ctx, lostPatience)
	defer cancel()
	own, err := c.deployment.ReadCopy(ctx, v.Control)
	if err == nil {
		err = c.deployment.Tell(ctx, v.Control, ledger.Entry{Step: ledger.Drop, Site: v.Control, Term: own.Term})
	}
	if err != nil {
		return last, false, err
	}
	return c.deployment.LastDelivery(ctx, v)
}
