package deployment

import (
	"strconv"
	"strings"

	"insitu/internal/config"
	"insitu/internal/part"
	"insitu/topics"
)

// Names adds, to a deployment's public names, those that only insitu uses.
type Names struct{ topics.Deployment }

func (n Names) name(parts ...string) string { return n.Prefix() + strings.Join(parts, ".") }

// Inputs returns the topics that a site's events come from. All its parts share them.
func (n Names) Inputs(c *config.Config, site string) []string {
	if inputs := c.Sites[site].Inputs; inputs != nil {
		return inputs
	}
	return []string{n.Input(part.Site(site))}
}

// Progress is the topic, at the control site, that says up to which time the detections are complete.
func (n Names) Progress() string { return n.name("progress") }

// Plans is the topic of plan versions, at the control site.
func (n Names) Plans() string { return n.name("plans") }

// SitePlans is a site's own copy of Plans.
func (n Names) SitePlans(site string) string { return n.name(site, "plans") }

// Log is the topic of a site's accepted events, in order.
func (n Names) Log(site string) string { return n.name(site, "log") }

// Status is the topic on which a site's processes report.
func (n Names) Status(site string) string { return n.name(site, "status") }

// State is the topic of a group's progress and snapshots, with a partition for each task.
func (n Names) State(site string, version int) string { return n.Group(site, version) + ".state" }

// Handover is the topic of what a version's tasks hand to the next, with a partition for each task.
// That of version 0 has the input partitions that the parts of a site hand to new ones.
func (n Names) Handover(site string, version int) string { return n.Group(site, version) + ".handover" }

// Controllers is the consumer group in which the controllers choose their leader.
func (n Names) Controllers() string { return n.name("controllers") }

// TransactionalID is the id with which a group's task writes.
func (n Names) TransactionalID(site string, version, task int) string {
	return n.Group(site, version) + "." + strconv.Itoa(task)
}

// Outbox is the topic, at site from, that site to reads.
func (n Names) Outbox(from, to string, version int) string {
	return n.Group(from, version) + ".to." + to
}
