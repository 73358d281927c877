package live

import (
	"bytes"
	"fmt"
	"iter"

	"github.com/go-faster/jx"

	"insitu/internal/config"
	"insitu/internal/format/eventfile"
	"insitu/internal/format/eventjson"
	"insitu/topics/foreign/intake"
)

// maxBodyRecords is the limit of the records in a request or a response.
const maxBodyRecords = 100_000

var errTooManyRecords = fmt.Errorf("the body holds more than the limit of %d records", maxBodyRecords)

// splitBody returns the items of a JSON array, one JSON object on however many lines, or else each line or row.
// If the format has a path to the records, the body is one document.
func splitBody(body []byte, format *config.Records) (records [][]byte, _ error) {
	body = eventfile.TrimLine(body)
	if format.Envelope.Records != "" && len(bytes.TrimSpace(body)) > 0 {
		return intake.Items(body, format)
	}
	all := linesOf(body, format)
	kind := jx.DecodeBytes(body).Next()
	if kind == jx.Object && jx.Valid(body) {
		return [][]byte{bytes.TrimSpace(body)}, nil
	}
	if kind == jx.Array && jx.Valid(body) {
		all = eventjson.Items(body)
	}
	for record := range all {
		if len(records) == maxBodyRecords {
			return nil, errTooManyRecords
		}
		records = append(records, record)
	}
	return records, nil
}

// linesOf yields the lines, or the rows of CSV, that are not blank.
func linesOf(body []byte, format *config.Records) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for len(body) > 0 {
			length, _ := recordLength(body, format)
			line := body[:length]
			body = body[length:]
			if len(bytes.TrimSpace(line)) > 0 && !yield(eventfile.TrimLine(line)) {
				return
			}
		}
	}
}
