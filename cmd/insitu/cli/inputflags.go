package cli

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"insitu/internal/format/envelope"
	"insitu/internal/format/eventfile"
	"insitu/internal/format/repeats"
	"insitu/internal/format/spelling"
)

// registerFormat adds the flags that say how event files are written, and has notes on them go to standard error.
func registerFormat(cmd *cobra.Command, input *eventfile.Options) {
	flags := cmd.Flags()
	flags.StringVar(&input.Type, "type", "", "event type `NAME` of records that have no @type")
	flags.StringVar(&input.TypeField, "type-field", "", "`FIELD`, column or path that holds the event type")
	flags.StringVar(&input.TimeField, "time-field", "", "`FIELD`, column or path that holds the event time")
	flags.Func("envelope", "`KIND` of envelope around each record: debezium, or connect for Kafka Connect's schema and payload", func(kind string) error {
		if kind != envelope.Debezium && kind != envelope.Connect {
			return errors.New("give debezium or connect")
		}
		input.Envelope.Kind = kind
		return nil
	})
	registerIDs(cmd, input)
	flags.Var((*delayFlag)(&input.SendingDelay), "sending-delay", "give events that have no time one, each this long after the one before, such as 500ms")
	registerKeep(cmd, input)
	registerSpelling(cmd, input)
}

func registerIDs(cmd *cobra.Command, input *eventfile.Options) {
	flags := cmd.Flags()
	flags.StringArrayVar(&input.IDFields, "id-field", nil, "drop a record whose `FIELD` repeats an earlier one's; repeat it for an id of several fields")
	flags.Var((*delayFlag)(&input.IDWithin), "id-within", "how far apart two records with one id may be, and still be one (default 24h)")
	flags.Func("id-limit", fmt.Sprintf("the most ids to remember, as a number `N` (default %d)", repeats.DefaultLimit), func(text string) (err error) {
		input.IDLimit, err = strconv.Atoi(text)
		if err != nil || input.IDLimit < 1 {
			return errors.New("give a whole number above 0")
		}
		return nil
	})
}

// registerSpelling adds those of the flags that also apply to files with no types and no times.
func registerSpelling(cmd *cobra.Command, input *eventfile.Options) {
	flags := cmd.Flags()
	flags.Func("time-format", "`FORMAT` of the times: seconds, millis, micros, nanos, excel, day-first, month-first, or a pattern such as 'dd/MM/yy HH:mm'",
		func(text string) (err error) {
			input.Times, err = spelling.ParseTimeFormat(text)
			return err
		})
	flags.Func("decimal", "the decimal `MARK` of numbers in text, point or comma, if the file does not show it", func(text string) error {
		marks := map[string]spelling.Mark{"point": spelling.Point, ".": spelling.Point, "comma": spelling.Comma, ",": spelling.Comma}
		if input.Decimal = marks[text]; input.Decimal == 0 {
			return errors.New("give point or comma")
		}
		return nil
	})
	flags.StringArrayVar(&input.Nulls, "null", nil, "`TEXT` that stands for no value, even in a string; repeat it for several")
	flags.Func("encoding", "`NAME` of the encoding of text without a byte order mark (default utf-8)", func(name string) (err error) {
		if input.Encoding, err = htmlindex.Get(name); err != nil {
			return errors.New("give a name such as windows-1252, utf-16le or shift_jis")
		}
		if input.Encoding == unicode.UTF8 { // its decoder would replace bad bytes, and hide them
			input.Encoding = nil
		}
		return nil
	})
	flags.StringVar(&input.Envelope.Records, "records", "", "`PATH` to the array of records in each document, such as Records or data.items")
	flags.StringArrayVar(&input.XMLElements, "xml-element", nil, "`NAME` of the XML elements that are events, if not the root's children; repeat it for several")
	input.Note = func(message string) { fmt.Fprintln(cmd.ErrOrStderr(), "insitu:", message) }
}
