//go:build unix

package manual

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// patience only ends a hang. It allows for a build with an empty cache.
const patience = 5 * time.Minute

// prelude makes an empty folder stand for a clone, without writing to the checkout.
// make test would run this test again, so it is a dry run. Building with the profile would compile everything anew.
const prelude = `
set -e -o pipefail
make() {
	local make=(command make --no-print-directory -C "$CHECKOUT") clone=$PWD recipe
	case "$*" in
	build)
		recipe=$("${make[@]}" -n build)
		[[ $recipe == *' -o insitu '* ]] || { echo "make build no longer writes ./insitu: $recipe" >&2; return 1; }
		(cd "$CHECKOUT" && eval "${recipe%% -o insitu *}"' -pgo=off -o "$clone/insitu" '"${recipe#* -o insitu }") ;;
	test) "${make[@]}" -n test ;;
	*) "${make[@]}" "$@" ;;
	esac
}
`

func TestPagesRunAsWritten(t *testing.T) {
	for _, tool := range []string{"bash", "make"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skip(err)
		}
	}
	read(t, "Makefile") // go test's cache knows only of the files that this process reads
	for _, page := range []string{"README.md", "docs/tutorial.md", "docs/why.md", "docs/residency.md"} {
		t.Run(filepath.Base(page), func(t *testing.T) {
			all := steps(t, withFreePorts(t, read(t, page)))
			if len(all) == 0 {
				t.Fatal("the page has no commands")
			}
			sh := startShell(t)
			for _, s := range all {
				for _, address := range s.visits {
					expectConsole(t, address)
				}
				stdout, stderr := sh.run(t, s.script)
				if s.shown != "" && !shows(s.shown, stdout, stderr) {
					t.Fatalf("%s\nthe page shows:\n%s\nstdout:\n%s\nstderr:\n%s", s.script, s.shown, stdout, stderr)
				}
			}
		})
	}
}

// A step is an sh block of a page.
type step struct {
	visits []string // the addresses that the prose before it says to open
	script string
	shown  string // the text block after it, if any
}

func steps(t *testing.T, page string) (all []step) {
	t.Helper()
	prose := fenced.Split(page, -1)
	for i, block := range fenced.FindAllStringSubmatch(page, -1) {
		switch language, text := block[1], block[2]; {
		case language == "sh":
			all = append(all, step{visits: captures(`<(http://127\.0\.0\.1:[^>]+)>`, prose[i]), script: text})
		case language == "text" && len(all) > 0 && all[len(all)-1].shown == "":
			all[len(all)-1].shown = text
		default:
			t.Fatalf("this block is neither sh nor the text that one prints, so it would go unchecked:\n%s", block[0])
		}
	}
	return all
}

// withFreePorts replaces each loopback address. The ports lie below those that
// the system hands out, so no other test gets one before the page's commands listen.
func withFreePorts(t *testing.T, page string) string {
	t.Helper()
	free, port := map[string]string{}, 20000+rand.IntN(10000)
	return regexp.MustCompile(`127\.0\.0\.1:\d+`).ReplaceAllStringFunc(page, func(address string) string {
		for ; free[address] == ""; port++ {
			if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
				free[address] = listener.Addr().String()
				listener.Close()
			} else if port > 32000 {
				t.Fatal(err)
			}
		}
		return free[address]
	})
}

// shows reports whether the page has all of stdout, and besides that only lines of stderr.
// An ellipsis stands for a part of a line or, alone, for any lines.
func shows(shown, stdout, stderr string) bool {
	var rest strings.Builder
	for line := range strings.Lines(shown) {
		pattern := strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".+")
		if line == "…\n" {
			rest.WriteString(`(.*\n)*`)
		} else if !regexp.MustCompile(`(?m)^` + pattern).MatchString(stderr) {
			rest.WriteString(pattern)
		}
	}
	return regexp.MustCompile(`^` + rest.String() + `$`).MatchString(stdout)
}

func TestShownOutputIsComparedStrictly(t *testing.T) {
	const stdout, stderr = "a 1\nb 2\n", "note\nretrying\n"
	for shown, want := range map[string]bool{
		"a 1\nb 2\n":        true,
		"a 1\nnote\nb …\n":  true,
		"…\nb 2\n":          true,
		"a 1\n":             false,
		"b 2\na 1\n":        false,
		"a …\n":             false,
		"a .\nb 2\n":        false,
		"a 1\nb 2\nother\n": false,
	} {
		if shows(shown, stdout, stderr) != want {
			t.Errorf("%q: want %v", shown, want)
		}
	}
}

func expectConsole(t *testing.T, address string) {
	t.Helper()
	response, err := (&http.Client{Timeout: time.Minute}).Get(address)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); !strings.Contains(string(body), "<title>insitu</title>") {
		t.Fatalf("%s is not the console: %s, %v\n%s", address, response.Status, err, body)
	}
}

// A shell is one bash, which keeps its folder, variables and jobs from step to step.
type shell struct {
	commands io.Writer
	finished *bufio.Scanner
}

func startShell(t *testing.T) *shell {
	t.Helper()
	root, err := filepath.Abs(checkout)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "bash")
	cmd.Dir = t.TempDir()
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "INSITU_") || strings.HasPrefix(variable, "MAKE")
	}), "CHECKOUT="+root, "TMPDIR="+t.TempDir())
	// A group of its own lets a step that fails leave no job behind.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	commands, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	finished, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Cancel(), cmd.Wait() }) // it is killed, so both may fail
	sh := &shell{commands, bufio.NewScanner(finished)}
	sh.run(t, prelude)
	return sh
}

// run returns what a script prints. Every command in it must succeed.
func (sh *shell) run(t *testing.T, script string) (stdout, stderr string) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "script"), []byte(script), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := fmt.Fprintf(sh.commands, "source %[1]q/script </dev/null >%[1]q/stdout 2>%[1]q/stderr; echo\n", dir)
	succeeded := err == nil && sh.finished.Scan()
	printed := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(dir, name)) // it is missing only if the step has failed
		return string(text)
	}
	if stdout, stderr = printed("stdout"), printed("stderr"); !succeeded {
		t.Fatalf("this failed or hung:\n%s\nstdout:\n%s\nstderr:\n%s", script, stdout, stderr)
	}
	return stdout, stderr
}
