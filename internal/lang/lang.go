// Package lang compiles query files, in any of the languages, into one program.
package lang

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // zones must not depend on the host

	"insitu/internal/base/diag"
	"insitu/internal/base/ir"
	"insitu/internal/lang/clause"
	"insitu/internal/lang/epl"
	"insitu/internal/lang/epn"
)

// MaxSourceBytes is the size limit of a query file.
const MaxSourceBytes = 4 << 20

// Options are the settings that a program's meaning depends on.
type Options struct {
	Timezone string // an IANA name; empty is UTC
	Plugins  *ir.Plugins
	// InForce is set for the rules of a stored plan. The release that accepted them may have allowed a pattern
	// or a format that this one refuses. That is then a fault each time it is used, so that the other rules go on.
	InForce bool
}

// Compile returns the analysed program. Problems in the sources come as a diag.List.
func Compile(sources []diag.Source, options Options) (*ir.Program, error) {
	zone, err := time.LoadLocation(options.Timezone)
	if err != nil || options.Timezone == "Local" {
		return nil, fmt.Errorf("unknown time zone %q: give an IANA name such as Europe/Athens", options.Timezone)
	}
	program := &ir.Program{Zone: zone, InForce: options.InForce}
	compiler, networks := epl.NewCompiler(program, options.Plugins), epn.NewCompiler(program)
	// Proton's event types come first and its agents last, so that each language can read the others' events.
	for i := range sources {
		switch source := &sources[i]; {
		case len(source.Text) > MaxSourceBytes:
			return nil, fmt.Errorf("%s: a query file may have at most %d MiB", source.Name, MaxSourceBytes>>20)
		case extension(source) == ".json":
			networks.Declare(source)
		case extension(source) != ".epl" && extension(source) != ".cep":
			return nil, fmt.Errorf("%s: cannot tell the query language: EPL files end in .epl, Proton networks in .json, and clause queries in .cep", source.Name)
		}
	}
	for i := range sources {
		switch source := &sources[i]; extension(source) {
		case ".epl":
			compiler.Add(source)
		case ".cep":
			clause.Add(compiler, source)
		}
	}
	if problems := slices.Concat(networks.Finish(), compiler.Finish()); len(problems) > 0 {
		return nil, problems[:min(len(problems), diag.MaxErrors)]
	}
	program.Analyse()
	warnOfRaces(program)
	return program, nil
}

// IsQueryFile reports whether a file's name has the extension of one of the languages.
func IsQueryFile(name string) bool {
	return slices.Contains([]string{".epl", ".json", ".cep"}, extension(&diag.Source{Name: name}))
}

func extension(source *diag.Source) string { return strings.ToLower(path.Ext(source.Name)) }

// CompileQuery compiles a fire-and-forget query on a program's tables and named windows.
func CompileQuery(program *ir.Program, text string) (*ir.Statement, error) {
	if len(text) > MaxSourceBytes {
		return nil, fmt.Errorf("a query may have at most %d MiB", MaxSourceBytes>>20)
	}
	return program.CompileQuery(&diag.Source{Name: "query", Text: text})
}
