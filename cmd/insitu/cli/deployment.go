package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"insitu/internal/base/diag"
	"insitu/internal/config"
	"insitu/optimizer"
	"insitu/topics/client"
)

// deploymentCommands are the commands that use Kafka, or plan for it.
func (a *app) deploymentCommands() []*cobra.Command {
	return []*cobra.Command{
		a.simulateCommand(), a.planCommand(), a.devCommand(), a.siteCommand(), a.controlCommand(),
		a.applyCommand(), a.produceCommand(), a.resendCommand(), a.loadCommand(), a.tailCommand(), a.replayCommand(), a.statusCommand(),
		a.queryCommand(), a.lookupCommand(), a.versionsCommand(), a.rollbackCommand(), a.resumeCommand(), a.dropCommand(), a.destroyCommand(),
		a.doctorCommand(),
	}
}

// configured adds -c to a command, and has it run with that deployment open.
func configured(cmd *cobra.Command, log *slog.Logger, run func(context.Context, *client.Deployment, []string) error) *cobra.Command {
	path := cmd.Flags().StringP("config", "c", "", "configuration `FILE` (YAML)")
	completeDeployment(cmd, path)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *path == "" {
			return errors.New("no configuration: name its file with -c")
		}
		c, err := config.Load(*path, cmd.Flags())
		if err != nil {
			return err
		}
		d := client.Open(c, log, nil)
		defer d.Close()
		d.ConfigPath, _ = filepath.Abs(*path) // advice can do without it
		return run(cmd.Context(), d, args)
	}
	return cmd
}

// checkSiteFlag says why the value of --site cannot be used.
func checkSiteFlag(d *client.Deployment, site string) error {
	if site == "" {
		return fmt.Errorf("no site: give --site with one of %s", strings.Join(d.Config.SiteNames(), ", "))
	}
	return d.CheckSite(site)
}

func registerTimeout(cmd *cobra.Command, fallback time.Duration) *time.Duration {
	return cmd.Flags().Duration("timeout", fallback, "how long to retry brokers that do not answer, as a `DURATION`")
}

// commandLog is the log of a command that a person waits for.
func commandLog(out io.Writer, levels ...slog.Level) *slog.Logger {
	return slog.New(&plainHandler{out: out, levels: levels})
}

// A plainHandler writes the records of some levels as insitu's other messages are written.
type plainHandler struct {
	out    io.Writer
	levels []slog.Level
	attrs  []slog.Attr
}

func (h *plainHandler) Enabled(_ context.Context, level slog.Level) bool {
	return slices.Contains(h.levels, level)
}
func (h *plainHandler) WithGroup(string) slog.Handler { return h }

func (h *plainHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &plainHandler{h.out, h.levels, slices.Concat(h.attrs, attrs)}
}

func (h *plainHandler) Handle(_ context.Context, record slog.Record) error {
	var details []string
	for _, attr := range slices.AppendSeq(slices.Clone(h.attrs), record.Attrs) {
		details = append(details, attr.Key+": "+attr.Value.String())
	}
	line := "insitu: " + record.Message
	if details != nil {
		line += " (" + strings.Join(details, ", ") + ")"
	}
	_, err := fmt.Fprintln(h.out, line)
	return err
}

// readNetwork reads a network file. With no path, the result stands for a full mesh.
func readNetwork(path string) (diag.Source, error) {
	if path == "" {
		return diag.Source{}, nil
	}
	file, err := os.Open(path)
	var text []byte
	if err == nil {
		defer file.Close()
		text, err = io.ReadAll(io.LimitReader(file, optimizer.MaxNetworkBytes+1))
	}
	if err != nil {
		return diag.Source{}, fmt.Errorf("cannot read the network: %w", err)
	}
	return diag.Source{Name: path, Text: string(text)}, nil
}

func writeJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// show prints a value for a script or for a person.
func (a *app) show(value fmt.Stringer, asJSON bool) error {
	if asJSON {
		return writeJSON(a.stdout, value)
	}
	_, err := io.WriteString(a.stdout, value.String())
	return err
}
