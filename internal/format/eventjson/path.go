package eventjson

import (
	"bytes"
	"slices"
	"strings"
)

// Lookup returns the value of a field, or nil if there is none. A path such as source.ts_ms leads into objects,
// unless a field has that whole name. If a name occurs twice, the last value counts.
func Lookup(members []Member, path string) []byte {
	for _, m := range slices.Backward(members) {
		if m.Key == path {
			return bytes.TrimSpace(m.Value)
		}
	}
	for _, m := range slices.Backward(members) {
		rest, isInside := CutPath(path, m.Key)
		if isInside {
			inner, _ := Split(nil, m.Value) // anything but an object has none
			if value := Lookup(inner, rest); value != nil {
				return value
			}
		}
	}
	return nil
}

// CutPath returns what is left of a path inside a field, and whether it leads there.
func CutPath(path, field string) (rest string, isInside bool) {
	rest, begins := strings.CutPrefix(path, field)
	if !begins {
		return "", false
	}
	return strings.CutPrefix(rest, ".")
}

// IsNull reports whether a valid value is null or missing.
func IsNull(value []byte) bool { return len(value) == 0 || value[0] == 'n' }

// nestedScalar is Lookup for a type or a time that no field at the top has given.
func nestedScalar(members []Member, path string) ([]byte, error) {
	value := Lookup(members, path)
	if IsNull(value) {
		return nil, nil
	}
	return value, checkScalar(path, value)
}
