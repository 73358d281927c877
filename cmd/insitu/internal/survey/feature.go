package survey

import "regexp"

const (
	unreadable   = "a file that is unreadable or too large"
	otherMistake = "other errors"
)

// features turns a compiler's message into the name of a feature. The first pattern that fits counts.
// A missing function is named, since one extension may serve many files. A missing field is one file's slip.
var features = []struct {
	message *regexp.Regexp
	name    string
}{
	{regexp.MustCompile(`(?s)uses (.+), which is not supported`), "$1 in a regular expression"},
	{regexp.MustCompile(`^(the hint \w+).* is not supported`), "$1"}, // whatever its value
	{regexp.MustCompile(`^(.+?),? is not supported`), "$1"},
	{regexp.MustCompile(`^no event type is named`), "an undeclared event type"},
	{regexp.MustCompile(`^no field, stream or variable|has no field "`), "an undeclared field"},
	{regexp.MustCompile(`^no (?:context|variable|table or named window) is named`), "an undeclared context, variable, table or named window"},
	{regexp.MustCompile(`^no ([a-z ]+) is named "([^"]*)"`), "the unknown $1 $2"},
	{regexp.MustCompile(`(?:has no|^unknown) method "?(\w+)`), "the unknown method $1"},
	{regexp.MustCompile(`^expected `), "a syntax error"},
}

func featureOf(message string) string {
	for _, feature := range features {
		if match := feature.message.FindStringSubmatchIndex(message); match != nil {
			return string(feature.message.ExpandString(nil, feature.name, message, match))
		}
	}
	return otherMistake
}
