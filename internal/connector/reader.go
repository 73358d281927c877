package connector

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
	"time"

	"insitu/internal/ir"
)

// Record is an event or a clock line.
type Record struct {
	Site string
	Type string // empty for a clock line
	Time int64
	Data []byte // a JSON object with @type and @time, which is never modified
	File string
	Line int
}

// Options are the settings of a Reader. The callbacks may be nil, and are called from Open and Next.
type Options struct {
	Format
	// Program, if set, has its Proton producers describe the files that are in their formats.
	Program *ir.Program
	// SendingDelay, if set, is the time between the records of an input that have none.
	SendingDelay time.Duration
	Stdin        io.Reader
	// Reject gets each record that is skipped.
	Reject func(file string, line int, reason error)
	// Progress gets the work done on regular files, half of which is reading them and half returning their records.
	Progress func(read, total int64)
	// Waiting is called before Next may have to wait for a pipe: the time to flush output.
	Waiting func()
	// SortBytes is the memory for sorting; zero means DefaultSortBytes.
	SortBytes int
}

// Reader returns the records of all inputs by time, then site name, then the order of files and lines.
type Reader struct {
	ctx     context.Context
	options Options
	inputs  []Input
	pipes   []io.Closer
	sorter  sorter
	merger  merger
	err     error
	regular []bool // by input
	startUp func() int64

	fileBytes, readBytes int64
	sorted, returned     int64
}

// Open reads and sorts the regular files. Pipes are read by Next, as their lines arrive.
func Open(ctx context.Context, inputs []Input, options Options) (*Reader, error) {
	if options.Reject == nil {
		options.Reject = func(string, int, error) {}
	}
	if options.Progress == nil {
		options.Progress = func(int64, int64) {}
	}
	if options.Waiting == nil {
		options.Waiting = func() {}
	}
	if options.Program != nil {
		options.Zone = options.Program.Zone
	}
	r := &Reader{ctx: ctx, options: options, inputs: slices.Clone(inputs), regular: make([]bool, len(inputs))}
	r.startUp = sync.OnceValue(r.findStartUp)
	r.sorter.budget = cmp.Or(options.SortBytes, DefaultSortBytes)
	slices.SortStableFunc(r.inputs, func(a, b Input) int { return strings.Compare(a.Site, b.Site) })
	if err := r.open(); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *Reader) open() error {
	// A misspelt last file should not be found only after all the others were read.
	for i, input := range r.inputs {
		if input.Path == Stdin {
			continue
		}
		info, err := os.Stat(input.Path)
		switch {
		case err != nil:
			return cannotOpen(input, err)
		case info.IsDir():
			return fmt.Errorf("%s is a folder: name the event files in it", input.Path)
		case info.Mode().IsRegular():
			r.regular[i] = true
			r.fileBytes += info.Size()
		}
	}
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

func (r *Reader) addPipe(index int) error {
	input, in := r.inputs[index], r.options.Stdin
	if input.Path != Stdin {
		file, err := os.Open(input.Path)
		if err != nil {
			return cannotOpen(input, err)
		}
		in, r.pipes = file, append(r.pipes, file)
	} else if in == nil {
		return errors.New("standard input (-) cannot be read here: give a file")
	}
	raw := &pipeReader{ctx: r.ctx, in: in, waiting: r.options.Waiting}
	r.merger.unread = append(r.merger.unread, &stream{parser: r.newParser(index, raw)})
	return nil
}

func (r *Reader) addFile(index int) error {
	input := r.inputs[index]
	file, err := os.Open(input.Path)
	if err != nil {
		return cannotOpen(input, err)
	}
	defer file.Close()
	raw := &fileReader{r.ctx, file, func(n int) {
		r.readBytes += int64(n)
		r.options.Progress(min(r.readBytes, r.fileBytes), 2*r.fileBytes)
	}}
	records := r.newParser(index, raw)
	records.onTrial = true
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

func (r *Reader) newParser(index int, raw io.Reader) *parser {
	input := r.inputs[index]
	return &parser{
		input: index, origin: input, name: input.name(), raw: raw, options: &r.options, drops: filterOut(input, &r.options),
		pace: pace{startUp: r.startUp, timed: input.Producer != nil && input.Producer.Type == "timed"},
	}
}

// findStartUp returns the earliest time that a file begins with or, if none has times, the epoch.
// Whatever is wrong with a file is reported when it is read in full.
func (r *Reader) findStartUp() int64 {
	quiet := r.options
	quiet.Reject = func(string, int, error) {}
	var firsts []int64
	for i, input := range r.inputs {
		if !r.regular[i] {
			continue
		}
		if file, err := os.Open(input.Path); err == nil {
			if first, err := (&parser{origin: input, raw: file, options: &quiet, onTrial: true}).next(); err == nil {
				firsts = append(firsts, first.time)
			}
			_ = file.Close()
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
func (r *Reader) Next() (Record, error) {
	if r.err == nil && r.returned%checkEvery == 0 {
		if r.err = r.ctx.Err(); r.returned < r.sorted {
			r.options.Progress(r.fileBytes+int64(float64(r.fileBytes)*float64(r.returned)/float64(r.sorted)), 2*r.fileBytes)
		}
	}
	if r.err != nil {
		return Record{}, r.err
	}
	var e entry
	if e, r.err = r.merger.next(); r.err != nil {
		return Record{}, r.err
	}
	r.returned++
	input := r.inputs[e.input]
	return Record{Site: input.Site, Type: e.typeName, Time: e.time, Data: e.data, File: input.name(), Line: e.line}, nil
}

// Close frees the pipes and the temporary file.
func (r *Reader) Close() error {
	err := r.sorter.close()
	for _, pipe := range r.pipes {
		err = errors.Join(err, pipe.Close())
	}
	r.pipes, r.err = nil, fs.ErrClosed
	return err
}
