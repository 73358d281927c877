package live

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"insitu/internal/base/ir"
	"insitu/internal/base/site/part"
	"insitu/internal/config"
	"insitu/internal/format/eventjson"
	"insitu/schemas/ledger"
	"insitu/schemas/wire"
	"insitu/topics/client"
	"insitu/topics/foreign/outlet"
	"insitu/topics/kafka"
	"insitu/topics/registry"
)

const (
	// lookInterval is how long an output goes by what it knows of its topic, such as the number of partitions.
	lookInterval = 5 * time.Second
	// recordFraming is the most that a batch of one record, with no headers, adds to the key and the value.
	recordFraming = 96
	// maxKnownVersions bounds the versions whose outlets are kept. Only those that drain together take turns.
	maxKnownVersions = 16
)

// An output copies detections to a topic at the control site, in the transactions that hold its position.
type output struct {
	*adapter
	settings *config.Output
	plugins  *ir.Plugins

	plans    *client.Follower
	registry *registry.Client
	outlets  map[int]map[string][]*outlet.Outlet // by version and type
}

func (s *Set) addOutput(settings *config.Output, plugins *ir.Plugins) {
	a := s.add(wire.Output, &config.Adapter{Name: settings.Topic, Kind: string(wire.Output)}, s.deployment.Names.Output(s.site, settings.Topic))
	a.target = settings.Topic
	o := &output{adapter: a, settings: settings, plugins: plugins, outlets: map[int]map[string][]*outlet.Outlet{}}
	s.runs = append(s.runs, o.run)
}

func (o *output) run(ctx context.Context) error {
	o.plans = o.deployment.FollowCopy(o.site)
	defer o.plans.Close()
	o.registry = registry.New(o.deployment.Config.Sites[o.site].Registry)
	defer o.registry.Close()
	versions, err := o.plans.Await(ctx, o.hasDetections)
	if err != nil {
		return err
	}
	// Sites that share their brokers share the detections too, and so take turns with one position.
	holders := o.deployment.Holders(versions)
	first := holders[slices.IndexFunc(holders, o.sharesBrokers)]
	o.topic = o.deployment.Names.Output(first, o.target)
	// This warns at once of what the output asks for in vain. Any error comes again with a detection.
	_, _ = o.outletsOf(ctx, versions.Live().Version)
	return o.lead(ctx, func(ctx context.Context, own *store) error {
		return deliver(ctx, own, &copying{output: o, batchBytes: own.batchBytes})
	})
}

// hasDetections reports whether a version has delivered at the output's site.
func (o *output) hasDetections(l *ledger.Ledger) bool {
	return slices.ContainsFunc(l.Controls, func(control string) bool { return part.Site(control) == o.site })
}

func (o *output) sharesBrokers(site string) bool { return o.deployment.ShareBrokers(site, o.site) }

// outletsOf returns what turns the detections of a version into records, by their type.
func (o *output) outletsOf(ctx context.Context, version int) (map[string][]*outlet.Outlet, error) {
	if known := o.outlets[version]; known != nil {
		return known, nil
	}
	defer o.awaits(fmt.Sprintf("the plan of version %d", version))()
	versions, err := o.plans.Await(ctx, func(l *ledger.Ledger) bool { return l.Version(version) != nil })
	if err != nil {
		return nil, err
	}
	bound, err := versions.Version(version).Bind(o.plugins)
	if err != nil {
		return nil, err
	}
	outlets, warnings, err := outlet.ByType([]config.Output{*o.settings}, bound.Program)
	if err != nil {
		return nil, err
	}
	for _, warning := range warnings {
		o.log.Warn(warning)
	}
	if len(o.outlets) >= maxKnownVersions {
		clear(o.outlets)
	}
	o.outlets[version] = outlets
	return outlets, nil
}

// outletFor returns nil for a detection that is not the output's.
func (o *output) outletFor(ctx context.Context, detection *kafka.Record) (*outlet.Outlet, error) {
	note := kafka.HeaderOf(detection, wire.DueHeader)
	if note == nil {
		return nil, nil
	}
	due, err := wire.DecodeDue(note)
	if err != nil {
		return nil, refusal{err}
	}
	if !due.Names(o.target) {
		return nil, nil
	}
	row, _ := partsOf(detection)
	header, err := eventjson.ReadHeader(row)
	if err != nil {
		return nil, refusal{err}
	}
	outlets, err := o.outletsOf(ctx, due.Version)
	if err != nil || outlets[header.Type] == nil {
		return nil, err
	}
	return outlets[header.Type][0], nil
}

// A copying is an output with its writer open. Whatever an operator could mend is an error, and no refusal.
type copying struct {
	*output
	batchBytes int // as the writer has it
	layout     kafka.Layout
	lookedAt   time.Time
	records    []*kafka.Record
}

func (c *copying) take(ctx context.Context, detection *kafka.Record) error {
	to, err := c.outletFor(ctx, detection)
	if to == nil {
		return err
	}
	if err := c.look(ctx); err != nil {
		return err
	}
	schemaID, err := c.register(ctx, to)
	if err != nil {
		return err
	}
	row, withdrawal := partsOf(detection)
	record, err := to.Record(row, withdrawal, schemaID, c.layout.Partitions)
	if err != nil {
		return refusal{err}
	}
	if err := c.check(record); err != nil {
		return fmt.Errorf("the detection %s waits, since %w", eventjson.IDOf(detection.Value), err)
	}
	c.records = append(c.records, record)
	c.recovers()
	return nil
}

func (c *copying) flush() ([]*kafka.Record, error) {
	records := c.records
	c.records = nil
	return records, nil
}

func (c *copying) register(ctx context.Context, to *outlet.Outlet) (schemaID int, _ error) {
	if to.Schema == "" {
		return 0, nil
	}
	defer c.awaits("the registry")()
	return c.registry.Register(ctx, to.Subject, to.Schema)
}

// look learns the topic's layout, and creates a topic that is missing.
func (c *copying) look(ctx context.Context) error {
	if time.Since(c.lookedAt) < lookInterval {
		return nil
	}
	defer c.awaits("the brokers")()
	cluster := c.deployment.Cluster(c.site)
	layout, err := cluster.Layout(ctx, c.target)
	if errors.Is(err, kafka.ErrNoTopic) {
		if err := c.deployment.CreateOutput(ctx, c.site, c.target); err != nil {
			return err
		}
		layout, err = cluster.Layout(ctx, c.target)
	}
	if err != nil {
		return err
	}
	c.layout = layout
	c.lookedAt = time.Now()
	return nil
}

// check says why the topic would not take a record. The brokers would refuse its whole transaction, and say less.
func (c *copying) check(record *kafka.Record) error {
	size := len(record.Key) + len(record.Value) + recordFraming
	switch {
	case record.Key == nil && c.layout.Compacted():
		return fmt.Errorf("it has no key and topic %s is compacted: set its cleanup.policy to delete, or give the output a key that is never null", c.target)
	case size > c.batchBytes:
		return fmt.Errorf("it needs %d bytes and topic %s allows %d: raise its max.message.bytes", size, c.target, c.batchBytes)
	}
	return nil
}
