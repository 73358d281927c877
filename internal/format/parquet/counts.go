package parquet

import (
	"encoding/binary"
	"math/bits"

	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/format"
)

// Within a page, a few bytes can claim two billion values, and the library would make room for them. So those counts are checked too.

// paddingValues is by how many values a writer may round up the last run of a page.
const paddingValues = 1024

var errCounts = damaged("a page holds more or fewer values than it claims")

// A pageContent is what is left to check of an unpacked data page.
type pageContent struct {
	rest   []byte
	values uint64 // that its header claims
	isBad  bool
}

// checkCounts returns how many bytes the page's strings take beyond those that it holds.
func checkCounts(header *format.PageHeader, data []byte, of *column) (shared int64, _ error) {
	p := pageContent{rest: data}
	var encoding format.Encoding
	switch first, second := &header.DataPageHeader.V, &header.DataPageHeaderV2.V; header.Type {
	case format.DataPage:
		p.values = uint64(first.NumValues)
		encoding = first.Encoding
		p.sizedLevels(first.RepetitionLevelEncoding, of.repetition)
		p.sizedLevels(first.DefinitionLevelEncoding, of.definition)
	case format.DataPageV2:
		p.values = uint64(second.NumValues)
		encoding = second.Encoding
		p.runs(p.take(uint64(second.RepetitionLevelsByteLength)), bits.Len(uint(of.repetition)))
		p.runs(p.take(uint64(second.DefinitionLevelsByteLength)), bits.Len(uint(of.definition)))
	default:
		return 0, nil
	}
	if len(p.rest) > 0 || of.definition == 0 { // a page of nulls may have nothing more
		shared = p.content(encoding, of)
	}
	if p.isBad {
		return 0, errCounts
	}
	return shared, nil
}

func (p *pageContent) content(encoding format.Encoding, of *column) (shared int64) {
	switch encoding {
	case format.Plain:
		if of.definition == 0 { // of a page that is too short, the library would read what its buffer held before
			p.take(p.values * of.width)
		}
	case format.PlainDictionary, format.RLEDictionary: //nolint:staticcheck // older files have it
		if len(p.rest) > 0 {
			p.runs(p.rest[1:], int(p.rest[0]))
		}
	case format.RLE:
		p.runs(p.sized(), 1)
	case format.DeltaBinaryPacked, format.DeltaLengthByteArray:
		p.deltas()
	case format.DeltaByteArray:
		prefixes := p.deltas()
		p.deltas()
		return p.sum(prefixes)
	}
	return 0
}

func (p *pageContent) take(size uint64) []byte {
	if size > uint64(len(p.rest)) {
		p.isBad = true
		return nil
	}
	taken := p.rest[:size]
	p.rest = p.rest[size:]
	return taken
}

func (p *pageContent) number() uint64 {
	n, size := binary.Uvarint(p.rest)
	p.isBad = p.isBad || size <= 0
	p.rest = p.rest[max(size, 0):]
	return n
}

// sized takes what follows its length of 4 bytes.
func (p *pageContent) sized() []byte {
	length := p.take(4)
	if length == nil {
		return nil
	}
	return p.take(uint64(binary.LittleEndian.Uint32(length)))
}

func (p *pageContent) sizedLevels(encoding format.Encoding, highest int) {
	if highest == 0 {
		return
	}
	if levels := p.sized(); encoding == format.RLE {
		p.runs(levels, bits.Len(uint(highest)))
	}
}

// runs counts values of so many bits. A run is one value that repeats, or groups of eight.
func (p *pageContent) runs(data []byte, width int) {
	in := pageContent{rest: data}
	left := p.values + paddingValues
	for len(in.rest) > 0 && !in.isBad {
		head := in.number()
		count := min(head>>1, left+1)
		size := uint64(width+7) / 8
		if isGroups := head&1 == 1; isGroups || count == 0 {
			size = count * uint64(width)
			count *= 8
		}
		if count > left {
			p.isBad = true
			return
		}
		left -= count
		in.take(size) // if a run is cut off, the library says so
	}
}

// deltas takes numbers in the delta encoding: a header with the first, and then blocks of parts that each have their own width.
func (p *pageContent) deltas() []byte {
	const maxBlockValues = 1 << 16
	all := p.rest
	blockValues := p.number()
	parts := p.number()
	count := p.number()
	p.number()
	if count > p.values || parts == 0 || parts > blockValues || blockValues > maxBlockValues {
		p.isBad = true
	}
	for taken := uint64(1); taken < count && !p.isBad; {
		p.number()
		for _, width := range p.take(parts) {
			if taken < count { // the last block's unused parts have no bytes, and its last may be cut short
				p.take(min(blockValues/parts*uint64(width)/8, uint64(len(p.rest))))
				taken += blockValues / parts
			}
		}
	}
	return all[:len(all)-len(p.rest)]
}

func (p *pageContent) sum(deltas []byte) (sum int64) {
	if p.isBad {
		return 0
	}
	lengths, err := new(delta.BinaryPackedEncoding).DecodeInt32(nil, deltas)
	p.isBad = err != nil
	for _, length := range lengths {
		sum += int64(max(length, 0))
	}
	return sum
}
