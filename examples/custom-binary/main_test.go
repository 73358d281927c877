package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"testing"
)

// asBinary has the test binary, which is this program too, run main.
const asBinary = "RUN_AS_CUSTOM_BINARY"

func TestMain(m *testing.M) {
	if os.Getenv(asBinary) != "" {
		main()
	}
	m.Run()
}

func TestRunsARuleWithItsFunction(t *testing.T) {
	command := exec.CommandContext(t.Context(), os.Args[0], "run", "-q", "rules.epl", "events.jsonl")
	command.Env, command.Stderr = append(os.Environ(), asBinary+"=1"), t.Output()
	output, err := command.Output()
	if err != nil {
		t.Fatal(err)
	}
	var only struct {
		Domain  string
		SignUps int
	}
	if err := json.Unmarshal(output, &only); err != nil || only.Domain != "example.net" || only.SignUps != 3 {
		t.Errorf("want one detection of 3 sign-ups from example.net, got %s (%v)", output, err)
	}
}
