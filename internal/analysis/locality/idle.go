package locality

import "insitu/internal/base/ir"

// Idle bounds how long after its last event a key of a unit with Splits still has state.
// An engine then treats it as one that it has never seen, and a merge of several finds nothing of it there.
func Idle(u *ir.Unit) (millis int64, ok bool) {
	s := *u.Statements[0]
	if u.Shares || s.Context != nil && !s.ContextIsKey() {
		return 0, false
	}
	var rest int64
	if s.Select != nil && s.Select.Output != nil && u.Splits != nil && !u.Keyed { // it holds or rests a group for one period
		q := *s.Select
		rest = longest(q.Output.Period)
		q.Output = nil
		s.Select = &q
	}
	if u.Splits != nil && !u.Keyed && s.Streams[0].Pattern != nil { // it begins with every-distinct, whose keys expire
		stream := *s.Streams[0]
		var period *ir.Expr
		stream.Pattern, period = stream.Pattern.WithoutDistinctPeriod()
		stream.Pattern.Root.Children[0].Args = nil
		rest = longest(period)
		s.Streams = []*ir.Stream{&stream}
	}
	millis, ok = Horizon(&s)
	return add(millis, rest), ok
}
