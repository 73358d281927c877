package wire

import (
	"cmp"
	"errors"
	"fmt"
)

// ProgressKey is the key of a Progress. In a task's state partition, every other record is a chunk of a checkpoint.
const ProgressKey = "progress"

var (
	errNoSnapshot = errors.New("its last snapshot has been deleted")
	errBrokenLink = fmt.Errorf("%w: a part of the snapshot is missing", ErrDamaged)
)

// StateReader finds the last commit in a task's state partition. It passes over checkpoints that were not finished.
type StateReader struct {
	// Progress is the last, or nil if there is none or that is damaged.
	Progress *Progress

	chain Snapshot
	links int      // how many checkpoints that has
	pages [][]byte // of the checkpoint at hand
	page  SnapshotReader

	badProgress, badChain error
}

// Add takes the next record.
func (r *StateReader) Add(key, value []byte) {
	if string(key) == ProgressKey {
		r.Progress, r.badProgress = ProgressFormat.Decode(value)
		return
	}
	err := r.addChunk(value)
	if err != nil {
		r.badChain = cmp.Or(r.badChain, err)
		r.chain = Snapshot{}
		r.links = 0
		r.pages = nil
	}
}

func (r *StateReader) addChunk(record []byte) error {
	c, err := chunkFormat.Decode(record)
	if err != nil {
		return err
	}
	r.page.add(c)
	if !r.page.Whole() {
		return nil
	}
	page, err := r.page.Last()
	if err != nil {
		return err
	}
	if c.Page == 0 {
		r.pages = nil
	}
	if c.Page != len(r.pages) {
		return errBrokenLink
	}
	r.pages = append(r.pages, page)
	if c.More {
		return nil
	}
	return r.finish(c.Link)
}

// finish adds the checkpoint at hand to the chain. A whole one makes up for any damage before it.
func (r *StateReader) finish(link int) error {
	if link == 0 {
		r.chain = Snapshot{}
		r.links = 0
		r.badChain = nil
	}
	if link != r.links {
		return errBrokenLink
	}
	r.chain.Head = r.pages[0]
	r.chain.Pages = append(r.chain.Pages, r.pages[1:]...)
	r.links++
	r.pages = nil
	return nil
}

// Snapshot returns the last, which is empty if the task has never committed. With an error, the task cannot go on exactly.
// It takes the partition's first offset.
func (r *StateReader) Snapshot(first int64) (Snapshot, error) {
	damage := cmp.Or(r.badProgress, r.badChain)
	whole := r.links > 0 && r.Progress != nil
	fresh := r.links == 0 && r.Progress == nil && first == 0
	switch {
	case damage != nil:
		return Snapshot{}, damage
	case !whole && !fresh:
		return Snapshot{}, errNoSnapshot
	}
	return r.chain, nil
}
