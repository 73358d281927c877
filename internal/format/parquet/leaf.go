package parquet

import (
	"encoding/binary"
	"errors"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	library "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"insitu/internal/base/event"
	"insitu/internal/format/eventjson"
	"insitu/internal/format/logical"
)

// A leaf says what the values of a column stand for.
type leaf struct {
	content content
	count   logical.Count
	scale   int // of a decimal
}

type content uint8

const (
	plain content = iota
	text
	decimal
	unsigned
	uuid
	halfFloat
	interval
)

// convertedLeaves are the types of files from before there were logical ones.
var convertedLeaves = map[deprecated.ConvertedType]leaf{
	deprecated.UTF8: {content: text}, deprecated.Enum: {content: text}, deprecated.Json: {content: text},
	deprecated.Uint32: {content: unsigned}, deprecated.Uint64: {content: unsigned},
	deprecated.Decimal: {content: decimal}, deprecated.Interval: {content: interval},
	deprecated.Date:            {count: logical.Count{Meaning: logical.Date, PerMilli: 1}},
	deprecated.TimeMillis:      {count: logical.Count{Meaning: logical.TimeOfDay, PerMilli: 1}},
	deprecated.TimeMicros:      {count: logical.Count{Meaning: logical.TimeOfDay, PerMilli: 1000}},
	deprecated.TimestampMillis: {count: logical.Count{Meaning: logical.Instant, PerMilli: 1}},
	deprecated.TimestampMicros: {count: logical.Count{Meaning: logical.Instant, PerMilli: 1000}},
}

func newLeaf(e *format.SchemaElement) *leaf {
	l := leaf{}
	if e.ConvertedType.Valid {
		l = convertedLeaves[e.ConvertedType.V]
		l.scale = int(e.Scale.V)
	}
	switch t := e.LogicalType.Value.(type) {
	case *format.StringType, *format.EnumType, *format.JsonType:
		l.content = text
	case *format.DecimalType:
		l = leaf{content: decimal, scale: int(t.Scale)}
	case *format.IntType:
		if !t.IsSigned {
			l.content = unsigned
		}
	case *format.UUIDType:
		l.content = uuid
	case *format.Float16Type:
		l.content = halfFloat
	case *format.DateType:
		l = convertedLeaves[deprecated.Date]
	case *format.TimeType:
		l.count = logical.Count{Meaning: logical.TimeOfDay, PerMilli: perMilli(t.Unit)}
	case *format.TimestampType:
		l.count = logical.Count{Meaning: logical.LocalTime, PerMilli: perMilli(t.Unit)}
		if t.IsAdjustedToUTC {
			l.count.Meaning = logical.Instant
		}
	}
	if e.Type.V == format.Int96 {
		l.count.Meaning = logical.Instant
	}
	return &l
}

func perMilli(unit format.TimeUnit) int64 { return int64(time.Millisecond / unit.Value.Duration()) }

func (l *leaf) isInstant() bool { return l.count.Meaning == logical.Instant }

func sizeOf(value *library.Value) int {
	if value.Kind() == library.ByteArray || value.Kind() == library.FixedLenByteArray {
		return len(value.ByteArray())
	}
	return 0
}

func (l *leaf) append(out []byte, value *library.Value) ([]byte, error) {
	switch value.Kind() {
	case library.Boolean:
		return strconv.AppendBool(out, value.Boolean()), nil
	case library.Int32:
		if l.content == unsigned {
			return l.appendWhole(out, int64(value.Uint32()))
		}
		return l.appendWhole(out, int64(value.Int32()))
	case library.Int64:
		return l.appendWhole(out, value.Int64())
	case library.Int96:
		return strconv.AppendInt(out, int96Millis(value.Int96()), 10), nil
	case library.Float:
		return logical.AppendFloat(out, float64(value.Float()), 32), nil
	case library.Double:
		return logical.AppendFloat(out, value.Double(), 64), nil
	}
	return l.appendBytes(out, value.ByteArray(), value.Kind() == library.FixedLenByteArray)
}

func (l *leaf) appendWhole(out []byte, value int64) ([]byte, error) {
	switch l.content {
	case decimal:
		return logical.AppendDecimal(out, binary.BigEndian.AppendUint64(nil, uint64(value)), l.scale)
	case unsigned:
		return strconv.AppendUint(out, uint64(value), 10), nil
	}
	return l.count.Append(out, value), nil
}

// int96Millis reads the timestamp of Spark and Hive: the nanoseconds of a day, and its Julian number.
func int96Millis(value deprecated.Int96) int64 {
	const julianEpoch, dayMillis = 2_440_588, 24 * 3600 * 1000
	nanos := int64(value[1])<<32 | int64(value[0])
	return (int64(int32(value[2]))-julianEpoch)*dayMillis + nanos/1e6
}

func (l *leaf) appendBytes(out, b []byte, isFixed bool) ([]byte, error) {
	switch {
	case l.content == text && !utf8.Valid(b):
		return out, errors.New("a string is not UTF-8")
	case l.content == text:
		return eventjson.AppendString(out, event.View(b)), nil
	case l.content == decimal:
		return logical.AppendDecimal(out, b, l.scale)
	case l.content == uuid && len(b) == 16:
		return logical.AppendUUID(out, b), nil
	case l.content == halfFloat && len(b) == 2:
		return logical.AppendFloat(out, fromHalf(binary.LittleEndian.Uint16(b)), 64), nil
	case l.content == interval && len(b) == 12:
		return logical.AppendInterval(out, b), nil
	case isFixed:
		return logical.AppendBase64(out, b), nil
	}
	return logical.AppendBytes(out, b), nil // older writers do not mark their strings
}

// fromHalf reads IEEE 754's float of 16 bits: a sign, five of exponent, and ten of fraction.
func fromHalf(bits uint16) float64 {
	sign := float64(1 - 2*int(bits>>15))
	exponent := int(bits >> 10 & 0x1f)
	fraction := float64(bits & 0x3ff)
	switch {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 0x1f:
		return sign * math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		return math.Inf(int(sign))
	}
	return math.NaN()
}
