//go:build unix

package main

import (
	"bufio"
	"context"
	"embed"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// peerFiles has a folder for each peer, with its harness and pom.xml, and the sources that they share.
//
//go:embed peers
var peerFiles embed.FS

// peer is a system on the JVM that insitu is compared with.
type peer struct {
	name, class string
	// jarsVariable names a folder with its jars. Without it, mvn fetches them.
	jarsVariable string
	classPath    string // set by build
}

var (
	esper = &peer{name: "Esper", class: "EsperPeer", jarsVariable: "ESPER_JARS"}
	flink = &peer{name: "Flink", class: "FlinkPeer", jarsVariable: "FLINK_JARS"}
)

// The parallel collector has the best throughput, and a large heap keeps it at rest.
var jvmFlags = []string{"-Xms4g", "-Xmx4g", "-XX:+UseParallelGC", "-XX:+UseTransparentHugePages"}

// build finds the peer's jars and compiles its harness, once.
func (p *peer) build(ctx context.Context, cache string) error {
	if p.classPath != "" {
		return nil
	}
	folder := strings.ToLower(p.name)
	home, err := filepath.Abs(filepath.Join(cache, folder))
	if err != nil {
		return err
	}
	work := filepath.Join(home, "build")
	if err := os.RemoveAll(work); err != nil {
		return err
	}
	if err := os.CopyFS(work, peerFiles); err != nil {
		return err
	}
	jars := os.Getenv(p.jarsVariable)
	if jars == "" {
		jars = filepath.Join(home, "jars")
		pom := filepath.Join(work, "peers", folder, "pom.xml")
		if err := runTool(ctx, "mvn", "-B", "-q", "-f", pom, "dependency:copy-dependencies", "-DoutputDirectory="+jars); err != nil {
			return fmt.Errorf("cannot fetch %s (or set %s to a folder with its jars): %w", p.name, p.jarsVariable, err)
		}
	}
	classPath := work + string(filepath.ListSeparator) + filepath.Join(jars, "*")
	args := []string{"-Xlint:all", "-Werror", "-cp", classPath, "-d", work, filepath.Join(work, "peers", folder, p.class+".java")}
	shared, _ := fs.Glob(peerFiles, "peers/*.java") // the pattern is valid
	for _, source := range shared {
		args = append(args, filepath.Join(work, source))
	}
	if err := runTool(ctx, "javac", args...); err != nil {
		return fmt.Errorf("cannot compile the harness of %s, which needs a JDK, 17 or later, and the jars in %s: %w", p.name, jars, err)
	}
	p.classPath = classPath
	return nil
}

func runTool(ctx context.Context, name string, args ...string) error {
	if output, err := exec.CommandContext(ctx, name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", name, err, output)
	}
	return nil
}

// harness is a peer's process. It answers each line of its input with a line of numbers.
type harness struct {
	*peer
	jvm      *exec.Cmd
	requests io.WriteCloser
	answers  *bufio.Reader
	log      strings.Builder
}

// start returns when the harness has loaded its input, and is idle.
func (p *peer) start(ctx context.Context, cache string, args ...string) (*harness, error) {
	err := p.build(ctx, cache)
	if err != nil {
		return nil, err
	}
	h := &harness{peer: p, jvm: exec.CommandContext(ctx, "java", jvmFlags...)}
	h.jvm.Args, h.jvm.Stderr = append(append(h.jvm.Args, "-cp", p.classPath, p.class), args...), &h.log
	if h.requests, err = h.jvm.StdinPipe(); err != nil {
		return nil, err
	}
	answers, err := h.jvm.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if h.answers = bufio.NewReader(answers); h.jvm.Start() != nil {
		return nil, fmt.Errorf("running %s needs java, 17 or later", p.name)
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
		return fmt.Errorf("%s did not answer %q: %w\n%s", h.name, request, err, &h.log)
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
