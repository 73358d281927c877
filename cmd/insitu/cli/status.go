package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"insitu/adaptation"
	"insitu/internal/deployment"
	"insitu/internal/status"
)

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status -c CONFIG",
		Short:   "Show a deployment's versions, marks, counts and links, and what holds time back",
		Example: `  insitu status -c insitu.yaml --json`,
	}
	return a.reporting(cmd, func(r *status.Report) fmt.Stringer { return r })
}

func (a *app) versionsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "versions -c CONFIG",
		Short:   "List a deployment's versions: why each was made, its cutover, and what it waits for",
		Example: `  insitu versions -c insitu.yaml`,
	}
	return a.reporting(cmd, func(r *status.Report) fmt.Stringer { return r.History() })
}

// reporting has a command print a part of the deployment's status.
func (a *app) reporting(cmd *cobra.Command, part func(*status.Report) fmt.Stringer) *cobra.Command {
	cmd.Args = cobra.NoArgs
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	timeout := registerTimeout(cmd, 5*time.Second)
	return configured(cmd, commandLog(a.stderr), func(ctx context.Context, d *deployment.Deployment, _ []string) error {
		ctx, cancel := context.WithTimeout(ctx, *timeout)
		defer cancel()
		report, err := adaptation.Status(ctx, d)
		if err != nil {
			return err
		}
		return a.show(part(report), *asJSON)
	})
}
