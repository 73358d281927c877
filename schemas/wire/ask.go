package wire

// AskFormat is the format of the topics on which sites ask each other for marks.
var AskFormat = NewFormat[Ask]("ask")

// AsksFormat is the write format from which every process asks for the marks that it needs.
const AsksFormat = 2

// Ask is an order for some channels of a version, which one site writes and another reads.
type Ask struct {
	Version  int   `json:"version"`
	Channels []int `json:"channels"`
	Order    Order `json:"order"`
}

// Order asks for marks, from the first that has reached From to the first that has reached Until.
type Order struct {
	From  int64 `json:"from"`
	Until int64 `json:"until"`
}

// Wants reports whether the order calls for a mark, on a lane whose last block had another.
func (o Order) Wants(mark, last int64) bool { return mark >= o.From && last < o.Until }

// Covers reports whether a mark lies within the order.
func (o Order) Covers(mark int64) bool { return o.From <= mark && mark <= o.Until }

// With returns the shortest order that covers both.
func (o Order) With(other Order) Order {
	return Order{From: min(o.From, other.From), Until: max(o.Until, other.Until)}
}
