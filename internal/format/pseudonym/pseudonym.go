// Package pseudonym replaces the values of some fields in a record by keyed digests.
package pseudonym

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"insitu/internal/base/ir"
	"insitu/internal/base/residency"
	"insitu/internal/format/envelope"
	"insitu/internal/format/eventjson"
)

// A pseudonym is the prefix, and the first bytes of a value's HMAC-SHA256 in hexadecimal.
const (
	prefix      = "ps_"
	digestBytes = 16
)

// A Key makes pseudonyms.
type Key []byte

// Of returns the pseudonym of a text.
func (k Key) Of(text string) string {
	mac := hmac.New(sha256.New, k)
	mac.Write([]byte(text))
	return prefix + hex.EncodeToString(mac.Sum(nil)[:digestBytes])
}

// Check returns a text that tells the key from others. It is the pseudonym of the empty text, which is never replaced.
func (k Key) Check() string { return k.Of("") }

// Is reports whether a text has the form of a pseudonym.
func Is(text string) bool {
	digits, hasPrefix := strings.CutPrefix(text, prefix)
	return hasPrefix && len(digits) == hex.EncodedLen(digestBytes) && strings.Trim(digits, "0123456789abcdef") == ""
}

// A Target is a field, with the key for its values.
type Target struct {
	residency.Pseudonym
	Secret Key
}

// A Replacer replaces its targets. One with none changes nothing.
type Replacer []Target

// Policy returns the targets without their keys.
func (r Replacer) Policy() (policy residency.Policy) {
	for _, target := range r {
		policy.Pseudonyms = append(policy.Pseudonyms, target.Pseudonym)
	}
	return policy
}

// Replace returns a record with pseudonyms for its targets' values, and tells any replaced of each.
// A pseudonym stays as it is, so a record that was logged can be sent again.
func (r Replacer) Replace(record []byte, replaced func(pseudonym, value string)) ([]byte, error) {
	if len(r) == 0 {
		return record, nil
	}
	members, err := eventjson.Split(nil, record)
	if err != nil {
		return nil, err
	}
	names, err := eventjson.TypeNames(members)
	if err != nil {
		return nil, err
	}
	w := walk{replaced: replaced}
	for _, target := range r {
		w.key = target.Secret
		for _, name := range names {
			if path, isOwn := pathIn(name, target.Field); isOwn {
				w.members(members, path)
				w.members(members, envelope.BeforeKey+"."+path) // a database's change has its row twice
			}
		}
	}
	if !w.changed {
		return record, nil
	}
	record = eventjson.AppendObject(nil, members)
	if len(record) > eventjson.MaxRecordBytes {
		return nil, eventjson.ErrTooLong
	}
	return record, nil
}

// pathIn finds a table's column among the rows of a load.
func pathIn(typeName string, field residency.Field) (string, bool) {
	store, isLoad := ir.LoadedStore(typeName)
	if !isLoad {
		return field.PathIn(typeName)
	}
	column, isOwn := field.PathIn(store)
	return "rows." + column, isOwn
}

// A walk follows a path into a record that is known to be valid. An array stands for each of its items.
type walk struct {
	key      Key
	replaced func(pseudonym, value string)
	changed  bool
}

func (w *walk) members(members []eventjson.Member, path string) {
	for i, m := range members {
		if rest, isBelow := residency.Below(path, m.Key); isBelow || m.Key == path {
			members[i].Value = w.value(bytes.TrimSpace(m.Value), rest)
		}
	}
}

func (w *walk) value(value []byte, path string) []byte {
	switch {
	case value[0] == '[':
		var items [][]byte
		for item := range eventjson.Items(value) {
			items = append(items, w.value(item, path))
		}
		return append(append([]byte{'['}, bytes.Join(items, []byte{','})...), ']')
	case path == "":
		return w.replace(value)
	case value[0] == '{':
		members, _ := eventjson.Split(nil, value) // the whole record has been split
		w.members(members, path)
		return eventjson.AppendObject(nil, members)
	}
	return value
}

// replace leaves null and the empty text, by which rules tell that there is no value.
func (w *walk) replace(value []byte) []byte {
	text, isString := eventjson.Text(value)
	if !isString && text == "null" || text == "" || Is(text) {
		return value
	}
	if !isString {
		text = eventjson.PlainNumber(text)
	}
	pseudonym := w.key.Of(text)
	w.changed = true
	if w.replaced != nil {
		w.replaced(pseudonym, text)
	}
	return eventjson.AppendString(nil, pseudonym)
}
