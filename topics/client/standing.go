package client

import (
	"bytes"
	"maps"
	"slices"

	"insitu/internal/format/eventjson"
)

// Standing collects the detections that have not been withdrawn, by @id.
type Standing map[string]Detection

// Add takes the next record of the detections.
func (s Standing) Add(d Detection) {
	if d.Withdrawn != nil {
		delete(s, eventjson.IDOf(d.Withdrawn))
		return
	}
	s[eventjson.IDOf(d.JSON)] = Detection{Time: d.Time, Stamp: bytes.Clone(d.Stamp), JSON: bytes.Clone(d.JSON)}
}

// InOrder returns them as one engine would have given them.
func (s Standing) InOrder() []Detection {
	return slices.SortedFunc(maps.Values(s), func(a, b Detection) int { return bytes.Compare(a.Stamp, b.Stamp) })
}
