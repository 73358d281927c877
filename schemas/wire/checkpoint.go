package wire

import "github.com/cespare/xxhash/v2"

// A Checkpoint is a task's state as it was at one moment. No page of it is empty.
type Checkpoint struct {
	// Head is its first page, which takes the place of every earlier head.
	Head []byte
	// Next returns the next page, of about so many bytes, and reports whether more follow. It is nil if the head is all.
	Next func(bytes int) (page []byte, more bool, err error)
	// OnlyChanges is set if the pages leave out what has not changed since the checkpoint before.
	OnlyChanges bool
}

// A Snapshot is what a chain of checkpoints holds: a whole one, and then any number with only changes.
type Snapshot struct {
	Head  []byte   // of the last; nil if there is none
	Pages [][]byte // the other pages of all, oldest first
}

// Bytes returns its size.
func (s Snapshot) Bytes() int {
	bytes := len(s.Head)
	for _, page := range s.Pages {
		bytes += len(page)
	}
	return bytes
}

// Shard returns where a shard stood, and the pages of what it kept. The rest of the head, if there is any, is the first of them.
func (s Snapshot) Shard() (state *ShardState, pages [][]byte, err error) {
	state, rest, err := ShardStateFormat.Cut(s.Head)
	if len(rest) > 0 {
		pages = append(pages, rest)
	}
	return state, append(pages, s.Pages...), err
}

// A CheckpointWriter turns a checkpoint into records, and holds one page of it at a time.
type CheckpointWriter struct {
	// Bytes counts the pages so far.
	Bytes int

	next       func(int) ([]byte, bool, error)
	chunkBytes int
	chunk      chunk  // the next, without its data
	rest       []byte // of the page at hand
}

// NewCheckpointWriter takes the number of checkpoints that this one builds on, and the size of a chunk.
func NewCheckpointWriter(c Checkpoint, link, chunkBytes int) *CheckpointWriter {
	w := &CheckpointWriter{next: c.Next, chunkBytes: chunkBytes, chunk: chunk{Link: link}}
	w.open(c.Head, c.Next != nil)
	return w
}

func (w *CheckpointWriter) open(page []byte, more bool) {
	w.Bytes += len(page)
	w.rest = page
	w.chunk.Index = 0
	w.chunk.Count = (len(page) + w.chunkBytes - 1) / w.chunkBytes
	w.chunk.Checksum = int64(xxhash.Sum64(page))
	w.chunk.More = more
}

// Done reports whether the last record has been taken.
func (w *CheckpointWriter) Done() bool { return len(w.rest) == 0 && !w.chunk.More }

// Take returns the next records, until they have so many bytes.
func (w *CheckpointWriter) Take(bytes int) (records [][]byte, _ error) {
	for bytes > 0 && !w.Done() {
		if len(w.rest) == 0 {
			page, more, err := w.next(w.chunkBytes / 2) // so that most pages fit in one chunk
			if err != nil {
				return nil, err
			}
			w.chunk.Page++
			w.open(page, more)
		}
		record := w.cut()
		records = append(records, record)
		bytes -= len(record)
	}
	return records, nil
}

func (w *CheckpointWriter) cut() []byte {
	c := w.chunk
	c.Data = w.rest[:min(len(w.rest), w.chunkBytes)]
	w.rest = w.rest[len(c.Data):]
	w.chunk.Index++
	return chunkFormat.Append(nil, &c)
}
