// Package repeats finds the records that repeat an earlier one's id.
package repeats

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"insitu/internal/format/eventjson"
)

// ID is a digest of an event's id and its scope. The zero value stands for none.
type ID [16]byte

// ErrNoID is wrapped by the error for a record that lacks its id.
var ErrNoID = errors.New("no id")

// IDOf takes the id from some fields, of which at least one must have a value. The same id in another scope is another.
// A number and its digits in quotes are the same, so that CSV and JSON agree.
func IDOf(scope string, members []eventjson.Member, fields []string) (ID, error) {
	var space [128]byte
	text := appendSized(space[:0], scope)
	hasValue := false
	for _, field := range fields {
		part := textOf(eventjson.Lookup(members, field))
		hasValue = hasValue || part != ""
		text = appendSized(text, part)
	}
	if !hasValue {
		return ID{}, fmt.Errorf("%w: %q, which --id-field names, is missing or empty", ErrNoID, strings.Join(fields, ", "))
	}
	digest := sha256.Sum256(text)
	return ID(digest[:len(ID{})]), nil
}

func textOf(value []byte) string {
	text, isString := eventjson.Text(value)
	switch {
	case isString:
		return text
	case eventjson.IsNull(value):
		return ""
	}
	return eventjson.PlainNumber(text)
}

func appendSized(b []byte, text string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}
