package engine

import (
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
	"insitu/internal/engine/rows"
)

// condition waits for what starts or ends a context partition. Its methods do nothing for nil.
type condition struct {
	*ir.Condition
	met     func(p place, tags row)
	period  eval
	timer   *timer
	filter  *filter
	pattern *pattern
	// starting is set while a pattern starts. A match then is ignored, or partitions could open and close without end.
	starting bool
}

func (c *compiler) condition(source *ir.Condition, l *arena.Layout, level, priority int, met func(place, row)) *condition {
	if source == nil {
		return nil
	}
	own := &condition{Condition: source, met: met, period: c.Expr(source.Period)}
	switch {
	case source.Single:
		own.filter = c.awaitedFilter(source.Pattern.Root.Filter, level, priority, l)
		own.filter.hear = own.hear
	case source.Pattern != nil:
		own.pattern = c.pattern(source.Pattern, l, patternOptions{level, priority, contextTimer, own.matched})
	default:
		own.timer = c.timer(l, contextTimer, func(p place) { met(p, rows.None) })
	}
	return own
}

func (c *condition) hear(p place) {
	tags := rows.None
	if len(c.Slots) > 0 {
		tags = p.keepAll([]row{rows.Arriving})
	}
	if p.trace != nil {
		tags = p.NewList(0, p.List(tags))
		p.trace.of[ref(tags)] = p.took(c.filter.statement, c.filter.source, rows.Arriving)
	}
	c.met(p, tags)
}

func (c *condition) matched(p place, tags row, _ trail) {
	if !c.starting {
		c.met(p, tags)
	}
}

// isInstant reports whether the condition is missing, or a wait of no time.
func (c *condition) isInstant(p place) bool {
	return c == nil || c.period != nil && c.period.Long(p.over(rows.None), 0) <= 0
}

func (c *condition) start(p place, recurring bool) {
	switch {
	case c == nil:
	case c.period != nil:
		c.timer.set(p, p.now()+c.period.Long(p.over(rows.None), 0), recurring)
	case c.Cron != nil:
		c.timer.set(p, nextCron(c.Cron, p.now()), recurring)
	case c.pattern != nil:
		c.starting = true
		c.pattern.start(p)
		c.starting = false
	default:
		c.filter.wait(p)
	}
}

func (c *condition) stop(p place) {
	if c == nil {
		return
	}
	c.timer.cancel(p)
	c.filter.cancel(p)
	if c.pattern != nil {
		c.pattern.stop(p)
	}
}

func (c *condition) transfer(t *transfer, p place) {
	if c == nil {
		return
	}
	c.timer.transfer(t, p)
	c.filter.transfer(t, p)
	if c.pattern != nil {
		c.pattern.transfer(t, p)
	}
}
