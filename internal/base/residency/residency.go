// Package residency is the policy that says which values may not leave which sites, and which are replaced on intake.
package residency

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"insitu/internal/base/site/part"
)

// MaxFields is how many a policy may name.
const MaxFields = 1000

// Policy is empty if all values may go everywhere.
type Policy struct {
	Stays      []Stay      `json:"stays"`
	Pseudonyms []Pseudonym `json:"pseudonyms"`
}

// A Field is the name of an event type or a table, a dot, and a path in it. The name may be AnyType.
// Both parts may have dots of their own, so it is only taken apart for a given type.
type Field string

// AnyType stands for every event type and table.
const AnyType = "*"

// Check says why a text is no Field.
func (f Field) Check() error {
	name, path, _ := strings.Cut(string(f), ".")
	switch {
	case name == "" || path == "" || strings.HasSuffix(path, "."):
		return errors.New("give a type, a dot and a field, as in Payment.card, or *.card for every type")
	case strings.Contains(path, AnyType) || name != AnyType && strings.Contains(name, AnyType):
		return errors.New("* can only stand for a whole type's name, as in *.card")
	case strings.HasPrefix(path, "@"):
		return errors.New("an event's type, time and site go wherever the event goes")
	}
	return nil
}

// PathIn returns the field's path in the named type. It reports false if the field is another type's.
func (f Field) PathIn(typeName string) (path string, isOwn bool) {
	if path, isAny := Below(string(f), AnyType); isAny {
		return path, true
	}
	return Below(string(f), typeName)
}

// Below returns what is left of a path after a name and a dot.
func Below(path, name string) (rest string, isBelow bool) {
	rest, isBelow = strings.CutPrefix(path, name)
	if !isBelow {
		return "", false
	}
	return strings.CutPrefix(rest, ".")
}

// A Stay keeps a field's values, and all that is made of them, from going from its sites to any other.
type Stay struct {
	Field Field    `json:"field"`
	Sites []string `json:"sites"` // sorted
}

// Has reports whether a site, or a part of one, is among those where the values stay.
func (s *Stay) Has(site string) bool { return slices.Contains(s.Sites, part.Site(site)) }

// Forbids reports whether the values may not go from one site to another.
func (s *Stay) Forbids(from, to string) bool { return s.Has(from) && !s.Has(to) }

func (s *Stay) String() string {
	return fmt.Sprintf("%s stays in %s", s.Field, strings.Join(s.Sites, " and "))
}

// A Pseudonym replaces a field's values on intake.
type Pseudonym struct {
	Field Field `json:"field"`
	// Key says where the key is kept. Check tells it from other keys, and is empty if it has not been read.
	Key   string `json:"key"`
	Check string `json:"check"`
}

// IsEmpty reports whether the policy asks for nothing.
func (p Policy) IsEmpty() bool { return len(p.Stays)+len(p.Pseudonyms) == 0 }

// StayBetween returns a stay that closes the way from one site to another, or nil.
func (p Policy) StayBetween(from, to string) *Stay {
	i := slices.IndexFunc(p.Stays, func(s Stay) bool { return s.Forbids(from, to) })
	if i < 0 {
		return nil
	}
	return &p.Stays[i]
}

// Lacks returns the stays of another policy that p does not have.
func (p Policy) Lacks(other Policy) (lacking []Stay) {
	for _, stay := range other.Stays {
		isSame := func(own Stay) bool { return own.Field == stay.Field && slices.Equal(own.Sites, stay.Sites) }
		if !slices.ContainsFunc(p.Stays, isSame) {
			lacking = append(lacking, stay)
		}
	}
	return lacking
}

// WithStaysOf returns p with the stays of another policy too.
func (p Policy) WithStaysOf(other Policy) Policy {
	p.Stays = slices.Concat(p.Stays, p.Lacks(other))
	return p
}

// PseudonymOf returns a field's, or nil.
func (p Policy) PseudonymOf(field Field) *Pseudonym {
	i := slices.IndexFunc(p.Pseudonyms, func(own Pseudonym) bool { return own.Field == field })
	if i < 0 {
		return nil
	}
	return &p.Pseudonyms[i]
}

// PseudonymChange says how the pseudonyms differ from those of an earlier policy, or returns "".
func (p Policy) PseudonymChange(old Policy) string {
	for _, own := range p.Pseudonyms {
		before := old.PseudonymOf(own.Field)
		if before == nil {
			return fmt.Sprintf("pseudonyms for %s", own.Field)
		}
		if before.Check != own.Check {
			return fmt.Sprintf("another key for the pseudonyms of %s", own.Field)
		}
	}
	for _, before := range old.Pseudonyms {
		if p.PseudonymOf(before.Field) == nil {
			return fmt.Sprintf("no pseudonyms for %s", before.Field)
		}
	}
	return ""
}
