package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"insitu/cmd/insitu/internal/survey"
	"insitu/internal/base/diag"
	"insitu/internal/base/ir"
	"insitu/internal/format/queryfile"
	"insitu/internal/lang"
)

// folderCheck compiles files one at a time. Verdicts go to stdout, and problems to stderr.
type folderCheck struct {
	*app
	options lang.Options
	// The files of -q come before each file of a folder.
	shared           []string
	sharedStatements int
}

func (a *app) checkFolders(ctx context.Context, query *queryFlags, folders []string) error {
	check := folderCheck{app: a, options: lang.Options{Timezone: query.timezone, Plugins: a.plugins}}
	// A bad flag or a bad shared file is not a failure of each file.
	program, err := check.compileAlone(query.paths...)
	if err != nil {
		return err
	}
	check.warn(program)
	check.shared, check.sharedStatements = query.paths, len(program.Statements)

	entries := slices.DeleteFunc(survey.Find(folders), check.isShared)
	var summary survey.Summary
	for _, entry := range entries {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if entry.Skipped != "" {
			fmt.Fprintf(a.stdout, "skipped %s: %s\n", entry.Path, entry.Skipped)
			continue
		}
		summary.Add(entry.Path, check.file(entry))
	}
	if summary.Files == 0 {
		return fmt.Errorf("no query file to check in %s: their names end in .epl, .json or .cep", strings.Join(folders, ", "))
	}
	fmt.Fprintf(a.stdout, "\n%s: %d ok, %d refused\n", counted(summary.Files, "file"), summary.Files-summary.Refused, summary.Refused)
	if summary.Refused == 0 {
		return nil
	}
	fmt.Fprintf(a.stdout, "\n%s", summary.Table())
	return fmt.Errorf("%s refused", counted(summary.Refused, "file"))
}

// file reports on one file, and returns why it is refused, or nil.
func (c *folderCheck) file(entry survey.Entry) error {
	if entry.Err != nil {
		c.refuse(entry.Path, entry.Err)
		return entry.Err
	}
	program, err := c.compileAlone(entry.Path)
	if err != nil {
		c.refuse(entry.Path, err)
		return err
	}
	fmt.Fprintf(c.stdout, "ok      %s: %s\n", entry.Path, counted(len(program.Statements)-c.sharedStatements, "statement"))
	c.warn(program)
	return nil
}

func (c *folderCheck) refuse(path string, why error) {
	fmt.Fprintf(c.stdout, "refused %s\n", path)
	if problems, ok := errors.AsType[diag.List](why); ok {
		fmt.Fprintln(c.stderr, problems)
	} else {
		fmt.Fprintln(c.stderr, "insitu:", why)
	}
}

// compileAlone compiles the shared files and the given ones, as a rule set of their own.
func (c *folderCheck) compileAlone(paths ...string) (*ir.Program, error) {
	sources, err := queryfile.Read(slices.Concat(c.shared, paths))
	if err != nil {
		return nil, err
	}
	return lang.Compile(sources, c.options)
}

// warn leaves out the shared files' warnings, which would repeat for every file.
func (c *folderCheck) warn(program *ir.Program) {
	for _, warning := range program.Warnings {
		if !slices.Contains(c.shared, warning.Pos.Source.Name) {
			fmt.Fprintf(c.stderr, "%s: warning: %s\n", warning.Pos, warning.Msg)
		}
	}
}

// isShared finds a file of -q that lies in a folder. Compiled after itself, it would declare everything twice.
func (c *folderCheck) isShared(entry survey.Entry) bool {
	file, err := os.Stat(entry.Path)
	if err != nil {
		return false
	}
	return slices.ContainsFunc(c.shared, func(path string) bool {
		shared, err := os.Stat(path)
		return err == nil && os.SameFile(file, shared)
	})
}
