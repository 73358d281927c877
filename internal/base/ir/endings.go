package ir

import (
	"slices"

	"insitu/internal/base/event"
)

// Ending counts the changes of rules that ended a statement which can drain.
type Ending struct {
	Identity int64 `json:"identity"`
	Times    int   `json:"times"`
	// Name is set if the statement published a last batch, whose events a later one of that name must not count again.
	Name string `json:"name"`
	// At is the cutover that ended it. That is event.Forever until it is known.
	At int64 `json:"at"`
	// Period and Reference are set if the batch went on taking events until the next time on that grid.
	Period    int64 `json:"period"`
	Reference int64 `json:"reference"`
}

// Dated returns the endings, with the cutover of the change that gave them filled in.
func Dated(endings []Ending, cutover int64) []Ending {
	dated := slices.Clone(endings)
	for i := range dated {
		if dated[i].At == event.Forever {
			dated[i].At = cutover
		}
	}
	return dated
}

// LastBatch returns the latest ending at which a statement of the same name published a last batch.
func (p *Program) LastBatch(s *Statement) (ending Ending, ok bool) {
	if !s.hasOwnName() {
		return Ending{}, false
	}
	for _, ending := range slices.Backward(p.Endings) {
		if ending.Name == s.Name && ending.At != event.Forever {
			return ending, true
		}
	}
	return Ending{}, false
}

// hasOwnName is false for a name that comes from the statement's place or stream, and so can pass to another statement.
func (s *Statement) hasOwnName() bool {
	isStreamName := s.Select != nil && s.Select.Into != nil && s.Type == s.Select.Project.Schema.Name
	return !isStreamName && s.Type != s.NumberedName()
}

// After returns the program as it runs after some endings. It shares all else with p.
func (p *Program) After(endings []Ending) *Program {
	after := *p
	after.Endings, after.earlierLives = endings, map[uint64]int{}
	for _, ending := range endings {
		after.earlierLives[uint64(ending.Identity)] = ending.Times
	}
	return &after
}

// Incarnation is a statement's identity in its first life, and another number each time that it comes back.
// So its rows share no id with those of an earlier life that still drains.
func (p *Program) Incarnation(s *Statement) uint64 {
	const stride = 0x9e3779b97f4a7c15 // far from 1, by which the identities of twins differ
	return s.Identity + uint64(p.earlierLives[s.Identity])*stride
}
