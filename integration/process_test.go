//go:build integration

package integration

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// patience turns a hang into a failure. No test depends on anything being faster.
const patience = 3 * time.Minute

const pollInterval = 100 * time.Millisecond

type process struct {
	cmd            *exec.Cmd
	stdin          io.WriteCloser
	stdout, stderr buffer
	exited         chan struct{}
}

type buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

func start(name string, args ...string) (p *process, err error) {
	p = &process{cmd: exec.Command(name, args...), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	if p.stdin, err = p.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // ProcessState has the outcome
	}()
	return p, nil
}

// kill sends SIGKILL, and waits.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have exited
	<-p.exited
}

// terminate sends SIGTERM, after which the process must exit cleanly.
func (p *process) terminate(t testing.TB) {
	t.Helper()
	check(t, p.cmd.Process.Signal(syscall.SIGTERM))
	p.finish(t, 0)
}

// spawn starts a process that ends with the test, which shows its messages if it fails.
func spawn(t testing.TB, name string, args ...string) *process {
	t.Helper()
	p, err := start(name, args...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if p.kill(); t.Failed() && p.stderr.String() != "" {
			t.Logf("%v:\n%s", args, p.stderr.String())
		}
	})
	return p
}

func (p *process) send(t testing.TB, text string) *process {
	t.Helper()
	if _, err := io.WriteString(p.stdin, text); err != nil {
		t.Fatal(err)
	}
	return p
}

// finish closes the input, and returns the output of a process that must exit with the code.
func (p *process) finish(t testing.TB, code int) string {
	t.Helper()
	p.stdin.Close()
	select {
	case <-p.exited:
	case <-time.After(patience):
		t.Fatalf("%v did not exit", p.cmd.Args)
	}
	if got := p.cmd.ProcessState.ExitCode(); got != code {
		t.Fatalf("%v exited with %d, want %d", p.cmd.Args, got, code)
	}
	return p.stdout.String()
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
	}
}

func writeFile(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// configure writes a configuration in which the sites share the broker.
func configure(t *testing.T, dir, settings string, sites ...string) string {
	t.Helper()
	settings += "\nsites:\n"
	for _, site := range sites {
		settings += "  " + site + ": {brokers: [\"" + shared + "\"]}\n"
	}
	return writeFile(t, dir, "insitu.yaml", settings)
}

func sortedLines(text string) []string { return slices.Sorted(strings.Lines(text)) }
