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
	if s.Select != nil && s.Select.Output != nil && u.Splits != nil && !u.Keyed { // it is output first, for each group
		q := *s.Select
		rest = longest(q.Output.Period)
		q.Output = nil
		s.Select = &q
	}
	millis, ok = Horizon(&s)
	return add(millis, rest), ok
}
