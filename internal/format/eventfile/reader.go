package eventfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"insitu/internal/base/event"
	"insitu/internal/format/avro"
)

// Reader returns the records of all inputs by time, then site name, then the order of files and lines.
type Reader struct {
	ctx     context.Context
	options Options
	inputs  []Input
	closers []io.Closer
	types   *declared
	sorter  sorter
	merger  merger
	sieve   *sieve // nil unless records have ids
	err     error
	regular []bool // by input
	startUp func() int64

	avroVersions func() []*avro.Schema

	fileBytes, readBytes int64
	sorted, returned     int64
}

// Open reads and sorts the regular files. Pipes are read by Next, as their lines arrive (pipe.go).
func Open(ctx context.Context, inputs []Input, options Options) (*Reader, error) {
	r, err := newReader(ctx, inputs, options)
	if err != nil {
		return nil, err
	}
	if err := r.open(); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func newReader(ctx context.Context, inputs []Input, options Options) (r *Reader, err error) {
	options.fillIn()
	r = &Reader{ctx: ctx, options: options, types: newDeclared(&options), sieve: newSieve(&options)}
	if r.inputs, err = withoutFolders(inputs, &r.options); err != nil {
		return nil, err
	}
	r.startUp = sync.OnceValue(r.findStartUp)
	r.regular = make([]bool, len(r.inputs))
	r.avroVersions = sync.OnceValue(r.findAvroVersions)
	r.sorter.budget = cmp.Or(options.SortBytes, defaultSortBytes)
	slices.SortStableFunc(r.inputs, func(a, b Input) int { return strings.Compare(a.Site, b.Site) })
	// A misspelt last file should not be found only after all the others were read.
	for i, input := range r.inputs {
		if input.Path == Stdin {
			continue
		}
		info, err := os.Stat(input.Path)
		if err != nil {
			return nil, cannotOpen(input, err)
		}
		r.regular[i] = info.Mode().IsRegular()
		if r.regular[i] {
			r.fileBytes += info.Size()
		}
	}
	return r, nil
}

func (r *Reader) open() error {
	for i := range r.inputs {
		add := r.addPipe
		if r.regular[i] {
			add = r.addFile
		}
		if err := add(i); err != nil {
			return err
		}
	}
	r.merger.unread = append(r.merger.unread, r.sorter.sources()...)
	return nil
}

func cannotOpen(input Input, err error) error {
	if path, ok := errors.AsType[*fs.PathError](err); ok {
		err = path.Err
	}
	return fmt.Errorf("cannot read the events in %s: %w", input.Path, err)
}

// openInput returns a parser that must be closed.
func (r *Reader) openInput(index int, options *Options, read func(n int)) (*parser, error) {
	input := r.inputs[index]
	in := r.options.Stdin
	p := newParser(input, options, r.types)
	p.avroVersions = r.avroVersions
	p.input = index
	p.onTrial = r.regular[index]
	if input.Path != Stdin {
		file, err := os.Open(input.Path)
		if err != nil {
			return nil, cannotOpen(input, err)
		}
		in = file
		p.file = file
	} else if in == nil {
		return nil, errors.New("standard input (-) cannot be read here: give a file")
	}
	if !r.regular[index] {
		p.raw = &pipeReader{ctx: r.ctx, in: in, waiting: r.options.Waiting}
		p.live = !options.untimed
		return p, nil
	}
	p.raw = &fileReader{r.ctx, p.file, read}
	p.conventions.reopen = func() (*parser, error) { return r.openInput(index, options.quiet(), func(int) {}) }
	return p, nil
}

// startInput is openInput for the one reading whose records count.
func (r *Reader) startInput(index int) (*parser, error) {
	p, err := r.openInput(index, &r.options, func(n int) {
		r.readBytes += int64(n)
		r.options.Progress(min(r.readBytes, r.fileBytes), 2*r.fileBytes)
	})
	if err != nil {
		return nil, err
	}
	p.drops = filterOut(p.origin, &r.options)
	p.pace = pace{startUp: r.startUp, timed: p.origin.Producer != nil && p.origin.Producer.Type == "timed"}
	return p, nil
}

func (r *Reader) addPipe(index int) error {
	records, err := r.startInput(index)
	if err != nil {
		return err
	}
	p := newPipe(records, records.raw.(*pipeReader), r.sorter.budget, r.options.PassesLate)
	r.merger.unread = append(r.merger.unread, p)
	r.closers = append(r.closers, p)
	return nil
}

func (r *Reader) addFile(index int) error {
	records, err := r.startInput(index)
	if err != nil {
		return err
	}
	defer records.Close()
	for {
		e, err := records.next()
		if errors.Is(err, io.EOF) {
			r.sorter.endRun()
			return nil
		}
		if err == nil {
			err = r.sorter.add(e)
		}
		if err != nil {
			return err
		}
		r.sorted++
	}
}

// findStartUp returns the earliest time that a file begins with or, if none has times, the epoch.
func (r *Reader) findStartUp() int64 {
	var firsts []int64
	for i := range r.inputs {
		if !r.regular[i] {
			continue
		}
		if records, err := r.openInput(i, r.options.quiet(), func(int) {}); err == nil {
			if first, err := records.next(); err == nil {
				firsts = append(firsts, first.time)
			}
			_ = records.Close()
		}
	}
	if len(firsts) == 0 {
		return 0
	}
	return slices.Min(firsts)
}

// checkEvery is the number of records between two looks at the context, and two reports of progress.
const checkEvery = 1024

// Next returns the next record, or io.EOF after the last. An error is final.
func (r *Reader) Next() (event.Record, error) {
	if r.err == nil && r.returned%checkEvery == 0 {
		r.err = r.ctx.Err()
		if r.returned < r.sorted {
			r.options.Progress(r.fileBytes+int64(float64(r.fileBytes)*float64(r.returned)/float64(r.sorted)), 2*r.fileBytes)
		}
	}
	if r.err != nil {
		return event.Record{}, r.err
	}
	var e entry
	e, r.err = r.merger.next()
	for r.err == nil && r.sieve.drops(&e, &r.options) {
		e, r.err = r.merger.next()
	}
	if r.err != nil {
		return event.Record{}, r.err
	}
	r.returned++
	input := r.inputs[e.input]
	return event.Record{Site: input.Site, Type: e.typeName, Time: e.time, Data: e.data, File: input.name(), Line: e.line, Item: e.item}, nil
}

// Close frees the pipes and the temporary file, and says how many repeats were dropped.
func (r *Reader) Close() error {
	r.sieve.report(&r.options)
	r.sieve = nil
	err := r.sorter.close()
	for _, pipe := range r.closers {
		err = errors.Join(err, pipe.Close())
	}
	r.closers = nil
	r.err = fs.ErrClosed
	return err
}
