//go:build integration && browser

package integration

import (
	"cmp"
	"os"
	"os/exec"
	"testing"
)

// TestACaseInABrowser has Chromium work a case in the console, on Apache Kafka.
func TestACaseInABrowser(t *testing.T) {
	chromium, err := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	check(t, err)
	node := exec.CommandContext(t.Context(), "node", "--test-reporter=spec", "browser/case.test.js")
	node.Dir = "../cmd/insitu/internal/console"
	node.Env = append(os.Environ(), "CHROMIUM="+chromium, "INSITU_BINARY="+binary, "INSITU_TEST_BROKER="+shared)
	node.Stdout = t.Output()
	node.Stderr = t.Output()
	check(t, node.Run())
}
