package live

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"mime"
	"regexp"
	"strconv"
	"strings"
	"time"

	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/config"
	"insitu/internal/expr"
	"insitu/internal/format/eventjson"
	"insitu/internal/format/proton"
	"insitu/processor/adapters"
	"insitu/topics/foreign/intake"
)

// addProtons adds the adapters that a program's Proton files describe.
func (s *Set) addProtons(program *ir.Program) error {
	if len(program.Producers)+len(program.Consumers) == 0 {
		return errors.New("--adapters: the rules have no Proton producer or consumer")
	} else if len(program.Producers) > 0 && !s.deployment.Config.Sites[s.site].HasOwnInput() {
		return fmt.Errorf("--adapters: site %s reads only its inputs, so no producer can write there", s.site)
	}
	files, err := adapters.Files(program, func(note string) { s.deployment.Log.Info(note) })
	if err != nil {
		return err
	}
	var problems []error
	add := func(role string, all []*ir.Adapter, add func(*ir.Adapter, *config.Adapter, *proton.Format) error) {
		for _, a := range all {
			settings, format, err := protonSettings(program, a, files[a])
			if err == nil {
				settings.Name = role + "-" + settings.Name
				err = add(a, settings, format)
			}
			if err != nil {
				problems = append(problems, fmt.Errorf("%s: %s %q: %w", a.Pos, role, a.Name, err))
			}
		}
	}
	add("producer", program.Producers, func(a *ir.Adapter, settings *config.Adapter, format *proton.Format) error {
		translate, err := protonTranslator(program, a, format)
		if err != nil {
			return err
		}
		return s.addProducer(settings, translate)
	})
	add("consumer", program.Consumers, func(a *ir.Adapter, settings *config.Adapter, format *proton.Format) error {
		if settings.Kind == config.TimedKind {
			settings.Kind = config.FileKind
		}
		return s.addConsumer(settings, protonRenderer(program, a, format))
	})
	return errors.Join(problems...)
}

var notInNames = regexp.MustCompile(`[^\w-]`)

func protonSettings(program *ir.Program, a *ir.Adapter, file string) (*config.Adapter, *proton.Format, error) {
	const maxNameBytes, leastInterval = 64, 10 * time.Millisecond
	name := notInNames.ReplaceAllString(a.Name, "_")
	settings := &config.Adapter{Name: name[:min(len(name), maxNameBytes)], Kind: a.Type, Path: file}
	interval, intervalErr := milliseconds(a, "pollingInterval")
	delay, delayErr := milliseconds(a, "sendingDelay")
	settings.Interval = max(cmp.Or(interval, config.DefaultInterval), leastInterval)
	if a.Type != config.TimedKind {
		settings.Delay = delay
	}
	spelt := *a
	err := errors.Join(intervalErr, delayErr)
	switch {
	case err != nil, a.Type == config.FileKind, a.Type == config.TimedKind:
	case a.Type == config.RESTKind:
		err = setREST(settings, &spelt)
	case a.Type == "custom":
		settings.Kind = a.Property("classname", "")
		settings.Properties = a.Properties
		spelt.Properties = withFormatter(a, proton.JSON)
	default:
		err = fmt.Errorf("%s adapters are not supported; for a database or a queue, use Kafka Connect", strings.ToUpper(a.Type))
	}
	if err != nil {
		return nil, nil, err
	}
	format, err := proton.New(program, &spelt)
	return settings, format, err
}

// withFormatter returns an adapter's properties with a formatter, unless they name one.
func withFormatter(a *ir.Adapter, formatter string) map[string]string {
	properties := maps.Clone(a.Properties)
	properties["formatter"] = a.Property("formatter", formatter)
	return properties
}

func setREST(settings *config.Adapter, a *ir.Adapter) error {
	settings.URL = strings.TrimSpace(a.Property("URL", ""))
	settings.ContentType = strings.TrimSpace(a.Property("contentType", "application/json"))
	settings.Token.Text = strings.TrimSpace(a.Property("AuthToken", ""))
	settings.TokenHeader = "X-Auth-Token"
	mode := strings.ToLower(strings.TrimSpace(a.Property("pollingMode", "single")))
	settings.Single = mode == "single"
	if !settings.Single && mode != "batch" {
		return fmt.Errorf("pollingMode must be single or batch, but is %.60q", mode)
	}
	settings.Repeats = strings.EqualFold(strings.TrimSpace(a.Property("repeats", "")), "keep")
	mediaType, _, err := mime.ParseMediaType(settings.ContentType)
	if err != nil || strings.HasSuffix(mediaType, "xml") {
		return fmt.Errorf("the contentType %.60q is not supported: use application/json or text/plain", settings.ContentType)
	} else if strings.HasSuffix(mediaType, "json") {
		a.Properties = withFormatter(a, proton.JSON)
	}
	if err := config.CheckURL(settings.URL); err != nil {
		return fmt.Errorf("URL: %w", err)
	}
	return nil
}

func milliseconds(a *ir.Adapter, property string) (time.Duration, error) {
	text := a.Property(property, "0")
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%s must be a number of milliseconds, but is %.60q", property, text)
	}
	return time.Duration(n) * time.Millisecond, nil
}

// protonTranslator also applies the producer's filterOutEvents.
func protonTranslator(program *ir.Program, a *ir.Adapter, format *proton.Format) (translator, error) {
	converter, err := intake.New(config.Records{}, program.Zone, nil)
	dropped := matcher(program, a)
	return func(ctx context.Context, record []byte, now int64) ([]byte, error) {
		object, err := format.AppendJSON(nil, record)
		switch {
		case errors.Is(err, proton.ErrHeading):
			return nil, nil
		case errors.Is(err, proton.ErrForeign):
			object = record
		case err != nil:
			return nil, err
		}
		object, err = converter.Live(ctx, object, now)
		if err != nil || dropped(object) != nil {
			return nil, err
		}
		return object, nil
	}, err
}

func protonRenderer(program *ir.Program, a *ir.Adapter, format *proton.Format) renderer {
	wanted := matcher(program, a)
	return func(detection, withdrawal []byte) ([]byte, error) {
		e := wanted(detection)
		if e == nil {
			return nil, nil
		}
		line, err := format.AppendLine(nil, e)
		if withdrawal != nil && err == nil {
			line = format.Withdrawal(line)
		}
		return bytes.TrimSuffix(line, []byte("\n")), err
	}
}

// matcher returns what gives a record's event if it is among an adapter's events, and otherwise nil.
func matcher(program *ir.Program, a *ir.Adapter) func(record []byte) *event.Event {
	decoder := eventjson.NewDecoder(program)
	matches := expr.NewMatcher(a.Events)
	format := eventjson.Format{Zone: program.Zone}
	return func(record []byte) *event.Event {
		header, err := format.ReadHeader(record)
		if err != nil || len(a.Events) == 0 {
			return nil
		}
		var e event.Event
		declared, err := decoder.Decode(record, &e)
		e.Stamp.Time = header.Time
		if err != nil || !declared || !matches(&e) {
			return nil
		}
		return &e
	}
}
