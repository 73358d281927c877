package ir

// Ending counts the changes of rules that ended a statement which can drain.
type Ending struct {
	Identity int64 `json:"identity"`
	Times    int   `json:"times"`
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
