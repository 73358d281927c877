package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	var visit func(cmd *cobra.Command)
	visit = func(cmd *cobra.Command) {
		help := typed(t, strings.TrimPrefix(cmd.CommandPath(), "insitu")+" --help")
		if cmd.Short == "" || !strings.Contains(cmd.Example, cmd.CommandPath()) || help.code != exitDone || !strings.Contains(help.stdout, cmd.Example) {
			t.Errorf("the help of %s has no summary or no example of it: %+v", cmd.CommandPath(), help)
		}
		for _, match := range regexp.MustCompile(`insitu (\w+)([^|>\n]*)`).FindAllStringSubmatch(cmd.Example, -1) {
			used, _, err := new(app).rootCommand().Find([]string{match[1]})
			if err == nil {
				err = used.ParseFlags(strings.Fields(regexp.MustCompile(`'[^']*'`).ReplaceAllString(match[2], "quoted")))
			}
			if err != nil {
				t.Errorf("the example %s: %v", match[0], err)
			}
		}
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(new(app).rootCommand())
}

func TestVersionAndCompletion(t *testing.T) {
	inFolder(t, map[string]string{"c.yaml": fmt.Sprintf(twoSites, freeAddresses(t, 2)...)})
	defer func(was string) { release = was }(release)
	release = "v1.2.3"
	expectParts(t, "version", "insitu v1.2.3 (go1.")
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		expectParts(t, "completion "+shell, "insitu", "__complete")
	}
	expectOutcome(t, "completion csh", 2, "", "give bash, zsh")
	expectParts(t, "__complete site -c c.yaml --site=", "North south")
}

func TestCheckAndQuery(t *testing.T) {
	inFolder(t, map[string]string{
		"c.yaml": fmt.Sprintf(twoSites, freeAddresses(t, 2)...) + "clock: event\n",
		"q.epl":  orderTypes + "create window Open#keepall as Ordered; insert into Open select * from Ordered;",
	})
	count := func() outcome {
		var stdout, stderr strings.Builder
		code := (&app{stdout: &stdout, stderr: &stderr}).execute(t.Context(), []string{"query", "-c", "c.yaml", "select count(*) as n from Open"})
		return outcome{code, stdout.String(), stderr.String()}
	}
	serve(t, "dev -c c.yaml --brokers-only")
	expectOutcome(t, "status -c c.yaml --check --timeout 1m", 1, "no rules have been applied\n")
	if got := count(); got.code != exitFailed || !strings.Contains(got.stderr, "no rules") {
		t.Errorf("with no rules, got %+v", got)
	}
	expectParts(t, "apply -c c.yaml -q q.epl", "applied version 1")
	serve(t, "site -c c.yaml --site North")
	check := func(flags string) func() string {
		return func() string { return fmt.Sprint(typed(t, "status -c c.yaml --check"+flags)) }
	}
	eventuallyHas(t, check(""), "{1 no process runs south/sequencer, so the alerts that need it are held and its events are kept: start insitu site -c ", "c.yaml --site south\n }")
	serve(t, "site -c c.yaml --site south")
	order(t, 100)
	order(t, 1100)
	eventuallyHas(t, check(""), "{0 ok: version 1, mark 1970-01-01T00:00:02Z\n }")
	eventuallyHas(t, check(" --max-lag 1h --json"), "{1 {", "behind the clock")
	eventuallyHas(t, func() string { return fmt.Sprint(count()) }, "{0 {\"n\":2}\n insitu: 1 row as of 1970-01-01T00:00:02Z, from ")
	expectOutcome(t, "query -c c.yaml select * from Open", 2, "", "in quotes")
}

func TestTokenAndJSONLog(t *testing.T) {
	addresses := freeAddresses(t, 3)
	inFolder(t, map[string]string{"c.yaml": fmt.Sprintf(twoSites, addresses[:2]...), "token": "0123456789abcdef\n", "short": "secret\n"})
	expectOutcome(t, "control -c c.yaml --listen 127.0.0.1:0 --token-file short", 2, "", "short: a token has 16 to")
	expectOutcome(t, "control -c c.yaml --listen 127.0.0.1:0 --token-file none", 2, "", "cannot read the token")
	expectOutcome(t, "control -c c.yaml --log-format xml", 2, "", "give text or json")
	t.Setenv(tokenVariable, "  fedcba9876543210 ")
	for path, want := range map[string]string{"": "fedcba9876543210", "token": "0123456789abcdef"} {
		if got, err := readToken(path, tokenVariable); got != want {
			t.Errorf("with the file %q the token is %q: %v", path, got, err)
		}
	}

	log, err := os.Create("log")
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	ctx, stop := context.WithCancel(t.Context())
	code := make(chan int, 1)
	go func() {
		code <- (&app{stderr: log}).execute(ctx, strings.Fields(fmt.Sprint("dev -c c.yaml --log-format json --token-file token --listen ", addresses[2])))
	}()
	eventuallyHas(t, page(addresses[2], "/api/v1/status"), "401 ")
	eventuallyHas(t, page(addresses[2], "/"), "200 OK", "<title>insitu")
	eventuallyHas(t, page(addresses[2], "/metrics"), `insitu_build_info{command="dev"`)
	if stop(); <-code != exitDone {
		t.Error("it did not stop cleanly")
	}
	text, _ := os.ReadFile("log") // what is missing shows in the comparison
	for line := range strings.Lines(string(text)) {
		if !json.Valid([]byte(line)) || strings.Contains(line, "0123456789abcdef") {
			t.Errorf("the log has %s", line)
		}
	}
	if want := fmt.Sprintf(`"msg":"serving the console","url":"http://%s/"`, addresses[2]); !strings.Contains(string(text), want) {
		t.Errorf("no %s in\n%s", want, text)
	}
}
