package pseudonym

import (
	"encoding/json"
	"strings"
	"testing"

	"insitu/internal/base/residency"
)

// The key and the text are those of RFC 4231's second case, whose HMAC-SHA256 begins with these digits.
const key, text, digest = "Jefe", "what do ya want for nothing?", "ps_5bdcc146bf60754e6a042426089575c7"

func replacer(fields ...residency.Field) (r Replacer) {
	for _, field := range fields {
		r = append(r, Target{residency.Pseudonym{Field: field}, Key(key)})
	}
	return r
}

func TestReplace(t *testing.T) {
	for _, c := range []struct {
		field        residency.Field
		record, want string
	}{
		{"A.v", `{"@type":"A","v":"TEXT","w":"TEXT"}`, `{"@type":"A","v":"DIGEST","w":"TEXT"}`},
		{"A.v", `{ "\u0076" : "\u0077hat do ya want for nothing?" , "@type":"A" }`, `{"v":"DIGEST","@type":"A"}`},
		{"A.v", `{"@type":"A","v":"TEXT","v":"TEXT"}`, `{"@type":"A","v":"DIGEST","v":"DIGEST"}`},
		{"A.v", `{"@type":"AB","v":"TEXT"}`, `{"@type":"AB","v":"TEXT"}`},
		{"A.v", `{"Name":"A","v":"TEXT"}`, `{"Name":"A","v":"DIGEST"}`},
		{"A.v", `{"@type":"B","@aliases":["B","A"],"v":"TEXT"}`, `{"@type":"B","@aliases":["B","A"],"v":"DIGEST"}`},
		{"A.v", `{"@type":"A","v":[ "TEXT", null, "", ["DIGEST"]]}`, `{"@type":"A","v":["DIGEST",null,"",["DIGEST"]]}`},
		{"A.v", `{"@time":1}`, `{"@time":1}`},
		{"*.v", `{"@type":"Any","v":"TEXT"}`, `{"@type":"Any","v":"DIGEST"}`},
		{"com.A.u.v", `{"@type":"com.A","u":[{"v":"TEXT"},3],"u.v":"TEXT"}`, `{"@type":"com.A","u":[{"v":"DIGEST"},3],"u.v":"DIGEST"}`},
		{"T.v", `{"@type":"@load:T","rows":[{"v":"TEXT"}]}`, `{"@type":"@load:T","rows":[{"v":"DIGEST"}]}`},
	} {
		spell := strings.NewReplacer("TEXT", text, "DIGEST", digest).Replace
		got, err := replacer(c.field).Replace([]byte(spell(c.record)), func(pseudonym, value string) {
			if pseudonym != digest || value != text {
				t.Errorf("%s stands for %q", pseudonym, value)
			}
		})
		if err != nil || string(got) != spell(c.want) {
			t.Errorf("%s in %s: got %s, %v", c.field, c.record, got, err)
		}
	}
}

func TestANumberHasThePseudonymOfItsDigits(t *testing.T) {
	var records []string
	for _, value := range []string{`4711`, `"4711"`, `4711.0`, `4.711e3`} {
		got, _ := replacer("A.v").Replace([]byte(`{"@type":"A","v":`+value+`}`), nil)
		records = append(records, string(got))
		if records[0] != string(got) || strings.Contains(string(got), "4711") {
			t.Errorf("%s gives %s, and 4711 %s", value, got, records[0])
		}
	}
}

func FuzzReplace(f *testing.F) {
	f.Add(`{"@type":"A","u":[{"v":"x"}],"v":1}`)
	f.Fuzz(func(t *testing.T, record string) {
		r := replacer("A.v", "*.u.v")
		once, err := r.Replace([]byte(record), nil)
		if err != nil {
			return
		}
		twice, err := r.Replace(once, nil)
		if err != nil || string(once) != string(twice) || json.Valid([]byte(record)) && !json.Valid(once) {
			t.Errorf("%s gave %s, and then %s, %v", record, once, twice, err)
		}
	})
}
