package parquet

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

// maxOpenBytes is the limit of what a row group needs at once: the dictionary and the largest page of each column, unpacked.
// A value counts as at least valueBytes more, since a few bytes can stand for any number of them.
const maxOpenBytes, valueBytes = 1 << 30, 8

var errBigPages = fmt.Errorf("the pages of a Parquet row group need more than the limit of %d MiB at once: write the file with smaller row groups",
	maxOpenBytes>>20)

// A pageChecker unpacks each page of a row group within the size that it claims, before the library does so without a bound.
type pageChecker struct {
	in               io.ReaderAt
	open             int64 // the bytes that the columns so far need
	packed, unpacked []byte
	zstd             *zstd.Decoder
}

func checkPages(in io.ReaderAt, file *format.FileMetaData, group int, columns []*column) (err error) {
	c := pageChecker{in: in}
	// With no concurrency it starts no goroutine, and need not be closed.
	c.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true))
	if err != nil {
		return err
	}
	for i, chunk := range file.RowGroups[group].Columns {
		if chunk.MetaData.Codec != file.RowGroups[0].Columns[i].MetaData.Codec { // the library would take the first for all
			return errors.New("a Parquet column is packed in several ways: write the file with one codec")
		}
		if err := c.checkChunk(&chunk.MetaData, columns[i]); err != nil {
			return err
		}
	}
	return nil
}

func (c *pageChecker) checkChunk(chunk *format.ColumnMetaData, of *column) error {
	start := chunk.DataPageOffset
	if chunk.DictionaryPageOffset != 0 {
		start = chunk.DictionaryPageOffset
	}
	in := bufio.NewReader(io.NewSectionReader(c.in, start, chunk.TotalCompressedSize))
	headers := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(in))
	var largest int64
	for {
		if _, err := in.Peek(1); errors.Is(err, io.EOF) {
			c.open += largest
			return nil
		}
		var header format.PageHeader
		if err := headers.Decode(&header); err != nil {
			return damaged(err)
		}
		needed, err := c.checkPage(in, &header, chunk.Codec, of)
		if err != nil {
			return err
		}
		if header.Type == format.DictionaryPage {
			c.open += needed
		} else {
			largest = max(largest, needed)
		}
		if c.open+largest > maxOpenBytes {
			return errBigPages
		}
	}
}

// checkPage returns the memory that a page needs.
func (c *pageChecker) checkPage(in io.Reader, header *format.PageHeader, codec format.CompressionCodec, of *column) (int64, error) {
	needed := memoryFor(header, of)
	if c.open+needed > maxOpenBytes {
		return 0, errBigPages
	}
	data, err := c.readPage(in, header, codec)
	if err != nil {
		return 0, err
	}
	shared, err := checkCounts(header, data, of)
	return needed + shared, err
}

func memoryFor(h *format.PageHeader, of *column) int64 {
	values := max(0, h.DataPageHeader.V.NumValues, h.DataPageHeaderV2.V.NumValues, h.DictionaryPageHeader.V.NumValues)
	return int64(max(0, h.UncompressedPageSize, h.CompressedPageSize)) + int64(max(valueBytes, of.width))*int64(values)
}

// readPage returns a page's unpacked bytes, which are valid until the next.
func (c *pageChecker) readPage(in io.Reader, header *format.PageHeader, codec format.CompressionCodec) ([]byte, error) {
	page := bytes.NewBuffer(c.packed[:0])
	if _, err := io.CopyN(page, in, int64(header.CompressedPageSize)); err != nil {
		return nil, damaged("a page is cut off")
	}
	c.packed = page.Bytes()
	second := &header.DataPageHeaderV2.V
	levels := int(second.RepetitionLevelsByteLength) + int(second.DefinitionLevelsByteLength) // which are never packed
	size := int(header.UncompressedPageSize)
	if levels < 0 || levels > min(size, len(c.packed)) {
		return nil, damaged("a page's sizes do not add up")
	}
	isPlain := codec == format.Uncompressed || second.IsCompressed.Valid && !second.IsCompressed.V
	if isPlain || levels == len(c.packed) {
		return c.packed, nil
	}
	if cap(c.unpacked) < size {
		c.unpacked = make([]byte, size)
	}
	copy(c.unpacked[:levels], c.packed)
	return c.unpacked[:size], c.unpack(c.unpacked[levels:size:size], c.packed[levels:], codec)
}

// unpack fails unless the data fills the space exactly.
func (c *pageChecker) unpack(space, packed []byte, codec format.CompressionCodec) (err error) {
	var size int
	switch codec {
	case format.Snappy:
		if size, err = snappy.DecodedLen(packed); size == len(space) {
			_, err = snappy.Decode(space, packed)
		}
	case format.Lz4Raw:
		size, err = lz4.UncompressBlock(packed, space)
	case format.Zstd:
		var unpacked []byte
		unpacked, err = c.zstd.DecodeAll(packed, space[:0])
		size = copy(space, unpacked)
	case format.Gzip:
		var in io.Reader
		if in, err = gzip.NewReader(bytes.NewReader(packed)); err == nil {
			size, err = fill(space, in)
		}
	case format.Brotli:
		size, err = fill(space, brotli.NewReader(bytes.NewReader(packed)))
	default:
		return fmt.Errorf("the Parquet codec %s is not supported: write the file with snappy, zstd, gzip, lz4_raw or brotli", codec)
	}
	if err != nil {
		return damaged(err)
	}
	if size != len(space) {
		return damaged("a page does not unpack to the size that it claims")
	}
	return nil
}

// fill counts one byte more than the space has, if there are more.
func fill(space []byte, in io.Reader) (int, error) {
	size, err := io.ReadFull(in, space)
	if err != nil {
		return size, err
	}
	more, err := io.Copy(io.Discard, io.LimitReader(in, 1))
	return size + int(more), err
}
