package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"

	"insitu/internal/base/diag"
	"insitu/internal/base/residency"
	"insitu/internal/base/site/part"
	"insitu/internal/format/pseudonym"
)

// Residency is one entry of the policy. It has Stay or Pseudonym.
type Residency struct {
	Fields    []string
	Stay      []string
	Pseudonym Secret // the key
}

// Policy returns the residency policy without reading a key, so its pseudonyms have no Check.
func (c *Config) Policy() (policy residency.Policy) {
	for _, entry := range c.Residency {
		for _, field := range entry.Fields {
			if entry.Stay != nil {
				sites := slices.Sorted(slices.Values(entry.Stay))
				policy.Stays = append(policy.Stays, residency.Stay{Field: residency.Field(field), Sites: sites})
			} else {
				policy.Pseudonyms = append(policy.Pseudonyms, entry.pseudonymOf(field))
			}
		}
	}
	return policy
}

func (r *Residency) pseudonymOf(field string) residency.Pseudonym {
	return residency.Pseudonym{Field: residency.Field(field), Key: cmp.Or(r.Pseudonym.Variable, filepath.Base(r.Pseudonym.File))}
}

// Pseudonyms reads the keys.
func (c *Config) Pseudonyms() (replacer pseudonym.Replacer, _ error) {
	for _, entry := range c.Residency {
		if !entry.Pseudonym.Given() {
			continue
		}
		secret, err := entry.Pseudonym.Read()
		if err != nil {
			return nil, fmt.Errorf("no key for the pseudonyms of %s: %w", entry.Fields[0], err)
		}
		for _, field := range entry.Fields {
			target := pseudonym.Target{Pseudonym: entry.pseudonymOf(field), Secret: pseudonym.Key(secret)}
			target.Check = target.Secret.Check()
			replacer = append(replacer, target)
		}
	}
	return replacer, nil
}

// WholeSites lists the sites without their further parts.
func (c *Config) WholeSites() []string {
	return slices.DeleteFunc(c.SiteNames(), func(name string) bool { return part.Index(name) > 0 })
}

// ConsumerSites lists those that read the detections from the control site.
func (c *Config) ConsumerSites() []string {
	return slices.DeleteFunc(c.WholeSites(), func(name string) bool { return c.Sites[name].Consumers == nil })
}

func (l *loader) readResidency(item *yaml.Node) error {
	var entry Residency
	return l.readChecked(item, fields{
		"fields": l.list(&entry.Fields, func(text string) error { return residency.Field(text).Check() }),
		"stay":   l.list(&entry.Stay, nil), "pseudonym": l.secret(&entry.Pseudonym),
	}, func() error {
		err := entry.check(l.config.Policy())
		l.config.Residency = append(l.config.Residency, entry)
		return err
	})
}

func (r *Residency) check(earlier residency.Policy) error {
	switch {
	case r.Fields == nil:
		return errors.New("an entry of residency needs fields, such as [Payment.card]")
	case (r.Stay != nil) == r.Pseudonym.Given():
		return errors.New("an entry of residency needs either stay, with sites, or pseudonym, with a key")
	case len(earlier.Stays)+len(earlier.Pseudonyms)+len(r.Fields) > residency.MaxFields:
		return fmt.Errorf("residency is over the limit of %d fields", residency.MaxFields)
	}
	for _, field := range r.Fields {
		if r.Pseudonym.Given() && earlier.PseudonymOf(residency.Field(field)) != nil {
			return fmt.Errorf("%s has pseudonyms already", field)
		}
	}
	return nil
}

// checkStays refuses a site that is not configured, since a slip would leave the real one open.
func (c *Config) checkStays() error {
	sites := c.WholeSites()
	for _, stay := range c.Policy().Stays {
		for _, site := range stay.Sites {
			if !slices.Contains(sites, site) {
				return fmt.Errorf("%s is to stay in %s, which is not among the sites%s", stay.Field, site, diag.Suggest(site, sites))
			}
		}
	}
	return nil
}
