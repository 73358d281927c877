package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

func (a *app) checkCommand() *cobra.Command {
	var query queryFlags
	cmd := &cobra.Command{
		Use:   "check [-q QUERY] [FOLDER...]",
		Short: "Compile rules and report their errors",
		Long: `Compile rules and report their errors. The files of -q are one rule set.

Each query file in a FOLDER or its subfolders is checked by itself, after the files
of -q. A table at the end says what was refused, by feature.`,
		Example: `  insitu check -q rules.epl
  insitu check -q types.epl -q rules.epl
  insitu check rules/
  insitu check -q types.epl rules/`,
		RunE: func(cmd *cobra.Command, args []string) error {
			folders, err := takeFolders(&query, args)
			if err != nil {
				return err
			}
			if len(folders) > 0 {
				return a.checkFolders(cmd.Context(), &query, folders)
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

// takeFolders returns the folders to check, and leaves only files in the query.
// A folder may stand after -q or by itself.
func takeFolders(query *queryFlags, args []string) ([]string, error) {
	var files, folders []string
	for _, path := range query.paths {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			folders = append(folders, path)
		} else {
			files = append(files, path)
		}
	}
	query.paths = files
	for _, path := range args {
		info, err := os.Stat(path)
		if err != nil {
			return nil, fmt.Errorf("cannot read the folder: %w", err)
		}
		if !info.IsDir() {
			return nil, fmt.Errorf("%q is not a folder: put -q before each query file", path)
		}
		folders = append(folders, path)
	}
	return folders, nil
}
