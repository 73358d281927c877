// Package peers builds the harnesses of the systems on the JVM that the benchmarks compare insitu with.
package peers

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// sources has a folder for each peer, with its harness and pom.xml, and the files that they share.
//
//go:embed java
var sources embed.FS

// Peer is a system and its harness. The variable NAME_JARS names a folder with its jars; without it, mvn fetches them.
type Peer struct {
	Name      string
	classPath string
}

// The peers.
var (
	Esper   = &Peer{Name: "Esper"}
	Flink   = &Peer{Name: "Flink"}
	Streams = &Peer{Name: "Streams"}
)

// Arguments returns what makes java run the harness, which it first builds in a folder under cache.
func (p *Peer) Arguments(ctx context.Context, cache string) (_ []string, err error) {
	if p.classPath == "" {
		p.classPath, err = p.build(ctx, cache)
	}
	return []string{"-cp", p.classPath, p.Name + "Peer"}, err
}

func (p *Peer) build(ctx context.Context, cache string) (classPath string, err error) {
	folder, jarsVariable := strings.ToLower(p.Name), strings.ToUpper(p.Name)+"_JARS"
	home, err := filepath.Abs(filepath.Join(cache, folder))
	if err != nil {
		return "", err
	}
	work := filepath.Join(home, "build")
	if err := os.RemoveAll(work); err != nil {
		return "", err
	}
	if err := os.CopyFS(work, sources); err != nil {
		return "", err
	}
	own, jars := filepath.Join(work, "java", folder), os.Getenv(jarsVariable)
	if jars == "" {
		jars = filepath.Join(home, "jars")
		if err := runTool(ctx, "mvn", "-B", "-q", "-f", filepath.Join(own, "pom.xml"), "dependency:copy-dependencies", "-DoutputDirectory="+jars); err != nil {
			return "", fmt.Errorf("cannot fetch %s (or set %s to a folder with its jars): %w", p.Name, jarsVariable, err)
		}
	}
	classPath = work + string(filepath.ListSeparator) + filepath.Join(jars, "*")
	args := []string{"-Xlint:all", "-Werror", "-cp", classPath, "-sourcepath", own, "-d", work, filepath.Join(own, p.Name+"Peer.java")}
	shared, _ := fs.Glob(sources, "java/*.java") // the pattern is valid
	for _, source := range shared {
		args = append(args, filepath.Join(work, source))
	}
	if err := runTool(ctx, "javac", args...); err != nil {
		return "", fmt.Errorf("cannot compile the harness of %s, which needs a JDK, 17 or later, and the jars in %s: %w", p.Name, jars, err)
	}
	return classPath, nil
}

func runTool(ctx context.Context, name string, args ...string) error {
	if output, err := exec.CommandContext(ctx, name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", name, err, output)
	}
	return nil
}
