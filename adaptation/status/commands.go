package status

import (
	"fmt"
	"regexp"
	"strings"
)

var needsNoQuotes = regexp.MustCompile(`^[\w./-]+$`)

// configFlag quotes the path for a shell.
func configFlag(path string) string {
	switch {
	case path == "":
		return "-c CONFIG"
	case needsNoQuotes.MatchString(path):
		return "-c " + path
	}
	return "-c '" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}

// command returns one that runs as it is written.
func (r *Report) command(name, arguments string) string {
	return fmt.Sprintf("insitu %s %s %s", name, r.ConfigFlag, arguments)
}
