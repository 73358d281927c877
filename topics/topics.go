// Package topics names the Kafka topics and groups of a deployment that other programs use.
package topics

import (
	"strconv"
	"strings"
)

// Deployment is a deployment's name, which every Kafka name that it owns includes.
type Deployment string

func (d Deployment) name(parts ...string) string {
	if !strings.Contains(string(d), ".") { // a name has none, so it has no prefix yet
		d = d.Under("insitu")
	}
	return string(d) + "." + strings.Join(parts, ".")
}

// Under returns the deployment whose topic_prefix is that, rather than insitu.
func (d Deployment) Under(prefix string) Deployment {
	return Deployment(prefix+".") + d[strings.LastIndexByte(string(d), '.')+1:]
}

// Prefix begins every name that the deployment owns.
func (d Deployment) Prefix() string { return d.name() }

// Input is the topic to which any client writes a site's events, as JSON.
func (d Deployment) Input(site string) string { return d.name(site, "input") }

// Dead is the topic of the records that a site has rejected.
func (d Deployment) Dead(site string) string { return d.name(site, "dead") }

// Detections is the topic of JSON detections, at the control site. Read it with read_committed.
func (d Deployment) Detections() string { return d.name("detections") }

// Group is the consumer group that runs a plan version at a site. Version 0 is the site's sequencer.
func (d Deployment) Group(site string, version int) string {
	if version == 0 {
		return d.name(site, "sequencer")
	}
	return d.name(site, "v"+strconv.Itoa(version))
}
