// Package config reads a deployment's configuration: flags over INSITU_* variables over a YAML file.
package config

import (
	"maps"
	"slices"
	"time"

	"insitu/internal/base/ir"
	"insitu/internal/format/repeats"
)

// Clock says what moves a site's time.
type Clock string

// The clocks.
const (
	WallClock  Clock = "wall"  // events, and the wall clock while an input is idle
	EventClock Clock = "event" // only events and clock lines
)

// Adapt says who changes the plan when rates or latencies drift.
type Adapt string

// The choices.
const (
	AutoAdapt   Adapt = "auto"   // the controller
	ManualAdapt Adapt = "manual" // only apply
)

// Never is the IdleTimeout or Retention that does not end.
const Never time.Duration = -1

// Auto is the Lateness that follows the delays of the records.
const Auto time.Duration = -2

// Config is a whole deployment's settings. docs/configuration.md explains each.
type Config struct {
	Name     string
	Network  string // a path; empty is a full mesh
	Control  string // empty is the network's centre at the first apply
	Timezone string
	Shards   int
	Sites    map[string]Site
	Outputs  []Output

	Residency []Residency
	Here      string // the site at which a command runs; empty is unknown

	TopicPrefix string
	Replication int // 0 is the brokers' default
	// These are 0 where they are the same as Retention.
	DeadRetention, DetectionsRetention time.Duration

	Clock         Clock
	Lateness      time.Duration
	IdleTimeout   time.Duration
	CorrectWithin time.Duration

	Adapt        Adapt
	Epoch        time.Duration
	Cooldown     time.Duration
	Payback      time.Duration
	StartTimeout time.Duration
	DrainLimit   time.Duration

	StateLimit       int
	StateMemoryMB    int // zero follows the process's memory
	HistoryCacheMB   int
	IDLimit          int
	Retention        time.Duration
	CommitInterval   time.Duration
	MarkInterval     time.Duration
	SnapshotInterval time.Duration
	SessionTimeout   time.Duration
	Listen           string
}

// Site is one site's settings.
type Site struct {
	Brokers []string
	Types   []string // empty admits all
	Inputs  []string // existing topics or patterns, read instead of the site's own input topic
	// OwnInput has it read its own input topic beside the Inputs.
	OwnInput bool
	// Settings has those of the Inputs that have any.
	Settings map[string]*Input

	TLS         *TLS
	SASL        *SASL
	Registry    *Service
	Replication int // 0 is the deployment's

	Producers, Consumers []Adapter
	// Split is how many parts the site has, or 0 for one. Sites has each part, with the same settings.
	Split int
}

// Parts returns how many parts the site has.
func (s Site) Parts() int { return max(1, s.Split) }

// HasOwnInput reports whether the site reads the input topic that insitu makes for it.
func (s Site) HasOwnInput() bool { return s.Inputs == nil || s.Producers != nil || s.OwnInput }

// Default returns the settings that need not be given.
func Default() *Config {
	return &Config{
		Shards:           1,
		TopicPrefix:      "insitu",
		Sites:            map[string]Site{},
		Clock:            WallClock,
		Lateness:         Auto,
		CorrectWithin:    24 * time.Hour,
		IdleTimeout:      2 * time.Second,
		Adapt:            AutoAdapt,
		Epoch:            5 * time.Second,
		Cooldown:         30 * time.Second,
		Payback:          30 * 24 * time.Hour,
		StartTimeout:     30 * time.Second,
		DrainLimit:       time.Duration(ir.DefaultDrainLimit) * time.Millisecond,
		StateLimit:       ir.DefaultStateLimit,
		HistoryCacheMB:   32,
		IDLimit:          repeats.DefaultLimit,
		Retention:        7 * 24 * time.Hour,
		CommitInterval:   100 * time.Millisecond,
		MarkInterval:     time.Second,
		SnapshotInterval: 30 * time.Second,
		SessionTimeout:   10 * time.Second,
	}
}

// SiteNames lists the sites in order.
func (c *Config) SiteNames() []string { return slices.Sorted(maps.Keys(c.Sites)) }

// Types returns the event types that each site is confined to.
func (c *Config) Types() map[string][]string {
	types := map[string][]string{}
	for name, site := range c.Sites {
		types[name] = site.Types
	}
	return types
}

// Brokers returns those of each site.
func (c *Config) Brokers() map[string][]string {
	brokers := map[string][]string{}
	for name, site := range c.Sites {
		brokers[name] = site.Brokers
	}
	return brokers
}

// Zone returns the location that Timezone names.
func (c *Config) Zone() *time.Location {
	zone, _ := time.LoadLocation(c.Timezone) // it was checked when it was set
	return zone
}

// UsualLateness returns the lateness, or about what an automatic one is while producers keep time.
func (c *Config) UsualLateness() time.Duration {
	if c.Lateness == Auto {
		return 2 * time.Second
	}
	return c.Lateness
}

// retentionsInCorrection is how much of the past a correction may read, in multiples of how far back it reaches.
const retentionsInCorrection = 3

// Correctable returns how late an event may be, which is less than CorrectWithin if the retention is short.
func (c *Config) Correctable() time.Duration {
	if c.Retention == Never {
		return c.CorrectWithin
	}
	return min(c.CorrectWithin, c.Retention/retentionsInCorrection)
}

// AllowedLag returns how far the detections may be behind the wall clock before that is a problem.
// It is zero, for no bound, if only events move time.
func (c *Config) AllowedLag() time.Duration {
	if c.Clock != WallClock || c.IdleTimeout == Never {
		return 0
	}
	return c.UsualLateness() + c.IdleTimeout + time.Minute
}
