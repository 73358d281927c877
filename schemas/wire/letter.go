package wire

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

const (
	letterFormat = 1
	// maxTextBytes bounds what escaping can make of a record; a longer one is in base64.
	maxTextBytes = 1 << 20
	// maxLetterBytes is how much of a record a dead letter holds. With its reason, a letter stays under
	// the 8 MiB that hosted Kafka services allow.
	maxLetterBytes = 5 << 20
	// maxReasonBytes bounds a reason, which may quote the record.
	maxReasonBytes = 16 << 10
)

// Letter is a rejected record. It is stored as JSON, so that any Kafka client can read it.
type Letter struct {
	Format int    `json:"format"`
	Site   string `json:"site"`
	Reason string `json:"reason"`
	Origin Origin `json:"origin"`
	// The record's bytes are in Text if they are short UTF-8, and otherwise in Binary.
	Text      string `json:"record,omitempty"`
	Binary    []byte `json:"record_base64,omitempty"`
	Truncated bool   `json:"truncated,omitempty"`
}

// Origin is the place of a record in an input topic.
type Origin struct {
	Input
	Place
}

// flagAdvice matches a last clause that advises a flag for reading files. What a reason quotes of a record is never in it.
var flagAdvice = regexp.MustCompile(`(; |: |, or )(give|name) [^;:"]*--(type|time)[^"]*$`)

// Reason says why a deployment rejects a record. It leaves such advice out, since a deployment has no such flags.
func Reason(cause error) string {
	reason := cause.Error()
	if !strings.Contains(reason, " --t") {
		return reason
	}
	return flagAdvice.ReplaceAllString(reason, "")
}

// EncodeLetter returns the dead letter of a record.
func EncodeLetter(site string, origin Origin, record []byte, reason error) []byte {
	letter := Letter{Format: letterFormat, Site: site, Reason: Reason(reason), Origin: origin}
	if len(letter.Reason) > maxReasonBytes {
		letter.Reason = strings.ToValidUTF8(letter.Reason[:maxReasonBytes], "") + "…"
	}
	if len(record) <= maxTextBytes && utf8.Valid(record) {
		letter.Text = string(record)
	} else {
		letter.Binary, letter.Truncated = record[:min(len(record), maxLetterBytes)], len(record) > maxLetterBytes
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(&letter); err != nil {
		panic(err) // a Letter holds only strings and numbers
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// DecodeLetter reads a dead letter.
func DecodeLetter(record []byte) (*Letter, error) {
	var letter Letter
	if err := json.Unmarshal(record, &letter); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if letter.Format != letterFormat {
		return nil, ErrFormat
	}
	return &letter, nil
}
