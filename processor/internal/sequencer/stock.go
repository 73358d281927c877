package sequencer

// A stock hands out records, and room for their content, and takes both back. So a steady flow makes no garbage.
type stock struct {
	records []*record
	chunks  []*chunk
	open    *chunk // in which room is given
}

// A chunk holds the content of many records.
type chunk struct {
	bytes []byte
	users int // the records that wait with their content here
}

// The size of a chunk, unless one record needs more, and how much a stock keeps.
const chunkBytes, maxFreeChunks, maxFreeRecords = 32 << 10, 16, 4096

func (s *stock) newRecord() *record {
	last := len(s.records) - 1
	if last < 0 {
		return &record{}
	}
	r := s.records[last]
	s.records = s.records[:last]
	return r
}

// reclaim takes the released records from the front of those that a partition holds.
func (s *stock) reclaim(p *partition) {
	for p.held.len() > 0 && p.held.first().data == nil {
		r := p.held.pop()
		if len(s.records) < maxFreeRecords {
			s.records = append(s.records, r)
		}
	}
}

// room returns an empty slice that can take so many bytes. It is handed out again until keep is called.
func (s *stock) room(size int) []byte {
	if s.open == nil || size > cap(s.open.bytes)-len(s.open.bytes) {
		s.openChunk(size)
	}
	used := len(s.open.bytes)
	return s.open.bytes[used : used : used+size]
}

func (s *stock) openChunk(size int) {
	full := s.open
	last := len(s.chunks) - 1
	if last >= 0 && size <= chunkBytes {
		s.open = s.chunks[last]
		s.chunks = s.chunks[:last]
	} else {
		s.open = &chunk{bytes: make([]byte, 0, max(size, chunkBytes))}
	}
	if full != nil && full.users == 0 {
		s.takeBack(full)
	}
}

// keep is for a record whose content has been written to the last room.
func (s *stock) keep(r *record) {
	r.chunk = s.open
	r.chunk.users++
	r.chunk.bytes = r.chunk.bytes[:len(r.chunk.bytes)+len(r.data)]
}

// replace gives a record other content, which lies in no chunk.
func (s *stock) replace(r *record, data []byte) {
	left := r.chunk
	r.chunk = nil
	r.data = data
	if left == nil {
		return
	}
	left.users--
	if left.users == 0 && left != s.open {
		s.takeBack(left)
	}
}

func (s *stock) takeBack(c *chunk) {
	if cap(c.bytes) == chunkBytes && len(s.chunks) < maxFreeChunks {
		c.bytes = c.bytes[:0]
		s.chunks = append(s.chunks, c)
	}
}
