// Package topics names the Kafka topics, groups and transactional ids of a deployment.
package topics

import (
	"strconv"
	"strings"
)

// Deployment is a deployment's name, which every Kafka name that it owns includes.
type Deployment string

func (d Deployment) name(parts ...string) string {
	return "insitu." + string(d) + "." + strings.Join(parts, ".")
}

// Prefix begins every name that the deployment owns.
func (d Deployment) Prefix() string { return d.name() }

// Input is the topic to which any client writes a site's events, as JSON.
func (d Deployment) Input(site string) string { return d.name(site, "input") }

// Dead is the topic of the records that a site has rejected.
func (d Deployment) Dead(site string) string { return d.name(site, "dead") }

// Detections is the topic of JSON detections, at the control site. Read it with read_committed.
func (d Deployment) Detections() string { return d.name("detections") }

// Progress is the topic, at the control site, that says up to which time the detections are complete.
func (d Deployment) Progress() string { return d.name("progress") }

// Plans is the topic of plan versions, at the control site.
func (d Deployment) Plans() string { return d.name("plans") }

// SitePlans is a site's own copy of Plans.
func (d Deployment) SitePlans(site string) string { return d.name(site, "plans") }

// Log is the topic of a site's accepted events, in order.
func (d Deployment) Log(site string) string { return d.name(site, "log") }

// Status is the topic on which a site's processes report.
func (d Deployment) Status(site string) string { return d.name(site, "status") }

// Group is the consumer group that runs a plan version at a site. Version 0 is the site's sequencer.
func (d Deployment) Group(site string, version int) string {
	if version == 0 {
		return d.name(site, "sequencer")
	}
	return d.name(site, "v"+strconv.Itoa(version))
}

// State is the topic of a group's progress and snapshots, with a partition for each task.
func (d Deployment) State(site string, version int) string { return d.Group(site, version) + ".state" }

// TransactionalID is the id with which a group's task writes.
func (d Deployment) TransactionalID(site string, version, task int) string {
	return d.Group(site, version) + "." + strconv.Itoa(task)
}

// Outbox is the topic, at site from, that site to reads.
func (d Deployment) Outbox(from, to string, version int) string {
	return d.Group(from, version) + ".to." + to
}
