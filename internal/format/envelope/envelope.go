// Package envelope takes records out of what others have wrapped them in: a document that lists many,
// Kafka Connect's schema and payload, or Debezium's account of a change.
package envelope

import (
	"bytes"
	"fmt"

	"insitu/internal/format/eventjson"
)

// The kinds of envelope.
const (
	Connect  = "connect"
	Debezium = "debezium"
)

// MaxItems is the limit of the records in a document that is held whole.
const MaxItems = 100_000

var errTooManyItems = fmt.Errorf("the document holds more than the limit of %d records", MaxItems)

// Format says how records are wrapped. In the zero value they are not.
type Format struct {
	Records string // the path to their array in a document
	Kind    string // of the envelope around each
}

// Items returns the records in a document. One with a @time of its own, as a clock line has, may be no document.
func (f Format) Items(document []byte) (items [][]byte, isDocument bool, _ error) {
	if f.Records == "" {
		return nil, false, nil
	}
	members, err := eventjson.Split(nil, document)
	if err != nil {
		return nil, false, err
	}
	list := eventjson.Lookup(members, f.Records)
	switch {
	case list == nil && isInsitus(members):
		return nil, false, nil
	case !bytes.HasPrefix(list, []byte("[")):
		return nil, false, &NoRecordsError{f.Records}
	}
	for item := range eventjson.Items(list) {
		if len(items) == MaxItems {
			return nil, false, errTooManyItems
		}
		items = append(items, item)
	}
	return items, true, nil
}

// NoRecordsError says that a document has no array at the path.
type NoRecordsError struct{ Path string }

func (e *NoRecordsError) Error() string {
	return fmt.Sprintf("%q, which --records names, is missing or is no array", e.Path)
}

func isInsitus(members []eventjson.Member) bool {
	return eventjson.Lookup(members, eventjson.TimeKey) != nil
}

// Open returns what is in a record's envelope, or nil if that stands for nothing, as a tombstone does.
func (f Format) Open(record []byte) ([]byte, error) {
	if f.Kind == "" {
		return record, nil
	}
	if f.Kind == Debezium && isTombstone(record) {
		return nil, nil
	}
	members, err := eventjson.Split(nil, record)
	if err != nil || isInsitus(members) {
		return record, err
	}
	isWrapped := len(members) == 2 && eventjson.Lookup(members, "schema") != nil && eventjson.Lookup(members, "payload") != nil
	switch {
	case isWrapped:
		record, err = payloadOf(members)
	case f.Kind == Connect:
		err = ErrNotConnects
	}
	if err != nil || f.Kind == Connect {
		return record, err
	}
	return changeOf(record)
}

// Header fills in where an envelope has the type and the time, unless the user has said otherwise.
func (f Format) Header(given eventjson.Format) eventjson.Format {
	if f.Kind != Debezium {
		return given
	}
	if given.Type == "" && given.TypeField == "" {
		given.TypeField = SourceKey + ".table"
	}
	if given.TimeField == "" {
		given.TimeField = TimeKey
	}
	return given
}

// PathOf returns where a document has what becomes a field of its events.
func (f Format) PathOf(field string) string {
	if f.Kind == Debezium {
		field = "after." + field
	}
	if f.Records != "" {
		field = f.Records + "." + field
	}
	return field
}
