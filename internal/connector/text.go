package connector

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"insitu/internal/eventjson"
)

const bufferBytes = 64 << 10

// line is a line of text without its ending.
type line struct {
	text    []byte
	number  int
	tooLong bool // text is only the start
}

func (l line) blank() bool { return !l.tooLong && len(bytes.TrimSpace(l.text)) == 0 }

func (l line) clone() line {
	l.text = bytes.Clone(l.text)
	return l
}

// lineReader splits text into lines, and holds at most one record's worth of a line.
type lineReader struct {
	in       *bufio.Reader
	count    int
	long     []byte // gathers a line that is longer than the buffer
	returned []line
	err      error
}

// openText undoes gzip, and converts text with a byte order mark to plain UTF-8.
func openText(raw io.Reader) (*lineReader, error) {
	in := bufio.NewReaderSize(raw, bufferBytes)
	if start, _ := in.Peek(2); string(start) == "\x1f\x8b" {
		unzipped, err := gzip.NewReader(in)
		if err != nil {
			return nil, fmt.Errorf("the gzip data is damaged: %w", err)
		}
		in = bufio.NewReaderSize(unzipped, bufferBytes)
	}
	start, err := in.Peek(1)
	if err != nil {
		return &lineReader{err: err}, nil // reported by the first read
	}
	if start[0] >= 0xEF { // all byte order marks begin so; other text is spared the copying
		in = bufio.NewReaderSize(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), bufferBytes)
	}
	return &lineReader{in: in}, nil
}

// next returns a line, whose text is valid until the next call, or io.EOF.
func (r *lineReader) next() (line, error) {
	if len(r.returned) > 0 {
		first := r.returned[0]
		r.returned = r.returned[1:]
		return first, nil
	}
	if r.err != nil {
		return line{}, r.err
	}
	text, err := r.in.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		text, err = r.readLong(text)
	}
	if r.err = err; err != nil && (len(text) == 0 || !errors.Is(err, io.EOF)) {
		return line{}, err
	}
	r.count++
	text = bytes.TrimSuffix(bytes.TrimSuffix(text, []byte("\n")), []byte("\r"))
	if len(text) > eventjson.MaxRecordBytes {
		return line{text[:bufferBytes], r.count, true}, nil
	}
	return line{text, r.count, false}, nil
}

func (r *lineReader) readLong(start []byte) ([]byte, error) {
	r.long = append(r.long[:0], start...)
	for {
		more, err := r.in.ReadSlice('\n')
		if len(r.long) <= eventjson.MaxRecordBytes+len("\r\n") {
			r.long = append(r.long, more...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return r.long, err
		}
	}
}

// nextFilled returns the next line that is not blank.
func (r *lineReader) nextFilled() (line, error) {
	for {
		if l, err := r.next(); err != nil || !l.blank() {
			return l, err
		}
	}
}

// unread has copies of the lines come next.
func (r *lineReader) unread(lines ...line) {
	var copies []line
	for _, l := range lines {
		copies = append(copies, l.clone())
	}
	if copies != nil {
		r.returned = append(copies, r.returned...)
	}
}

// fileReader reports its progress and stops when cancelled.
type fileReader struct {
	ctx  context.Context
	in   io.Reader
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

// pipeReader can be cancelled while it waits, which a read of standard input cannot.
type pipeReader struct {
	ctx     context.Context
	in      io.Reader
	waiting func()
	space   [bufferBytes]byte // an abandoned read must not write to the caller's buffer
}

func (r *pipeReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	r.waiting()
	var n int
	done := make(chan error, 1)
	go func() {
		var err error
		n, err = r.in.Read(r.space[:min(len(p), len(r.space))])
		done <- err
	}()
	select {
	case err := <-done:
		return copy(p, r.space[:n]), err
	case <-r.ctx.Done():
		return 0, r.ctx.Err()
	}
}
