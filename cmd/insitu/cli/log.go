package cli

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/spf13/cobra"
)

// logFormat is --log-format.
type logFormat string

const (
	textLog logFormat = "text"
	jsonLog logFormat = "json"
)

func (f *logFormat) Set(text string) error {
	if *f = logFormat(text); *f != textLog && *f != jsonLog {
		return errors.New("give text or json")
	}
	return nil
}

func (f *logFormat) String() string { return string(cmp.Or(*f, textLog)) }
func (*logFormat) Type() string     { return "FORMAT" }

func (a *app) registerLog(cmd *cobra.Command) {
	cmd.Flags().Var(&a.service.logFormat, "log-format", "write the log as text or json")
	cmd.Flags().TextVar(&a.service.logLevel, "log-level", slog.LevelInfo, "the least `LEVEL` that is logged: debug, info, warn or error")
}

// serviceLog is the log of a command that runs until it is stopped.
func (a *app) serviceLog() *slog.Logger {
	return slog.New(lateHandler(sync.OnceValue(func() slog.Handler {
		options := &slog.HandlerOptions{Level: a.service.logLevel}
		if a.service.logFormat == jsonLog {
			return slog.NewJSONHandler(a.stderr, options)
		}
		return slog.NewTextHandler(a.stderr, options)
	})))
}

// A lateHandler is chosen at its first use, since a command gets its log before its flags are parsed.
type lateHandler func() slog.Handler

func (h lateHandler) Enabled(ctx context.Context, l slog.Level) bool  { return h().Enabled(ctx, l) }
func (h lateHandler) Handle(ctx context.Context, r slog.Record) error { return h().Handle(ctx, r) }
func (h lateHandler) WithAttrs(attrs []slog.Attr) slog.Handler        { return h().WithAttrs(attrs) }
func (h lateHandler) WithGroup(name string) slog.Handler              { return h().WithGroup(name) }
