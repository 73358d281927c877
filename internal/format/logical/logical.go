// Package logical spells the values of formats that have types of their own, such as dates and decimals, as the JSON of events.
// So a column is declared alike whether it comes in Avro, Parquet or Kafka Connect's JSON.
package logical

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"
	"unicode/utf8"

	"insitu/internal/base/event"
	"insitu/internal/format/eventjson"
)

// The limits of a decimal, far above any database's.
const (
	MaxScale        = 1000
	maxDecimalBytes = 512
)

// Meaning is what a whole number stands for, and so how it is spelt.
type Meaning uint8

// The meanings. Zero is a plain number.
const (
	Instant   Meaning = iota + 1 // epoch milliseconds
	TimeOfDay                    // milliseconds since midnight
	LocalTime                    // text without an offset, which the reader's zone completes
	Date                         // likewise, from a count of days
)

// Count says how to read a whole number.
type Count struct {
	Meaning  Meaning
	PerMilli int64 // of a time's unit
}

// ConnectCounts has the times of Kafka Connect and Debezium, by the names of their schemas.
// Debezium counts a timestamp with no zone as if it were in UTC.
var ConnectCounts = map[string]Count{
	"org.apache.kafka.connect.data.Date":      {Date, 1},
	"org.apache.kafka.connect.data.Time":      {TimeOfDay, 1},
	"org.apache.kafka.connect.data.Timestamp": {Instant, 1},
	"io.debezium.time.Date":                   {Date, 1},
	"io.debezium.time.Time":                   {TimeOfDay, 1},
	"io.debezium.time.MicroTime":              {TimeOfDay, 1000},
	"io.debezium.time.NanoTime":               {TimeOfDay, 1_000_000},
	"io.debezium.time.Timestamp":              {Instant, 1},
	"io.debezium.time.MicroTimestamp":         {Instant, 1000},
	"io.debezium.time.NanoTimestamp":          {Instant, 1_000_000},
}

// VariableDecimal names what Debezium makes of a NUMERIC column with no scale: a record of a scale and the digits.
const VariableDecimal = "io.debezium.data.VariableScaleDecimal"

// Append cuts off what is finer than a millisecond.
func (c Count) Append(out []byte, value int64) []byte {
	if c.PerMilli > 1 {
		roundsUp := value%c.PerMilli < 0
		value /= c.PerMilli
		if roundsUp {
			value--
		}
	}
	var layout string
	switch c.Meaning {
	case Date:
		value *= (24 * time.Hour).Milliseconds()
		layout = time.DateOnly
	case LocalTime:
		layout = "2006-01-02T15:04:05.999"
	}
	// No text spells a time such as a database's infinity.
	if layout == "" || value < event.MinTime || value > event.MaxTime {
		return strconv.AppendInt(out, value, 10)
	}
	return eventjson.AppendString(out, time.UnixMilli(value).UTC().Format(layout))
}

// AppendFloat keeps a fraction, by which a field of type object tells a double from a long.
func AppendFloat(out []byte, f float64, bits int) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return eventjson.AppendString(out, event.Double(f).String())
	}
	start := len(out)
	out = strconv.AppendFloat(out, f, 'g', -1, bits)
	if !bytes.ContainsAny(out[start:], ".e") {
		out = append(out, ".0"...)
	}
	return out
}

// AppendDecimal takes the digits in two's complement, with the highest byte first.
func AppendDecimal(out, digits []byte, scale int) ([]byte, error) {
	if len(digits) > maxDecimalBytes {
		return out, fmt.Errorf("a decimal is over the limit of %d bytes", maxDecimalBytes)
	}
	if scale < -MaxScale || scale > MaxScale {
		return out, fmt.Errorf("a decimal's scale is over the limit of %d", MaxScale)
	}
	unscaled := new(big.Int).SetBytes(digits)
	if len(digits) > 0 && digits[0] >= 0x80 {
		unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(digits))))
	}
	number, _ := new(big.Rat).SetString(fmt.Sprintf("%de%d", unscaled, -scale))
	return append(out, number.FloatString(max(scale, 0))...), nil
}

// AppendUUID takes 16 bytes.
func AppendUUID(out, b []byte) []byte {
	return fmt.Appendf(out, `"%x-%x-%x-%x-%x"`, b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// AppendInterval takes 12 bytes, which count months, days and milliseconds.
func AppendInterval(out, b []byte) []byte {
	part := binary.LittleEndian.Uint32
	return fmt.Appendf(out, `{"months":%d,"days":%d,"millis":%d}`, part(b), part(b[4:]), part(b[8:]))
}

// AppendBytes gives the text that the bytes spell in UTF-8, or base64 if they spell none.
func AppendBytes(out, b []byte) []byte {
	if utf8.Valid(b) {
		return eventjson.AppendString(out, event.View(b))
	}
	return AppendBase64(out, b)
}

// AppendBase64 gives a string.
func AppendBase64(out, b []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(out, '"'), b), '"')
}
