package eventfile

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"insitu/internal/format/eventjson"
	"insitu/internal/format/parquet"
)

// parquetFile is a Parquet file, whose rows stand in for lines.
type parquetFile struct {
	file    *parquet.File
	folders []byte // the start of an object with the fields that its folders give, or nil
	json    []byte
	count   int
}

func (p *parser) openParquet(in io.Reader, isPacked bool) (objects, error) {
	at, size, err := p.seekable(in, isPacked)
	if err != nil {
		return nil, err
	}
	file, err := parquet.Open(at, size)
	if err != nil {
		return nil, err
	}
	p.dialect.instants = file.IsInstant(p.options.Envelope.PathOf(p.options.TimeField))
	return &parquetFile{file: file, folders: folderFields(p.origin.Path)}, nil
}

// seekable copies a pipe or gzip data to a temporary file, since Parquet has its schema at the end.
func (p *parser) seekable(in io.Reader, isPacked bool) (_ io.ReaderAt, size int64, err error) {
	if regular, isRegular := p.raw.(*fileReader); isRegular && !isPacked {
		size, err = regular.in.Seek(0, io.SeekEnd)
		return regular, size, err
	}
	p.spool, err = os.CreateTemp("", "insitu-parquet-")
	if err == nil {
		_ = os.Remove(p.spool.Name()) // where an open file can be removed, not even a kill leaves it behind
		size, err = io.Copy(p.spool, in)
	}
	if _, isOnDisk := errors.AsType[*os.PathError](err); isOnDisk {
		err = fmt.Errorf("cannot keep the Parquet data on disk (TMPDIR chooses the folder): %w", err)
	}
	return p.spool, size, err
}

// folderFields reads folders such as region=eu, which warehouses write in place of a column.
func folderFields(path string) []byte {
	var members []eventjson.Member
	for folder := range strings.SplitSeq(filepath.ToSlash(filepath.Dir(path)), "/") {
		name, escaped, isField := strings.Cut(folder, "=")
		text, err := url.PathUnescape(escaped)
		if isField && err == nil && text != "__HIVE_DEFAULT_PARTITION__" { // that stands for null
			members = append(members, eventjson.Member{Key: name, Value: eventjson.AppendString(nil, text)})
		}
	}
	if members == nil {
		return nil
	}
	object := eventjson.AppendObject(nil, members)
	object[len(object)-1] = ','
	return object
}

func (f *parquetFile) next() (object, error) {
	row, err := f.file.Next()
	if err != nil {
		return object{}, err
	}
	f.count++
	if f.folders != nil && row.Rejected == nil { // the file's own columns come last, and so count
		f.json = append(append(f.json[:0], f.folders...), row.JSON[1:]...)
		row.JSON = f.json
	}
	return object{json: row.JSON, text: row.JSON, rejected: row.Rejected, line: f.count}, nil
}
