package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"insitu/cmd/insitu/internal/infer"
	"insitu/internal/config"
	"insitu/internal/format/eventjson"
	"insitu/topics/client"
	"insitu/topics/foreign/intake"
	"insitu/topics/kafka"
	"insitu/topics/registry"
)

// sampleOffsets is how much of the end of each partition schema --topic reads.
const sampleOffsets = 1000

// withTopic lets the schema command read a topic instead of files.
func (a *app) withTopic(cmd *cobra.Command, table *infer.Table) *cobra.Command {
	fromFiles := cmd.RunE
	cmd.Example += "\n  insitu schema -c insitu.yaml --site north --topic calls"
	topic := cmd.Flags().String("topic", "", "read the latest records of the `TOPIC` instead, as the site's inputs say")
	site := cmd.Flags().String("site", "", "`NAME` of the site that has the topic (default the first that reads it)")
	registerHere(cmd)
	timeout := registerTimeout(cmd, time.Minute)
	fromTopic := configured(cmd, commandLog(a.stderr, slog.LevelWarn), func(ctx context.Context, d *client.Deployment, _ []string) error {
		names := d.Config.SiteNames()
		if i := slices.IndexFunc(names, func(name string) bool { return len(names) == 1 || d.Names.Reads(d.Config, name, *topic) }); *site == "" && i >= 0 {
			*site = names[i]
		}
		if err := checkSiteFlag(d, *site); err != nil {
			return err
		}
		if err := d.CheckOriginals(*site); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, *timeout)
		defer cancel()
		return a.printTopicSchemas(ctx, d, *site, *topic, *table)
	}).RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *topic == "" {
			return fromFiles(cmd, args)
		} else if len(args) > 0 || slices.ContainsFunc([]string{"type", "type-field", "time-field", "time-format", "records", "envelope"}, cmd.Flags().Changed) {
			return errors.New("--topic takes no files and no flags on their format: say how it is written among the site's inputs")
		}
		return fromTopic(cmd, args)
	}
	return cmd
}

// A topicSample gathers the types of a topic's records.
type topicSample struct {
	types     infer.Types
	converter *intake.Converter
	textual   bool
	untyped   bool // some records have only the topic's name for a type
	rejected  rejections
	// specimens has, by type, what adds the fields of its latest record's schema.
	specimens map[string]func() ([]byte, error)
}

func (a *app) printTopicSchemas(ctx context.Context, d *client.Deployment, site, topic string, table infer.Table) (err error) {
	var settings config.Records
	if input := d.Names.Settings(d.Config, site, topic); input != nil {
		settings = input.Records
	}
	schemas := registry.New(d.Config.Sites[site].Registry)
	defer schemas.Close()
	s := topicSample{types: infer.Types{Times: settings.Header.Times}, textual: settings.Format == config.CSV, rejected: rejections{out: a.stderr}}
	s.specimens = map[string]func() ([]byte, error){}
	if s.converter, err = intake.New(settings, d.Config.Zone(), schemas); err != nil {
		return err
	}
	if err := s.read(ctx, d.Cluster(site), topic); err != nil {
		return err
	} else if len(s.types.Names()) == 0 {
		return fmt.Errorf("no event was read from %s, so there is nothing to declare; if it is not JSON, give its format among the site's inputs", topic)
	}
	if err := a.printTypes(&s.types, table); err != nil {
		return err
	}
	if s.untyped {
		s.rejected.note("the type is named after the topic; give the input a type, a type_field or type_from: topic")
	}
	return s.rejected.finish(0)
}

func (s *topicSample) read(ctx context.Context, cluster *kafka.Cluster, topic string) error {
	spans, err := cluster.Spans(ctx, topic)
	if err != nil {
		return fmt.Errorf("%s: %w", cluster, err)
	}
	for _, span := range spans {
		if err := cluster.Read(ctx, span.Last(sampleOffsets), func(record *kafka.Record) error { return s.add(ctx, record) }); err != nil {
			return err
		}
	}
	return s.addSpecimens()
}

// addSpecimens has the schemas declare what the records have left empty, or have shown only in part, as a whole price does.
func (s *topicSample) addSpecimens() error {
	for _, name := range s.types.Names() {
		if s.specimens[name] == nil {
			continue
		}
		specimen, err := s.specimens[name]()
		if err != nil {
			s.rejected.note(fmt.Sprintf("%s is declared from its records alone: %v", name, err))
		}
		if !bytes.HasPrefix(specimen, []byte("{")) {
			continue
		}
		if err := s.types.Add(name, specimen, false); err != nil {
			return fmt.Errorf("the schema of %s: %w", name, err)
		}
	}
	return nil
}

func (s *topicSample) add(ctx context.Context, record *kafka.Record) error {
	objects, err := s.converter.Objects(ctx, record)
	if errors.Is(err, registry.ErrUnavailable) {
		return err
	}
	if err != nil {
		objects.Events = []intake.Event{{Err: err}}
	}
	for _, object := range objects.Events {
		name, err := s.typeOf(object, &objects.Format, record.Topic)
		if err != nil && !errors.Is(err, intake.ErrHeading) {
			s.rejected.add(fmt.Sprintf("%s/%d", record.Topic, record.Partition), int(record.Offset), err)
		}
		if name == "" {
			continue
		}
		if err := s.types.Add(name, object.JSON, s.textual); err != nil {
			return err
		}
		s.specimens[name] = objects.Specimen
	}
	return nil
}

func (s *topicSample) typeOf(object intake.Event, format *eventjson.Format, topic string) (string, error) {
	if object.Err != nil {
		return "", object.Err
	}
	name, err := typeName(object.JSON, format)
	if errors.Is(err, eventjson.ErrNoType) && format.TypeField == "" {
		s.untyped = true
		return topic, nil
	}
	return strings.Clone(name), err
}

// typeName needs no time, since the user may have yet to learn which field holds it.
func typeName(object []byte, format *eventjson.Format) (string, error) {
	members, err := eventjson.Split(nil, object)
	if err != nil {
		return "", err
	}
	found, err := format.Find(members)
	if err != nil {
		return "", err
	}
	return format.TypeName(&found)
}
