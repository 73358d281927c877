package builtin

import (
	"testing"
	"time"
)

// The expected digests are the test vectors of FIPS 180-4 and RFC 4231, and what sha256sum prints.
func TestDigests(t *testing.T) {
	for want, args := range map[string][]any{
		"ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad": {"sha256", "abc"},
		"e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855": {"sha256", ""},
		"4a99557e4033c3539de2eb65472017cad5f9557f7a0625a09f1c3f6e2ba69c4c": {"sha256", "é"},
		"5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843": {"hmac_sha256", "Jefe", "what do ya want for nothing?"},
	} {
		if got, err := call(time.UTC, args[0].(string), args[1:]...); err != nil || got.Str() != want {
			t.Errorf("%q: got %v, %v; want %s", args, got, err, want)
		}
	}
}
