package config

import (
	"strings"
	"testing"
)

func TestResidency(t *testing.T) {
	for entry, want := range map[string]string{
		"{fields: [A.k, '*.ip'], stay: North-1}":                                 "",
		"{fields: A.k, pseudonym: {env: K}}":                                     "",
		"{fields: [A.k], stay: [north-1]}":                                       `c.yaml:4: A.k is to stay in north-1, which is not among the sites; did you mean "North-1"?`,
		"{fields: [card], stay: [North-1]}":                                      "give a type, a dot and a field",
		"{fields: ['A.*'], stay: [North-1]}":                                     "* can only stand for a whole type's name",
		"{fields: [A.@time], stay: [North-1]}":                                   "go wherever the event goes",
		"{fields: [A.k]}":                                                        "needs either stay",
		"{fields: [A.k], stay: [North-1], pseudonym: {env: K}}":                  "needs either stay",
		"{stay: [North-1]}":                                                      "needs fields",
		"{fields: [A.k], pseudonym: hunter2}":                                    "pseudonym is a secret",
		"{fields: A.k, pseudonym: {env: K}}, {fields: A.k, pseudonym: {env: L}}": "A.k has pseudonyms already",
	} {
		_, _, err := load(t, minimal+"residency: ["+entry+"]\n")
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%s: got %v, want %q", entry, err, want)
		}
	}
}
