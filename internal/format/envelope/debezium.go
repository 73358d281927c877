package envelope

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"insitu/internal/format/eventjson"
)

// The fields that a change has besides its row's columns. The names are like those of Debezium's own transform.
const (
	OpKey      = "__op"
	DeletedKey = "__deleted"
	TimeKey    = "__ts_ms"
	SourceKey  = "__source"
	BeforeKey  = "__before"
)

// ErrNoChange is the error for a record that is not in Debezium's envelope.
var ErrNoChange = errors.New(`the record has no "op", so it is not in Debezium's envelope`)

// rowFields says, by operation, which field has the row. A truncation has none.
var rowFields = map[string]string{"r": "after", "c": "after", "u": "after", "d": "before", "t": ""}

// isTombstone recognises what follows a delete so that compaction can drop its key, and how tools print that.
func isTombstone(record []byte) bool {
	record = bytes.TrimSpace(record)
	return len(record) == 0 || string(record) == "null"
}

// changeOf returns the row of a change, with the fields that describe it.
func changeOf(record []byte) ([]byte, error) {
	if isTombstone(record) {
		return nil, nil
	}
	change, err := eventjson.Split(nil, record)
	if err != nil {
		return nil, err
	}
	op, isText := eventjson.Text(eventjson.Lookup(change, "op"))
	rowField, isKnown := rowFields[op]
	switch {
	case !isText:
		return nil, ErrNoChange
	case !isKnown:
		return nil, fmt.Errorf("Debezium's operation %.20q changes no row", op) //nolint:staticcheck // it is a name
	}
	return flatten(change, op, rowField)
}

func flatten(change []eventjson.Member, op, rowField string) (_ []byte, err error) {
	var row []eventjson.Member
	if rowField != "" {
		row, err = eventjson.Split(nil, eventjson.Lookup(change, rowField))
	}
	if err != nil {
		return nil, fmt.Errorf("the change %q has no row in %q", op, rowField)
	}
	added := []eventjson.Member{
		{Key: OpKey, Value: eventjson.AppendString(nil, op)},
		{Key: DeletedKey, Value: strconv.AppendBool(nil, op == "d")},
		{Key: TimeKey, Value: eventjson.Lookup(change, "ts_ms")},
		{Key: SourceKey, Value: eventjson.Lookup(change, "source")},
	}
	if op == "u" {
		added = append(added, eventjson.Member{Key: BeforeKey, Value: eventjson.Lookup(change, "before")})
	}
	return eventjson.AppendObject(nil, slices.Concat(row, added)), nil
}

// Specimen returns the events' specimen, given that of a schema's documents. It is nil if they have no place for a record.
func (f Format) Specimen(document []byte) []byte {
	items, isDocument, err := f.Items(document)
	if err != nil || isDocument && len(items) == 0 {
		return nil
	}
	if isDocument {
		document = items[0]
	}
	if f.Kind != Debezium {
		return document
	}
	change, _ := eventjson.Split(nil, document)
	specimen, _ := flatten(change, "u", "after")
	return specimen
}
