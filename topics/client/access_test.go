package client

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"insitu/internal/config"
	"insitu/schemas/plan"
	"insitu/topics/kafka/embedded"
)

func open(t *testing.T, sites map[string]config.Site) *Deployment {
	c := config.Default()
	c.Name, c.TopicPrefix, c.Control, c.Sites = "d", "x.y", "c", sites
	d := Open(c, slog.New(slog.DiscardHandler), nil)
	t.Cleanup(d.Close)
	return d
}

func TestAnotherSiteMayReadOnlyItsOutboxesAndTheHandovers(t *testing.T) {
	d := open(t, map[string]config.Site{"a": {Split: 2}, "a.2": {Split: 2}, "b": {}, "bb": {}, "c": {}})
	n := d.Names
	for topic, want := range map[string]bool{
		n.Outbox("a", "b", 1): true, n.Outbox("a.2", "b.3", 12): true, n.Handover("a.2", 7): true, n.Shares("a", 2): true,
		n.Outbox("a", "bb", 1): false, n.Outbox("a", "a", 1): false, n.Handover("a", 0): false,
		n.State("a", 1): false, n.Log("a"): false, n.Input("a"): false, n.Plans(): false,
	} {
		allowed := slices.ContainsFunc(d.ACLs("a"), func(acl ACL) bool {
			return acl.Role == "b" && (acl.Name == topic || acl.Prefixed && strings.HasPrefix(topic, acl.Name))
		})
		if allowed != want || !d.owns(topic) || !strings.HasPrefix(topic, "x.y.d.") {
			t.Errorf("%s: b may use it: %v; the deployment owns it: %v", topic, allowed, d.owns(topic))
		}
	}
}

func TestASweepTakesOnlyItsOwnPartsVersions(t *testing.T) {
	n := open(t, nil).Names
	for name, want := range map[string]int{
		n.Outbox("a", "v2", 3): 3, n.Outbox("a", "b.2", 4): 4, n.Handover("a", 5): 5, n.Shares("a", 8): 8, n.State("a", 6): 6, n.Group("a", 7): 7,
		n.Outbox("a.2", "b", 1): 0, n.Handover("a", 0): 0, n.Adapter("a", "v1"): 0, n.Handover("ab", 1): 0,
	} {
		if got := n.versionOf("a", name); got != want {
			t.Errorf("%s is of version %d, want %d", name, got, want)
		}
	}
}

func TestASecuredDeploymentConnectsToNoSiteThatOnlyAPlanNames(t *testing.T) {
	broker, err := embedded.StartInMemory(embedded.AnyPort)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(broker.Close)
	for security, want := range map[*config.TLS]error{nil: nil, {}: errNotConfigured} {
		d := open(t, map[string]config.Site{"c": {TLS: security}})
		d.meet(&plan.Plan{Sites: []plan.Site{{Name: "new", Brokers: broker.Addresses()}}})
		if _, err := d.Cluster("new").Reach(t.Context()); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

// An output keeps its position under the name of the first control site on the same brokers.
func TestANewControlSiteMayGoOnWithAnOutputsPosition(t *testing.T) {
	d := open(t, map[string]config.Site{"a": {Brokers: []string{"one:1"}}, "b": {Brokers: []string{"two:1"}}, "c": {Brokers: []string{"one:1"}}})
	d.Config.Outputs = []config.Output{{Topic: "alarms"}}
	for name, want := range map[string]bool{d.Names.Output("a", "alarms"): true, d.Names.Output("b", "alarms"): false, d.Names.Adapter("a", "hook"): false} {
		for _, resource := range []string{TopicResource, GroupResource, TransactionResource} {
			allowed := slices.ContainsFunc(d.ACLs("c"), func(acl ACL) bool {
				return acl.Role == "c" && acl.Resource == resource && (acl.Name == name || acl.Prefixed && strings.HasPrefix(name, acl.Name))
			})
			if allowed != want {
				t.Errorf("c may use the %s %s: %v", resource, name, allowed)
			}
		}
	}
}
