package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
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
func (a *app) withTopic(cmd *cobra.Command) *cobra.Command {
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
		return a.printTopicSchemas(ctx, d, *site, *topic)
	}).RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *topic == "" {
			return fromFiles(cmd, args)
		} else if len(args) > 0 || slices.ContainsFunc([]string{"type", "type-field", "time-field", "time-format"}, cmd.Flags().Changed) {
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
}

func (a *app) printTopicSchemas(ctx context.Context, d *client.Deployment, site, topic string) (err error) {
	var settings config.Records
	if input := d.Names.Settings(d.Config, site, topic); input != nil {
		settings = input.Records
	}
	schemas := registry.New(d.Config.Sites[site].Registry)
	defer schemas.Close()
	s := topicSample{types: infer.Types{Times: settings.Header.Times}, textual: settings.Format == config.CSV, rejected: rejections{out: a.stderr}}
	if s.converter, err = intake.New(settings, d.Config.Zone(), schemas); err != nil {
		return err
	}
	if err := s.read(ctx, d.Cluster(site), topic); err != nil {
		return err
	} else if len(s.types.Names()) == 0 {
		return fmt.Errorf("no event was read from %s, so there is nothing to declare; if it is not JSON, give its format among the site's inputs", topic)
	}
	if _, err := io.WriteString(a.stdout, s.types.EPL()); err != nil {
		return fmt.Errorf("cannot write the schemas: %w", err)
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
	return nil
}

func (s *topicSample) add(ctx context.Context, record *kafka.Record) error {
	object, format, err := s.converter.Object(ctx, record)
	if errors.Is(err, registry.ErrUnavailable) {
		return err
	}
	var name string
	if err == nil {
		name, err = typeName(object, &format)
	}
	if errors.Is(err, eventjson.ErrNoType) && format.TypeField == "" {
		name, err, s.untyped = record.Topic, nil, true
	}
	if err != nil && !errors.Is(err, intake.ErrHeading) {
		s.rejected.add(fmt.Sprintf("%s/%d", record.Topic, record.Partition), int(record.Offset), err)
	} else if name != "" {
		return s.types.Add(strings.Clone(name), object, s.textual)
	}
	return nil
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
