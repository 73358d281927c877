package eventfile

import (
	"fmt"
	"io"
	"time"

	"golang.org/x/text/encoding"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/format/envelope"
	"insitu/internal/format/spelling"
)

// Options are the settings of a Reader. The callbacks may be nil, and are called from Open, Next and Close.
type Options struct {
	Format
	Envelope envelope.Format
	// A record is dropped if IDFields give the id of one within IDWithin of it. IDLimit ids are remembered. Zero is the default.
	IDFields []string
	IDWithin time.Duration
	IDLimit  int
	// Program, if set, has its types say what the columns hold, and its Proton producers describe their files.
	Program *ir.Program
	// Later are the rules that will replace Program.
	Later []*ir.Program
	// ForOtherZone says that the records will be decoded in another zone than they are read in, so no date may stay text.
	ForOtherZone bool
	// SendingDelay, if set, is the time between the records of an input that have none.
	SendingDelay time.Duration

	Encoding    encoding.Encoding // of text without a byte order mark; nil is UTF-8
	Decimal     spelling.Mark     // of numbers in text; zero leaves it to each file
	Nulls       []string          // texts that stand for null even where text is declared
	XMLElements []string          // that are events; by default, the root's children

	Stdin io.Reader
	// Reject gets each record that is skipped, and Keep also gets as much of its text as was held.
	Reject func(file string, line int, reason error)
	Keep   func(file string, line int, reason error, text []byte)
	// Note gets what a user should know of how the files were read, each thing once.
	Note func(message string)
	// NoteNames adds a note for each field that just misses a declared one, for callers that do not list what they skip.
	NoteNames bool
	// Progress gets the work done on regular files, half of which is reading them and half returning their records.
	Progress func(read, total int64)
	// Waiting is called before Next may have to wait for a pipe: the time to flush output.
	Waiting func()
	// PassesLate has a line that a pipe's time has passed go on as it comes. Otherwise it is rejected.
	PassesLate bool
	// SortBytes is the memory for sorting, and for the events that wait on a pipe; zero means defaultSortBytes.
	SortBytes int

	// untimed takes records without a type or a time.
	untimed bool
	// rowsOf, if set, is what all records are to fit, whatever their type.
	rowsOf *event.Schema
	noted  map[string]bool
}

func (o *Options) fillIn() {
	if o.Progress == nil {
		o.Progress = func(int64, int64) {}
	}
	if o.Waiting == nil {
		o.Waiting = func() {}
	}
	if o.Program != nil {
		o.Zone = o.Program.Zone
	}
	o.Format = o.Envelope.Header(o.Format)
	o.noted = map[string]bool{}
}

// quiet returns the options of a second look at a file, whose faults are reported when it is read in full.
func (o *Options) quiet() *Options {
	quiet := *o
	quiet.Reject = nil
	quiet.Keep = nil
	quiet.Note = nil
	return &quiet
}

// Refuse reports a record to Reject and Keep.
func (o *Options) Refuse(record *event.Record, reason error) {
	if record.Item > 0 {
		reason = fmt.Errorf("record %d of the file: %w", record.Item, reason)
	}
	if o.Reject != nil {
		o.Reject(record.File, record.Line, reason)
	}
	if o.Keep != nil {
		o.Keep(record.File, record.Line, reason, record.Data)
	}
}

// sum gives a note that no number of others can crowd out.
func (o *Options) sum(format string, args ...any) {
	if o.Note != nil {
		o.Note(fmt.Sprintf(format, args...))
	}
}

const maxNotes = 100

// note says a thing about a subject once, since the files of a folder are mostly alike.
func (o *Options) note(subject, format string, args ...any) {
	if key := subject + format; o.Note != nil && !o.noted[key] && len(o.noted) < maxNotes {
		o.noted[key] = true
		o.Note(fmt.Sprintf(format, args...))
	}
}
