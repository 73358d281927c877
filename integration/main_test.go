//go:build integration

// Package integration tests the insitu binary against Apache Kafka. It needs Java 17, Maven and kcat.
package integration

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// What all tests share.
var binary, broker string

func TestMain(m *testing.M) {
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "cannot set up the integration tests:", err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M) (code int, err error) {
	for _, tool := range []string{"java", "mvn", "kcat"} {
		if _, err := exec.LookPath(tool); err != nil {
			return 0, err
		}
	}
	dir, err := os.MkdirTemp("", "insitu-integration-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "insitu")
	if err := quietly("go", "build", "-o", binary, "insitu/cmd/insitu"); err != nil {
		return 0, err
	}
	addresses, err := freeAddresses(2)
	if err := errors.Join(err, fetchKafka(dir)); err != nil {
		return 0, err
	}
	broker = addresses[0]
	stop, err := startKafka(dir, broker, addresses[1])
	if err != nil {
		return 0, err
	}
	defer stop()
	return m.Run(), nil
}

func quietly(name string, args ...string) error {
	if output, err := exec.Command(name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", name, err, output)
	}
	return nil
}
