package epl

import (
	"cmp"
	"slices"
	"strings"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

type windowForm struct {
	kind      ir.WindowKind
	namespace string
	// params has a letter for each parameter, in capitals if it is required:
	// size, period, timestamp, reference point, options, keys, order, condition, and whether a batch includes its trigger.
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
	"expr":              {ir.WindowExpr, "win", "C", "expr(condition)"},
	"expr_batch":        {ir.WindowExprBatch, "win", "Ci", "expr_batch(condition [, whether the batch includes the event that ends it])"},
	"time_order":        {ir.WindowTimeOrder, "ext", "TP", "time_order(timestamp, period)"},
	"timetolive":        {ir.WindowTimeOrder, "ext", "T", "timetolive(timestamp)"},
	"merge":             {ir.WindowUnique, "std", "K", "merge(key, ...)"},
	"groupwin":          {ir.WindowUnique, "std", "K", "groupwin(key, ...)"},
}

func (s scope) windows(syntax windowsSyntax, stream streamName) *ir.Windows {
	if syntax.views == nil {
		return nil
	}
	s = s.over(stream, "a data window")
	windows := &ir.Windows{Union: syntax.union}
	isMerged := false
	for i, view := range syntax.views {
		if windows.Summary != nil && s.viewName(view) != "merge" {
			windows.Summary.Then = s.windowsOfSummary(syntax.views[i:], windows.Summary, isMerged)
			break
		}
		simple := s.viewName(view)
		form, isWindow := windowForms[simple]
		switch {
		case simple == "merge" && windows.GroupBy == nil:
			fail(view.pos, "merge ends a groupwin, and there is none")
		case simple == "merge":
			isMerged = true
		case !isWindow:
			windows.Summary = s.statistics(summaryForms[simple], view, windows.GroupBy, isMerged)
		case isMerged:
			unsupported(view.pos, "a data window after merge")
		case simple != "groupwin":
			windows.List = append(windows.List, s.window(form, view))
		case i > 0 || len(syntax.views) == 1:
			fail(view.pos, "groupwin must come first, and be followed by a data window")
		default:
			windows.GroupBy = s.window(form, view).Keys
		}
	}
	if windows.List == nil && (windows.Summary == nil || windows.Summary.Merged) {
		fail(syntax.views[0].pos, "groupwin must come first, and be followed by a data window")
	}
	if windows.GroupBy != nil {
		windows.Reclaim = s.reclaim(emptyAfter(windows))
	}
	batches := slices.DeleteFunc(slices.Clone(windows.List), func(w *ir.Window) bool { return !w.Kind.Batch() })
	if len(batches) > 1 || len(batches) == 1 && windows.Union && len(windows.List) > 1 {
		unsupported(syntax.views[0].pos, "a batch window with another batch window, or in a union,")
	}
	return windows
}

// windowsOfSummary lowers the views after a statistics view.
func (s scope) windowsOfSummary(views []annotation, summary *ir.Summary, isMerged bool) *ir.Windows {
	windows := s.windows(windowsSyntax{views: views}, streamName{schema: summary.Row.Schema})
	needsMore := func(w *ir.Window) bool {
		return w.Kind.Batch() || w.Kind == ir.WindowFirstTime || w.Size.Changeable() || w.Period.Changeable() || w.Condition != nil
	}
	if isMerged && !summary.Merged || windows.GroupBy != nil || windows.Summary != nil || slices.ContainsFunc(windows.List, needsMore) {
		unsupported(views[0].pos, "after a statistics view, anything but sliding windows with constant limits")
	}
	return windows
}

// viewName returns the name of a data window or a statistics view, without its namespace.
func (s scope) viewName(view annotation) string {
	namespace, simple, qualified := strings.Cut(strings.ToLower(view.text), ":")
	if !qualified {
		simple = namespace
	}
	own := cmp.Or(windowForms[simple].namespace, summaryForms[simple].namespace)
	if own == "" {
		s.unknown(name{simple, view.pos}, "data window", append(keysOf(windowForms), keysOf(summaryForms)...))
	}
	if qualified && namespace != own {
		fail(view.pos, "this window is written .%s:%s or #%s", own, simple, simple)
	}
	return simple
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
		case 'C':
			s.windowCondition(w, arg)
		case 'i':
			w.KeepsTrigger = !s.in("a window's options").constant(arg, event.BoolType).IsTrue()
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

// windowCondition lowers that of expr or expr_batch, which can read aggregates and some names of its own.
func (s scope) windowCondition(w *ir.Window, e *expr) {
	schema := s.streams[0].schema
	oldest, newest := ir.StreamRef(ir.OldestStream, schema), ir.StreamRef(ir.NewestStream, schema)
	for name, value := range map[string]*ir.Expr{
		"current_count":    {Op: ir.OpCounter, Type: event.IntType, Index: ir.CountHeld},
		"expired_count":    {Op: ir.OpCounter, Type: event.IntType, Index: ir.CountExpired},
		"oldest_event":     oldest,
		"newest_event":     newest,
		"oldest_timestamp": ir.New(ir.OpTime, event.LongType, oldest),
		"newest_timestamp": ir.New(ir.OpTime, event.LongType, newest),
	} {
		s = s.bind(name, value)
	}
	s.query, s.isInWindow = &ir.Select{}, true
	w.Condition = s.typed(e, event.BoolType, "a window's condition")
	w.Aggregates = s.query.Aggregates
	if w.Condition.HasOp(ir.OpSubquery, ir.OpExists, ir.OpTableRow, ir.OpTableRows) {
		fail(e.pos, "a window's condition cannot read a subquery or a table")
	}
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
