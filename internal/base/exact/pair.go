package exact

import (
	"math"

	"insitu/internal/base/event"
)

// Pair is an exact sum for as long as two doubles can hold it, which is enough for amounts and measurements.
// Unlike a Sum, it holds no pointer.
type Pair struct{ high, low float64 }

// Add adds x. If the sum would not be exact, it changes nothing and reports false.
func (p *Pair) Add(x float64) bool {
	high, lost := twoSum(p.high, x)
	if lost == 0 && p.low == 0 && math.Abs(x) < hugeFrom {
		p.high = high
		return true
	}
	low, lost := twoSum(p.low, lost)
	if lost != 0 || math.Abs(x) >= hugeFrom {
		return false
	}
	p.high, p.low = twoSum(high, low)
	return true
}

// Value returns the double nearest to the sum.
func (p *Pair) Value() float64 { return p.high }

// AddTo adds the sum to one that can take any number.
func (p *Pair) AddTo(s *Sum) {
	s.parts.add(p.low)
	s.parts.add(p.high)
}

// Transfer writes or reads the sum.
func (p *Pair) Transfer(c *event.Codec) {
	if c.Float(&p.high); c.Flag(p.low != 0) {
		c.Float(&p.low)
	}
}
