package eventjson

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strings"
	"unicode/utf8"

	"insitu/internal/base/event"
)

// This is the only JSON scanner besides the library's. BenchmarkHeader, BenchmarkDecode
// and BenchmarkCut show what it saves. It knows only plain values, which are strings
// without an escape, numbers without an exponent, booleans and null. All else, and every error, is left to the library.
//
// A function named ...End takes a place in a record, and returns the place after what is there.
// If that is not what it looks for, it returns the record's length, since no value can end there.

func spaceEnd(text string, at int) int {
	for at < len(text) && text[at] == ' ' {
		at++
	}
	return at
}

// blankEnd passes any white space.
func blankEnd(text string, at int) int {
	for at < len(text) && (text[at] == ' ' || text[at] == '\t' || text[at] == '\n' || text[at] == '\r') {
		at++
	}
	return at
}

// plainTextEnd finds the next quote, backslash or control character. It looks at eight bytes at a time.
func plainTextEnd(text string, at int) int {
	const each = 0x0101010101010101
	for ; at+8 <= len(text); at += 8 {
		word := binary.LittleEndian.Uint64(event.Bytes(text[at:]))
		// Each subtraction takes the bytes that are sought below zero, which sets their top bit.
		controls := word - each*' '
		quotes := (word ^ each*'"') - each
		backslashes := (word ^ each*'\\') - each
		found := (controls | quotes | backslashes) &^ word & (each * 0x80)
		if found != 0 {
			return at + bits.TrailingZeros64(found)/8
		}
	}
	for at < len(text) && text[at] >= ' ' && text[at] != '"' && text[at] != '\\' {
		at++
	}
	return at
}

func stringEnd(text string, at int) int {
	if at == len(text) || text[at] != '"' {
		return len(text)
	}
	at = plainTextEnd(text, at+1)
	if at == len(text) || text[at] != '"' {
		return len(text)
	}
	return at + 1
}

func digitsEnd(text string, start int) int {
	at := start
	for at < len(text) && text[at]-'0' <= 9 {
		at++
	}
	if at == start {
		return len(text)
	}
	return at
}

// eightDigits converts the first eight bytes of a text at once, if they are all digits.
func eightDigits(text string) (number int64, ok bool) {
	const each = 0x0101010101010101
	if len(text) < 8 {
		return 0, false
	}
	digits := binary.LittleEndian.Uint64(event.Bytes(text)) ^ each*'0'
	overNine := (digits | (digits + each*6)) & (each * 0xf0)
	// Each step joins neighbours, of which the first in the text is the lower in the word.
	pairs := (digits*10 + digits>>8) & 0x00ff00ff00ff00ff
	fours := (pairs*100 + pairs>>16) & 0x0000ffff0000ffff
	eight := (fours*10_000 + fours>>32) & 0xffffffff
	return int64(eight), overNine == 0
}

// valueEnd stops before an exponent, so its caller must look at what follows.
func valueEnd(text string, at int) int {
	rest := text[at:]
	switch {
	case len(rest) < len("0}"):
		return len(text)
	case rest[0] == '"':
		return stringEnd(text, at)
	case rest[0] == '-':
		at++
	case rest[0] > '9':
		for _, word := range [...]string{"null", "true", "false"} {
			if strings.HasPrefix(rest, word) {
				return at + len(word)
			}
		}
	}
	if text[at] == '0' {
		at++
	} else {
		at = digitsEnd(text, at)
	}
	if at < len(text) && text[at] == '.' {
		return digitsEnd(text, at+1)
	}
	return at
}

// endsMember reports whether a place holds what must follow the value of a member.
func endsMember(text string, at int) bool {
	return at < len(text) && (text[at] == ',' || text[at] == '}')
}

// A double holds every whole number of this many digits, and every power of ten up to that, so their quotient is rounded only once.
const exactDigits = 15

// shortNumber converts a number of few digits as it passes it, in a record that is known to be valid.
func shortNumber(text string, at int, kind event.Kind) (_ event.Value, end int) {
	var digits int64
	sign := int64(1)
	if text[at] == '-' {
		sign = -1
		at++
	}
	point := 0
	for end = at; end < len(text); end++ {
		if digit := text[end] - '0'; digit <= 9 {
			digits = 10*digits + int64(digit)
		} else if text[end] == '.' {
			point = end
		} else {
			break
		}
	}
	switch {
	case end == at || end-at > exactDigits:
		return event.Null, len(text)
	case kind == event.KindDouble && point > 0:
		return event.Double(float64(digits) / math.Pow10(end-point-1) * float64(sign)), end
	case kind == event.KindDouble:
		return event.Double(float64(digits) * float64(sign)), end
	case point > 0 || kind == event.KindInt && digits > math.MaxInt32:
		return event.Null, len(text)
	}
	return event.Long(digits * sign), end
}

// flatHeader checks an object of plain values whose @time is in milliseconds. Of any other record it only reports false.
func flatHeader(record []byte) (header Header, ok bool) {
	text := event.View(record)
	if len(text) > MaxRecordBytes || text == "" || text[0] != '{' {
		return header, false
	}
	timed := false
	end := 0
	for text[end] != '}' {
		keyStart := spaceEnd(text, end+1)
		colon := stringEnd(text, keyStart)
		if colon == len(text) || text[colon] != ':' {
			return header, false
		}
		start := spaceEnd(text, colon+1)
		end = valueEnd(text, start)
		if !endsMember(text, end) {
			return header, false
		}
		switch text[keyStart+1 : colon-1] {
		case TypeKey:
			if header.Type != "" || text[start] != '"' || end-start == len(`""`) {
				return header, false
			}
			header.Type = text[start+1 : end-1]
		case TimeKey:
			millis, after := shortNumber(text, start, event.KindLong)
			if timed || after != end || text[start] == '-' || millis.Long() > event.MaxTime {
				return header, false
			}
			header.Time = millis.Long()
			timed = true
		}
	}
	return header, end == len(text)-1 && timed && header.Type != "" && utf8.Valid(record)
}
