package eventjson

import (
	"bytes"
	"encoding/hex"
	"errors"

	"github.com/go-faster/jx"
)

// A late event can add detections, and withdraw others.

const (
	// WithdrawnType is the @type of a record which says that a detection no longer stands.
	WithdrawnType = "@withdrawn"
	// LateKey is true in a detection that a correction has added.
	LateKey = "@late"
	// LateEnd takes the place of such a detection's last byte.
	LateEnd = `,"` + LateKey + `":true}`
)

// Withdrawal returns the record that withdraws a detection, which must begin with its @type.
func Withdrawal(detection []byte, time int64, id, of [16]byte) ([]byte, error) {
	rest, found := bytes.CutPrefix(detection, []byte(typePrefix))
	rule, err := jx.DecodeBytes(rest).Raw()
	if !found || err != nil {
		return nil, errors.New("it is no detection")
	}
	b := appendStamp(appendType(nil, WithdrawnType), time, id)
	b = append(append(b, `,"rule":`...), rule...)
	return append(hex.AppendEncode(append(b, `,"of":"`...), of[:]), `"}`...), nil
}

// IDOf returns the @id of a detection or a withdrawal, or nothing if it has none.
func IDOf(record []byte) string {
	members, _ := Split(nil, record)
	for _, m := range members {
		if m.Key == IDKey {
			id, _ := Text(m.Value)
			return id
		}
	}
	return ""
}
