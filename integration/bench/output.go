//go:build unix

package main

import (
	"errors"
	"fmt"
	"math"

	"insitu/internal/base/event"
)

// output sums up rows, in a way that does not depend on their order. Output.java does the same.
type output struct {
	rows   int64
	digest uint64
}

// rowDigest sums up the columns of one row, in their order.
type rowDigest uint64

func (r rowDigest) mix(bits uint64) rowDigest {
	r = (r + rowDigest(bits) + 1) * 0x9E3779B97F4A7C15
	return r ^ r>>32
}

func (r rowDigest) text(text string) rowDigest {
	var hash uint64
	for i := range len(text) {
		hash = 31*hash + uint64(text[i])
	}
	return r.mix(hash)
}

func (r rowDigest) number(n float64) rowDigest { return r.mix(math.Float64bits(n)) }

// column takes a string, a number or null, which is all that the rules select.
func (r rowDigest) column(v event.Value) rowDigest {
	switch v.Kind() {
	case event.KindNull:
		return r.mix(math.MaxUint64)
	case event.KindString:
		return r.text(v.Str())
	default:
		return r.number(v.Double())
	}
}

func (o *output) addRow(row rowDigest) {
	o.rows++
	o.digest += uint64(row)
}

// add adds a row that has a card's name and then numbers.
func (o *output) add(card string, numbers ...int32) {
	row := rowDigest(0).text(card)
	for _, n := range numbers {
		row = row.number(float64(n))
	}
	o.addRow(row)
}

// judge knows the output that every run of a workload must give.
type judge struct {
	want output
	// witness is who gave that output. If there is none yet, the first run is.
	witness string
}

func byPlainLoop(want output) judge { return judge{want, "a plain loop"} }

// checked returns a contestant that fails unless its output is right.
func (j *judge) checked(name string, run contestant) contestant {
	return func() (outcome, error) {
		o, err := run()
		if err != nil {
			return o, err
		}
		return o, j.check(name, o.output)
	}
}

func (j *judge) check(name string, got output) error {
	if j.witness == "" {
		*j = judge{got, name}
	}
	if got != j.want {
		return fmt.Errorf("%s gave %d rows with the digest %d, but %s gave %d with %d", name, got.rows, got.digest, j.witness, j.want.rows, j.want.digest)
	}
	if got.rows == 0 {
		return errors.New("there are no rows to check; give more events")
	}
	return nil
}
