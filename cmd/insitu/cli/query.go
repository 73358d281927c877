package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"insitu/adaptation/status"
	"insitu/cmd/insitu/internal/query"
	"insitu/topics/client"
)

func (a *app) queryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "query -c CONFIG SELECT",
		Short: "Run a select on a deployment's tables and named windows",
		Long: `Run an EPL select on the live version's tables and named windows, and print the rows as JSON Lines.
It copies the state of the task that keeps them, as of that task's last commit, and
says as of which event time the answer is. It needs no controller, and changes nothing.`,
		Example: `  insitu query -c insitu.yaml 'select * from Totals order by total desc limit 10'
  insitu query -c insitu.yaml --json 'select count(*) as open from OpenOrders'`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give one select, in quotes, such as 'select * from Totals'")
			}
			return nil
		},
	}
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object, with the mark and the rows")
	timeout := registerTimeout(cmd, 30*time.Second)
	registerHere(cmd)
	return configured(cmd, commandLog(a.stderr), func(ctx context.Context, d *client.Deployment, args []string) error {
		ctx, cancel := context.WithTimeout(ctx, *timeout)
		defer cancel()
		l, err := d.FindLedger(ctx)
		if err != nil {
			return err
		} else if l == nil {
			return errors.New("no rules have been applied")
		}
		answer, err := query.Run(ctx, d, l.Live().Plan, a.plugins, args[0], query.MaxRows)
		if err != nil {
			return err
		}
		return a.showAnswer(answer, *asJSON)
	})
}

func (a *app) showAnswer(answer *query.Answer, asJSON bool) (err error) {
	if asJSON {
		err = writeJSON(a.stdout, answer)
	} else {
		out := bufio.NewWriter(a.stdout)
		for _, row := range answer.Rows {
			fmt.Fprintf(out, "%s\n", row)
		}
		err = out.Flush()
	}
	if err != nil {
		return err
	}
	fmt.Fprintf(a.stderr, "insitu: %s as of %s, from %s\n", counted(answer.Total, "row"), status.Mark(answer.Mark), answer.Task)
	if answer.Behind != "" {
		fmt.Fprintln(a.stderr, "insitu:", answer.Behind)
	}
	if len(answer.Rows) < answer.Total {
		fmt.Fprintf(a.stderr, "insitu: only the first %d were printed; narrow the select\n", len(answer.Rows))
		return errIncomplete
	}
	return nil
}
