package wire

// ItemsFormat is the write format from which a record may give several events, and a sequencer may drop repeats.
const ItemsFormat = 2

// IDPageFormat is that of a site's topic of ids.
var IDPageFormat = NewFormat[IDPage]("ids")

// IDPage has the ids that a sequencer has first seen in one transaction, and the records that it has dropped as repeats.
type IDPage struct {
	// The writer was this part of its site, which had so many.
	Part     int        `json:"part"`
	Parts    int        `json:"parts"`
	IDs      []byte     `json:"ids"`
	Verdicts []Verdicts `json:"verdicts"`
}

// IsFor reports whether a part wrote the page, or has since been split off the one that did.
func (p *IDPage) IsFor(part int) bool { return p.Parts > 0 && part%p.Parts == p.Part }

// Verdicts are those on a partition's records since the page before.
type Verdicts struct {
	Input   Input     `json:"input"`
	TopicID []byte    `json:"topic_id"`
	Through int64     `json:"through"` // the records below this offset have been checked
	Repeats []Offsets `json:"repeats"`
}
