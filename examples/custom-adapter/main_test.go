package main

import (
	"bufio"
	"context"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// asBinary has the test binary, which is this program too, run main.
const asBinary = "RUN_AS_CUSTOM_ADAPTER"

func TestMain(m *testing.M) {
	if os.Getenv(asBinary) != "" {
		main()
	}
	m.Run()
}

func TestThePrinterGetsWhatTheCounterCauses(t *testing.T) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	free.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, os.Args[0], "dev", "-c", "insitu.yaml", "-q", "rules.epl")
	command.Env = append(os.Environ(), asBinary+"=1", "INSITU_SITES_HOME_BROKERS="+free.Addr().String(), "TMPDIR="+t.TempDir())
	command.Stderr = t.Output()
	output, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewScanner(output)
	for _, end := range []string{`"n":5}`, `"n":10}`} {
		if lines.Scan(); !strings.HasPrefix(lines.Text(), `found {"@type":"Fifth"`) || !strings.HasSuffix(lines.Text(), end) {
			t.Errorf("got %q, want a detection that ends in %s", lines.Text(), end)
		}
	}
	cancel()
	_ = command.Wait() // it has been killed
}
