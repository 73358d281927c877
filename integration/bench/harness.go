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
	"time"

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
	// compiling is the JVM's time for compiling in the last round, as a share of that round's.
	compiling float64
}

// startHarness returns when the harness has loaded its input, and is idle.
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

// play has the peer run from empty state for at least leastRound, and gives the mean cost of a run.
func (h *harness) play() (o outcome, err error) {
	request := fmt.Sprint("play ", leastRound.Nanoseconds())
	err = h.ask(request, &o.rows, &o.digest, (*int64)(&o.cpu), &h.compiling)
	return o, err
}

// A JVM is warm once it has all but stopped compiling, and a round is hardly faster than the best before it.
const (
	mostCompiling = 0.05
	mostSpeedUp   = 1.05
	mostWarmUps   = 20
	mostRetakes   = 3
)

// warmUp calls play until the JVM is warm, and says how many rounds that took.
func (h *harness) warmUp(play contestant) (string, error) {
	var costs []time.Duration
	for len(costs) < mostWarmUps {
		o, err := play()
		if err != nil {
			return "", err
		}
		level := len(costs) > 0 && float64(slices.Min(costs)) <= mostSpeedUp*float64(o.cpu)
		costs = append(costs, o.cpu)
		if level && h.compiling <= mostCompiling {
			return fmt.Sprint(len(costs)), nil
		}
	}
	return fmt.Sprint(len(costs), ", NOT WARM"), nil
}

// playCalmly is play, but takes a round again if the JVM has compiled in it after all, up to mostRetakes times.
func (h *harness) playCalmly() (outcome, error) {
	o, err := h.play()
	for retakes := 0; err == nil && h.compiling > mostCompiling && retakes < mostRetakes; retakes++ {
		o, err = h.play()
	}
	return o, err
}

func (h *harness) close() {
	_ = h.requests.Close() // the harness ends with its input
	_ = h.jvm.Wait()
}
