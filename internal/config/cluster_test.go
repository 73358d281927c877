package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const everything = `name: fraud
control: a
outputs: [{topic: alarms, statements: [Fraud], key: caller, format: avro}]
sites:
  a:
    brokers: ["127.0.0.1:9092"]
    tls: {ca: ca.pem}
    sasl: {mechanism: PLAIN, username: me, password: {env: TEST_PASSWORD}}
    registry: {url: "http://127.0.0.1:8081", token: {file: token}}
    inputs:
      - plain
      - {topic: "calls.*", format: avro, start: newest, lateness: 0s, idle_timeout: never}
      - {topic: calls.old, format: csv, columns: [a, b], delimiter: "\t", start: 1970-01-01T00:00:01Z}
    producers: [{name: in, kind: rest, url: "http://127.0.0.1:1/x", mode: single}]
    consumers: [{name: out, kind: mine, properties: {Queue: 007}}]
`

func TestInputsAndAdapters(t *testing.T) {
	c, dir, err := load(t, everything)
	if err != nil {
		t.Fatal(err)
	}
	site := c.Sites["a"]
	for topic, want := range map[string]string{"plain": "plain", "calls.eu.1": "calls.*", "calls.old": "calls.old", "calls": "", "plainer": ""} {
		if got := site.InputOf(topic); got != want {
			t.Errorf("%s belongs to the input %q, want %q", topic, got, want)
		}
	}
	avro, csv := site.Settings["calls.*"], site.Settings["calls.old"]
	if avro.Framing != RegistryFraming || avro.Start != Newest || *avro.Lateness != 0 || *avro.IdleTimeout != Never || site.Settings["plain"] != nil {
		t.Errorf("got %+v", avro)
	}
	if csv.Delimiter != '\t' || csv.Start != 1000 || csv.Lateness != nil {
		t.Errorf("got %+v", csv)
	}
	if p := site.Producers[0]; !p.Single || p.Interval != time.Second || site.Consumers[0].Properties["Queue"] != "007" || site.TLS.CA != filepath.Join(dir, "ca.pem") {
		t.Errorf("got %+v", site)
	}
}

func TestSecretsAreReadWhenTheyAreUsed(t *testing.T) {
	t.Setenv("TEST_PASSWORD", "hunter2")
	c, dir, err := load(t, everything)
	if err != nil {
		t.Fatal(err)
	}
	site := c.Sites["a"]
	if password, err := site.SASL.Password.Read(); password != "hunter2" || err != nil || strings.Contains(fmt.Sprintf("%#v", *site.SASL), "hunter2") {
		t.Errorf("got %q, %v from %#v", password, err, *site.SASL)
	}
	if _, err := site.Registry.Token.Read(); err == nil || !strings.Contains(err.Error(), filepath.Join(dir, "token")) {
		t.Errorf("a missing file gives %v", err)
	}
	if err := os.WriteFile(filepath.Join(dir, "token"), []byte(" t \r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if token, err := site.Registry.Token.Read(); token != " t " || err != nil {
		t.Errorf("got %q, %v", token, err)
	}
}

func TestClusterErrorsNameTheirCauseAndNoSecret(t *testing.T) {
	for settings, want := range map[string]string{
		"sasl: {mechanism: PLAIN, username: u, password: hunter2}":     "password is a secret",
		"sasl: {mechanism: PLAIN, username: u, password: {hunter2}}":   "password is a secret",
		"sasl: {mechanism: PLAIN, username: u}":                        "PLAIN needs a username and a password",
		"sasl: {mechanism: OAUTHBEARER}":                               "OAUTHBEARER needs either",
		"registry: {url: 'https://u:hunter2@127.0.0.1'}":               "url: an address cannot hold a user",
		"tls: {cert: c.pem}":                                           "tls needs both cert and key",
		"sasl: {mechanism: OAUTHBEARER, extensions: {auth: x}}":        `auth cannot be "x": an extension's name`,
		"sasl: {mechanism: PLAIN, extensions: {a: x}}":                 "only OAUTHBEARER takes extensions",
		"sasl: {mechanism: AWS_MSK_IAM, password: {env: P}}":           "AWS_MSK_IAM takes no secret here",
		"inputs: [{topic: a, format: protobuf}]":                       "the input a has its schemas in a registry, so site b needs one",
		"inputs: [{topic: a, key_format: json}]":                       "key_format needs a key_field",
		"inputs: [{topic: a, format: csv, columns: [c], id_field: d}]": "type_field and time_field must be among the columns, and so must id_field",
		"inputs: [{topic: a, format: csv, columns: [c], records: r}]":  "format: csv takes neither",
		"tls: maybe":                                                "tls takes true",
		"inputs: ['a?']":                                            `an input cannot be "a?"`,
		"inputs: [{topic: a, format: avro}]":                        "the input a is Avro, so it needs schemas, or site b a registry",
		"inputs: [{topic: a, format: csv}]":                         "format: csv needs columns",
		"inputs: [{topic: a, format: avro, schemas: [s]}]":          "schemas needs a framing",
		"inputs: [{topic: a, time_field: t, time_from: timestamp}]": "give time_field or time_from",
		"producers: [{name: p, kind: file}]":                        "adapter p: path is missing",
		"producers: [{name: p, kind: file, url: x}]":                `unknown key "url"`,
		"consumers: [{name: p, kind: a}, {name: p, kind: a}]":       "an adapter needs a name that no other",
	} {
		_, _, err := load(t, minimal+"  b: {brokers: ['127.0.0.1:1'], "+settings+"}")
		if err == nil || !strings.Contains(err.Error(), "c.yaml:4: "+want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v, want %s", settings, err, want)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(everything)
	f.Add(minimal)
	f.Fuzz(func(t *testing.T, text string) {
		if c, _, err := load(t, text); err == nil && (c.Name == "" || len(c.Sites) == 0) {
			t.Errorf("%q loads with no name or no site", text)
		}
	})
}
