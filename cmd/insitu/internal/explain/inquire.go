package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"insitu/internal/base/event"
	"insitu/internal/format/eventjson"
	"insitu/internal/why"
	"insitu/schemas/ledger"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
	"insitu/topics/client"
)

// UsualSpan is how much time a question covers that names no start.
const UsualSpan = 24 * time.Hour

// mostLetters is how many dead letters an answer names, of each site.
const mostLetters = 100

// Inquire says what a rule has done with some events. From and to may be nil.
func (e *Explainer) Inquire(ctx context.Context, rule string, where why.Where, from, to *int64) (*why.Explanation, error) {
	p, err := e.past(ctx)
	if err != nil {
		return nil, err
	}
	q := &why.Question{Rule: rule, Where: where, To: min(*cmp.Or(to, &p.Mark), event.MaxTime)}
	q.From = *cmp.Or(from, new(min(q.To, p.Mark)-UsualSpan.Milliseconds()))
	h, v, err := p.rulesFor(q)
	if err != nil {
		return nil, err
	}
	next := p.ledger.Successor(v)
	isRemoved := next != nil && next.Cutover < q.To
	if isRemoved {
		q.To = next.Cutover
	}
	if err := p.checkClosed(h.Program, rule); err != nil {
		return nil, err
	}
	x, err := h.Inquire(ctx, q)
	if err != nil {
		return nil, err
	}
	p.noteClosed(x)
	p.notePlainValues(x, where)
	if isRemoved {
		x.Notes = append(x.Notes, "the rule was removed at "+eventjson.FormatTime(q.To)+", and got no later event")
	}
	x.Version = v.Version
	p.noteRetention(x)
	if from == nil && q.From > p.Start {
		x.Notes = append(x.Notes, "only the events from "+eventjson.FormatTime(q.From)+" were followed; name an earlier start for more")
	}
	if q.To > p.Mark || to == nil && p.Latest-p.Mark > time.Minute.Milliseconds() {
		x.Notes = append(x.Notes, "not every site's log goes beyond "+eventjson.FormatTime(p.Mark)+", so the rule was run only that far")
	}
	return x, p.addLetters(ctx, x, where, *cmp.Or(from, new(event.MinTime)), *cmp.Or(to, new(event.MaxTime)))
}

// rulesFor returns the newest version that has the rule and was in force in the question's time, or else the first later one.
// It sets since when the rule has existed.
func (p *past) rulesFor(q *why.Question) (*why.History, *ledger.Version, error) {
	all := p.committed(event.MaxTime)
	later := slices.DeleteFunc(slices.Clone(all), func(v *ledger.Version) bool { return v.Cutover < q.To })
	slices.Reverse(later)
	missing := fmt.Errorf("deployment %q has no rules in force yet", p.Deployment.Config.Name)
	var tried *ledger.Version
	for _, v := range slices.Concat(all[len(later):], later) {
		if tried != nil && slices.EqualFunc(v.Statements, tried.Statements, isSameRule) {
			continue
		}
		h, err := p.history(v, p.Mark, p.Deployment.Config.Correctable())
		if err != nil {
			return nil, nil, err
		}
		rules, err := why.Rules(h.Program, q.Rule)
		if err == nil {
			q.Since = p.since(v, v.Statements[rules[0].Rank])
			return h, v, nil
		}
		if tried == nil {
			missing = err
		}
		tried = v
	}
	return nil, nil, notFound{missing}
}

// since returns the time from which a version's statement has been in force as it is, or with the state that it has.
func (p *past) since(v *ledger.Version, own plan.Statement) int64 {
	since := v.Cutover
	for _, earlier := range p.committed(v.Cutover) {
		if !slices.ContainsFunc(earlier.Statements, func(s plan.Statement) bool { return isSameRule(s, own) }) {
			break
		}
		since = earlier.Cutover
	}
	return since
}

// addLetters names the records that never reached a log. A record that gives no time may be of any.
func (p *past) addLetters(ctx context.Context, x *why.Explanation, where why.Where, from, to int64) error {
	for _, site := range p.Deployment.Config.SiteNames() {
		count := 0
		err := p.Deployment.ReadDead(ctx, site, func(value []byte) error {
			letter, err := wire.DecodeLetter(value)
			if err != nil {
				return nil //nolint:nilerr // someone else has written it
			}
			record := append([]byte(letter.Text), letter.Binary...)
			var time *int64
			if header, err := eventjson.ReadHeader(record); err == nil {
				time = &header.Time
			}
			isAsked := time == nil || *time >= from && *time < to
			if isAsked && where.Mentions(record) && count < mostLetters && x.AddLetter(site, letter.Reason, record, time) {
				count++
			}
			return nil
		})
		if errors.Is(err, client.ErrResidency) {
			x.Notes = append(x.Notes, err.Error())
		} else if err != nil {
			return err
		}
		if count == mostLetters {
			x.Notes = append(x.Notes, fmt.Sprintf("only the first %d dead letters of site %s are named", mostLetters, site))
		}
	}
	return nil
}
