package wire

import (
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"github.com/linkedin/goavro/v2"

	"insitu/schemas"
)

// A deployment has a write format, and nothing is written in it that needs a later one.
// The numbers only rise, and none is ever given another meaning.
const (
	// FirstFormat is that of the first release.
	FirstFormat = 1
	// NewestFormat adds the schemas NAME.2.avsc, records in pieces, shapes in the logs, and the engine's second format.
	NewestFormat = 2
)

// LoadsFormat is the write format from which every process knows the loads of tables and named windows.
const LoadsFormat = 2

// ErrUpgrade is wrapped by the error of whatever has to wait until the write format has risen.
var ErrUpgrade = errors.New("finish the upgrade: run this release in every process, and then run insitu control or insitu resume")

// CheckFormat returns an error if something needs a later write format than the deployment has.
func CheckFormat(what string, needs, format int) error {
	if needs <= format {
		return nil
	}
	return fmt.Errorf("%s needs write format %d, and the deployment has format %d; %w", what, needs, format, ErrUpgrade)
}

// A Catalog has the write format that each schema needs, by the header of its records. NAME.N.avsc needs format N.
type Catalog map[string]int

// NewCatalog reads a folder of schemas.
func NewCatalog(files fs.FS) (Catalog, error) {
	names, _ := fs.Glob(files, "*.avsc") // the pattern is sound
	catalog := Catalog{}
	for _, name := range names {
		text, err := fs.ReadFile(files, name)
		if err != nil {
			return nil, err
		}
		codec, err := goavro.NewCodec(string(text))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		number, _ := strconv.Atoi(strings.Split(name, ".")[1]) // a first schema has none
		catalog[string(appendHeader(nil, codec))] = max(number, FirstFormat)
	}
	return catalog, nil
}

// Needs returns the write format that a record needs. One with no schema needs the first.
func (c Catalog) Needs(record []byte) int {
	header := record[:min(len(record), singleObjectHeader)]
	return max(c[string(header)], FirstFormat)
}

var ownCatalog = sync.OnceValue(func() Catalog {
	catalog, err := NewCatalog(schemas.Files)
	if err != nil {
		panic(err)
	}
	return catalog
})

// Needs is Catalog.Needs for this release's schemas.
func Needs(record []byte) int { return ownCatalog().Needs(record) }

// Within returns a value without the fields that a write format lacks. It is for records that can do without those.
func (f Format[T]) Within(format int, value *T) *T {
	codecs := f.codecs()
	last := len(codecs) - 1
	for last > 0 && Needs(appendHeader(nil, codecs[last])) > format {
		last--
	}
	if last == len(codecs)-1 {
		return value
	}
	data := appendNative(nil, codecs[last], toNative(reflect.ValueOf(value).Elem()))
	older, _, err := cutWith[T](codecs[last], data)
	if err != nil {
		panic(fmt.Sprintf("a record does not come back from its schema: %v", err))
	}
	return older
}
