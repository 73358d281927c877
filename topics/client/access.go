package client

import (
	"slices"
	"strings"

	"insitu/internal/base/site/part"
	"insitu/internal/config"
)

// The roles that are no site's, and cannot be a site's name.
const (
	Operator  = "(operator)" // control, and the commands that a person runs
	Destroyer = "(destroy)"  // what destroy needs besides
)

// The kinds of resource, and the operations, as kafka-acls spells them.
const (
	TopicResource       = "topic"
	GroupResource       = "group"
	TransactionResource = "transactional-id"

	Read            = "Read"
	Write           = "Write"
	Create          = "Create"
	Delete          = "Delete"
	Alter           = "Alter"
	DescribeConfigs = "DescribeConfigs"
)

// ACL is what a role needs of a resource. Kafka adds Describe to Read, Write, Delete and Alter.
type ACL struct {
	Role       string   `json:"role"` // a site, for its processes, or Operator or Destroyer
	Resource   string   `json:"resource"`
	Name       string   `json:"name"`
	Prefixed   bool     `json:"prefixed"`
	Operations []string `json:"operations"`
}

type acls []ACL

// allow takes a name that ends in a dot, or holds a *, as a prefix.
func (list *acls) allow(role, resource, name string, operations ...string) {
	prefix, _, isPattern := strings.Cut(name, "*")
	acl := ACL{role, resource, prefix, isPattern || strings.HasSuffix(name, "."), operations}
	if prefix == "" {
		acl.Name, acl.Prefixed = "*", false // Kafka's name for all
	}
	*list = append(*list, acl)
}

// mayControl reports whether the plans may be at a site: with no control configured, any may have them.
func (d *Deployment) mayControl(site string) bool {
	return d.Config.Control == "" || part.Site(d.Config.Control) == site
}

// ACLs returns all that the deployment needs on the brokers of a site.
func (d *Deployment) ACLs(site string) []ACL {
	var list acls
	d.allowHome(&list, site)
	for _, reader := range d.Config.WholeSites() {
		for i := 0; reader != site && i < d.Config.Sites[site].Parts(); i++ {
			list.allow(reader, TopicResource, d.Names.outboxes(part.Name(site, i), reader), Read)
			list.allow(reader, TopicResource, d.Names.handovers(part.Name(site, i)), Read)
		}
		if d.mayControl(site) {
			// A site writes only to end a hold that no controller has.
			list.allow(reader, TopicResource, d.Names.Plans(), Read, Write)
		}
		if d.mayControl(site) && reader != site {
			list.allow(reader, TopicResource, d.Names.Progress(), Read)
		}
		if d.mayControl(site) && reader != site && d.Config.Sites[reader].Consumers != nil {
			list.allow(reader, TopicResource, d.Names.Detections(), Read)
		}
	}
	d.allowOperator(&list, site)
	slices.SortStableFunc(list, func(a, b ACL) int { return strings.Compare(a.Role, b.Role) })
	return list
}

func (d *Deployment) allowHome(list *acls, site string) {
	own := d.Names.name(site) + "."
	list.allow(site, TopicResource, own, Create, Read, Write, Delete, DescribeConfigs)
	list.allow(site, GroupResource, own, Read, Delete)
	list.allow(site, TransactionResource, own, Write)
	if d.growsInput(site) {
		list.allow(site, TopicResource, d.Names.Input(site), Alter)
	}
	for _, input := range d.Config.Sites[site].Inputs {
		list.allow(site, TopicResource, input, Read)
	}
	if !d.mayControl(site) {
		return
	}
	list.allow(site, TopicResource, own, Alter) // to take a lost control site's place
	list.allow(site, TopicResource, d.Names.Detections(), Read, Write)
	list.allow(site, TopicResource, d.Names.Progress(), Read, Write)
	for _, output := range d.Config.Outputs {
		list.allow(site, TopicResource, output.Topic, Create, Write, DescribeConfigs)
		d.allowEarlierPositions(list, site, output.Topic)
	}
}

// allowEarlierPositions lets an output go on from where it was at an earlier control site with the same brokers.
func (d *Deployment) allowEarlierPositions(list *acls, site, output string) {
	for _, earlier := range d.Config.WholeSites() {
		if earlier == site || !d.ShareBrokers(site, earlier) {
			continue
		}
		position := d.Names.Output(earlier, output)
		list.allow(site, TopicResource, position, Create, Read, Write)
		list.allow(site, GroupResource, position, Read)
		list.allow(site, TransactionResource, position, Write)
	}
}

// growsInput reports whether the site's input topic is given a partition for each part.
func (d *Deployment) growsInput(site string) bool {
	return d.Config.Sites[site].HasOwnInput() && d.Config.Sites[site].Split > 1
}

func (d *Deployment) allowOperator(list *acls, site string) {
	list.allow(Operator, TopicResource, d.Names.Prefix(), Create, Read, DescribeConfigs)
	if d.Config.Sites[site].HasOwnInput() {
		list.allow(Operator, TopicResource, d.Names.Input(site), Write)
		list.allow(Operator, TopicResource, d.Names.Resent(site), Write)
		list.allow(Operator, TransactionResource, d.Names.Resent(site), Write)
	}
	if d.growsInput(site) {
		list.allow(Operator, TopicResource, d.Names.Input(site), Alter)
	}
	for i := range d.Config.Sites[site].Parts() { // for resume and drop
		list.allow(Operator, TopicResource, d.Names.SitePlans(part.Name(site, i)), Write)
	}
	if d.mayControl(site) {
		list.allow(Operator, TransactionResource, d.Names.name(site)+".", Write) // drop fences its deliveries
		list.allow(Operator, TopicResource, d.Names.Plans(), Write)
		list.allow(Operator, TopicResource, d.Names.Index(), Write)
		for _, other := range d.Config.WholeSites() { // tail and status ask for marks
			if other != site {
				list.allow(Operator, TopicResource, d.Names.Asks(site, other), Write)
			}
		}
		list.allow(Operator, GroupResource, d.Names.Controllers(), Read)
	}
	list.allow(Destroyer, TopicResource, d.Names.Prefix(), Delete)
	list.allow(Destroyer, GroupResource, d.Names.Prefix(), Delete)
}

// TopicUse is a topic, with <N> for a version's number, and what it is for.
type TopicUse struct {
	Name string `json:"name"`
	Use  string `json:"use"`
}

// Topics returns those that the deployment may use on the brokers of a site.
func (d *Deployment) Topics(site string) (topics []TopicUse) {
	add := func(name, use string) { topics = append(topics, TopicUse{name, use}) }
	settings, n := d.Config.Sites[site], d.Names
	for _, input := range n.Inputs(d.Config, site) {
		add(input, "events")
	}
	for i := range settings.Parts() {
		name := part.Name(site, i)
		add(n.Log(name), "the accepted events, in order")
		add(n.Dead(name), "rejected records")
		add(n.Status(name), "what the processes report")
		add(n.Digest(name), "the few reports that a controller follows")
		add(n.SitePlans(name), "the site's copy of the plans")
		add(n.State(name, 0), "the sequencer's checkpoints")
		add(n.name(name, "v<N>", "state"), "a version's snapshots")
		add(n.name(name, "v<N>", "kept"), "earlier states, for corrections")
		add(n.handovers(name)+"v<N>", "the state that a version hands to the next")
		add(n.handovers(name)+"shares.v<N>", "the state of keys that move to other homes")
		add(n.handovers(name)+"codicils.v<N>", "what late events change of that state")
		add(n.Saved(name), "the state of rules that have stopped")
		add(n.outboxes(name, "<SITE>")+"v<N>", "what the site sends to that site")
	}
	if settings.HasOwnInput() {
		add(n.Resent(site), "which dead letters have been sent again")
	}
	if d.Config.Policy().Pseudonyms != nil {
		add(n.Pseudonyms(site), "the values behind the site's pseudonyms")
	}
	if settings.DropsRepeats() {
		add(n.IDs(site), "the ids by which repeated records are known")
	}
	add(n.Asks(site, "<SITE>"), "the marks that the site wants of that site")
	if settings.Split > 1 {
		add(n.Handover(site, 0), "the input partitions that parts hand on")
	}
	for _, adapter := range slices.Concat(settings.Producers, settings.Consumers) {
		if adapter.Kind == config.IngestKind {
			add(n.Keys(site, adapter.Name), "the idempotency keys that it has taken")
		} else {
			add(n.Adapter(site, adapter.Name), "an adapter's position")
		}
	}
	if d.mayControl(site) {
		add(n.Plans(), "the versions")
		add(n.Detections(), "the detections")
		add(n.Index(), "where a search finds them")
		add(n.Progress(), "how far the detections are complete")
		for _, output := range d.Config.Outputs {
			add(output.Topic, "an output")
			add(n.Output(site, output.Topic), "an output's position")
		}
	}
	return topics
}
