package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

func (a *app) checkCommand() *cobra.Command {
	var query queryFlags
	cmd := &cobra.Command{
		Use:   "check -q QUERY",
		Short: "Compile rules and report their errors",
		Example: `  insitu check -q rules.epl
  insitu check -q types.epl -q rules.epl`,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("unexpected argument %q: put -q before each query file", args[0])
			}
			program, _, err := a.compile(&query)
			if err != nil {
				return err
			}
			fmt.Fprintf(a.stderr, "ok: %s\n", counted(len(program.Statements), "statement"))
			return nil
		},
	}
	query.register(cmd)
	return cmd
}
