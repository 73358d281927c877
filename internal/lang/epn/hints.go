package epn

import (
	"math"
	"slices"
	"strings"

	"insitu/internal/base/ir"
)

// pushKey is FERARI's name for the site that events are sent to. It is a key of an agent, or an attribute of an event type.
const pushKey = "PushToCoordinators"

// hintKeys are the keys of an agent that speak to the optimizer, and are no part of its identity.
var hintKeys = []string{"strategy", "coordinator", "latency", "siteWeights", pushKey}

// push is a request to send events to one site. With no site, the optimizer chooses it.
type push struct {
	at   *node
	site string
}

// hints reads what an agent asks of the optimizer. s is its statement, which shows the types that it reads.
func (n *network) hints(definition *node, s *ir.Statement) (hints ir.Hints) {
	strategy, coordinator := definition.get("strategy"), definition.get("coordinator")
	strategies := []string{"auto", "local", "push", "pull", "monitor", "home"}
	if chosen := strategy.optionOf(strategies...); chosen > 0 {
		hints.Strategy = strategies[chosen]
	}
	hints.Coordinator = coordinator.text()
	if latency := definition.get("latency"); latency.given() {
		hints.Latency = latency.whole(1, maxDuration)
	}
	hints.Weights = siteWeights(definition.get("siteWeights"))
	for _, member := range definition.members() {
		if slices.Contains(hintKeys, member.key) && !member.blank() {
			hints.Pos = member.pos
			break
		}
	}

	request := readPush(definition.get(pushKey))
	switch {
	case request == nil && definition.get(pushKey).blank() && !strategy.given() && !coordinator.given():
		request = n.pushOfInputs(definition, s)
	case request == nil:
	case strategy.given() && hints.Strategy != "push":
		strategy.fail("%s asks for push; keep only one of the two keys", pushKey)
	case coordinator.given() && request.site != "" && request.site != hints.Coordinator:
		coordinator.fail("%s names the site %s; keep only one of the two keys", pushKey, request.site)
	}
	if request == nil {
		return hints
	}
	if hints.Strategy = "push"; request.site != "" {
		hints.Coordinator = request.site
	}
	if hints.Pos.Source == nil {
		hints.Pos = request.at.pos
	}
	return hints
}

// readPush reads true, a site or a list of one site. It returns nil for false, or for nothing.
func readPush(value *node) *push {
	switch {
	case value.blank():
		return nil
	case value.kind == object:
		value.fail("this must be true, the name of a site, or a list with one")
	case value.kind == list && len(value.children) > 1:
		value.fail("a rule has one coordinator, so name one site")
	case value.kind == list:
		value.children[0].required()
		return &push{value, oneSite(value.children[0])}
	case strings.EqualFold(value.text(), "false"):
		return nil
	case strings.EqualFold(value.text(), "true"):
		return &push{at: value}
	}
	return &push{value, oneSite(value)}
}

// oneSite takes a name with or without the quotes that a defaultValue usually has.
func oneSite(value *node) string {
	site := strings.Trim(value.text(), `'"`)
	if strings.ContainsAny(site, ",; ") {
		value.fail("a rule has one coordinator, so name one site, not %q", site)
	}
	return site
}

// declarePush notes that a type has the attribute pushKey, whose default names the site.
func (n *network) declarePush(typeName string, attribute *node) {
	request := &push{at: attribute}
	if value := attribute.get("defaultValue"); !value.blank() {
		request = readPush(value)
	}
	if request != nil {
		n.pushes[typeName] = append(n.pushes[typeName], request)
	}
}

// pushOfInputs returns what the types that a statement reads ask for, or nil.
func (n *network) pushOfInputs(definition *node, s *ir.Statement) (found *push) {
	s.Walk(ir.Visitor{Filter: func(f *ir.Filter) {
		for _, request := range n.pushes[f.Schema.Name] {
			switch {
			case found == nil || found.site == "":
				found = request
			case request.site != "" && request.site != found.site:
				definition.fail(`its events are pushed both to %s and to %s, but a rule has one coordinator; choose it with "coordinator"`, found.site, request.site)
			}
		}
	}})
	return found
}

func siteWeights(weights *node) map[string]float64 {
	if weights.blank() {
		return nil
	}
	bySite, sum := map[string]float64{}, 0.0
	for _, member := range weights.members() {
		weight := member.number()
		if weight < 0 {
			member.fail("a weight cannot be negative")
		}
		bySite[member.key], sum = weight, sum+weight
	}
	if sum == 0 {
		weights.fail("at least one site needs a weight above zero; to let the optimizer choose, leave this out")
	} else if math.IsInf(sum, 0) {
		weights.fail("the sum of the weights is too large; only their proportions count")
	}
	return bySite
}
