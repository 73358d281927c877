package eventfile

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Event files shrink some tenfold, and gzip can do no better than a thousandfold.
const (
	maxInflation      = 250
	freeInflatedBytes = 1 << 30
)

var errInflated = fmt.Errorf("the gzip data unpacks to over %d GiB and %d times its size, which is the limit: if that is right, unpack it yourself",
	freeInflatedBytes>>30, maxInflation)

// unpack undoes gzip, if that is what the input is.
func unpack(raw io.Reader) (_ *bufio.Reader, isPacked bool, _ error) {
	packed := &countingReader{in: raw}
	in := bufio.NewReaderSize(packed, bufferBytes)
	if !beginsWith(in, "\x1f\x8b") {
		return in, false, packed.failure
	}
	unzipped, err := gzip.NewReader(in)
	if err != nil {
		return nil, true, fmt.Errorf("the gzip data is damaged: %w", err)
	}
	return bufio.NewReaderSize(&inflating{countingReader{in: unzipped}, packed}, bufferBytes), true, nil
}

// beginsWith waits for no more of a pipe than it needs to tell.
func beginsWith(in *bufio.Reader, prefix string) bool {
	for i := range len(prefix) {
		if start, err := in.Peek(i + 1); err != nil || start[i] != prefix[i] {
			return false
		}
	}
	return true
}

// discardUntil drops the buffered bytes before the first of some, and counts them.
func discardUntil(in *bufio.Reader, stops string) int {
	const stretch = 1024 // searched once for each stop, even if the last comes at once
	buffered, _ := in.Peek(min(in.Buffered(), stretch))
	for i := range len(stops) {
		buffered, _, _ = bytes.Cut(buffered, []byte{stops[i]})
	}
	n, _ := in.Discard(len(buffered))
	return n
}

// countingReader repeats its first failure, since a bufio.Reader forgets one that a Peek has met.
type countingReader struct {
	in      io.Reader
	count   int64
	failure error
}

func (r *countingReader) Read(p []byte) (int, error) {
	if r.failure != nil {
		return 0, r.failure
	}
	n, err := r.in.Read(p)
	r.count += int64(n)
	if !errors.Is(err, io.EOF) {
		r.failure = err
	}
	return n, err
}

type inflating struct {
	countingReader
	packed *countingReader
}

func (r *inflating) Read(p []byte) (int, error) {
	if r.count > max(freeInflatedBytes, maxInflation*r.packed.count) {
		return 0, errInflated
	}
	return r.countingReader.Read(p)
}

// decode converts text to plain UTF-8, by its byte order mark or else by the given encoding, which may be nil.
func decode(in *bufio.Reader, given encoding.Encoding) (out *bufio.Reader, converted bool) {
	var fallback transform.Transformer = transform.Nop
	if given != nil {
		fallback = given.NewDecoder()
	} else if start, err := in.Peek(1); err != nil || start[0] < 0xEF { // all marks begin so; other text is spared the copying
		return in, false
	}
	return bufio.NewReaderSize(transform.NewReader(in, unicode.BOMOverride(fallback)), bufferBytes), true
}

// fileReader reports its progress and stops when cancelled.
type fileReader struct {
	ctx  context.Context
	in   *os.File
	read func(n int)
}

func (r *fileReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.in.Read(p)
	r.read(n)
	return n, err
}

// ReadAt is for Parquet, whose pages are each read twice.
func (r *fileReader) ReadAt(p []byte, offset int64) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.in.ReadAt(p, offset)
	r.read(n / 2)
	return n, err
}
