package why

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"insitu/internal/analysis/locality"
	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/internal/format/eventjson"
)

// An inquiry follows some events through a rule.
type inquiry struct {
	*story
	*Question
	rules   []*ir.Statement
	isRead  map[*event.Schema]bool // by the rules, or by those that write their stores
	decoder *eventjson.Decoder

	followed map[event.Stamp]*subject
	order    []*subject
	isFull   bool
	others   map[string]int // the events that have the values and are of another type
	scales   []*scale
	awaited  map[diag.Pos]int64 // when a match first waited at a step
	rows     map[*ir.Statement]int
	latest   *finding // on the row that was made last, or nil
}

// A subject is an event that is followed.
type subject struct {
	*event.Event
	// heard has the places that have taken it, and the conditions that it has failed beyond its own fields.
	heard  map[diag.Pos]bool
	failed map[*ir.Expr]bool
}

// Inquire says what a rule has done with some events, and how near it came to firing.
func (h *History) Inquire(ctx context.Context, q *Question) (*Explanation, error) {
	rules, err := Rules(h.Program, q.Rule)
	if err != nil {
		return nil, err
	}
	r := h.newReplay(rules)
	in := &inquiry{
		story: newStory(r), Question: q, rules: rules, isRead: map[*event.Schema]bool{}, decoder: eventjson.NewDecoder(h.Program),
		followed: map[event.Stamp]*subject{}, others: map[string]int{}, awaited: map[diag.Pos]int64{}, rows: map[*ir.Statement]int{},
	}
	var longest int64
	for _, s := range rules {
		longest = max(longest, locality.Window(s)+outputPeriod(s))
		for _, input := range s.Unit.Inputs {
			in.isRead[input] = true
		}
	}
	in.attach(&r.tracer)
	r.options.Detected = in.published
	millis, isSure := reach(h.Program, rules)
	if !isSure {
		millis = ever
	}
	if err := r.play(ctx, h.earlier(q.From, millis), min(q.To+longest, event.MaxTime), in.see); err != nil {
		return nil, err
	}
	in.judgeFilters()
	in.weigh()
	in.summarise()
	if err := in.fetch(ctx); err != nil {
		return nil, err
	}
	x := in.explanation(rules[0])
	x.Rule = q.Rule
	for _, stamp := range in.inputs() {
		if record := in.events[stamp].Record; record != nil {
			x.Lines = append(x.Lines, record)
		}
	}
	return x, nil
}

func (in *inquiry) attach(t *engine.Tracer) {
	t.MostMembers = 0
	t.Watches = func(s *ir.Statement) bool { return slices.Contains(in.rules, s) }
	t.Follows = func(stamp *event.Stamp) bool { return in.followed[*stamp] != nil }
	t.Noted = in.note
	t.Made = in.made
}

func (in *inquiry) isAsked(time int64) bool { return time >= in.From && time < in.To }

// see picks the input events to follow, and tells of those that no rule gets.
func (in *inquiry) see(ev *event.Event, data []byte) error {
	if !in.isAsked(ev.Stamp.Time) || !in.Where.Holds(data) {
		return nil
	}
	if ev.Schema != nil && !in.isRead[ev.Schema] {
		in.others[ev.Schema.Name]++
		return nil
	}
	if !in.hasRoom() {
		return nil
	}
	a, _ := in.actor(ev.Stamp)
	switch at := in.factAt(ev.Stamp.Time); {
	case ev.Schema == nil:
		in.refused(a, ev.Stamp, data)
	case ev.Stamp.Time < in.Since:
		a.describe(ev, data)
		in.find(Early, at, nil, "it came before the rule existed as it is, which was from "+eventjson.FormatTime(in.Since)+", so it can only have warmed it", ev.Stamp)
	default:
		a.describe(ev, data)
		in.follow(ev)
	}
	return nil
}

func (in *inquiry) hasRoom() bool {
	if len(in.events) >= MostShown && !in.isFull {
		in.isFull = true
		in.notef("only the first %d events were followed; ask about a shorter time", MostShown)
	}
	return !in.isFull
}

func (in *inquiry) factAt(time int64) *engine.Fact {
	return &engine.Fact{Statement: in.rules[0], Time: time}
}

func (in *inquiry) follow(ev *event.Event) {
	own := &subject{ev.Clone(), map[diag.Pos]bool{}, map[*ir.Expr]bool{}}
	in.followed[ev.Stamp] = own
	in.order = append(in.order, own)
}

const rejectedSince = "it was rejected: "

// refused tells of an event that the rules do not take.
func (in *inquiry) refused(a *actor, stamp event.Stamp, data []byte) {
	header, _ := eventjson.ReadHeader(data) // it has a stamp, and so a header
	a.Type = strings.Clone(header.Type)
	a.Record = eventjson.AppendLine(nil, data, stamp.Time)
	at := in.factAt(stamp.Time)
	switch declared, err := in.decoder.Decode(data, new(event.Event)); {
	case header.Type == "":
		in.find(Unknown, at, nil, "it has no type, so it only moved the clock", stamp)
	case !declared:
		in.find(Unknown, at, nil, fmt.Sprintf("no rule declares the type %q%s", a.Type, diag.Suggest(a.Type, in.replay.Program.InputNames())), stamp)
	case err != nil:
		in.find(Dead, at, nil, rejectedSince+err.Error(), stamp)
	default:
		in.find(Dead, at, nil, rejectedSince+fmt.Sprintf("%s is not among the types of site %s", a.Type, stamp.Site), stamp)
	}
}

// made follows a derived event that has the values, and tells of the rule's own rows.
func (in *inquiry) made(s *ir.Statement, row *event.Event, g *engine.Grounds) {
	in.replay.remember(s, row, nil)
	in.latest = nil
	isOwn := slices.Contains(in.rules, s)
	isInput := in.isRead[row.Schema] || slices.ContainsFunc(in.rules[0].Unit.Stores, func(st *ir.Store) bool { return st.Schema == row.Schema })
	hasValues := (isOwn || isInput) && in.isAsked(row.Stamp.Time) && in.Where.Holds(recordOf(row))
	if isOwn && row.Stamp.Time >= in.Since && (hasValues || g.IsFollowed()) && len(in.findings) <= MostShown {
		in.fired(s, row, g)
	}
	if _, isDerived := in.replay.derivedAt(row.Stamp); isDerived && isInput && !isOwn && hasValues && in.hasRoom() {
		in.actor(row.Stamp)
		in.follow(row)
	}
}

func (in *inquiry) fired(s *ir.Statement, row *event.Event, g *engine.Grounds) {
	in.rows[s]++
	fields := shortened(string(rowText(row)))
	in.latest = in.find(Fired, &engine.Fact{Statement: s, Time: row.Stamp.Time}, nil, "it gave "+fields, in.castAll(g)...)
}

// published follows made, for a row that is a detection.
func (in *inquiry) published(d *ir.Detection) {
	if in.latest != nil {
		in.latest.Text = "it fired, with the id " + idOf(d) + ": " + shortened(string(rowText(d.Row)))
	}
}

// castAll adds the events of a match or a tuple to the story, and the rows that were read for it. It returns the events.
func (in *inquiry) castAll(g *engine.Grounds) (stamps []event.Stamp) {
	facts, _ := g.Facts()
	for _, f := range facts {
		if (f.Kind == engine.Took || f.Kind == engine.Counted) && f.Place.Text != "" && len(in.events) < 2*MostShown {
			in.actor(f.Event)
			stamps = append(stamps, f.Event)
		}
	}
	for _, f := range facts {
		if f.Kind == engine.Read {
			in.find(Table, f, f.Place, datedText(f), stamps...)
		}
	}
	return stamps
}

func (in *inquiry) note(f *engine.Fact, g *engine.Grounds) {
	if len(in.findings) > MostShown && f.Kind != engine.Weighed {
		return
	}
	cause := in.followed[f.Event]
	switch place := quote(f.Place.Text); f.Kind {
	case engine.Took:
		a, _ := in.actor(f.Event)
		a.play(f.Statement, "taken by "+place, f.Place)
		cause.hear(f.Place)
	case engine.Tested:
		in.tested(f, g, cause)
	case engine.Weighed:
		in.putOnScales(f, g)
	case engine.Awaits:
		if _, ok := in.awaited[f.Place.Pos]; !ok {
			in.awaited[f.Place.Pos] = f.Time
		}
		in.find(Match, f, f.Place, "the match now waits for "+place, in.castAll(g)...)
	case engine.Ended:
		in.ended(f, g, cause)
	case engine.Unheard:
		in.find(Filter, f, f.Place, "no window of "+place+" was open for it", in.castAll(g)...)
	}
}

func (s *subject) hear(place *diag.Excerpt) {
	if s != nil {
		s.heard[place.Pos] = true
	}
}

func (in *inquiry) tested(f *engine.Fact, g *engine.Grounds, cause *subject) {
	stamps := in.castAll(g)
	for _, v := range f.Verdicts {
		if v.Holds {
			continue
		}
		in.find(Filter, f, &v.Condition.Written, verdictText(v), stamps...)
		if cause != nil {
			cause.failed[v.Condition] = true
		}
	}
}

func (in *inquiry) ended(f *engine.Fact, g *engine.Grounds, cause *subject) {
	stamps, place := in.castAll(g), quote(f.Place.Text)
	if f.Place.Text == "" {
		place = "the selection strategy"
	}
	if isTimer(f.Event) {
		in.find(Wait, f, f.Place, "the time ran out for "+place+", which ended the match", stamps...)
		return
	}
	a, _ := in.actor(f.Event)
	a.play(f.Statement, "ended a match at "+place, f.Place)
	cause.hear(f.Place)
	in.find(Match, f, f.Place, "the match was ended by "+place, append(stamps, f.Event)...)
}

// summarise says what was not followed.
func (in *inquiry) summarise() {
	var types, writers []string
	for _, s := range in.rules {
		for _, input := range s.Inputs {
			types = append(types, input.Name)
			for _, writer := range writersOf(in.replay.Program, input) {
				if !slices.Contains(in.rules, writer) {
					writers = append(writers, nameOf(writer))
				}
			}
		}
	}
	if len(in.order) == 0 {
		in.notef("the rule got no event with %s in that time; it reads %s", in.Where, listed(types))
		in.doubtFields()
	}
	for _, name := range slices.Sorted(maps.Keys(in.others)) {
		in.notef("it does not read %s, of which %d had %s", name, in.others[name], in.Where)
	}
	if writers != nil {
		in.notef("it reads what other rules derive, so ask about those too: %s", listed(writers))
	}
}

// doubtFields notes a field that no type of the rule has.
func (in *inquiry) doubtFields() {
	var known []string
	for _, s := range in.rules {
		for _, input := range s.Unit.Inputs {
			known = append(known, input.FieldNames()...)
		}
	}
	for _, c := range in.Where {
		if first, _, _ := strings.Cut(c.Field, "."); !slices.Contains(known, first) && !slices.Contains(known, c.Field) {
			in.notef("none of those has a field %q%s", c.Field, diag.Suggest(c.Field, known))
		}
	}
}

func listed(names []string) string {
	if len(names) == 0 {
		return "no events"
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
}

// AddLetter tells of a dead letter, and reports false if it has told of that as a rejected event. Its time may be nil.
func (x *Explanation) AddLetter(site, reason string, record []byte, time *int64) bool {
	if slices.ContainsFunc(x.Findings, func(f *Finding) bool { return f.isRejection(reason, time) }) {
		return false
	}
	text := fmt.Sprintf("a dead letter at %s, since %s: %s", site, reason, shortened(string(record)))
	x.Findings = append(x.Findings, &Finding{Kind: Dead, Rule: x.Rule, Time: time, Text: text, Events: []int{}})
	x.sortFindings()
	return true
}

func (f *Finding) isRejection(reason string, time *int64) bool {
	return f.Kind == Dead && time != nil && f.Time != nil && *f.Time == *time && f.Text == rejectedSince+reason
}
