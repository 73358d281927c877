package eventfile

import (
	"cmp"
	"container/heap"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"time"

	"insitu/internal/format/eventjson"
)

const (
	// quietAfter is how long a pipe must give nothing before its last events go on unconfirmed.
	quietAfter = 100 * time.Millisecond
	// liveWithin is how far a live event may be behind the wall clock, in milliseconds.
	liveWithin = 60 * 1000

	noTime = math.MinInt64
)

// errQuiet says that a pipe has given nothing for a while. Reading can go on.
var errQuiet = errors.New("the pipe is quiet")

// A pipe is an input that cannot be sorted, since its end may never come. Like a
// site's sequencer, it reaches a time once two events in a row have, so that one
// stray timestamp only makes its own event wait.
type pipe struct {
	parser *parser
	// read runs the parser as a coroutine, which can pause in the middle of a line to say errQuiet.
	read func() (entry, error, bool)
	stop func()
	err  error // that ended the reading

	waiting    heads
	spare      *head // to use again, which saves most events an allocation
	bytes      int   // of waiting
	budget     int
	reached    int64 // lines before it are late
	previous   int64 // the time of the latest event
	opened     int64 // by the wall clock
	passesLate bool
}

func newPipe(records *parser, in *pipeReader, budget int, passesLate bool) *pipe {
	p := &pipe{parser: records, budget: budget, passesLate: passesLate, reached: noTime, previous: noTime, opened: time.Now().UnixMilli()}
	p.read, p.stop = iter.Pull2(func(yield func(entry, error) bool) {
		stopped := false
		in.quiet = func() bool {
			stopped = stopped || len(p.waiting) > 0 && !yield(entry{}, errQuiet)
			return !stopped
		}
		for !stopped {
			e, err := records.next()
			stopped = stopped || !yield(e, err)
		}
	})
	return p
}

// Close ends the coroutine, and closes the input.
func (p *pipe) Close() error {
	p.stop()
	return p.parser.Close()
}

func (p *pipe) next() (entry, error) {
	for len(p.waiting) == 0 || p.waiting[0].entry.time > p.reached {
		if p.err != nil {
			return entry{}, p.err
		}
		p.advance()
	}
	p.spare = heap.Pop(&p.waiting).(*head)
	p.bytes -= p.spare.entry.size()
	return p.spare.entry, nil
}

// advance reads a line, or finds another reason to move the time.
func (p *pipe) advance() {
	if p.bytes > p.budget {
		p.reached = p.waiting[0].entry.time
		return
	}
	e, err, _ := p.read()
	switch {
	case err == nil:
		p.add(e)
	case errors.Is(err, errQuiet):
		p.believeFirst(time.Now().UnixMilli())
	default:
		p.err = err
		p.reached = math.MaxInt64
	}
}

func (p *pipe) add(e entry) {
	if e.typeName == "" { // a clock line needs no second
		p.reached = max(p.reached, e.time)
	} else {
		p.reached = max(p.reached, min(p.previous, e.time))
		p.previous = e.time
	}
	if e.time < p.reached && !p.passesLate {
		p.parser.refuse(&object{line: e.line, item: e.item, text: e.withoutID(p.parser.options)}, fmt.Errorf(
			"its time is %s, but the pipe had reached %s: a pipe must be in time order; sort it, or save it and give the file, which may be in any order",
			eventjson.FormatTime(e.time), eventjson.FormatTime(p.reached)))
		return
	}
	if p.spare == nil {
		p.spare = new(head)
	}
	p.spare.entry = e
	heap.Push(&p.waiting, p.spare)
	p.spare = nil
	p.bytes += e.size()
}

// believeFirst lets the earliest waiting event go on if the wall clock confirms its time.
// Among events of the past only the next line can do that, however long it takes to come.
func (p *pipe) believeFirst(now int64) {
	first := p.waiting[0].entry.time
	pipeIsLive := p.reached == noTime || p.reached > p.opened-liveWithin
	if pipeIsLive && first <= now && first > now-liveWithin {
		p.reached = first
	}
}

// pipeReader is a reader that a context can interrupt.
type pipeReader struct {
	ctx     context.Context
	in      io.Reader
	waiting func()
	// quiet, if set, is called each time that quietAfter passes with no data. It returns false to give up.
	quiet func() bool
	// abandoned is set once a read has been left running. No other may start, and it must not write to the caller's buffer.
	abandoned bool
	space     [bufferBytes]byte
}

func (r *pipeReader) Read(p []byte) (int, error) {
	if r.abandoned || r.ctx.Err() != nil {
		return 0, cmp.Or(r.ctx.Err(), context.Canceled)
	}
	var n int
	done := make(chan error, 1)
	go func() {
		var err error
		n, err = r.in.Read(r.space[:min(len(p), len(r.space))])
		done <- err
	}()
	for {
		r.waiting()
		select {
		case err := <-done:
			return copy(p, r.space[:n]), err
		case <-r.ctx.Done():
			return 0, r.ctx.Err()
		case <-time.After(quietAfter):
		}
		if len(done) == 0 && r.quiet != nil && !r.quiet() {
			r.abandoned = true
			return 0, context.Canceled
		}
	}
}
