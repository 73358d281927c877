// Package tabular shows detections as rows and columns: CSV for a spreadsheet, or a table for a terminal.
package tabular

import (
	"bytes"
	"fmt"
	"slices"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/format/eventjson"
)

// Writer takes detections as JSON Lines. It must be closed.
type Writer struct {
	sink    sink
	partial []byte
	members []eventjson.Member
}

type sink interface {
	// add takes members that are valid during the call.
	add(members []eventjson.Member) error
	// pause follows each Write, and is last at the end.
	pause(last bool) error
}

func (w *Writer) Write(p []byte) (int, error) {
	w.partial = append(w.partial, p...)
	whole := bytes.LastIndexByte(w.partial, '\n') + 1
	for line := range bytes.Lines(w.partial[:whole]) {
		var err error
		w.members, err = eventjson.Split(w.members[:0], line[:len(line)-1])
		if err == nil {
			err = w.sink.add(w.members)
		}
		if err != nil {
			return 0, err
		}
	}
	w.partial = append(w.partial[:0], w.partial[whole:]...)
	return len(p), w.sink.pause(false)
}

// Close writes what has been held back.
func (w *Writer) Close() error {
	if err := w.sink.pause(true); err != nil {
		return fmt.Errorf("cannot write the detections: %w", err)
	}
	return nil
}

// cell returns a value as people read it, and whether it is text. Arrays and objects stay JSON.
func cell(m *eventjson.Member) (_ string, isText bool) {
	text, isText := eventjson.Text(m.Value)
	if isText {
		return text, true
	}
	if m.Key == eventjson.TimeKey { // a spreadsheet would round its 13 digits
		if millis, err := eventjson.ParseTime(text); err == nil {
			return eventjson.FormatTime(millis), true
		}
	}
	if m.Value[0] == 'n' {
		return "", false
	}
	return text, false
}

var stampKeys = []string{eventjson.TypeKey, eventjson.TimeKey, eventjson.IDKey, eventjson.RemoveKey}

// Columns returns all the fields that the programs' detections can have.
func Columns(programs ...*ir.Program) []string {
	columns := slices.Clone(stampKeys)
	seen := map[string]bool{}
	removes := false
	for _, program := range programs {
		for _, s := range program.Statements {
			removes = removes || s.Published && (s.Branches != nil || s.Select != nil && s.Select.Streams == ir.BothStreams)
			for _, schema := range publishedBy(s) {
				for _, name := range schema.DeclaredNames() {
					if slices.Contains(stampKeys, name) {
						name = "@" + name
					}
					if !seen[name] {
						columns = append(columns, name)
						seen[name] = true
					}
				}
			}
		}
	}
	return slices.DeleteFunc(columns, func(name string) bool { return name == eventjson.RemoveKey && !removes })
}

func publishedBy(s *ir.Statement) (schemas []*event.Schema) {
	if s.Published && s.Schema != nil {
		schemas = s.Schema.Family()
	}
	for _, branch := range s.Branches {
		for _, action := range branch.Actions {
			if action.Published {
				schemas = append(schemas, action.Project.Schema.Family()...)
			}
		}
	}
	return schemas
}
