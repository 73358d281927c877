package eventfile

import (
	"errors"

	"insitu/internal/format/envelope"
)

var errFlatFormat = errors.New("--records and --envelope are for JSON, Avro and Parquet; for XML, give --xml-element")

// unwrapped gives the records that another format's records hold.
type unwrapped struct {
	wrapped objects
	format  envelope.Format

	document object
	items    [][]byte // of it, that are yet to come
}

func (u *unwrapped) next() (object, error) {
	for {
		o, err := u.nextItem()
		if err != nil || o.rejected != nil {
			return o, err
		}
		o.json, o.rejected = u.format.Open(o.json)
		if o.json != nil || o.rejected != nil {
			return o, nil
		}
	}
}

func (u *unwrapped) nextItem() (object, error) {
	for len(u.items) == 0 {
		o, err := u.wrapped.next()
		switch {
		case err != nil || o.rejected != nil || o.isItem:
			return o, err
		case o.members != nil:
			return o, errFlatFormat
		}
		var isDocument bool
		u.items, isDocument, o.rejected = u.format.Items(o.json)
		if !isDocument {
			return o, nil
		}
		u.document = object{line: o.line, item: u.document.item}
	}
	u.document.item++
	o := u.document
	o.json = u.items[0]
	o.text = o.json
	u.items = u.items[1:]
	return o, nil
}
