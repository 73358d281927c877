package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"insitu/cmd/insitu/internal/infer"
	"insitu/internal/format/eventfile"
	"insitu/internal/format/spelling"
	"insitu/internal/term/progress"
)

func (a *app) schemaCommand() *cobra.Command {
	var input eventfile.Options
	var table infer.Table
	cmd := &cobra.Command{
		Use:   "schema EVENTS...",
		Short: "Print the create schema statements that fit event files",
		Long: `Read event files to their end, and print a create schema statement for each type
in them. Records that give no type are named after their file.`,
		Example: `  insitu schema calls.csv > types.epl
  insitu schema --type-field event exports/
  insitu schema --envelope debezium --table Customers --primary-key id changes.jsonl`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.printSchemas(cmd.Context(), args, input, table)
		},
	}
	registerFormat(cmd, &input)
	registerTimezone(cmd, new(string))
	for _, name := range []string{"sending-delay", "timezone", "id-field", "id-within", "id-limit"} { // they change no type, but let run's flags be used as they are
		_ = cmd.Flags().MarkHidden(name)
	}
	cmd.Flags().StringVar(&table.Name, "table", "", "also print a table of this `NAME`, and the statements that apply Debezium's changes to it")
	cmd.Flags().StringArrayVar(&table.PrimaryKey, "primary-key", nil, "`COLUMN` of that table's primary key; repeat it for several")
	cmd.MarkFlagsRequiredTogether("table", "primary-key")
	return a.withTopic(cmd, &table)
}

func (a *app) printTypes(types *infer.Types, table infer.Table) (err error) {
	text := types.EPL()
	if table.Name != "" {
		text, err = types.EPLWithTable(table)
	}
	if err != nil {
		return err
	}
	if _, err := io.WriteString(a.stdout, text); err != nil {
		return fmt.Errorf("cannot write the schemas: %w", err)
	}
	return nil
}

func (a *app) printSchemas(ctx context.Context, args []string, input eventfile.Options, table infer.Table) error {
	if len(args) == 0 {
		return errors.New("no events: name one or more files, or - for standard input")
	}
	inputs, err := eventfile.ParseInputs(args)
	if err != nil {
		return err
	}
	bar := progress.New(a.stderr, "reading")
	rejected := rejections{out: bar.Above(a.stderr)}
	input.Stdin, input.Reject, input.Note = a.stdin, rejected.add, rejected.note
	input.Progress = func(done, total int64) { bar.Set(2*done, total) } // nothing is sorted, so reading is all
	types := infer.Types{Times: input.Times}
	var first eventfile.Specimen
	err = eventfile.Scan(ctx, inputs, input, func(s *eventfile.Specimen) error {
		if first.Type == "" {
			first = eventfile.Specimen{Type: strings.Clone(s.Type), NamedByFile: s.NamedByFile, Timed: s.Timed}
		}
		return types.Add(s.Type, s.Data, s.Textual)
	})
	if bar.Clear(); err != nil {
		return err
	}
	if first.Type == "" {
		return errors.New("no event was read, so there is nothing to declare")
	}
	if err := a.printTypes(&types, table); err != nil {
		return err
	}
	for _, hint := range flagHints(&types, &first) {
		rejected.note(hint)
	}
	return rejected.finish(0)
}

// flagHints names the flags that run would need for records like the first.
func flagHints(types *infer.Types, first *eventfile.Specimen) (hints []string) {
	if first.NamedByFile {
		hint := fmt.Sprintf("the type is named after the file; to run rules, give --type %s", first.Type)
		fields := types.Fields(first.Type)
		if i := slices.IndexFunc(fields, soundsLikeType); i >= 0 {
			hint += fmt.Sprintf(", or, if %q holds the type, give --type-field %s here and there", fields[i], shellWord(fields[i]))
		}
		hints = append(hints, hint)
	}
	switch times := types.TimeFields(first.Type); {
	case first.Timed:
	case len(times) == 1:
		hints = append(hints, "to run rules, name the field that holds the time, probably with --time-field "+shellWord(times[0]))
	case len(times) > 1:
		hints = append(hints, fmt.Sprintf("to run rules, name the field that holds the time with --time-field: one of %q", strings.Join(times, ", ")))
	default:
		hints = append(hints, "no field looks like a time; to run rules, give --time-field with --time-format, or --sending-delay")
	}
	return hints
}

func soundsLikeType(field string) bool {
	return slices.Contains([]string{"type", "event", "eventtype", "eventname", "kind"}, spelling.Fold(field))
}

var plainWord = regexp.MustCompile(`^[\pL\d_.-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return fmt.Sprintf("%q", text)
}
