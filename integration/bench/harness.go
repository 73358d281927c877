//go:build unix

package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"

	"insitu/integration/internal/peers"
)

// The parallel collector has the best throughput, and a large heap keeps it at rest.
var jvmFlags = []string{"-Xms4g", "-Xmx4g", "-XX:+UseParallelGC", "-XX:+UseTransparentHugePages"}

// harness is a peer's process. It answers each line of its input with a line of numbers.
type harness struct {
	*peers.Peer
	jvm      *exec.Cmd
	requests io.WriteCloser
	answers  *bufio.Reader
	log      strings.Builder
}

// start returns when the harness has loaded its input, and is idle.
func startHarness(ctx context.Context, p *peers.Peer, cache string, args ...string) (*harness, error) {
	class, err := p.Arguments(ctx, cache)
	if err != nil {
		return nil, err
	}
	h := &harness{Peer: p, jvm: exec.CommandContext(ctx, "java", slices.Concat(jvmFlags, class, args)...)}
	h.jvm.Stderr = &h.log
	if h.requests, err = h.jvm.StdinPipe(); err != nil {
		return nil, err
	}
	answers, err := h.jvm.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if h.answers = bufio.NewReader(answers); h.jvm.Start() != nil {
		return nil, fmt.Errorf("running %s needs java, 17 or later", p.Name)
	}
	return h, h.ask("ready")
}

func (h *harness) ask(request string, answers ...any) error {
	_, err := fmt.Fprintln(h.requests, request)
	if err == nil {
		_, err = fmt.Fscanln(h.answers, answers...)
	}
	if err != nil {
		h.close()
		return fmt.Errorf("%s did not answer %q: %w\n%s", h.Name, request, err, &h.log)
	}
	return nil
}

func (h *harness) play() (o outcome, err error) {
	err = h.ask("play", &o.rows, &o.digest, (*int64)(&o.cpu))
	return o, err
}

func (h *harness) close() {
	_ = h.requests.Close() // the harness ends with its input
	_ = h.jvm.Wait()
}
