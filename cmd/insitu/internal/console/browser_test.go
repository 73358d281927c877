//go:build browser

package console_test

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// TestInABrowser has the tests in browser/ drive Chromium against the real binary, which INSITU_BINARY may name.
// CHROMIUM names another browser, and SCREENSHOTS a folder for pictures of each view.
// PATIENCE is how many seconds a test waits for the page.
func TestInABrowser(t *testing.T) {
	run := func(command *exec.Cmd) {
		t.Helper()
		command.Stdout, command.Stderr = t.Output(), t.Output()
		if err := command.Run(); err != nil {
			t.Fatalf("%s: %v", command, err)
		}
	}
	chromium, err := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	if err != nil {
		t.Fatal(err)
	}
	binary := os.Getenv("INSITU_BINARY")
	if binary == "" {
		binary = filepath.Join(t.TempDir(), "insitu")
		run(exec.CommandContext(t.Context(), "go", "build", "-o", binary, "insitu/cmd/insitu"))
	}
	files, _ := filepath.Glob("browser/*.test.js") // the pattern is sound
	// They mostly wait for the page's next poll, so all run at once.
	flags := []string{"--test", "--test-reporter=spec", fmt.Sprint("--test-concurrency=", len(files))}
	node := exec.CommandContext(t.Context(), "node", append(flags, files...)...)
	node.Env = append(os.Environ(), "CHROMIUM="+chromium, "INSITU_BINARY="+binary)
	run(node)
}
