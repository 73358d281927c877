package eventfile

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// eventExtensions are those of the files that are read from a folder. Spark and Hadoop give their parts none.
var eventExtensions = []string{"", ".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".tab", ".avro", ".parquet", ".xml", ".txt", ".log"}

// withoutFolders puts the files of each folder in its place, in the order of their paths.
func withoutFolders(inputs []Input, options *Options) (files []Input, _ error) {
	for _, input := range inputs {
		if info, err := os.Stat(input.Path); input.Path == Stdin || err != nil || !info.IsDir() {
			files = append(files, input)
			continue
		}
		paths, others, err := listFolder(input.Path)
		switch {
		case err != nil:
			return nil, fmt.Errorf("cannot read the folder %s: %w", input.Path, err)
		case len(paths) == 0:
			return nil, fmt.Errorf("the folder %s has no event files: their names end in %s, with or without .gz", input.Path, strings.Join(eventExtensions[1:], ", "))
		case len(others) > 0:
			options.note(input.Path, "%s: left out what is not named like an event file: %.300q", input.Path, strings.Join(others, ", "))
		}
		for _, path := range paths {
			files = append(files, Input{Site: input.Site, Path: path, Producer: input.Producer})
		}
	}
	return files, nil
}

func listFolder(root string) (paths, others []string, err error) {
	root = filepath.Clean(root) + string(filepath.Separator) // so that a link to a folder is entered
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		// These begin the names of hidden files, of a job's markers and unfinished parts, and of a spreadsheet's locks.
		hidden := err == nil && path != root && strings.ContainsAny(entry.Name()[:1], "._~")
		switch {
		case hidden && entry.IsDir():
			return filepath.SkipDir
		case err != nil || hidden || entry.IsDir():
			return err
		}
		extension := filepath.Ext(strings.TrimSuffix(strings.ToLower(entry.Name()), ".gz"))
		if info, err := os.Stat(path); slices.Contains(eventExtensions, extension) && (err != nil || info.Mode().IsRegular()) {
			paths = append(paths, Explicit(path))
		} else {
			others = append(others, strings.TrimPrefix(path, root))
		}
		return nil
	})
	return paths, others, err
}

// Explicit keeps a file named - from being taken for standard input.
func Explicit(path string) string {
	if path == Stdin {
		return "./" + path
	}
	return path
}

// Live reports whether one of the inputs is a pipe, whose end may be long in coming.
func Live(inputs []Input) bool {
	return slices.ContainsFunc(inputs, func(input Input) bool {
		info, err := os.Stat(input.Path)
		return input.Path == Stdin || err == nil && !info.IsDir() && !info.Mode().IsRegular()
	})
}
