// Package protobuf turns Protobuf messages, as a Schema Registry's serializers write them, into the JSON of events.
package protobuf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/bufbuild/protocompile/ast"
	"github.com/bufbuild/protocompile/options"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

// The limits of one file. The parser takes kilobytes for each level of braces, and counting them all needs no second parser.
const maxSchemaBytes, maxBraces = 1 << 20, 20_000

// File is the text of a .proto file, and the name by which it is imported.
type File struct{ Name, Text string }

// Schema is a file and those that it imports. It is safe for concurrent use.
type Schema struct{ messages []*Message }

// Message is a type of message.
type Message struct {
	descriptor protoreflect.MessageDescriptor
	nested     []*Message
}

// Name returns the message's own name, without its package and the messages around it.
func (m *Message) Name() string { return string(m.descriptor.Name()) }

// Compile reads a file. Each of the references comes after those that it imports.
func Compile(text string, references ...File) (_ *Schema, err error) {
	defer func() {
		if cause := recover(); cause != nil { // the parser panics at some text
			err = fmt.Errorf("invalid Protobuf schema: %v", cause)
		}
	}()
	var files protoregistry.Files
	for _, reference := range references {
		if _, err := addFile(&files, reference); err != nil {
			return nil, fmt.Errorf("invalid Protobuf schema: %w", err)
		}
	}
	messages, err := addFile(&files, File{"(schema)", text})
	if err != nil {
		return nil, fmt.Errorf("invalid Protobuf schema: %w", err)
	}
	return &Schema{messages}, nil
}

// addFile is more lenient than a compiler. A registry has accepted the text, and writes maps in a form that compilers refuse.
func addFile(files *protoregistry.Files, file File) ([]*Message, error) {
	if len(file.Text) > maxSchemaBytes || strings.Count(file.Text, "{")+strings.Count(file.Text, "<") > maxBraces {
		return nil, fmt.Errorf("%s is over the limit of %d MiB or %d pairs of braces", file.Name, maxSchemaBytes>>20, maxBraces)
	}
	faults := reporter.NewHandler(nil)
	tree, err := parser.Parse(file.Name, strings.NewReader(file.Text), faults)
	if err != nil {
		return nil, err
	}
	parsed, err := parser.ResultFromAST(tree, false, faults)
	if err != nil {
		return nil, err
	}
	if _, err := options.InterpretUnlinkedOptions(parsed); err != nil {
		return nil, err
	}
	for _, name := range parsed.FileDescriptorProto().GetDependency() {
		if err := addKnown(files, name); err != nil {
			return nil, err
		}
	}
	linked, err := protodesc.NewFile(parsed.FileDescriptorProto(), files)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name, err)
	}
	return writtenMessages(parsed, parsed.FileDescriptorProto().GetMessageType(), linked.Messages()), files.RegisterFile(linked)
}

// writtenMessages leaves out those that only a map or a group implies, since Confluent's deserializer does not count them.
func writtenMessages(parsed parser.Result, declared []*descriptorpb.DescriptorProto, linked protoreflect.MessageDescriptors) (messages []*Message) {
	for i, message := range declared {
		if _, isWritten := parsed.MessageNode(message).(*ast.MessageNode); isWritten {
			nested := writtenMessages(parsed, message.GetNestedType(), linked.Get(i).Messages())
			messages = append(messages, &Message{linked.Get(i), nested})
		}
	}
	return messages
}

var errIndexes = errors.New("the schema id is not followed by the indexes of one of the schema's messages")

// CutMessage reads the indexes that precede a message: their count, and then each of them. A count of 0 stands for the first message.
func (s *Schema) CutMessage(data []byte) (_ *Message, rest []byte, _ error) {
	count, size := binary.Varint(data)
	if size <= 0 || count < 0 || len(s.messages) == 0 {
		return nil, nil, errIndexes
	}
	data = data[size:]
	message := s.messages[0]
	choices := s.messages
	for range count {
		index, size := binary.Varint(data)
		if size <= 0 || index < 0 || index >= int64(len(choices)) {
			return nil, nil, errIndexes
		}
		data = data[size:]
		message = choices[index]
		choices = message.nested
	}
	return message, data, nil
}
