package live

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"time"

	"insitu/internal/config"
	"insitu/internal/eventjson"
	"insitu/internal/kafka"
)

const (
	// A transaction holds about this much of a file.
	batchBytes, batchLines = 1 << 20, 5000
	// headBytes of a file tell it from one that has taken its name.
	headBytes = 1 << 10
)

type filePosition struct {
	Offset int64  `json:"offset"`
	Line   int64  `json:"line"`
	Head   uint32 `json:"head"` // the checksum of the first bytes that have been read
}

// A fileSource follows a file of lines.
type fileSource struct {
	*producer
	unfinished int64 // the file's size when its last line was seen to have no end
	// A timed file's events all move by shift, so that the first happens now.
	shift  *int64
	sentAt time.Time
}

func (*fileSource) Close() error { return nil }

func head(file *os.File, offset int64) (uint32, error) {
	sum := crc32.NewIEEE()
	_, err := io.Copy(sum, io.NewSectionReader(file, 0, min(offset, headBytes)))
	return sum.Sum32(), err
}

// locate starts again in a file that has been replaced.
func (f *fileSource) locate(file *os.File, position []byte) (at filePosition, size int64, _ error) {
	info, err := file.Stat()
	if err != nil {
		return at, 0, err
	} else if len(position) == 0 {
		return at, info.Size(), nil
	}
	if err := json.Unmarshal(position, &at); err != nil {
		return at, 0, fmt.Errorf("the stored position is not a file's; give the adapter another name: %w", err)
	}
	sum, err := head(file, at.Offset)
	if err == nil && (sum != at.Head || info.Size() < at.Offset) {
		f.log.Info("the file has been replaced, and is read from its start", "file", f.Path)
		at, f.shift = filePosition{}, nil
	}
	return at, info.Size(), err
}

func (f *fileSource) poll(ctx context.Context, position []byte) (items []item, next []byte, more bool, err error) {
	if !kafka.Sleep(ctx, time.Until(f.sentAt.Add(f.Delay))) {
		return nil, nil, false, ctx.Err()
	}
	file, err := os.Open(f.Path)
	if err != nil {
		return nil, nil, false, err
	}
	defer file.Close()
	at, size, err := f.locate(file, position)
	if err != nil {
		return nil, nil, false, err
	}
	if items, more, err = f.read(ctx, bufio.NewReader(io.NewSectionReader(file, at.Offset, size-at.Offset)), &at, size); err != nil {
		return nil, nil, false, err
	}
	if at.Head, err = head(file, at.Offset); err == nil {
		next, err = json.Marshal(at)
	}
	return items, next, more, err
}

// read moves at past the lines that it returns.
func (f *fileSource) read(ctx context.Context, lines *bufio.Reader, at *filePosition, size int64) (items []item, more bool, _ error) {
	for start := at.Offset; at.Offset < size; {
		if at.Offset-start >= batchBytes || len(items) == batchLines || f.Delay > 0 && len(items) > 0 {
			return items, true, nil
		}
		line, length, err := readLine(lines)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, false, err
		} else if err != nil && (f.unfinished != size || length == 0) { // its writer has until the next poll to go on
			f.unfinished = size
			break
		}
		if line = trimLine(line); len(line) > 0 {
			item := f.item(ctx, line, fmt.Sprintf("%s:%d", f.Path, at.Line+1))
			if wait := f.retime(&item); wait > 0 && len(items) > 0 {
				return items, true, nil
			} else if wait > 0 && !kafka.Sleep(ctx, wait) {
				return nil, false, ctx.Err()
			}
			items, f.sentAt = append(items, item), time.Now()
		}
		at.Offset, at.Line = at.Offset+length, at.Line+1
	}
	return items, false, nil
}

// retime moves a timed file's event, and returns how long it is until that happens.
func (f *fileSource) retime(item *item) time.Duration {
	if f.Kind != config.TimedKind || item.event == nil || item.err != nil {
		return 0
	}
	format := eventjson.Format{Zone: f.deployment.Config.Zone()}
	header, err := format.ReadHeader(item.event)
	if item.err = err; err != nil {
		return 0
	}
	if f.shift == nil {
		f.shift = new(time.Now().UnixMilli() - header.Time)
	}
	if header.Time += *f.shift; header.Type == "" {
		item.event, item.err = eventjson.Join(nil, header, nil)
	} else {
		item.event, _, item.err = format.NormaliseAt(nil, item.event, header.Time)
	}
	return time.Until(time.UnixMilli(header.Time))
}

// readLine keeps no more of a line than shows that it is too long.
func readLine(lines *bufio.Reader) (line []byte, length int64, err error) {
	const kept = eventjson.MaxRecordBytes + len("\ufeff\r\n")
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var piece []byte
		piece, err = lines.ReadSlice('\n')
		if length += int64(len(piece)); len(line) <= kept {
			line = append(line, piece...)
		}
	}
	return line, length, err
}

func trimLine(line []byte) []byte {
	return bytes.TrimRight(bytes.TrimPrefix(line, []byte("\ufeff")), "\r\n")
}

// A fileSink appends lines to a file.
type fileSink struct {
	file *os.File
	out  *bufio.Writer
}

func openFileSink(path string) (sink, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	s := &fileSink{file, bufio.NewWriter(file)}
	// A crash may have cut the last line, which must not spoil the next.
	if info, err := file.Stat(); err == nil && info.Size() > 0 {
		var last [1]byte
		if _, err := file.ReadAt(last[:], info.Size()-1); err == nil && last[0] != '\n' {
			_ = s.out.WriteByte('\n') // flush reports any error
		}
	}
	return s, nil
}

func (s *fileSink) deliver(_ context.Context, _ string, body []byte) error {
	_, _ = s.out.Write(body) // flush reports any error
	_ = s.out.WriteByte('\n')
	return nil
}

func (s *fileSink) flush() error {
	if err := s.out.Flush(); err != nil {
		return err
	}
	if info, err := s.file.Stat(); err != nil || !info.Mode().IsRegular() {
		return err
	}
	return s.file.Sync()
}

func (s *fileSink) Close() error { return s.file.Close() }
