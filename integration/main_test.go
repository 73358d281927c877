//go:build integration

// Package integration tests the insitu binary against Apache Kafka: in containers wherever a Docker
// engine answers, and otherwise from its jars. It needs Java 17, Maven and kcat.
package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// What all tests share.
var (
	scratch, binary string
	shared          string // the address of a broker
	useDocker       bool
)

func TestMain(m *testing.M) {
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "cannot set up the integration tests:", err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M) (code int, err error) {
	if _, err := exec.LookPath("kcat"); err != nil {
		return 0, err
	}
	if err := chooseKafka(os.Getenv("KAFKA_FROM")); err != nil {
		return 0, err
	}
	if scratch, err = os.MkdirTemp("", "insitu-integration-"); err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratch)
	binary = filepath.Join(scratch, "insitu")
	if err := quietly("go", "build", "-o", binary, "insitu/cmd/insitu"); err != nil {
		return 0, err
	}
	c, err := newCluster(1)
	defer c.remove()
	if err != nil {
		return 0, err
	}
	shared = c[0].address
	return m.Run(), nil
}

func chooseKafka(from string) error {
	switch from {
	case "jars":
		fmt.Println("Kafka runs from its jars, as KAFKA_FROM asks")
		return nil
	case "", "docker":
	default:
		return fmt.Errorf("KAFKA_FROM is %q; give docker or jars", from)
	}
	switch err := pingDocker(); {
	case err == nil:
		useDocker = true
		fmt.Println("Kafka runs in testcontainers, from the image", image)
	case from == "docker":
		return fmt.Errorf("no Docker engine answers: %w", err)
	default:
		fmt.Println("Kafka runs from its jars, since no Docker engine answers:", err)
	}
	return nil
}

func quietly(name string, args ...string) error {
	if output, err := exec.Command(name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", name, err, output)
	}
	return nil
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
