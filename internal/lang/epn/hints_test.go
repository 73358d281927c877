package epn_test

import "testing"

func TestFaultyHintsAreRefused(t *testing.T) {
	for keys, want := range map[string]string{
		`"strategy": §"pusj"`:                                 `did you mean "push"?`,
		`"latency": §"2s"`:                                    `latency: "2s" is not a whole number from 1`,
		`"coordinator": §["north"]`:                           "coordinator: this must be a string",
		`"siteWeights": §{"north": 1}`:                        "only a GM agent has a threshold",
		`"PushToCoordinators": §["north", "south"]`:           "a rule has one coordinator, so name one site",
		`"PushToCoordinators": §"north,south"`:                `name one site, not "north,south"`,
		`"PushToCoordinators": §{"north": true}`:              "this must be true, the name of a site, or a list with one",
		`"PushToCoordinators": true, "strategy": §"pull"`:     "PushToCoordinators asks for push",
		`"PushToCoordinators": "north", "coordinator": §"up"`: "PushToCoordinators names the site north",
	} {
		checkRefusal(t, edited(t, `"epaType"`, keys+`, "epaType"`), want)
	}
	checkRefusal(t, edited(t, `[{"name": "Sum"`, `[§{"name": "Sum"`,
		`{"name": "caller"`, `{"name": "PushToCoordinators", "defaultValue": "north"}, {"name": "caller"`,
		`{"name": "who"`, `{"name": "PushToCoordinators", "defaultValue": "south"}, {"name": "who"`,
	), `but a rule has one coordinator; choose it with "coordinator"`)
}
