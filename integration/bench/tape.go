//go:build unix

package main

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"unsafe"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/testkit/workloads"
)

// tape is an input that has been built beforehand. It lies outside Go's heap, where the garbage collector would
// scan it, and would run less often because of its size. As after decoding, each event has its own strings.
type tape struct {
	judge
	types   []string
	entries []entry
	fields  []event.Value // of all events, back to back
	text    []byte
	end     int64 // where the clock stops
	memory  []byte
}

type entry struct {
	time  int64
	rank  uint32
	kind  uint16 // an index into types
	width uint16 // the number of its fields
}

// The room for each part of a tape. Only what is used takes memory.
const (
	entryBytes = 256 << 20
	textBytes  = 512 << 20
	fieldBytes = 1024 << 20
)

func record(in input) (*tape, error) {
	memory, err := syscall.Mmap(-1, 0, entryBytes+textBytes+fieldBytes, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		return nil, err
	}
	t := &tape{
		judge:   in.judge,
		entries: roomFor[entry](memory[:entryBytes]),
		text:    roomFor[byte](memory[entryBytes:][:textBytes]),
		fields:  roomFor[event.Value](memory[entryBytes+textBytes:]),
		end:     in.end,
		memory:  memory,
	}
	for ev := range in.events {
		if t.isFull() {
			t.free()
			return nil, fmt.Errorf("there is room for only %d events", len(t.entries))
		}
		t.add(ev)
	}
	return t, nil
}

// roomFor returns an empty slice that grows within some memory.
func roomFor[T any](memory []byte) []T {
	start := (*T)(unsafe.Pointer(&memory[0]))
	return unsafe.Slice(start, len(memory)/int(unsafe.Sizeof(*start)))[:0]
}

func (t *tape) isFull() bool {
	const spare = 4096 // more than one event needs
	return min(cap(t.entries)-len(t.entries), cap(t.text)-len(t.text), cap(t.fields)-len(t.fields)) < spare
}

func (t *tape) free() { _ = syscall.Munmap(t.memory) } // it fails only for a bad argument

func (t *tape) add(ev workloads.Event) {
	if !slices.Contains(t.types, ev.Type) {
		t.types = append(t.types, ev.Type)
	}
	e := entry{time: ev.Time, kind: uint16(slices.Index(t.types, ev.Type)), width: uint16(len(ev.Fields))}
	if n := len(t.entries); n > 0 && t.entries[n-1].time == e.time {
		e.rank = t.entries[n-1].rank + 1
	}
	t.entries = append(t.entries, e)
	for _, v := range ev.Fields {
		if v.Kind() == event.KindString {
			start := len(t.text)
			t.text = append(t.text, v.Str()...)
			v = event.String(event.View(t.text[start:]))
		}
		t.fields = append(t.fields, v)
	}
}

// write writes the file that Events.java reads. The program tells an int from a long.
func (t *tape) write(path string, program *ir.Program) error {
	return writeBuffered(path, func(out *bufio.Writer) {
		b := binary.BigEndian.AppendUint64(nil, uint64(t.end))
		b = append(b, byte(len(t.types)))
		var schemas []*event.Schema
		for _, name := range t.types {
			b = appendText(b, name)
			schemas = append(schemas, program.Schema(name))
		}
		b = binary.BigEndian.AppendUint32(b, uint32(len(t.entries)))
		fields := t.fields
		for _, e := range t.entries {
			b = binary.BigEndian.AppendUint64(b, uint64(e.time))
			b = append(b, byte(e.kind), byte(e.width))
			for slot, v := range fields[:e.width] {
				b = appendField(b, v, schemas[e.kind].Fields[slot].Type.Kind)
			}
			fields = fields[e.width:]
			_, _ = out.Write(b) // Flush reports the error
			b = b[:0]
		}
	})
}

func appendField(b []byte, v event.Value, kind event.Kind) []byte {
	switch {
	case v.IsNull():
		return append(b, 'N')
	case kind == event.KindString:
		return appendText(append(b, 'S'), v.Str())
	case kind == event.KindBool:
		return append(b, 'B', byte(v.Bits()))
	case kind == event.KindInt:
		return binary.BigEndian.AppendUint32(append(b, 'I'), uint32(v.Long()))
	case kind == event.KindLong:
		return binary.BigEndian.AppendUint64(append(b, 'L'), v.Bits())
	default:
		return binary.BigEndian.AppendUint64(append(b, 'D'), v.Bits())
	}
}

func appendText(b []byte, text string) []byte {
	b = binary.BigEndian.AppendUint16(b, uint16(len(text)))
	return append(b, text...)
}

func writeBuffered(path string, write func(*bufio.Writer)) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	write(out)
	return errors.Join(out.Flush(), file.Close())
}
