package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"insitu/internal/engine"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

const (
	// A transaction holds so many chunks' worth of a checkpoint, which is 2 MiB.
	chunksPerCommit = 4
	// State is tiny if so many of it fit in a chunk, which is 16 KiB. It goes whole with every commit.
	tinyPerChunk = 32
	// A chain has at most so many checkpoints.
	mostLinks = 100
)

// A chain is the finished checkpoints that a recovery would read.
type chain struct {
	bytes int // of the whole one that it begins with, or of all that was recovered; 0 if there is none
	// The rest is known only of a chain that this owner has begun.
	start int64
	links int
	grown int // by how many bytes the partition has since
}

// A draft is a checkpoint of which some is yet to be committed.
type draft struct {
	*wire.CheckpointWriter
	link   int
	commit int64 // the number of the first that follows its beginning
	chunks int   // how many have been taken
	start  int64 // the offset of the first
}

func (s *store) chunkBytes() int { return cmp.Or(s.ChunkBytes, wire.ChunkBytes) }
func (s *store) isTiny() bool    { return s.chain.bytes <= s.chunkBytes()/tinyPerChunk }

// needsWhole keeps what a recovery has to read to about twice the state.
func (s *store) needsWhole() bool {
	c := &s.chain
	return s.isTiny() || c.links == 0 || c.links >= mostLinks || c.grown >= c.bytes
}

// begin has the next transactions write a checkpoint. That must be of no later moment than the next progress.
func (s *store) begin(c wire.Checkpoint) error {
	if err := s.checkRecord(c.Head); err != nil {
		return err
	}
	s.draft = &draft{commit: s.nextCommit()}
	if c.OnlyChanges {
		s.draft.link = s.chain.links
	}
	s.draft.CheckpointWriter = wire.NewCheckpointWriter(c, s.draft.link, s.chunkBytes())
	return nil
}

// takeChunks returns as much of the draft as one transaction is to hold.
func (s *store) takeChunks() (records []*kafka.Record, _ error) {
	d := s.draft
	if d == nil {
		return nil, nil
	}
	bytes := chunksPerCommit * s.chunkBytes()
	if s.format < pagesFormat { // its readers take an unfinished checkpoint for damage
		bytes = math.MaxInt
	}
	chunks, err := d.Take(bytes)
	if errors.Is(err, engine.ErrAbandoned) {
		s.draft = nil
		s.chain.links = 0
		return nil, nil
	}
	for _, chunk := range chunks {
		records = append(records, s.stateRecord(fmt.Sprintf("snapshot-%d-%d", d.commit, d.chunks), chunk))
		d.chunks++
	}
	return records, err
}

// writePages commits some more of the draft, and nothing else.
func (s *store) writePages(ctx context.Context) error {
	chunks, err := s.takeChunks()
	if chunks == nil || err != nil {
		return err
	}
	return s.write(ctx, nil, chunks, nil)
}

// noteChunks follows their commit.
func (s *store) noteChunks(ctx context.Context, chunks []*kafka.Record) {
	d := s.draft
	if d.chunks == len(chunks) {
		d.start = chunks[0].Offset
	}
	if !d.Done() {
		return
	}
	if d.link == 0 {
		s.chain = chain{bytes: d.Bytes, start: d.start}
	} else {
		s.chain.grown += d.Bytes
	}
	s.chain.links++
	s.draft = nil
	s.untrimmed += d.Bytes
	s.trim(ctx)
}
