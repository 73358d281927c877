package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Output is a topic, at the control site, that gets some detections as well.
type Output struct {
	Topic      string
	Statements []string // by the @type of their detections; empty is all
	Key        string   // a column; empty is no key
	Format     string   // empty is JSON
}

// Takes reports whether the output gets the detections of a type.
func (o *Output) Takes(typeName string) bool {
	return o.Statements == nil || slices.Contains(o.Statements, typeName)
}

// IsOutput reports whether a topic is one of the outputs.
func (c *Config) IsOutput(topic string) bool {
	return slices.ContainsFunc(c.Outputs, func(o Output) bool { return o.Topic == topic })
}

func (l *loader) readOutput(item *yaml.Node) error {
	var o Output
	return l.readChecked(item, fields{
		"topic": l.single(checked(&o.Topic, checkTopic)), "statements": l.list(&o.Statements, nil),
		"key": l.text(&o.Key), "format": l.oneOf(&o.Format, JSON, Avro),
	}, func() error {
		if o.Topic == "" || l.config.IsOutput(o.Topic) {
			return errors.New("an output needs a topic of its own")
		}
		l.config.Outputs = append(l.config.Outputs, o)
		return nil
	})
}

func (c *Config) checkOutput(o *Output) error {
	if own := c.TopicPrefix + "." + c.Name + "."; strings.HasPrefix(o.Topic, own) {
		return fmt.Errorf("the output %s begins with %s, as only the deployment's own topics may", o.Topic, own)
	}
	if o.Format == Avro && c.Sites[c.Control].Registry == nil {
		return fmt.Errorf("the output %s is Avro, so control must name a site that has a registry", o.Topic)
	}
	return nil
}
