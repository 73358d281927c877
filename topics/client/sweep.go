package client

import (
	"context"
	"regexp"
	"strconv"
	"strings"

	"insitu/schemas/ledger"
)

var versioned = regexp.MustCompile(`^(?:v(\d+)(?:\.state|\.kept)?|(?:handover(?:\.shares|\.codicils)?|to\.[\w-]+(?:\.\d+)?)\.v(\d+))$`)

// versionOf returns the version that a topic or a group of a site belongs to, or 0.
func (n Names) versionOf(site, name string) int {
	rest, ours := strings.CutPrefix(name, n.name(site)+".")
	match := versioned.FindStringSubmatch(rest)
	if !ours || match == nil {
		return 0
	}
	version, _ := strconv.Atoi(match[1] + match[2]) // one of them has the digits
	return version
}

// Sweep fences the versions that do not run at a site, and deletes the topics and groups of those that are gone.
// It fails while such a group has members.
func (d *Deployment) Sweep(ctx context.Context, site string, l *ledger.Ledger) error {
	cluster := d.Cluster(site)
	doomed := func(name string) bool {
		v := l.Version(d.Names.versionOf(site, name))
		return v != nil && v.IsGone()
	}
	topics, err := cluster.Topics(ctx)
	if err != nil {
		return err
	}
	for name, partitions := range topics {
		// A transaction that a dead task left open would hold up the readers of the detections.
		version := d.Names.versionOf(site, name)
		if v := l.Version(version); v != nil && !v.Runs() && name == d.Names.State(site, version) {
			for task := range partitions {
				if err := cluster.Fence(ctx, d.Names.TransactionalID(site, version, task)); err != nil {
					return err
				}
			}
		}
	}
	return cluster.Delete(ctx, doomed)
}
