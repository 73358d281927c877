// Package cli is the insitu command. Call Main to build a binary with your own functions.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"insitu/cep"
	"insitu/internal/base/diag"
	"insitu/internal/base/ir"
	"insitu/internal/lang/plugin"
	"insitu/internal/memory"
)

const (
	exitDone        = 0
	exitIncomplete  = 1 // done, but records were rejected or a test failed
	exitFailed      = 2 // could not run
	exitInterrupted = 130
)

// errIncomplete ends a command with exitIncomplete. The command has already said why.
var errIncomplete = errors.New("done, with failures")

// app is what all commands share. Data goes to stdout, and all else to stderr.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	plugins        *ir.Plugins
	service        service
}

// Main runs the command that the process's arguments name, and exits. Rules
// can use the extensions in every command.
func Main(extensions ...cep.Extension) {
	plugins, err := plugin.Collect(extensions)
	if err != nil {
		fmt.Fprintln(os.Stderr, "insitu:", err)
		os.Exit(exitFailed)
	}
	memory.CollectInTime()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills at once
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, plugins: plugins}
	os.Exit(a.execute(ctx, os.Args[1:]))
}

// execute returns the exit code. Commands get ctx from cmd.Context.
func (a *app) execute(ctx context.Context, args []string) int {
	root := a.rootCommand()
	root.SetArgs(append([]string{}, args...)) // given nil, cobra would read os.Args
	err := root.ExecuteContext(ctx)
	switch _, inQuery := errors.AsType[diag.List](err); {
	case err == nil:
		return exitDone
	case errors.Is(err, errIncomplete):
		return exitIncomplete
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		fmt.Fprintln(a.stderr, "insitu: interrupted")
		return exitInterrupted
	case inQuery:
		fmt.Fprintln(a.stderr, err) // editors look for file:line:column at the start
	default:
		fmt.Fprintln(a.stderr, "insitu:", err)
	}
	return exitFailed
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "insitu",
		Short: "Complex event processing across regions, on Kafka",
		Long: `insitu detects patterns in events that arise at many sites. A deployment detects
exactly what one engine would detect over all events in time order.

Exit codes: 0 done; 1 done, but records were rejected or a test failed; 2 could not run.`,
		Example: `  insitu demo
  insitu run -q rules.epl events.jsonl`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(a.demoCommand(), a.runCommand(), a.whyCommand(), a.checkCommand(), a.schemaCommand(), a.testCommand())
	root.AddCommand(a.deploymentCommands()...)
	root.AddCommand(a.versionCommand(), a.completionCommand())
	return root
}
