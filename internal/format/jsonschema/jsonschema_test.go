package jsonschema

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func specimenOf(text string, references ...File) (string, error) {
	s, err := New(text, references...)
	if err != nil {
		return "", err
	}
	specimen, err := s.Specimen()
	return string(specimen), err
}

func TestSpecimens(t *testing.T) {
	address := File{"address.json", `{"properties":{"zip":{"type":"integer"},"next":{"$ref":"#"}}}`}
	for field, want := range map[string]string{
		`{"type":["null","number"]}`:                                            `0.5`,
		`{"oneOf":[{"type":"null"},{"type":"string","format":"date-time"}]}`:    `"2000-01-01"`,
		`{"anyOf":[{"type":"integer"},{"type":"string"}]}`:                      `null`,
		`{"type":"string","pattern":"^(?!x)"}`:                                  `"text"`,
		`{"type":"array","items":{"$ref":"#/definitions/flag"}}`:                `[true]`,
		`{"type":"object","additionalProperties":{"type":"string"}}`:            `{"0":null}`,
		`{"$ref":"address.json"}`:                                               `{"next":null,"zip":1}`,
		`{"allOf":[{"$ref":"address.json"},{"properties":{"a":{"$ref":"#"}}}]}`: `{"a":null,"next":null,"zip":1}`,
	} {
		for _, head := range []string{``, `"$id":"https://shop.example/v1/order.json","$schema":"https://json-schema.org/draft/2020-12/schema",`} {
			got, err := specimenOf(`{`+head+`"definitions":{"flag":{"type":"boolean"}},"properties":{"f":`+field+`}}`, address)
			if got != `{"f":`+want+`}` {
				t.Errorf("%s%s gives %s, %v", head, field, got, err)
			}
		}
	}
}

func TestOnlyReferencesAreLoaded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "other.json")
	if err := os.WriteFile(path, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := specimenOf(fmt.Sprintf(`{"$ref":%q}`, "file://"+filepath.ToSlash(path)))
	if !strings.Contains(fmt.Sprint(err), "not among the references") {
		t.Errorf("got %v", err)
	}
}

func TestASchemaThatBranchesWithoutEndIsCutShort(t *testing.T) {
	definitions := `"d60":{}`
	for i := range 60 {
		definitions += fmt.Sprintf(`,"d%d":{"properties":{"a":{"$ref":"#/definitions/d%d"},"b":{"$ref":"#/definitions/d%[2]d"}}}`, i, i+1)
	}
	got, err := specimenOf(`{"$ref":"#/definitions/d0","definitions":{` + definitions + `}}`)
	if err != nil || len(got) > 20*maxFields {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}
