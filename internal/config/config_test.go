package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

const minimal = "name: fraud\nsites:\n  North-1: {brokers: [\"127.0.0.1:9092\"]}\n"

func load(t *testing.T, text string, args ...string) (*Config, string, error) {
	t.Helper()
	dir := t.TempDir()
	path := filepath.Join(dir, "c.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
	flags.Int("shards", 1, "")
	flags.String("network", "", "")
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	c, err := Load(path, flags)
	return c, dir, err
}

func TestDefaultsAndCase(t *testing.T) {
	c, _, err := load(t, minimal)
	if err != nil || c.Clock != WallClock || c.Lateness != Auto || c.Correctable() != 24*time.Hour || c.IdleTimeout != 2*time.Second || c.Shards != 1 ||
		!reflect.DeepEqual(c.Sites, map[string]Site{"North-1": {Brokers: []string{"127.0.0.1:9092"}}}) {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestANameStaysAsItIsWritten(t *testing.T) {
	for _, name := range []string{"007", "1e3", "2026-01-01", "True"} {
		if c, _, err := load(t, strings.Replace(minimal, "fraud", name, 1)); err != nil || c.Name != name {
			t.Errorf("%s gives %+v, %v", name, c, err)
		}
	}
}

func TestFlagsOverVariablesOverTheFile(t *testing.T) {
	text := minimal + "shards: 2\nnetwork: net.csv\nidle_timeout: never\nlateness: 0\ncontrol: North-1\nclock: wall\n"
	c, dir, err := load(t, text)
	if err != nil || c.Shards != 2 || c.Network != filepath.Join(dir, "net.csv") || c.IdleTimeout != Never || c.Lateness != 0 || c.Control != "North-1" {
		t.Fatalf("from the file: %+v, %v", c, err)
	}
	t.Setenv("INSITU_SHARDS", "3")
	t.Setenv("INSITU_CLOCK", "event")
	t.Setenv("INSITU_SITES_NORTH_1_BROKERS", "127.0.0.1:1, 127.0.0.1:2")
	if c, _, err = load(t, text); err != nil || c.Shards != 3 || c.Clock != EventClock || len(c.Sites["North-1"].Brokers) != 2 {
		t.Fatalf("from variables: %+v, %v", c, err)
	}
	if c, _, err = load(t, text, "--shards", "4", "--network", "here.csv"); err != nil || c.Shards != 4 || c.Network != "here.csv" {
		t.Fatalf("from flags: %+v, %v", c, err)
	}
	t.Setenv("INSITU_LATENESS", "soon")
	if _, _, err = load(t, text); err == nil || !strings.HasPrefix(err.Error(), `INSITU_LATENESS: lateness cannot be "soon"`) {
		t.Errorf("got %v", err)
	}
}

func TestErrorsNameTheirPlace(t *testing.T) {
	for text, want := range map[string]string{
		"":                                        "c.yaml: a configuration needs a name and sites",
		"- a":                                     "c.yaml:1: expected keys with values",
		"name: a.b":                               `c.yaml:1: name cannot be "a.b"`,
		minimal + "latenes: 1s":                   `c.yaml:4: unknown key "latenes"; did you mean "lateness"?`,
		minimal + "lateness: 2":                   `c.yaml:4: lateness cannot be "2": give a duration with its unit`,
		minimal + "lateness: -1s":                 `c.yaml:4: lateness cannot be "-1s": give a duration from 0s`,
		minimal + "clock: [wall]":                 "c.yaml:4: clock takes a single value",
		minimal + "clock: sun":                    `c.yaml:4: clock cannot be "sun": give wall or event`,
		minimal + "shards: 65":                    `c.yaml:4: shards cannot be "65": the most is 64`,
		minimal + "control: north-1":              `c.yaml:4: control cannot be "north-1": give one of the sites [North-1]`,
		minimal + "timezone: Mars":                `c.yaml:4: timezone cannot be "Mars"`,
		minimal + "name: again":                   "c.yaml:4: name is already given on line 1",
		minimal + "  b: {broker: []}":             `c.yaml:4: unknown key "broker"; did you mean "brokers"?`,
		minimal + "  b: {brokers: [nowhere]}":     `c.yaml:4: brokers cannot have "nowhere": give HOST:PORT`,
		minimal + "  b:":                          "c.yaml:4: site b needs brokers",
		minimal + "  b: {types: []}":              "c.yaml:4: types is empty",
		minimal + "  b: {inputs: [{type: a}]}":    "c.yaml:4: an input needs a topic",
		minimal + "  b: {inputs: [calls, calls]}": `c.yaml:4: inputs has "calls" twice`,
		minimal + "  a.b: {}":                     "c.yaml:4: ",
	} {
		if _, _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %s", text, err, want)
		}
	}
}
