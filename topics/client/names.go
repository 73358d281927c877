package client

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"insitu/internal/base/site/part"
	"insitu/internal/config"
	"insitu/topics"
)

// Names adds, to a deployment's public names, those that only insitu uses.
type Names struct{ topics.Deployment }

func (n Names) name(parts ...string) string { return n.Prefix() + strings.Join(parts, ".") }

// Inputs returns the topics and patterns that a site's events come from. All its parts share them.
func (n Names) Inputs(c *config.Config, site string) []string {
	inputs := slices.Clone(c.Sites[site].Inputs)
	if own := n.Input(part.Site(site)); c.Sites[site].HasOwnInput() && !slices.Contains(inputs, own) {
		return append(inputs, own)
	}
	return inputs
}

// Reads reports whether a site takes events from a topic. No pattern matches what Kafka or the deployment writes.
func (n Names) Reads(c *config.Config, site, topic string) bool {
	if slices.Contains(n.Inputs(c, site), topic) {
		return true
	}
	return c.Sites[site].InputOf(topic) != "" && !strings.HasPrefix(topic, n.Prefix()) && !strings.HasPrefix(topic, "__") && !c.IsOutput(topic)
}

// Settings returns those of the input by which a site reads a topic, or nil if there are none.
func (n Names) Settings(c *config.Config, site, topic string) *config.Input {
	if topic == n.Input(part.Site(site)) {
		return nil
	}
	return c.Sites[site].Settings[c.Sites[site].InputOf(topic)]
}

// Adapter is the topic of an adapter's position, the group that chooses who runs it, and its transactional id.
func (n Names) Adapter(site, name string) string { return n.name(site, "adapter", name) }

// Output is the same for the output that writes a topic. The topic's own name may be too long, or hold dots.
func (n Names) Output(site, topic string) string {
	const readableBytes = 48
	readable := strings.ReplaceAll(topic[:min(len(topic), readableBytes)], ".", "_")
	sum := sha256.Sum256([]byte(topic))
	return n.Adapter(site, "output-"+readable+"-"+hex.EncodeToString(sum[:4]))
}

// Keys is the topic of the idempotency keys that an HTTP producer has taken.
func (n Names) Keys(site, name string) string { return n.Adapter(site, name) + keysSuffix }

const keysSuffix = ".keys"

func (n Names) isKeys(site, topic string) bool {
	rest, isAdapters := strings.CutPrefix(topic, n.Adapter(site, ""))
	return isAdapters && strings.HasSuffix(rest, keysSuffix)
}

// Progress is the topic, at the control site, that says up to which time the detections are complete.
func (n Names) Progress() string { return n.name("progress") }

// Index is the topic, beside the detections, that says which of their offsets a search must read.
func (n Names) Index() string { return n.name("index") }

// Plans is the topic of plan versions, at the control site.
func (n Names) Plans() string { return n.name("plans") }

// SitePlans is a site's own copy of Plans.
func (n Names) SitePlans(site string) string { return n.name(site, "plans") }

// Log is the topic of a site's accepted events, in order.
func (n Names) Log(site string) string { return n.name(site, "log") }

// Status is the topic on which a site's processes report.
func (n Names) Status(site string) string { return n.name(site, "status") }

// Digest is the topic that has a few of those reports, with the site's statistics. It costs little to follow.
func (n Names) Digest(site string) string { return n.name(site, "digest") }

// State is the topic of a group's progress and snapshots, with a partition for each task.
func (n Names) State(site string, version int) string { return n.Group(site, version) + ".state" }

// Handover is the topic of what a version's tasks hand to the next, with a partition for each task.
// That of version 0 has the input partitions that the parts of a site hand to new ones.
func (n Names) Handover(site string, version int) string {
	if version == 0 {
		return n.Group(site, version) + ".handover"
	}
	return n.handovers(site) + "v" + strconv.Itoa(version)
}

// Shares is the topic of what the tasks of the version before hand to single homes, with a partition for each site.
func (n Names) Shares(site string, version int) string {
	return n.handovers(site) + "shares.v" + strconv.Itoa(version)
}

// Codicils is the topic of the changes that late events make to what a version has handed over, or is handed.
func (n Names) Codicils(site string, version int) string {
	return n.handovers(site) + "codicils.v" + strconv.Itoa(version)
}

// Resent is the topic that names the dead letters which have been sent again. It is also the transactional id of their sender.
func (n Names) Resent(site string) string { return n.name(part.Site(site), "resent") }

// Pseudonyms is the topic that has the value behind each pseudonym that a site has given. The parts of a site share it.
func (n Names) Pseudonyms(site string) string { return n.name(part.Site(site), "pseudonyms") }

// IDs is the topic of the ids by which a site knows a repeated record. All its parts share it.
func (n Names) IDs(site string) string { return n.Group(part.Site(site), 0) + ".ids" }

// Kept is the topic of the earlier states that a version's tasks keep for corrections.
func (n Names) Kept(site string, version int) string { return n.Group(site, version) + ".kept" }

// Saved is the topic of the state that a site's tasks have set aside for rules that stopped. It outlives the versions.
func (n Names) Saved(site string) string { return n.handovers(site) + "saved" }

// The version comes last in the topics that other sites read, so that one prefix in an ACL covers them and nothing else.
func (n Names) handovers(site string) string    { return n.name(site, "handover") + "." }
func (n Names) outboxes(from, to string) string { return n.name(from, "to", to) + "." }

// Controllers is the consumer group in which the controllers choose their leader.
func (n Names) Controllers() string { return n.name("controllers") }

// TransactionalID is the id with which a group's task writes.
func (n Names) TransactionalID(site string, version, task int) string {
	return n.Group(site, version) + "." + strconv.Itoa(task)
}

// Outbox is the topic, at site from, that site to reads.
func (n Names) Outbox(from, to string, version int) string {
	return n.outboxes(from, to) + "v" + strconv.Itoa(version)
}

// Asks is the topic, at site from, on which it asks site to for marks. The parts of a site share it, and so do the versions.
func (n Names) Asks(from, to string) string {
	return n.outboxes(part.Site(from), part.Site(to)) + "asks"
}
