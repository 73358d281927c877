package fragment

import (
	"cmp"

	"insitu/internal/base/event"
	"insitu/internal/engine"
	"insitu/schemas/wire"
)

// keyLog is what an evaluator knows of its checkpoints. One has the keys that have changed since the one before,
// each as it was at the beginning: a key that is about to change is written first.
type keyLog struct {
	changed map[unitKey]bool // since the last began; nil if the next must be whole

	owed  map[unitKey]bool // what the last has yet to write
	order []unitKey        // those, and some that have been written early
	page  *event.Codec
}

func (e *evaluator) checkpoint(head []byte, whole bool) wire.Checkpoint {
	c := saveInHead(head, e.transferHead)
	c.OnlyChanges = !whole && e.log.changed != nil
	owed := e.log.changed
	if !c.OnlyChanges {
		owed = map[unitKey]bool{}
		for id := range e.instances {
			owed[id] = true
		}
	}
	e.log = keyLog{changed: map[unitKey]bool{}, owed: owed, order: sortedKeys(owed), page: newPage(nil)}
	if len(owed) > 0 {
		c.Next = e.nextPage
	}
	return c
}

func (e *evaluator) nextPage(bytes int) (page []byte, more bool, _ error) {
	log := &e.log
	if log.page == nil {
		return nil, false, engine.ErrAbandoned
	}
	for len(log.order) > 0 && len(log.page.Bytes()) < bytes {
		e.writeIfOwed(log.order[0])
		log.order = log.order[1:]
	}
	page = log.page.Bytes()
	log.page = newPage(nil)
	return page, len(log.owed) > 0, nil
}

// abandonCheckpoint comes before a change to many keys, which would otherwise all be written at once.
func (e *evaluator) abandonCheckpoint() { e.log = keyLog{} }

// noteChange comes before any change to a key's instance, and before it is made or dropped.
func (e *evaluator) noteChange(id unitKey) {
	if e.log.changed != nil {
		e.writeIfOwed(id)
		e.log.changed[id] = true
	}
}

func (e *evaluator) writeIfOwed(id unitKey) {
	if !e.log.owed[id] {
		return
	}
	delete(e.log.owed, id)
	c := e.log.page
	id.transfer(c)
	if c.Flag(e.instances[id] != nil) {
		e.transferInstance(c, id)
	}
}

func (e *evaluator) restore(pages [][]byte, _ int64) error {
	err := restoreHead(pages, e.transferHead)
	for i := 1; i < len(pages) && err == nil; i++ {
		err = readPage(pages[i], e.readKeys)
	}
	return cmp.Or(err, e.err)
}

func (e *evaluator) readKeys(c *event.Codec) {
	for !c.Exhausted() {
		var id unitKey
		id.transfer(c)
		exists := c.Flag(false)
		if exists {
			e.transferInstance(c, id)
		} else if e.instances[id] != nil {
			e.drop(e.instances[id])
		}
	}
}

// transferHead writes no instance. The first release had them all there.
func (e *evaluator) transferHead(c *event.Codec) {
	var ids []unitKey
	event.Slice(c, &ids, func(id *unitKey) {
		id.transfer(c)
		e.transferInstance(c, *id)
	})
}

func (e *evaluator) transferInstance(c *event.Codec, id unitKey) {
	if e.units[id.unit] == nil {
		c.Fail()
		return
	}
	in := e.instances[id]
	if c.Loading() {
		in = e.renew(id)
	}
	event.Int(c, &in.until)
	transferEngine(c, in.engine, &e.err)
	if c.Loading() && e.err == nil {
		e.settle(in)
	}
}
