package parquet

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	library "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

func fixture(t testing.TB, name string) []byte {
	data, err := os.ReadFile("testdata/" + name + ".parquet")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// rowsOf returns each row's JSON, or why it is rejected.
func rowsOf(data []byte) (rows []string, _ error) {
	f, err := Open(bytes.NewReader(data), int64(len(data)))
	for err == nil && len(rows) < 1000 {
		var row Row
		row, err = f.Next()
		if row.Rejected != nil {
			row.JSON, _ = json.Marshal(row.Rejected.Error())
		}
		if err == nil {
			rows = append(rows, string(row.JSON))
		}
	}
	if errors.Is(err, io.EOF) {
		return rows, nil
	}
	return rows, err
}

// Apache Arrow 27 wrote the fixtures from these values, with microseconds in the first time. The first has every codec
// and dictionaries. The second has pages of version 2, two row groups, and decimals as whole numbers.
func TestWhatArrowWrites(t *testing.T) {
	table := []string{
		`{"at":1767258000250,"local":"2026-07-01T12:30:00","day":"2026-02-03","opens":32401000,"name":"é\"x","count":4294967295,"small":-5,` +
			`"price":-12.30,"ratio":0.1,"ok":true,"id":"00000000-0000-0000-0000-000000000001","grid":[[1,null],[],null,[2]],"tags":{"1":"a","2":null},` +
			`"who":{"kind":"A","lines":[{"sku":"x","n":1},{"sku":null,"n":2}]}}`,
		`{"at":1641600000,"local":null,"day":null,"opens":null,"name":"","count":0,"small":0,` +
			`"price":0.05,"ratio":"NaN","ok":false,"id":null,"grid":[],"tags":{},"who":{"kind":null,"lines":[]}}`,
		`{"at":null,"local":null,"day":null,"opens":null,"name":null,"count":null,"small":null,` +
			`"price":null,"ratio":null,"ok":null,"id":null,"grid":null,"tags":null,"who":null}`,
	}
	for name, want := range map[string][]string{"arrow": table, "arrow-v2": table, "int96": {`{"at":1767258000250}`, `{"at":1641600000}`, `{"at":null}`}} {
		if got, err := rowsOf(fixture(t, name)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s gives %v:\n%s", name, err, strings.Join(got, "\n"))
		}
	}
}

type note struct {
	Text string `parquet:"text,plain"`
}

func written(t *testing.T, option library.WriterOption, notes ...note) []byte {
	var file bytes.Buffer
	if err := library.Write(&file, notes, option, library.DataPageVersion(1)); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestABadRowCostsOnlyItself(t *testing.T) {
	got, err := rowsOf(written(t, library.Compression(&library.Snappy), note{"\xff"}, note{strings.Repeat("x", 4<<20)}, note{"a"}))
	want := []string{`"field \"text\": a string is not UTF-8"`, `"the record is over the limit of 4 MiB"`, `{"text":"a"}`}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %.200q, %v", got, err)
	}
}

// withHeader changes that of the first page, and leaves all else in its place.
func withHeader(t *testing.T, file []byte, change func(*format.PageHeader)) []byte {
	var header format.PageHeader
	protocol := new(thrift.CompactProtocol)
	if err := thrift.NewDecoder(protocol.NewReader(bytes.NewReader(file[len(magic):]))).Decode(&header); err != nil {
		t.Fatal(err)
	}
	change(&header)
	text, err := thrift.Marshal(protocol, &header)
	if err != nil {
		t.Fatal(err)
	}
	return slices.Concat([]byte(magic), text, file[len(magic)+len(text):])
}

func TestNoPageIsBelieved(t *testing.T) {
	for _, codec := range []format.CompressionCodec{format.Snappy, format.Gzip, format.Zstd, format.Lz4Raw, format.Brotli} {
		file := written(t, library.Compression(library.LookupCompressionCodec(codec)), note{strings.Repeat("x", 4000)})
		for want, change := range map[string]func(*format.PageHeader){
			"is damaged":          func(h *format.PageHeader) { h.UncompressedPageSize = 100 },
			"need more than the ": func(h *format.PageHeader) { h.UncompressedPageSize = maxOpenBytes },
			"the limit of 1024":   func(h *format.PageHeader) { h.DataPageHeader.V.NumValues = 1 << 30 },
		} {
			if _, err := rowsOf(withHeader(t, file, change)); !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%s gives %v, want %s", codec, err, want)
			}
		}
	}
}

func TestNoCountInAPageIsBelieved(t *testing.T) {
	const billion = "\x80\x94\xeb\xdc\x03"
	required, optional := &column{width: 4}, &column{definition: 1, width: 4}
	for _, c := range []struct {
		of        *column
		encoding  format.Encoding
		good, bad string
	}{
		{required, format.Plain, "12341234", "1234123"},
		{optional, format.Plain, "\x02\x00\x00\x00\x04\x00", "\x06\x00\x00\x00" + billion + "\x00"},
		{required, format.RLEDictionary, "\x01\x03\x02", "\x01\x03\x02" + billion + "\x00"},
		{required, format.DeltaBinaryPacked, "\x80\x01\x01\x02\x00\x00\x00", "\x80\x01\x01" + billion + "\x00\x00\x00"},
	} {
		header := &format.PageHeader{Type: format.DataPage}
		header.DataPageHeader.V = format.DataPageHeader{NumValues: 2, Encoding: c.encoding, DefinitionLevelEncoding: format.RLE}
		_, goodErr := checkCounts(header, []byte(c.good), c.of)
		_, badErr := checkCounts(header, []byte(c.bad), c.of)
		if goodErr != nil || badErr == nil {
			t.Errorf("%s gives %v and %v", c.encoding, goodErr, badErr)
		}
	}
}

func TestStringsThatShareTheirStartsCountInFull(t *testing.T) {
	page, err := new(delta.ByteArrayEncoding).EncodeByteArray(nil, []byte("abcdabceabce"), []uint32{0, 4, 8, 12})
	header := &format.PageHeader{Type: format.DataPage}
	header.DataPageHeader.V = format.DataPageHeader{NumValues: 3, Encoding: format.DeltaByteArray}
	if shared, fault := checkCounts(header, page, &column{}); shared != 3+4 || errors.Join(err, fault) != nil {
		t.Errorf("got %d, %v, %v", shared, err, fault)
	}
}

func TestAFileThatIsCutOffIsRefused(t *testing.T) {
	file := fixture(t, "int96")
	for size := range len(file) {
		if _, err := rowsOf(file[:size]); !strings.Contains(fmt.Sprint(err), "cut off") {
			t.Fatalf("%d bytes give %v", size, err)
		}
	}
}

func FuzzFiles(f *testing.F) {
	for _, name := range []string{"arrow", "arrow-v2", "int96"} {
		f.Add(fixture(f, name))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		rows, _ := rowsOf(data)
		for _, row := range rows {
			if !json.Valid([]byte(row)) {
				t.Errorf("a row is %s", row)
			}
		}
	})
}
