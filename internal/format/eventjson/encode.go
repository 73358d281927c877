package eventjson

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
)

// AppendDetection appends d as one JSON object, which can be read as an event.
// If that would be over a record's limits, it returns b and an error.
func AppendDetection(b []byte, d *ir.Detection) ([]byte, error) {
	return appendDetection(b, appendStamp(appendType(b, d.Type), d.Row.Stamp.Time, d.ID()), 0, d)
}

// AppendUnstamped is AppendDetection without @time and @id, which follow from the row's stamp and do not compress.
func AppendUnstamped(b []byte, d *ir.Detection) ([]byte, error) {
	var space [128]byte
	return appendDetection(b, appendType(b, d.Type), len(appendStamp(space[:0], d.Row.Stamp.Time, [16]byte{})), d)
}

// Stamped returns the detection of which AppendUnstamped wrote a part.
func Stamped(unstamped []byte, time int64, id [16]byte) ([]byte, error) {
	rest, found := bytes.CutPrefix(unstamped, []byte(typePrefix))
	name, err := jx.DecodeBytes(rest).Raw()
	if !found || err != nil {
		return nil, errors.New("it is no detection")
	}
	head := len(typePrefix) + len(name)
	const stampBytes = 68
	whole := append(make([]byte, 0, len(unstamped)+stampBytes), unstamped[:head]...)
	return append(appendStamp(whole, time, id), unstamped[head:]...), nil
}

func appendStamp(b []byte, time int64, id [16]byte) []byte {
	return append(hex.AppendEncode(append(appendTime(b, time), `,"`+IDKey+`":"`...), id[:]), '"')
}

// appendDetection goes on from begun, which is b with the first members, and leaves room for some that are missing.
func appendDetection(b, begun []byte, missing int, d *ir.Detection) ([]byte, error) {
	w := writer{out: begun, limit: len(b) + MaxRecordBytes - missing}
	if d.Remove {
		w.out = append(w.out, `,"`+RemoveKey+`":true`...)
	}
	for slot, field := range d.Row.Schema.Declared() {
		name := field.Name
		if reserved(name) {
			name = "@" + name
		}
		w.out = appendKey(append(w.out, ','), name)
		w.value(d.Row.Fields[slot], 1)
	}
	w.out = append(w.out, '}')
	if w.stopped() {
		return b, fmt.Errorf("cannot write the detection: %w", w.err)
	}
	return w.out, nil
}

// appendHeader begins an object.
func appendHeader(b []byte, header Header) []byte {
	return appendTime(appendType(b, header.Type), header.Time)
}

const typePrefix = `{"` + TypeKey + `":`

func appendType(b []byte, name string) []byte { return AppendString(append(b, typePrefix...), name) }

func appendTime(b []byte, time int64) []byte {
	return strconv.AppendInt(append(b, `,"`+TimeKey+`":`...), time, 10)
}

func appendKey(b []byte, key string) []byte { return append(AppendString(b, key), ':') }

// AppendString appends s as a JSON string. Bytes that are not UTF-8 become U+FFFD.
func AppendString(b []byte, s string) []byte {
	if !utf8.ValidString(s) {
		s = strings.ToValidUTF8(s, string(utf8.RuneError))
	}
	w := jx.Writer{Buf: b}
	w.Str(s)
	return w.Buf
}

// writer stops at the limits, since rows that share their parts can be far larger as text than in memory.
type writer struct {
	out   []byte
	limit int
	err   error
}

func (w *writer) stopped() bool {
	if len(w.out) > w.limit {
		w.err = ErrTooLong
	}
	return w.err != nil
}

// value writes a value that lies inside depth objects or arrays.
func (w *writer) value(v event.Value, depth int) {
	if w.stopped() {
		return
	}
	switch v.Kind() {
	case event.KindString:
		w.out = AppendString(w.out, v.Str())
	case event.KindDecimal:
		w.out = append(w.out, v.String()...)
	case event.KindLong:
		w.out = strconv.AppendInt(w.out, v.Long(), 10)
	case event.KindFloat, event.KindDouble:
		if f := v.Double(); math.IsNaN(f) || math.IsInf(f, 0) {
			w.out = AppendString(w.out, v.String())
		} else {
			w.out = v.AppendFraction(w.out)
		}
	case event.KindRow:
		row := v.Row()
		w.list("{}", len(row.Schema.Declared()), depth, func(i int) event.Value {
			w.out = appendKey(w.out, row.Schema.Fields[i].Name)
			return row.Fields[i]
		})
	case event.KindMap:
		pairs := v.Items()
		w.list("{}", len(pairs)/2, depth, func(i int) event.Value {
			w.out = appendKey(w.out, pairs[2*i].Str())
			return pairs[2*i+1]
		})
	case event.KindArray:
		items := v.Items()
		w.list("[]", len(items), depth, func(i int) event.Value { return items[i] })
	default:
		w.out = append(w.out, v.String()...)
	}
}

// list writes n members between brackets. begin writes a member's key, if it has one, and returns its value.
func (w *writer) list(brackets string, n, depth int, begin func(i int) event.Value) {
	if depth >= MaxDepth {
		w.err = ErrTooDeep
	}
	w.out = append(w.out, brackets[0])
	for i := 0; i < n && !w.stopped(); i++ {
		if i > 0 {
			w.out = append(w.out, ',')
		}
		w.value(begin(i), depth+1)
	}
	w.out = append(w.out, brackets[1])
}
