package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"insitu/adaptation"
	"insitu/adaptation/status"
	"insitu/topics/client"
)

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status -c CONFIG",
		Short: "Show a deployment's versions, marks, counts and links, and what holds time back",
		Long: `Show a deployment's versions, marks, counts and links, and what holds time back.

With --check, print only what needs a person, and exit 1 if anything does: no rules, a site
out of reach, a task that does not run, or detections that are too far behind the clock.`,
		Example: `  insitu status -c insitu.yaml
  insitu status -c insitu.yaml --json
  insitu status -c insitu.yaml --check --max-lag 30s`,
	}
	check := cmd.Flags().Bool("check", false, "print only what is wrong, and exit 1 if anything is")
	maxLag := cmd.Flags().Duration("max-lag", 0, "with --check, the `DURATION` by which detections may trail the wall clock; 0 for any "+
		"(default a minute more than lateness and idle_timeout, where the wall clock moves time)")
	return a.reporting(cmd, adaptation.CurrentStatus, func(d *client.Deployment, r *status.Report, asJSON bool) error {
		switch bounded := cmd.Flags().Changed("max-lag"); {
		case bounded && !*check:
			return errors.New("--max-lag needs --check")
		case !*check:
			return a.show(r, asJSON)
		case !bounded:
			*maxLag = d.Config.AllowedLag()
		}
		v := verdict{Problems: r.Problems(time.Now(), *maxLag), Version: r.Version, Mark: r.Mark}
		if err := a.show(v, asJSON); err != nil || len(v.Problems) == 0 {
			return err
		}
		return errIncomplete
	})
}

// A verdict is what status --check prints.
type verdict struct {
	Problems []string    `json:"problems"`
	Version  int         `json:"version"`
	Mark     status.Mark `json:"mark"`
}

func (v verdict) String() (text string) {
	if len(v.Problems) == 0 {
		return fmt.Sprintf("ok: version %d, mark %s\n", v.Version, v.Mark)
	}
	for _, problem := range v.Problems {
		text += problem + "\n"
	}
	return text
}

func (a *app) versionsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "versions -c CONFIG",
		Short:   "List a deployment's versions: why each was made, its cutover, and what it waits for",
		Example: `  insitu versions -c insitu.yaml`,
	}
	return a.reporting(cmd, readStatus, func(_ *client.Deployment, r *status.Report, asJSON bool) error {
		return a.show(r.History(), asJSON)
	})
}

type statusReader func(ctx context.Context, d *client.Deployment, timeout time.Duration) (*status.Report, error)

// readStatus is for a command that does not show the mark, and so need not wait for a fresh one.
func readStatus(ctx context.Context, d *client.Deployment, timeout time.Duration) (*status.Report, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return adaptation.Status(ctx, d)
}

// reporting has a command print a part of the deployment's status.
func (a *app) reporting(cmd *cobra.Command, read statusReader, show func(d *client.Deployment, r *status.Report, asJSON bool) error) *cobra.Command {
	cmd.Args = cobra.NoArgs
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	timeout := registerTimeout(cmd, 5*time.Second)
	return configured(cmd, commandLog(a.stderr), func(ctx context.Context, d *client.Deployment, _ []string) error {
		report, err := read(ctx, d, *timeout)
		if err != nil {
			return err
		}
		return show(d, report, *asJSON)
	})
}
