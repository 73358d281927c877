package parquet

import (
	"slices"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"insitu/internal/format/eventjson"
)

// A node is a field of the schema. The library has checked its depth and its numbers of children.
type node struct {
	name     string
	key      []byte // the name in JSON, with a colon
	children []*node
	columns  []*column // of all the leaves below it
	leaf     *leaf
	shape    shape

	optional, repeated bool
	// A value's levels reach these if it lies inside this field, and if it begins another item of it.
	definition, repetition int
}

// A shape is what a group becomes in the JSON.
type shape uint8

const (
	object  shape = iota
	wrapper       // only its one child: the groups around a list's items, and around a map's entries
	entry         // a key and its value
)

// newNode takes the first of the elements with all below it, and returns the rest.
func (f *File) newNode(elements []format.SchemaElement, parent *node) (_ *node, rest []format.SchemaElement) {
	e, rest := &elements[0], elements[1:]
	n := &node{name: e.Name, key: append(eventjson.AppendString(nil, e.Name), ':')}
	if parent != nil {
		n.setLevels(e, parent)
	}
	first := len(f.columns)
	if e.Type.Valid {
		n.leaf = newLeaf(e)
		f.columns = append(f.columns, &column{definition: n.definition, repetition: n.repetition, width: widthOf(e)})
	}
	for i := int32(0); n.leaf == nil && i < e.NumChildren.V; i++ {
		var child *node
		child, rest = f.newNode(rest, n)
		if child.columns != nil { // an empty group has nothing that says where it is
			n.children = append(n.children, child)
		}
	}
	if len(f.columns) > first {
		n.columns = f.columns[first:len(f.columns):len(f.columns)]
	}
	if parent != nil && len(n.children) == 1 && n.children[0].repeated {
		n.setShape(e)
	}
	return n, rest
}

var plainWidths = map[format.Type]uint64{format.Int32: 4, format.Int64: 8, format.Int96: 12, format.Float: 4, format.Double: 8, format.ByteArray: 4}

func widthOf(e *format.SchemaElement) uint64 {
	if e.Type.V == format.FixedLenByteArray {
		return uint64(max(0, e.TypeLength.V))
	}
	return plainWidths[e.Type.V]
}

func (n *node) setLevels(e *format.SchemaElement, parent *node) {
	n.optional = e.RepetitionType.V == format.Optional
	n.repeated = e.RepetitionType.V == format.Repeated
	n.definition = parent.definition
	n.repetition = parent.repetition
	if n.optional || n.repeated {
		n.definition++
	}
	if n.repeated {
		n.repetition++
	}
}

// setShape follows the specification's rules for lists and maps, with those for the forms that older writers used.
func (n *node) setShape(e *format.SchemaElement) {
	items := n.children[0]
	_, isList := e.LogicalType.Value.(*format.ListType)
	_, isMap := e.LogicalType.Value.(*format.MapType)
	switch {
	case isList || wasConverted(e, deprecated.List):
		n.shape = wrapper
		isItem := items.name == "array" || items.name == n.name+"_tuple"
		if len(items.children) == 1 && !items.children[0].repeated && !isItem {
			items.shape = wrapper
		}
	case isMap || wasConverted(e, deprecated.Map, deprecated.MapKeyValue):
		n.shape = wrapper
		if len(items.children) == 1 { // keys alone are a list
			items.shape = wrapper
		} else if len(items.children) == 2 && items.children[0].leaf != nil && !items.children[0].repeated {
			items.shape = entry
		}
	}
}

func wasConverted(e *format.SchemaElement, from ...deprecated.ConvertedType) bool {
	return e.ConvertedType.Valid && slices.Contains(from, e.ConvertedType.V)
}

// leadsToInstant passes through a list, as the path to a document's records does.
func (n *node) leadsToInstant(path string) bool {
	if n.shape == wrapper {
		return n.children[0].leadsToInstant(path)
	}
	return slices.ContainsFunc(n.children, func(child *node) bool {
		rest, isInside := eventjson.CutPath(path, child.name)
		return isInside && child.leadsToInstant(rest) || path == child.name && child.leaf != nil && child.leaf.isInstant()
	})
}
