package epl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// maxStreams is the widest join.
const maxStreams = 32

// fromClause lowers the streams, and returns the scope in which they are visible.
func (s scope) fromClause(syntax []*streamSyntax) (scope, []*ir.Stream) {
	if len(syntax) > maxStreams {
		fail(syntax[maxStreams].pos, "a join may have at most %d streams", maxStreams)
	}
	var streams []*ir.Stream
	inner := s
	inner.streams = nil
	for i, one := range syntax {
		named := s.stream(one)
		if named.name == "" || slices.ContainsFunc(inner.streams, func(other streamName) bool { return other.name == named.name }) {
			if one.alias.given() {
				fail(one.alias.pos, "two streams are named %s", named.name)
			}
			named.name = fmt.Sprint("stream_", i)
		}
		named.column = cmp.Or(one.alias.text, fmt.Sprint("stream_", i))
		inner.streams = append(inner.streams, named)
		named.stream.On = inner.in("the on clause").condition(one.on)
		if one.join != ir.InnerJoin && slices.ContainsFunc(named.stream.On.Conjuncts(), func(e *ir.Expr) bool { return !e.EquatesFields() }) {
			fail(one.on.pos, "the on clause of an outer join can only equate fields, as in a.x = b.x and a.y = b.y; put the rest in where")
		}
		streams = append(streams, named.stream)
	}
	// Esper finds partners for these joins by hash alone, so there a null key has one.
	if slices.ContainsFunc(streams, func(stream *ir.Stream) bool { return stream.Join != ir.InnerJoin || stream.Unidirectional }) {
		for _, stream := range streams {
			stream.NullKeysMatch = true
		}
	}
	return inner, streams
}

// checkJoin fails unless each stream keeps the rows that the others need.
func checkJoin(streams []*ir.Stream, syntax []*streamSyntax) {
	directed := 0
	for i, stream := range streams {
		if stream.Store != nil && !stream.Store.IsTable() && len(streams) > 1 && stream.Filter.Where.Changeable() {
			unsupported(syntax[i].pos, "in a join, a filter on a named window that reads a variable or a subquery")
		}
		if !stream.Unidirectional {
			continue
		}
		switch directed++; {
		case stream.Store != nil && stream.Store.IsTable():
			fail(syntax[i].pos, "a table cannot be unidirectional: it sends no events")
		case len(streams) == 1:
			fail(syntax[i].pos, "unidirectional needs a join")
		case stream.Windows != nil:
			fail(syntax[i].pos, "a unidirectional stream cannot have a data window")
		case directed > 1:
			unsupported(syntax[i].pos, "more than one unidirectional stream")
		}
	}
	isTable := func(stream *ir.Stream) bool { return stream.Store != nil && stream.Store.IsTable() }
	live := slices.DeleteFunc(slices.Clone(streams), isTable)
	for i, stream := range streams {
		if len(streams) == 1 || stream.Windows != nil || stream.Store != nil || stream.Unidirectional {
			continue
		}
		if len(live) == 1 {
			stream.Unidirectional = true // only tables are joined, and they never drive a join
		} else if directed == 0 {
			fail(syntax[i].pos, "each stream of a join needs a data window, such as #lastevent or #time(1 min), unless one is unidirectional")
		}
	}
}

func (s scope) stream(syntax *streamSyntax) streamName {
	stream := &ir.Stream{Unidirectional: syntax.unidirectional, Join: syntax.join}
	named := streamName{name: syntax.alias.text}
	switch {
	case syntax.pattern != nil:
		stream.Pattern = s.pattern(syntax.pattern)
		stream.Schema = stream.Pattern.Schema
	case s.stores[syntax.filter.text] != nil:
		stream.Store = s.store(syntax.filter.name)
		if len(syntax.windows.views) > 0 {
			fail(syntax.windows.views[0].pos, "a table or a named window cannot have a data window on top")
		}
		fallthrough
	default:
		if !syntax.alias.given() {
			named.name = syntax.filter.text
		}
		stream.Filter = s.filter(syntax.filter, named.name)
		stream.Schema = stream.Filter.Schema
	}
	named.schema = stream.Schema
	stream.Windows = s.windows(syntax.windows, named)
	named.stream = stream
	return named
}

// filter lowers a filter, and ties it to the partition of the enclosing contexts.
func (s scope) filter(syntax *filterSyntax, alias string) *ir.Filter {
	filter := &ir.Filter{Schema: s.eventType(syntax.name), Written: syntax.written}
	s.uses[filter.Schema.Name] = true
	inside := s.over(streamName{name: alias, schema: filter.Schema}, "a filter")
	conditions := s.partitionConditions(filter.Schema)
	for _, condition := range syntax.conditions {
		conditions = append(conditions, inside.condition(condition))
	}
	filter.Where = ir.And(conditions...)
	return filter
}

type windowForm struct {
	kind      ir.WindowKind
	namespace string
	// params has a letter for each parameter, in capitals if it is required:
	// size, period, timestamp, reference point, options, keys and order.
	params string
	usage  string
}

var windowForms = map[string]windowForm{
	"keepall":           {ir.WindowKeepAll, "win", "", "keepall"},
	"length":            {ir.WindowLength, "win", "S", "length(size)"},
	"lastevent":         {ir.WindowLength, "std", "", "lastevent"},
	"time":              {ir.WindowTime, "win", "P", "time(period)"},
	"ext_timed":         {ir.WindowExtTimed, "win", "TP", "ext_timed(timestamp, period)"},
	"length_batch":      {ir.WindowLengthBatch, "win", "S", "length_batch(size)"},
	"time_batch":        {ir.WindowTimeBatch, "win", "Prf", "time_batch(period [, reference point] [, options])"},
	"time_length_batch": {ir.WindowTimeLengthBatch, "win", "PSf", "time_length_batch(period, size [, options])"},
	"ext_timed_batch":   {ir.WindowExtTimedBatch, "win", "TPr", "ext_timed_batch(timestamp, period [, reference point])"},
	"time_accum":        {ir.WindowTimeAccum, "win", "P", "time_accum(period)"},
	"firstlength":       {ir.WindowFirstLength, "win", "S", "firstlength(size)"},
	"firstevent":        {ir.WindowFirstLength, "std", "", "firstevent"},
	"firsttime":         {ir.WindowFirstTime, "win", "P", "firsttime(period)"},
	"unique":            {ir.WindowUnique, "std", "K", "unique(key, ...)"},
	"firstunique":       {ir.WindowFirstUnique, "std", "K", "firstunique(key, ...)"},
	"sort":              {ir.WindowSort, "ext", "SO", "sort(size, key [desc], ...)"},
	"rank":              {ir.WindowRank, "ext", "KSO", "rank(unique key, ..., size, key [desc], ...)"},
	"groupwin":          {ir.WindowUnique, "std", "K", "groupwin(key, ...)"},
}

var unsupportedViews = wordSet("expr expr_batch time_order timetolive size uni linest correl weighted_avg merge")

func (s scope) windows(syntax windowsSyntax, stream streamName) *ir.Windows {
	if syntax.views == nil {
		return nil
	}
	s = s.over(stream, "a data window")
	windows := &ir.Windows{Union: syntax.union}
	for i, view := range syntax.views {
		namespace, simple, qualified := strings.Cut(strings.ToLower(view.text), ":")
		if !qualified {
			simple = namespace
		}
		form, known := windowForms[simple]
		switch {
		case unsupportedViews[simple]:
			unsupported(view.pos, "the view "+simple)
		case !known:
			s.unknown(name{simple, view.pos}, "data window", keysOf(windowForms))
		case qualified && namespace != form.namespace:
			fail(view.pos, "this window is written .%s:%s or #%s", form.namespace, simple, simple)
		case simple != "groupwin":
			windows.List = append(windows.List, s.window(form, view))
		case i > 0 || len(syntax.views) == 1:
			fail(view.pos, "groupwin must come first, and be followed by a data window")
		default:
			windows.GroupBy = s.window(form, view).Keys
		}
	}
	batches := slices.DeleteFunc(slices.Clone(windows.List), func(w *ir.Window) bool { return !w.Kind.Batch() })
	if len(batches) > 1 || len(batches) == 1 && windows.Union && len(windows.List) > 1 {
		unsupported(syntax.views[0].pos, "a batch window with another batch window, or in a union,")
	}
	return windows
}

func (s scope) window(form windowForm, view annotation) *ir.Window {
	w, args := &ir.Window{Kind: form.kind}, view.args
	if form.params == "" && form.kind != ir.WindowKeepAll {
		w.Size = longConst(1)
	}
	isText := func(e *expr) bool { return e.kind == exprLiteral && e.typ.Kind == event.KindString }
	for _, param := range form.params {
		if len(args) == 0 && param < 'a' {
			fail(view.pos, "this window is written %s", form.usage)
		}
		if len(args) == 0 || param == 'r' && isText(args[0]) {
			continue
		}
		taken := 1
		switch arg := args[0]; param {
		case 'S':
			w.Size = s.fixed(s.count(arg, "a window's size"), arg)
		case 'P':
			w.Period = s.fixed(s.span(arg, "a window's period"), arg)
		case 'r':
			w.Reference = s.fixed(s.typed(arg, event.LongType, "the reference point"), arg)
		case 'T':
			w.Timestamp = s.typed(arg, event.LongType, "the timestamp")
		case 'f':
			s.batchOptions(w, arg)
		case 'O':
			w.Order, taken = s.sortKeys(args), len(args)
		case 'K':
			for taken = 0; taken < len(args); taken++ {
				key := s.check(args[taken])
				if form.kind == ir.WindowRank && key.Constant() {
					break
				}
				w.Keys = append(w.Keys, key)
			}
		}
		args = args[taken:]
	}
	if len(args) > 0 {
		fail(args[0].pos, "this window is written %s", form.usage)
	}
	for _, key := range w.Keys {
		if key.Changeable() {
			unsupported(view.pos, "a window key that can change while the event is kept")
		}
	}
	return w
}

// fixed fails unless a window's parameter can be worked out when the window starts. A variable is read then, once.
func (s scope) fixed(checked *ir.Expr, e *expr) *ir.Expr {
	if checked.HasOp(ir.OpStream) {
		fail(e.pos, "this parameter of a window cannot depend on the event")
	}
	if checked.HasOp(ir.OpNow, ir.OpSubquery, ir.OpExists, ir.OpTableRow, ir.OpTableRows) {
		unsupported(e.pos, "a window whose size or period comes from a subquery, a table or the clock")
	}
	return checked
}

func (s scope) batchOptions(w *ir.Window, e *expr) {
	for option := range strings.SplitSeq(s.in("a window's options").constant(e, event.StringType).Str(), ",") {
		switch strings.ToUpper(strings.TrimSpace(option)) {
		case "START_EAGER":
			w.StartEager, w.ForceUpdate = true, true
		case "FORCE_UPDATE":
			w.ForceUpdate = true
		case "":
		default:
			fail(e.pos, "a batch window's options are FORCE_UPDATE and START_EAGER, not %q", option)
		}
	}
}
