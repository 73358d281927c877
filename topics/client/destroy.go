package client

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// ownName matches what follows the prefix in the name of a topic or a group that insitu makes.
var ownName = regexp.MustCompile(`^(detections|index|progress|plans|controllers|[\w-]+(\.\d+)?\.` +
	`(input|resent|dead|log|status|digest|plans|adapter\.[\w-]+(\.keys)?|sequencer\.handover|handover\.saved|to\.[\w-]+\.asks|(sequencer|v\d+)(\.state|\.kept)?|(handover(\.shares|\.codicils)?|to\.[\w-]+(\.\d+)?)\.v\d+))$`)

// owns leaves out a topic that only looks like the deployment's, such as one that a site lists among its inputs.
func (d *Deployment) owns(name string) bool {
	rest, prefixed := strings.CutPrefix(name, d.Names.Prefix())
	for _, site := range d.Config.Sites {
		prefixed = prefixed && !slices.Contains(site.Inputs, name)
	}
	return prefixed && ownName.MatchString(rest)
}

// Belongings is what a deployment has on one cluster.
type Belongings struct {
	Site           string
	Topics, Groups []string
}

// Belongings lists them for each cluster of some sites. It is an error if a process is still running there.
func (d *Deployment) Belongings(ctx context.Context, sites []string) (all []Belongings, _ error) {
	foreign := func(name string) bool { return !d.owns(name) }
	for _, site := range d.distinct(sites) {
		cluster, own := d.Cluster(site), Belongings{Site: site}
		var groups map[string]bool
		err := cluster.Retry(ctx, func() error {
			topics, err := cluster.Topics(ctx)
			if own.Topics = slices.DeleteFunc(slices.Sorted(maps.Keys(topics)), foreign); err == nil {
				groups, err = cluster.Groups(ctx)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		own.Groups = slices.DeleteFunc(slices.Sorted(maps.Keys(groups)), foreign)
		if i := slices.IndexFunc(own.Groups, func(group string) bool { return groups[group] }); i >= 0 {
			return nil, fmt.Errorf("the group %s at %s has members: stop the deployment's processes first, and allow a killed one session_timeout", own.Groups[i], cluster)
		}
		all = append(all, own)
	}
	return all, nil
}

// Destroy deletes the deployment's topics and groups on a site's cluster.
func (d *Deployment) Destroy(ctx context.Context, site string) error {
	cluster := d.Cluster(site)
	return cluster.Retry(ctx, func() error { return cluster.Delete(ctx, d.owns) })
}
