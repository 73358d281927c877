package avro

import (
	"encoding/binary"
	"errors"
	"math"
	"strconv"
	"unicode/utf8"

	"insitu/internal/base/event"
	"insitu/internal/format/eventjson"
	"insitu/internal/format/logical"
)

// content is what a logical type makes of bytes in the JSON.
type content uint8

const (
	decimal  content = iota + 1 // a number
	uuid                        // text
	duration                    // an object
)

var timeTypes = map[[2]string]logical.Count{
	{"int", "date"}:                    {Meaning: logical.Date, PerMilli: 1},
	{"int", "time-millis"}:             {Meaning: logical.TimeOfDay, PerMilli: 1},
	{"long", "time-micros"}:            {Meaning: logical.TimeOfDay, PerMilli: 1000},
	{"long", "timestamp-millis"}:       {Meaning: logical.Instant, PerMilli: 1},
	{"long", "timestamp-micros"}:       {Meaning: logical.Instant, PerMilli: 1000},
	{"long", "timestamp-nanos"}:        {Meaning: logical.Instant, PerMilli: 1_000_000},
	{"long", "local-timestamp-millis"}: {Meaning: logical.LocalTime, PerMilli: 1},
	{"long", "local-timestamp-micros"}: {Meaning: logical.LocalTime, PerMilli: 1000},
	{"long", "local-timestamp-nanos"}:  {Meaning: logical.LocalTime, PerMilli: 1_000_000},
}

// annotate ignores a logical type that is unknown or misplaced, as the specification asks.
func (n *node) annotate(schema map[string]any) {
	name, _ := schema["logicalType"].(string)
	scale := numberIn(schema, "scale")
	switch {
	case name == "decimal" && (n.kind == "bytes" || n.kind == "fixed") && scale >= 0 && scale <= logical.MaxScale:
		n.content = decimal
		n.scale = int(scale)
	case n.isVariableDecimal():
		n.content = decimal
	case name == "uuid" && n.size == 16:
		n.content = uuid
	case name == "duration" && n.size == 12:
		n.content = duration
	case name == "" && (n.kind == "int" || n.kind == "long"):
		name, _ = schema["connect.name"].(string)
		n.count = logical.ConnectCounts[name]
	default:
		n.count = timeTypes[[2]string{n.kind, name}]
	}
}

func (n *node) isVariableDecimal() bool {
	return n.name == logical.VariableDecimal && len(n.fields) == 2 && n.fields[0].node.kind == "int" && n.fields[1].node.kind == "bytes"
}

// appendScalar appends the JSON of a value that is stored as a number, as data or as both.
func (n *node) appendScalar(out []byte, number int64, data []byte) ([]byte, error) {
	switch n.kind {
	case "null":
		return append(out, "null"...), nil
	case "boolean":
		if data[0] > 1 {
			return out, errors.New("invalid Avro: a boolean is neither 0 nor 1")
		}
		return strconv.AppendBool(out, data[0] == 1), nil
	case "int", "long":
		return n.count.Append(out, number), nil
	case "float":
		return logical.AppendFloat(out, float64(math.Float32frombits(binary.LittleEndian.Uint32(data))), 32), nil
	case "double":
		return logical.AppendFloat(out, math.Float64frombits(binary.LittleEndian.Uint64(data)), 64), nil
	case "enum":
		return eventjson.AppendString(out, n.symbols[number]), nil
	case "string":
		return eventjson.AppendString(out, event.View(data)), checkText(data)
	case "record":
		return logical.AppendDecimal(out, data, int(number))
	}
	return n.appendBytes(out, data)
}

func checkText(text []byte) error {
	if !utf8.Valid(text) {
		return errors.New("a string is not UTF-8")
	}
	return nil
}

func (n *node) appendBytes(out, b []byte) ([]byte, error) {
	switch {
	case n.content == decimal:
		return logical.AppendDecimal(out, b, n.scale)
	case n.content == uuid:
		return logical.AppendUUID(out, b), nil
	case n.content == duration:
		return logical.AppendInterval(out, b), nil
	case n.kind == "bytes": // Avro reads bytes as a string so
		return logical.AppendBytes(out, b), nil
	}
	return logical.AppendBase64(out, b), nil
}
