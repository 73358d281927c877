package wire

import "encoding/binary"

// StampHeader names the header in which a detection has its stamp, as bytes that sort in stamp order.
const StampHeader = "insitu-stamp-v1"

// StampTime returns the time in a stamp header.
func StampTime(header []byte) (int64, error) {
	if len(header) < 8 {
		return 0, ErrDamaged
	}
	return int64(binary.BigEndian.Uint64(header) ^ 1<<63), nil
}
