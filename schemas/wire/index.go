package wire

// The formats of the index of the detections.
var (
	StretchFormat = NewFormat[Stretch]("stretch")
	FilterFormat  = NewFormat[Filter]("filter")
)

// IndexFormat is the write format from which a controller keeps the index.
const IndexFormat = 2

// Stretch sums up some offsets of the detections topic.
type Stretch struct {
	TopicID  []byte       `json:"topic_id"`
	Number   int64        `json:"number"`
	Earliest int64        `json:"earliest"`
	Latest   int64        `json:"latest"`
	Grain    int64        `json:"grain"` // the length of a period, in milliseconds
	Rules    []RuleCounts `json:"rules"`
	// Withdrawn has a hash of each id that a record of the stretch withdraws.
	Withdrawn []int64 `json:"withdrawn"`
}

// RuleCounts has a rule's detections, less its withdrawals, in each period that has either.
type RuleCounts struct {
	Name    string  `json:"name"`
	Periods []int64 `json:"periods"`
	Counts  []int64 `json:"counts"`
}

// Filter is a Bloom filter of a part of a stretch's values.
type Filter struct {
	TopicID []byte `json:"topic_id"`
	Number  int64  `json:"number"`
	Bits    []byte `json:"bits"`
}
