package wire

import (
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"insitu/internal/base/event"
)

// StampHeader names the header in which a detection has its stamp, as bytes that sort in stamp order.
const StampHeader = "insitu-stamp-v1"

// WithdrawnHeader names the header in which a withdrawal has the detection that no longer stands.
const WithdrawnHeader = "insitu-withdrawn-v1"

// StampOf returns the header of a row, or of an amendment to an edition of it. The amendment may be nil. Those sort after the row,
// as they came. Rows of two versions may have one stamp, and the older comes first.
func StampOf(row *event.Stamp, a *Amendment, edition int64, version int) []byte {
	header := row.AppendKey(nil)
	if a != nil {
		header = binary.BigEndian.AppendUint64(append(header, 1), uint64(a.Carrier.Time)^1<<63)
		header = append(binary.BigEndian.AppendUint32(header, uint32(edition)), byte(a.Change))
	}
	return binary.BigEndian.AppendUint32(header, uint32(version))
}

// StampTime returns the time in a stamp header.
func StampTime(header []byte) (int64, error) {
	if len(header) < 8 {
		return 0, ErrDamaged
	}
	return int64(binary.BigEndian.Uint64(header) ^ 1<<63), nil
}

// StampArrival returns the time at which a record had its turn, from a header that StampTime has read. For an amendment that is its carrier's.
func StampArrival(header []byte) int64 {
	if rest := event.AfterStamp(header); len(rest) > 8 {
		header = rest[1:]
	}
	time, _ := StampTime(header) // it is long enough
	return time
}

// StampVersion returns the version that gave the detection, from a header that StampTime has read.
func StampVersion(header []byte) int { return int(binary.BigEndian.Uint32(header[len(header)-4:])) }

// DueHeader names the header in which a detection has its Due. One without it is owed to no output:
// none was configured, or an earlier release wrote the outputs together with the detection.
const DueHeader = "insitu-outputs-v1"

// Due says which outputs were configured when a detection was delivered.
type Due struct {
	Version int      // of the plan, whose rules give the detection's schema
	Outputs []string // by topic
}

// Encode joins the version and the topics with commas, which no topic's name can hold.
func (d Due) Encode() []byte {
	return []byte(strconv.Itoa(d.Version) + "," + strings.Join(d.Outputs, ","))
}

// Names reports whether an output is among those that are due.
func (d Due) Names(topic string) bool { return slices.Contains(d.Outputs, topic) }

// DecodeDue reads what Encode wrote.
func DecodeDue(header []byte) (Due, error) {
	fields := strings.Split(string(header), ",")
	version, err := strconv.Atoi(fields[0])
	if err != nil {
		return Due{}, ErrDamaged
	}
	return Due{Version: version, Outputs: fields[1:]}, nil
}
