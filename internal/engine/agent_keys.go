package engine

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine/arena"
)

// keyParts has a bit for each part of a key that has a value.
type keyParts uint32

func (p keyParts) fewerThan(other keyParts) bool { return p != other && p&other == p }

// partialKey stands for all keys that agree with it in the parts that it has. The others are null in its name.
type partialKey struct {
	name  string
	parts keyParts
}

// keySpace finds records by the keys of some segmentations, at a cost that depends only on the number found.
// A member's heirs are those whose keys it stands for, and it is their ancestor.
type keySpace struct {
	statement     *statement
	segmentations []*ir.Segmentation
	byType        []typeParts
	shapes        []keyParts // of the keys that can occur, those with most parts first

	members *arena.Family
	// With several shapes: a record for each name that has heirs, and in that one for each heir.
	names, heirs *arena.Family

	// Scratch space.
	name, shorter []byte
	values        []event.Value
}

type typeParts struct {
	schema *event.Schema
	parts  []eval
	shape  keyParts
}

// keySpace plans the keys of events of the types and, if withNone is set, the key that has no parts.
func (c *compiler) keySpace(parent *arena.Layout, segmentations []*ir.Segmentation, types []*event.Schema, withNone bool) *keySpace {
	s := &keySpace{statement: c.statement, segmentations: segmentations, values: make([]event.Value, len(segmentations))}
	if withNone {
		s.shapes = append(s.shapes, 0)
	}
	for _, exact := range types {
		own := typeParts{schema: exact}
		for i, segmentation := range segmentations {
			part := c.onEvent().Expr(segmentation.KeyOf(exact))
			own.parts = append(own.parts, part)
			if part != nil {
				own.shape |= 1 << i
			}
		}
		s.byType = append(s.byType, own)
		s.shapes = append(s.shapes, own.shape)
	}
	slices.SortFunc(s.shapes, func(a, b keyParts) int {
		return cmp.Or(cmp.Compare(bits.OnesCount32(uint32(b)), bits.OnesCount32(uint32(a))), cmp.Compare(a, b))
	})
	s.shapes = slices.Compact(s.shapes)
	s.reserve(parent)
	return s
}

func (s *keySpace) reserve(parent *arena.Layout) {
	if len(s.segmentations) == 0 || s.isStatementKey(parent) {
		s.members = arena.NewSingle(parent)
		return
	}
	s.members = arena.NewFamily(parent, 1)
	if len(s.shapes) > 1 {
		s.names = arena.NewFamily(parent, 0)
		s.heirs = arena.NewFamily(s.names.Layout, 0)
	}
}

// isStatementKey reports whether the statement is split by all these segmentations.
func (s *keySpace) isStatementKey(parent *arena.Layout) bool {
	split := s.statement
	return split.keys != nil && parent == split.top && len(split.Keys[split.Inputs[0]]) == len(s.segmentations)
}

func (s *keySpace) isText() bool { return len(s.segmentations) == 1 }

func (s *keySpace) none() partialKey {
	clear(s.values)
	return partialKey{name: s.encode(new([]byte))}
}

// encode returns the name of the values at hand, in some scratch space.
func (s *keySpace) encode(space *[]byte) string {
	if s.isText() {
		return textKey(s.values[0])
	}
	*space = (*space)[:0]
	for _, value := range s.values {
		*space = event.AppendKey(*space, value)
	}
	return event.View(*space)
}

// keyOf returns the arriving event's key, which is valid until the next call, unless a part of it cannot be computed.
func (s *keySpace) keyOf(u *unit) (key partialKey, ok bool) {
	if len(s.values) == 0 {
		return key, true
	}
	n := slices.IndexFunc(s.byType, func(own typeParts) bool { return own.schema == u.step.event.Schema })
	if n < 0 {
		return s.none(), true
	}
	faults := u.faults
	for i, part := range s.byType[n].parts {
		s.values[i] = event.Null
		if part == nil {
			continue
		}
		s.values[i] = part(u.onEvent())
		if s.values[i].IsNull() && u.faults == faults {
			u.fault(s.statement, lostEvent(u, "its key in "+s.segmentations[i].Name))
		}
	}
	return partialKey{s.encode(&s.name), s.byType[n].shape}, u.faults == faults
}

func lostEvent(u *unit, what string) error {
	return fmt.Errorf("an event of type %s was passed over, because %s is null", u.step.event.Schema.Name, what)
}

// decode makes a name's values those at hand, and returns its key.
func (s *keySpace) decode(name string) partialKey {
	key := partialKey{name: name}
	for i := range s.values {
		switch {
		case !s.isText():
			s.values[i], name = event.CutKey(name)
		case name == nullText:
			s.values[i] = event.Null
		default:
			s.values[i] = event.String(name)
		}
		if !s.values[i].IsNull() {
			key.parts |= 1 << i
		}
	}
	return key
}

func (s *keySpace) keyOfMember(member place) partialKey {
	if s.members.Single() && len(s.values) > 0 {
		return s.decode(s.statement.keys.family.Key(member.at))
	}
	return s.decode(s.members.Key(member.at))
}

// part returns one of a member's key as rules see it, which is empty if the key lacks it.
func (s *keySpace) part(member place, i int) event.Value {
	s.keyOfMember(member)
	return event.String(member.CopyText(s.values[i].Str()))
}

func (s *keySpace) parent(member place) place {
	return place{member.unit, s.members.Parent(&member.Arena, member.at)}
}

// eachShorter visits the names of the keys that stand for one, the nearest first.
func (s *keySpace) eachShorter(key partialKey, visit func(name string)) {
	for _, shape := range s.shapes {
		if !shape.fewerThan(key.parts) {
			continue
		}
		s.decode(key.name)
		for i := range s.values {
			if shape&(1<<i) == 0 {
				s.values[i] = event.Null
			}
		}
		visit(s.encode(&s.shorter))
	}
}

// ancestors returns the members that stand for a key, the nearest first.
func (s *keySpace) ancestors(parent place, key partialKey) (found []place) {
	if s.names == nil {
		return nil
	}
	s.eachShorter(key, func(name string) {
		if member := s.members.Find(&parent.Arena, parent.at, name); member.Exists() {
			found = append(found, place{parent.unit, member})
		}
	})
	return found
}

func (s *keySpace) ensure(parent place, key partialKey) (member place, added bool) {
	found, added := s.members.Ensure(&parent.Arena, parent.at, key.name)
	member = place{parent.unit, found}
	if added {
		s.addHeir(member)
	}
	return member, added
}

func nameOfHeir(member place) string {
	return string(binary.LittleEndian.AppendUint32(nil, uint32(member.at.Ref)))
}

func (s *keySpace) addHeir(member place) {
	if s.names == nil {
		return
	}
	s.eachShorter(s.keyOfMember(member), func(name string) {
		list, _ := s.names.Ensure(&member.Arena, s.parent(member).at, name)
		s.heirs.Ensure(&member.Arena, list, nameOfHeir(member))
	})
}

func (s *keySpace) remove(member place) {
	a := &member.Arena
	if s.names != nil {
		s.eachShorter(s.keyOfMember(member), func(name string) {
			list := s.names.Find(a, s.parent(member).at, name)
			s.heirs.Remove(a, s.heirs.Find(a, list, nameOfHeir(member)))
			if s.heirs.Len(list) == 0 {
				s.names.Remove(a, list)
			}
		})
	}
	s.members.Remove(a, member.at)
}

func (s *keySpace) hasHeirs(member place) bool {
	return s.names != nil && s.names.Find(&member.Arena, s.parent(member).at, s.members.Key(member.at)).Exists()
}

// appendReached appends a key's own member, if it has one, and then all that the key stands for, oldest first.
func (s *keySpace) appendReached(found []ref, parent place, own record, key partialKey) []ref {
	if own.Exists() {
		found = append(found, own.Ref)
	}
	if s.names == nil {
		return found
	}
	if list := s.names.Find(&parent.Arena, parent.at, key.name); list.Exists() {
		for heir := range s.heirs.All(&parent.Arena, list) {
			found = append(found, ref(binary.LittleEndian.Uint32([]byte(s.heirs.Key(heir)))))
		}
	}
	return found
}

// heirsOf returns a member's heirs, oldest first.
func (s *keySpace) heirsOf(member place) []ref {
	if s.names == nil {
		return nil
	}
	return s.appendReached(nil, s.parent(member), record{}, s.keyOfMember(member))
}

func (s *keySpace) transfer(t *transfer, parent place, contents func(place)) {
	t.family(s.members, parent, func(member place) {
		if t.Loading() {
			s.addHeir(member)
		}
		contents(member)
	})
}
