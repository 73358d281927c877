package fragment

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"insitu/internal/analysis/safezone"
	"insitu/internal/base/agenda"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/base/site/part"
	"insitu/internal/engine"
	"insitu/schemas/plan"
	"insitu/schemas/wire"
)

// A timeMachine answers a coordinator's requests with a key's history, and then its live events while the span lasts.
//
// It merges the site's events with the requests, so it handles the events of a tick
// only once the request lane's mark has passed that tick.
type timeMachine struct {
	*reader
	events, requests *lane
	units            []int // by pick
	picker           *engine.Picker

	replayed bool // for the request at hand
	spans    map[unitKey]*span
	ends     agenda.Agenda[*span]
	past     history
	redos    map[unitKey]*redo
	revision *revision // that answers those
	row      []byte
	remote   bool
}

type unitKey struct {
	unit int
	key  string
}

func sortedKeys[T any](m map[unitKey]T) []unitKey {
	return slices.SortedFunc(maps.Keys(m), func(a, b unitKey) int {
		return cmp.Or(cmp.Compare(a.unit, b.unit), strings.Compare(a.key, b.key))
	})
}

func keyOf(request safezone.Request) unitKey { return unitKey{request.Rule, request.Key} }

func (k *unitKey) transfer(c *event.Codec) {
	event.Int(c, &k.unit)
	c.String(&k.key)
}

// A span is a key whose live events are wanted. It is due at the mark that ends it.
type span struct {
	unitKey
	end agenda.Entry[*span]
}

func newTimeMachine(s *setting) *timeMachine {
	m := &timeMachine{reader: newReader(s), spans: map[unitKey]*span{}, redos: map[unitKey]*redo{}}
	m.remote = part.Site(s.fragment.Serves) != part.Site(s.fragment.Site)
	for _, l := range s.lanes {
		if s.cargo(l) == plan.Events {
			m.events = l
			m.units = s.plan.Channels[l.Channel].Readers
		} else {
			m.requests = l
		}
	}
	var picks []engine.Pick
	var reach int64
	for _, unit := range m.units {
		picks = append(picks, s.plan.Pulled[unit].Needed)
		reach = max(reach, s.plan.Pulled[unit].Before)
	}
	m.picker = engine.NewPicker(s.plan.Program, picks)
	m.past = newHistory(reach, s.CacheBytes)
	return m
}

func (m *timeMachine) feed(l *lane, entry *wire.Entry) error {
	m.past.settle()
	if l == m.requests {
		return m.answer(entry)
	}
	ev, err := m.read(l, entry)
	if err != nil {
		return err
	}
	m.each(ev, func(id unitKey) {
		if m.spans[id] != nil {
			m.reply(id, ev.Stamp.Time, ev)
		}
		if m.plan.Pulled[id.unit].Before > 0 {
			m.past.remember(id, entry)
		}
	})
	return nil
}

// each visits the units that read an event, with its key in each.
func (m *timeMachine) each(ev *event.Event, visit func(unitKey)) {
	m.picker.Each(ev, func(pick int, key string) {
		unit := m.plan.Program.Units[m.units[pick]]
		if !ev.Stamp.Within(m.life.since(unit)) {
			visit(unitKey{unit.ID, key})
		}
	})
}

func (m *timeMachine) answer(entry *wire.Entry) error {
	request, err := m.readRequest(m.requests, entry)
	if err != nil {
		return err
	}
	id := keyOf(request)
	wantsPast := request.From != request.Tick && !entry.Stamp.Within(m.out.committed)
	if wantsPast && !m.replayed && !m.past.has(id, request.From) {
		return m.askForReplay(request.Tick)
	}
	m.replayed = false
	m.open(id, request.Until+1)
	if !wantsPast {
		return nil
	}
	for _, old := range m.past.take(id, request.From) {
		if err := m.readRow(m.events, old); err != nil {
			return err
		}
		// The cache knows events by a hash only.
		m.each(&m.event, func(own unitKey) {
			if own == id {
				m.reply(id, request.Tick, &m.event)
			}
		})
	}
	return nil
}

func (m *timeMachine) open(id unitKey, end int64) {
	s := m.spans[id]
	if s == nil {
		s = &span{unitKey: id}
		s.end.Owner = s
		m.spans[id] = s
	}
	m.ends.Set(&s.end, end)
}

func (m *timeMachine) reply(id unitKey, tick int64, ev *event.Event) {
	rows := m.plan.Pulled[id.unit].Rows
	stamp := beforeEvents.at(tick)
	route := slices.IndexFunc(rows, func(codec *wire.RowCodec) bool { return codec.Schema() == ev.Schema })
	m.row = rows[route].Append(m.row[:0], ev)
	signal(m.out, m.plan.Program.Units[id.unit], id.key, stamp, wire.ReplyFormat, &wire.Reply{
		Age: tick - ev.Stamp.Time, Rank: int64(ev.Stamp.Rank), Depth: int64(ev.Stamp.Depth), Path: []byte(ev.Stamp.Path),
		Route: route, Row: m.row,
	})
	if m.remote {
		m.out.count(stamp).Pushed++
	}
}

// askForReplay asks for the lane again up to a request's tick, once for that and for all requests that wait behind it.
func (m *timeMachine) askForReplay(tick int64) error {
	waiting, err := m.waiting(tick)
	if err != nil {
		return err
	}
	offset := m.past.beginScan(waiting)
	replay := ask(NeedReplay{Lane: m.events.index, Offset: offset}, func(end Replayed) error {
		m.replayed = true
		if !end.Whole {
			m.noteLoss(tick)
		}
		return nil
	})
	replay.reread = func(record []byte) (bool, error) { return m.reread(record, tick) }
	return replay
}

// reread offers the scan an old block's events before a tick. It reports whether the next block may have more.
func (m *timeMachine) reread(record []byte, tick int64) (more bool, err error) {
	block, err := wire.DecodeBlock(record)
	if err != nil {
		return false, err
	}
	for i := range block.Entries {
		entry := &block.Entries[i]
		if entry.IsCarrier() && entry.Stamp.Time <= tick {
			late, err := entry.Amendment()
			if err != nil {
				return false, err
			}
			if entry = &late.Entry; !late.HasEntry() {
				continue
			}
		}
		if entry.Stamp.Time >= tick {
			break
		}
		if err := m.readRow(m.events, entry); err != nil {
			return false, err
		}
		m.each(&m.event, func(id unitKey) { m.past.offer(id, entry) })
	}
	return block.Mark <= tick, nil
}

// noteLoss gives a gap to the units whose history is gone, and has later replays take what is left.
func (m *timeMachine) noteLoss(tick int64) {
	m.changes++
	m.addGaps(tick-1, tick, func(unit *ir.Unit) bool { return slices.Contains(m.units, unit.ID) })
	for i := range m.past.index {
		m.past.index[i].offset = OldestOffset
	}
}

// waiting returns the requests that have been fetched and that reach back before a tick.
func (m *timeMachine) waiting(tick int64) (requests []safezone.Request, _ error) {
	for _, block := range m.requests.blocks {
		for entry := range block.Rest() {
			if entry.IsCarrier() {
				continue
			}
			request, err := m.readRequest(m.requests, entry)
			if err != nil || request.Tick-m.past.reach >= tick {
				return requests, err
			}
			if request.From < tick {
				requests = append(requests, request)
			}
		}
	}
	return requests, nil
}

func (m *timeMachine) advance(mark int64) error {
	if err := m.answerRedos(mark); err != nil {
		return err
	}
	for end := m.ends.Take(mark); end != nil; end = m.ends.Take(mark) {
		delete(m.spans, end.Owner.unitKey)
	}
	m.past.advance(mark, m.events.cursor.Offset)
	return nil
}

func (m *timeMachine) transfer(c *event.Codec) {
	ids := sortedKeys(m.spans)
	event.Slice(c, &ids, func(id *unitKey) {
		var end int64
		id.transfer(c)
		if !c.Loading() {
			end, _ = m.spans[*id].end.Due()
		}
		event.Int(c, &end)
		m.open(*id, end)
	})
	m.past.transfer(c)
}

func (m *timeMachine) restore(pages [][]byte, mark int64) error {
	m.past.cachedFrom = mark
	return restoreHead(pages, m.transfer)
}

func (m *timeMachine) start(int64) error      { return nil }
func (m *timeMachine) nextDue() (int64, bool) { return 0, false }
func (m *timeMachine) size() int              { return len(m.spans) }

func (m *timeMachine) checkpoint(head []byte, _ bool) wire.Checkpoint {
	return saveInHead(head, m.transfer)
}
