package fragment

import (
	"strings"

	"insitu/internal/format/eventjson"
	"insitu/schemas/wire"
)

// maxNamedShapes is how many shapes a reader remembers the type of.
const maxNamedShapes = 256

// typeOf returns the type of an entry that no query declares. It reads each shape only once.
func (r *reader) typeOf(entry *wire.Entry) string {
	if entry.Shape == nil {
		return readType(entry)
	}
	name, isKnown := r.shapeTypes[entry.Shape.String()]
	if isKnown {
		return name
	}
	if r.shapeTypes == nil || len(r.shapeTypes) == maxNamedShapes {
		r.shapeTypes = map[string]string{}
	}
	name = strings.Clone(readType(entry))
	r.shapeTypes[strings.Clone(entry.Shape.String())] = name
	return name
}

func readType(entry *wire.Entry) string {
	header, _ := eventjson.ReadHeader(entry.JSON()) // the type is empty if it cannot be read
	return header.Type
}
