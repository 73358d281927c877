//go:build unix

package manual

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// The test's own binary stands for insitu, so nothing is built.
func TestRecipesRunAsWritten(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip(err)
	}
	binary, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	_, recipes, _ := strings.Cut(read(t, "docs/connecting.md"), "\n## Recipes\n")
	all := steps(t, recipes)
	if len(all) == 0 {
		t.Fatal("the page has no recipes")
	}
	sh := startShell(t)
	sh.run(t, fmt.Sprintf(`insitu() { %s=1 %q "$@"; }`, asInsitu, binary))
	for _, s := range all {
		if stdout, stderr := sh.run(t, s.script); !shows(s.shown, stdout, stderr) {
			t.Errorf("%s\nthe page shows:\n%s\nstdout:\n%s\nstderr:\n%s", s.script, s.shown, stdout, stderr)
		}
	}
}
