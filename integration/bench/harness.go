//go:build unix

package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math"
	"os/exec"
	"slices"
	"strings"
	"time"

	"insitu/integration/internal/peers"
)

// The parallel collector has the best throughput, and a large heap keeps it at rest.
// Compiler threads must not end, since CPU time is read thread by thread.
var jvmFlags = []string{"-Xms4g", "-Xmx4g", "-XX:+UseParallelGC", "-XX:+UseTransparentHugePages", "-XX:-UseDynamicNumberOfCompilerThreads"}

// harness is a peer's process. It answers each line of its input with a line of numbers.
type harness struct {
	*peers.Peer
	jvm      *exec.Cmd
	requests io.WriteCloser
	answers  *bufio.Reader
	log      strings.Builder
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
	err = h.ask(request, &o.rows, &o.digest, (*int64)(&o.cpu))
	return o, err
}

// A round is level if it is hardly faster than the best before it. A JVM is warm after a level round in which it
// has all but stopped compiling. With many rules it never quite stops, so a few level rounds in a row will do too.
const (
	mostSpeedUp   = 1.05
	mostCompiling = 0.1 // of the round
	enoughLevel   = 4
	mostWarmUps   = 20
)

// warmUp calls play until the JVM is warm, and says how many rounds that took.
func (h *harness) warmUp(play contestant) (string, error) {
	best := math.Inf(1)
	level := 0
	var compiledBefore, compiled time.Duration
	for round := 1; round <= mostWarmUps; round++ {
		o, err := play()
		if err != nil {
			return "", err
		}
		if err := h.ask("compiling", (*int64)(&compiled)); err != nil {
			return "", err
		}
		level++
		if mostSpeedUp*o.cpu.Seconds() < best {
			level = 0
		}
		quiet := (compiled - compiledBefore).Seconds() <= mostCompiling*max(o.cpu, leastRound).Seconds()
		if level > 0 && quiet || level == enoughLevel {
			return fmt.Sprint(round), nil
		}
		best = min(best, o.cpu.Seconds())
		compiledBefore = compiled
	}
	return fmt.Sprint(mostWarmUps, ", NOT WARM"), nil
}

func (h *harness) close() {
	_ = h.requests.Close() // the harness ends with its input
	_ = h.jvm.Wait()
}
