package engine

import (
	"cmp"
	"errors"
	"slices"

	"insitu/internal/base/decimal"
	"insitu/internal/base/event"
	"insitu/internal/engine/arena"
)

// decimalSum gives sums and averages of decimals.
type decimalSum struct {
	isAverage bool
	fault     func(*frame, error)
}

// decimalPart sums the values of one scale. The result has the largest scale among the values that are still there.
type decimalPart struct {
	count int64
	sum   decimal.Decimal
}

func (*decimalSum) words() int { return 1 }

func (*decimalSum) parts(p place) *[]decimalPart {
	return arena.As[arena.Box[[]decimalPart]](p.at).Open(&p.Arena)
}

func (s *decimalSum) add(p place, more decimalPart) {
	parts := s.parts(p)
	i := slices.IndexFunc(*parts, func(part decimalPart) bool { return part.sum.Scale() == more.sum.Scale() })
	switch {
	case i < 0:
		*parts = append(*parts, more)
	case (*parts)[i].count+more.count == 0:
		*parts = slices.Delete(*parts, i, i+1)
	default:
		(*parts)[i] = decimalPart{(*parts)[i].count + more.count, (*parts)[i].sum.Add(more.sum)}
	}
}

func (s *decimalSum) change(at record, v event.Value, sign int64, f *frame) {
	s.add(place{f.unit, at}, decimalPart{sign, v.Decimal().Mul(decimal.New(sign, 0))})
}

func (s *decimalSum) total(p place) decimalPart {
	total := decimalPart{sum: decimal.New(0, 0)}
	if parts := arena.As[arena.Box[[]decimalPart]](p.at).Get(&p.Arena); parts != nil {
		for _, part := range *parts {
			total = decimalPart{total.count + part.count, total.sum.Add(part.sum)}
		}
	}
	return total
}

func (s *decimalSum) result(at record, f *frame) event.Value {
	total := s.total(place{f.unit, at})
	if total.count <= 0 {
		return event.Null
	}
	var err error
	if s.isAverage {
		total.sum, err = total.sum.Ratio(decimal.New(total.count, 0))
	}
	value, tooLarge := event.Decimal(total.sum)
	if err = cmp.Or(err, tooLarge); err != nil {
		s.fault(f, err)
		return event.Null
	}
	return value
}

func (s *decimalSum) absorb(into, from place) {
	for _, part := range *s.parts(from) {
		s.add(into, part)
	}
}

func (s *decimalSum) isEmpty(p place) bool { return s.total(p).count <= 0 }

func (*decimalSum) free(p place) { arena.As[arena.Box[[]decimalPart]](p.at).Clear(&p.Arena) }

func (s *decimalSum) transfer(t *transfer, p place) {
	event.Slice(t.Codec, s.parts(p), func(part *decimalPart) {
		event.Int(t.Codec, &part.count)
		var text string
		if !t.Loading() {
			text = part.sum.String()
		}
		t.Borrowed(&text)
		if t.Loading() {
			var err error
			part.sum, err = decimal.Parse(text)
			t.check(err == nil || errors.Is(err, decimal.ErrTooLarge)) // a sum may have outgrown the limit of a value
		}
	})
}
