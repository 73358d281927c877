package plan

import (
	"cmp"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/site/part"
)

// Loss is a site that a version does without, because it was dropped.
type Loss struct {
	Site string `json:"site"`
	// Position is the mark up to which the detections are those of all sites, or event.NoMark.
	Position int64 `json:"position"`
}

// Lost names sites that were dropped, and with them all their parts.
type Lost []string

// Has reports whether a site, or a part, is lost.
func (l Lost) Has(site string) bool { return slices.Contains(l, part.Site(site)) }

// Damage is what the loss of some sites does to a plan, by fragment.
type Damage struct {
	// Dead fragments run no more: they were at a lost site, had their time from no other that stays, or needed a dead directory.
	// A delivery lives on all the same, since later versions wait for its marks.
	Dead []bool
	// Tainted fragments are dead, or get events from one that is.
	Tainted []bool
}

// Damage works out what is left of the plan without some sites.
func (p *Plan) Damage(lost Lost) Damage {
	d := Damage{Dead: make([]bool, len(p.Fragments)), Tainted: make([]bool, len(p.Fragments))}
	clocked := make([]bool, len(p.Fragments)) // the marks of a site that stays still reach it
	feeders := make([][]int, len(p.Fragments))
	for _, c := range p.Channels {
		feeders[c.To] = append(feeders[c.To], c.From)
	}
	for i, f := range p.Fragments {
		clocked[i] = f.Kind == Source && !p.Site(f.Site).Leaves
		for _, feeder := range feeders[i] {
			clocked[i] = clocked[i] || clocked[feeder]
			d.Tainted[i] = d.Tainted[i] || d.Tainted[feeder]
		}
		starved := d.Tainted[i] && !clocked[i] && f.Kind != Delivery
		for _, feeder := range feeders[i] {
			starved = starved || d.Dead[feeder] && p.Fragments[feeder].Kind == Directory
		}
		if lost.Has(f.Site) || starved {
			d.Dead[i] = true
			d.Tainted[i] = true
			clocked[i] = false
		}
	}
	return d
}

// DeliveryTask returns the task that copies the detections to their topic.
func (p *Plan) DeliveryTask() Task { return Task{Fragment: len(p.Fragments) - 1} }

// DeliveredAt returns a copy of the plan in which a site stands in for the control site, which is lost.
// The delivery is the last fragment, so the site's other tasks keep their numbers.
func (p *Plan) DeliveredAt(site Site) *Plan {
	moved := *p
	moved.Control = site.Name
	moved.Fragments = slices.Clone(p.Fragments)
	delivery := &moved.Fragments[p.DeliveryTask().Fragment]
	delivery.Serves = cmp.Or(delivery.Serves, delivery.Site)
	delivery.Site = site.Name
	if p.Site(site.Name) == nil {
		moved.Sites = append(slices.Clone(p.Sites), site)
	}
	return &moved
}

// PartialUntil returns the time before which a statement's rows may lack what a lost site would have added.
// The plan that recovers from the loss does not know its cutover, so it stores that time as a distance from there.
func (p *Plan) PartialUntil(rank int, cutover int64) int64 {
	until := p.Statements[rank].Partial
	if p.Losses == nil || until == event.NoMark || until == event.Forever {
		return until
	}
	return cutover + until
}

// Resumes reports whether some fragment publishes from before the cutover, in the place of a dead or a stopped one.
func (p *Plan) Resumes() bool {
	return slices.ContainsFunc(p.Fragments, func(f Fragment) bool { return f.Resumes != AtCutover })
}
