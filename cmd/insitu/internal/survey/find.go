// Package survey finds the query files in folders, and sums up why some of them are refused.
package survey

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"insitu/internal/lang"
)

// Entry is a query file, or something that was found in its place.
type Entry struct {
	Path    string
	Skipped string // why it is not to be checked, if so
	Err     error  // why it cannot be read, if so
}

// Find lists the query files in and under the folders, each folder's in order of name, and each path once.
// It enters neither hidden subfolders, such as .git, nor links to folders, which could form a loop.
func Find(folders []string) []Entry {
	var entries []Entry
	seen := map[string]bool{}
	add := func(entry Entry) {
		if !seen[entry.Path] {
			seen[entry.Path] = true
			entries = append(entries, entry)
		}
	}
	for _, folder := range folders {
		// With the separator, a folder that was named through a link is entered.
		root := folder + string(filepath.Separator)
		// Errors become entries, so that the walk goes on and never fails.
		_ = filepath.WalkDir(root, func(path string, found fs.DirEntry, err error) error {
			switch {
			case err != nil:
				add(Entry{Path: filepath.Clean(path), Err: fmt.Errorf("cannot read the folder: %w", err)})
			case found.IsDir() && path != root && strings.HasPrefix(found.Name(), "."):
				return filepath.SkipDir
			case !found.IsDir() && lang.IsQueryFile(path):
				add(inspect(path))
			}
			return nil
		})
	}
	return entries
}

func inspect(path string) Entry {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return Entry{Path: path, Err: fmt.Errorf("cannot read the query: %w", err)}
	case !info.Mode().IsRegular(): // reading a pipe could wait for ever
		return Entry{Path: path, Skipped: "not a regular file"}
	case strings.EqualFold(filepath.Ext(path), ".json") && isOtherJSON(path):
		return Entry{Path: path, Skipped: `not a Proton network, since it has no "epn"`}
	}
	return Entry{Path: path}
}

// isOtherJSON tells events and settings from a Proton network. It does not parse, so that a
// network with a slip in it is still checked. So is a file that cannot be read, to say why.
func isOtherJSON(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, lang.MaxSourceBytes))
	if err != nil {
		return false
	}
	text = bytes.ReplaceAll(text, []byte{0}, nil) // in UTF-16, each of these letters has a zero beside it
	return !bytes.Contains(text, []byte(`"epn"`))
}
