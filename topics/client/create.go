package client

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"insitu/internal/base/site/part"
	"insitu/internal/config"
	"insitu/schemas/ledger"
	"insitu/schemas/plan"
	"insitu/topics/client/index"
	"insitu/topics/kafka"
)

const (
	// KeyRetention is how long an idempotency key is remembered.
	KeyRetention    = 24 * time.Hour
	statusRetention = 24 * time.Hour
	askRetention    = time.Hour
	// smallSegment lets the brokers free soon what is trimmed or compacted.
	smallSegment = 64 << 20
)

var smallSegments = map[string]string{"segment.bytes": strconv.Itoa(smallSegment)}

func topic(name string, partitions int, retention time.Duration) kafka.Topic {
	millis := retention.Milliseconds()
	if retention == config.Never {
		millis = -1
	}
	return kafka.Topic{Name: name, Partitions: int32(partitions), Settings: map[string]string{
		"cleanup.policy":    "delete",
		"retention.ms":      strconv.FormatInt(millis, 10),
		"retention.bytes":   "-1",
		"max.message.bytes": strconv.Itoa(kafka.MaxBatchBytes),
	}}
}

// stateTopic is kept for ever, and trimmed by its writers: compaction could break up a snapshot.
func (d *Deployment) stateTopic(site string, version, tasks int) kafka.Topic {
	state := topic(d.Names.State(site, version), tasks, config.Never)
	state.Wishes = smallSegments
	return state
}

// CreateSite makes the topics of a site that outlive plan versions.
func (d *Deployment) CreateSite(ctx context.Context, site string) error {
	return d.Cluster(site).Create(ctx, d.siteTopics(site)...)
}

func (d *Deployment) siteTopics(site string) []kafka.Topic {
	wanted := []kafka.Topic{
		topic(d.Names.Log(site), 1, d.Config.Retention),
		topic(d.Names.Dead(site), 1, cmp.Or(d.Config.DeadRetention, d.Config.Retention)),
		topic(d.Names.Status(site), 1, statusRetention),
		topic(d.Names.Digest(site), 1, statusRetention),
		topic(d.Names.SitePlans(site), 1, config.Never),
		topic(d.Names.Saved(site), 1, d.Config.Retention), // a rule can make up for its stop only while the log reaches back to that
		d.stateTopic(site, 0, 1),
	}
	if d.Config.Policy().Pseudonyms != nil { // kept for as long as a detection may need looking up
		wanted = append(wanted, topic(d.Names.Pseudonyms(site), 1, cmp.Or(d.Config.DetectionsRetention, d.Config.Retention)))
	}
	if d.Config.Sites[site].Split > 1 {
		wanted = append(wanted, topic(d.Names.Handover(part.Site(site), 0), 1, config.Never))
	}
	if d.Config.Sites[site].DropsRepeats() {
		wanted = append(wanted, topic(d.Names.IDs(site), 1, d.Config.Retention))
	}
	if d.Config.Sites[site].HasOwnInput() {
		input := topic(d.Names.Input(part.Site(site)), d.Config.Sites[site].Parts(), d.Config.Retention)
		input.Grows = true
		wanted = append(wanted, input, topic(d.Names.Resent(site), 1, cmp.Or(d.Config.DeadRetention, d.Config.Retention)))
	}
	return wanted
}

// CreateForeignInputs makes the topics that a site lists as its inputs. That is for embedded brokers, which start with none.
func (d *Deployment) CreateForeignInputs(ctx context.Context, site string) error {
	var wanted []kafka.Topic
	for _, name := range d.Config.Sites[site].Inputs {
		if !config.IsPattern(name) {
			wanted = append(wanted, topic(name, d.Config.Sites[site].Parts(), d.Config.Retention))
		}
	}
	return d.Cluster(site).Create(ctx, wanted...)
}

// CreateVersion makes the topics that a plan needs at a site.
func (d *Deployment) CreateVersion(ctx context.Context, site string, p *plan.Plan) error {
	state := d.stateTopic(site, p.Version, len(p.Tasks(site)))
	handover := topic(d.Names.Handover(site, p.Version), len(p.Tasks(site)), config.Never)
	// A site that takes a lost control site's place gets one task more.
	state.Grows = p.Control == site && p.Fragments[p.DeliveryTask().Fragment].Serves != ""
	handover.Grows = state.Grows
	wanted := []kafka.Topic{state, handover}
	if p.GivesShares(site) {
		shares := topic(d.Names.Shares(site, p.Version), len(p.Sites), config.Never)
		shares.Grows = state.Grows
		wanted = append(wanted, shares)
	}
	if p.CorrectWithin > 0 {
		codicils := topic(d.Names.Codicils(site, p.Version), p.CodicilPartitions(site), config.Never)
		codicils.Grows = state.Grows
		wanted = append(wanted, codicils, topic(d.Names.Kept(site, p.Version), 1, d.Config.Retention))
	}
	lanes := map[string]int{}
	for _, lane := range p.Lanes() {
		if lane.From == site {
			lanes[lane.Addressee]++
		}
		asks := d.Names.Asks(site, lane.From)
		isNew := !slices.ContainsFunc(wanted, func(t kafka.Topic) bool { return t.Name == asks })
		if lane.To == site && lane.Remote() && isNew {
			wanted = append(wanted, topic(asks, 1, askRetention))
		}
	}
	for _, to := range slices.Sorted(maps.Keys(lanes)) {
		wanted = append(wanted, topic(d.Names.Outbox(site, to, p.Version), lanes[to], d.Config.Retention))
	}
	return d.Cluster(site).Create(ctx, wanted...)
}

// CreateAll makes the topics that a site needs for the versions that have taken over.
func (d *Deployment) CreateAll(ctx context.Context, site string, l *ledger.Ledger) error {
	err := d.CreateSite(ctx, site)
	for _, v := range l.Running() {
		if err == nil && l.Needs(v, site) && v.Committed() {
			err = d.CreateVersion(ctx, site, v.Plan)
		}
	}
	if err == nil && site == l.Control {
		err = d.CreateControl(ctx, site)
	}
	return err
}

func compacted(name string) kafka.Topic {
	t := topic(name, 1, config.Never)
	t.Settings["cleanup.policy"] = "compact"
	t.Wishes = smallSegments
	return t
}

// CreateAdapter makes the topic of an adapter's position, which Names.Adapter or Names.Output has named.
func (d *Deployment) CreateAdapter(ctx context.Context, site, topic string) error {
	return d.Cluster(site).Create(ctx, compacted(topic))
}

// CreateKeys makes the topic of an HTTP producer's idempotency keys.
func (d *Deployment) CreateKeys(ctx context.Context, site, name string) error {
	return d.Cluster(site).Create(ctx, keysTopic(d.Names.Keys(site, name)))
}

func keysTopic(name string) kafka.Topic { return topic(name, 1, KeyRetention) }

// CreateOutput makes an output's topic, at the control site.
func (d *Deployment) CreateOutput(ctx context.Context, site, name string) error {
	return d.Cluster(site).Create(ctx, d.detectionsTopic(name))
}

func (d *Deployment) detectionsTopic(name string) kafka.Topic {
	return topic(name, 1, cmp.Or(d.Config.DetectionsRetention, d.Config.Retention))
}

// indexTopic is kept as long as the detections. It is written after them, and so outlasts them.
func (d *Deployment) indexTopic() kafka.Topic {
	t := d.detectionsTopic(d.Names.Index())
	t.Partitions = index.Partitions
	return t
}

// CreateControl makes the topics of the control site.
func (d *Deployment) CreateControl(ctx context.Context, site string) error {
	return d.Cluster(site).Create(ctx, d.controlTopics()...)
}

func (d *Deployment) controlTopics() []kafka.Topic {
	return []kafka.Topic{d.detectionsTopic(d.Names.Detections()), compacted(d.Names.Progress()), topic(d.Names.Plans(), 1, config.Never)}
}

// WantedTopics returns the deployment's own topics on a site's brokers, as a role would ask for them. Those of
// versions and adapters are listed if they are among the existing ones; the others are like one that is listed.
func (d *Deployment) WantedTopics(site, role string, existing []string) (wanted []kafka.Topic) {
	if role != site && role != Operator {
		return nil
	}
	for i := range d.Config.Sites[site].Parts() {
		name := part.Name(site, i)
		wanted = append(wanted, d.siteTopics(name)...)
		for _, other := range existing {
			version := d.Names.versionOf(name, other)
			lasting := []string{d.Names.State(name, version), d.Names.Handover(name, version), d.Names.Shares(name, version), d.Names.Codicils(name, version)}
			switch {
			case slices.Contains(lasting, other):
				wanted = append(wanted, topic(other, 1, config.Never))
			case version > 0:
				wanted = append(wanted, topic(other, 1, d.Config.Retention))
			case slices.ContainsFunc(d.Config.WholeSites(), func(to string) bool { return other == d.Names.Asks(name, to) }):
				wanted = append(wanted, topic(other, 1, askRetention))
			case d.Names.isKeys(name, other):
				wanted = append(wanted, keysTopic(other))
			case strings.HasPrefix(other, d.Names.Adapter(name, "")):
				wanted = append(wanted, compacted(other))
			}
		}
	}
	if d.mayControl(site) && role == Operator {
		wanted = append(wanted, d.controlTopics()...)
		wanted = append(wanted, d.indexTopic())
	}
	slices.SortStableFunc(wanted, func(a, b kafka.Topic) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(wanted, func(a, b kafka.Topic) bool { return a.Name == b.Name })
}

// MissingOutputs returns the outputs' topics that a site may have to create.
func (d *Deployment) MissingOutputs(site string, existing []string) (missing []kafka.Topic) {
	for _, output := range d.Config.Outputs {
		if d.mayControl(site) && !slices.Contains(existing, output.Topic) {
			missing = append(missing, d.detectionsTopic(output.Topic))
		}
	}
	return missing
}
