package event

import "slices"

// Kind is the outermost shape of a type or a value. Its numbers are stored in snapshots.
type Kind uint8

// The kinds. Numeric ones are listed from narrow to wide.
const (
	KindNull Kind = iota
	KindBool
	KindInt
	KindLong
	KindFloat
	KindDouble
	KindString
	KindRow
	KindArray
	KindMap
	KindAny
	KindDecimal // exact, and not among the Numeric kinds
)

// Numeric reports whether k is a number.
func (k Kind) Numeric() bool { return k >= KindInt && k <= KindDouble }

// Integral reports whether k is a whole number.
func (k Kind) Integral() bool { return k == KindInt || k == KindLong }

func (k Kind) String() string {
	return [...]string{"null", "boolean", "int", "long", "float", "double", "string", "event", "array", "map", "object", "BigDecimal"}[k]
}

// Type is what the compiler knows of a value. Every type admits null.
type Type struct {
	Kind   Kind
	Elem   *Type   // of an array or a map
	Schema *Schema // of a row
}

// The types that need no parameter.
var (
	NullType    = Type{Kind: KindNull}
	BoolType    = Type{Kind: KindBool}
	IntType     = Type{Kind: KindInt}
	LongType    = Type{Kind: KindLong}
	FloatType   = Type{Kind: KindFloat}
	DoubleType  = Type{Kind: KindDouble}
	StringType  = Type{Kind: KindString}
	AnyType     = Type{Kind: KindAny}
	DecimalType = Type{Kind: KindDecimal}
)

// ArrayOf returns the type of an array of elem.
func ArrayOf(elem Type) Type { return Type{Kind: KindArray, Elem: &elem} }

// MapOf returns the type of a map from strings to elem.
func MapOf(elem Type) Type { return Type{Kind: KindMap, Elem: &elem} }

// RowOf returns the type of an event of the schema or one of its subtypes.
func RowOf(schema *Schema) Type { return Type{Kind: KindRow, Schema: schema} }

// Same reports whether t and other are one type.
func (t Type) Same(other Type) bool {
	return t.Kind == other.Kind && t.Schema == other.Schema && (t.Elem == nil || t.Elem.Same(*other.Elem))
}

func (t Type) String() string {
	switch {
	case t.Kind == KindArray:
		return t.Elem.String() + "[]"
	case t.Kind == KindRow && t.Schema.Name != "":
		return t.Schema.Name
	}
	return t.Kind.String()
}

// Field is a named slot of a schema.
type Field struct {
	Name string
	Type Type
	// Default is the value of a field that an input lacks. An explicit null stays null.
	Default Value
	// Date marks a long, or an array of longs, as epoch milliseconds, which files may write as dates.
	Date bool
	// BuiltIn marks what every Proton event has, declared or not.
	BuiltIn bool
}

// Stamped names the slots that the engine fills in from an event's stamp, if they are null.
type Stamped struct {
	ID, Occurred int
	Detected     int // of an input, always the stamp's time
}

// Schema is an event type.
type Schema struct {
	ID     int    // index in its program's list of schemas
	Name   string // empty for the rows of a statement or a pattern
	Fields []Field
	Supers []*Schema // direct supertypes
	Subs   []*Schema // direct and indirect subtypes
	Input  bool      // declared, so that events of it may come from outside
	IsLoad bool      // its events are the parts of a load of a table or a named window
	// Stamped is set for the types of a Proton network, and for no others.
	Stamped *Stamped
	// Guessed is how many of the last Fields are there only because a rule reads them as x?. They are shown nowhere.
	Guessed int
	slots   map[string]int
}

// Declared returns the fields that are not guessed.
func (s *Schema) Declared() []Field { return s.Fields[:len(s.Fields)-s.Guessed] }

// DeclaredNames lists them in slot order.
func (s *Schema) DeclaredNames() []string { return s.FieldNames()[:len(s.Declared())] }

// Add appends a field, unless its name is taken.
func (s *Schema) Add(name string, t Type) bool {
	if _, taken := s.slots[name]; taken {
		return false
	}
	if s.slots == nil {
		s.slots = map[string]int{}
	}
	s.slots[name] = len(s.Fields)
	s.Fields = append(s.Fields, Field{Name: name, Type: t})
	return true
}

// Slot returns the index of the named field.
func (s *Schema) Slot(name string) (int, bool) {
	slot, ok := s.slots[name]
	return slot, ok
}

// NamesOf returns the names of the fields in some slots.
func (s *Schema) NamesOf(slots []int) (names []string) {
	for _, slot := range slots {
		names = append(names, s.Fields[slot].Name)
	}
	return names
}

// FieldNames lists the fields in slot order.
func (s *Schema) FieldNames() []string {
	names := make([]string, len(s.Fields))
	for i, field := range s.Fields {
		names[i] = field.Name
	}
	return names
}

// Inherit makes s a subtype of super. It does not copy fields.
func (s *Schema) Inherit(super *Schema) {
	s.Supers = append(s.Supers, super)
	super.adopt(s)
}

func (s *Schema) adopt(sub *Schema) {
	if slices.Contains(s.Subs, sub) {
		return
	}
	s.Subs = append(s.Subs, sub)
	for _, super := range s.Supers {
		super.adopt(sub)
	}
}

// Is reports whether an event of s is also one of other.
func (s *Schema) Is(other *Schema) bool { return s == other || slices.Contains(other.Subs, s) }

// Family returns s and its subtypes.
func (s *Schema) Family() []*Schema { return append([]*Schema{s}, s.Subs...) }

// FixedSlot reports whether every subtype keeps the field in the same slot,
// which multiple inheritance can prevent.
func (s *Schema) FixedSlot(slot int) bool {
	return !slices.ContainsFunc(s.Subs, func(sub *Schema) bool { return sub.slots[s.Fields[slot].Name] != slot })
}

// Element returns the type of an array's or a map's values, which is any if none is declared.
func (t *Type) Element() *Type {
	if t.Elem == nil {
		return &AnyType
	}
	return t.Elem
}
