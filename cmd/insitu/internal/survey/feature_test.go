package survey

import "testing"

// The tests of check cover the other messages, with rules that the compiler refuses.
func TestDetailsDoNotSplitAFeature(t *testing.T) {
	for message, want := range map[string]string{
		"the hint some_limit=60,other=5 is not supported":                    "the hint some_limit",
		"a batch window with another, or in a union, is not supported":       "a batch window with another, or in a union",
		"Math.random is not supported: rules must be deterministic":          "Math.random",
		`no function is named "riskOf"; did you mean "rankOf"?`:              "the unknown function riskOf",
		`unknown method "shout" of type string; did you mean "toUpperCase"?`: "the unknown method shout",
	} {
		if got := featureOf(message); got != want {
			t.Errorf("%s: got %q, want %q", message, got, want)
		}
	}
}
