package config

import (
	"errors"
	"fmt"
	"mime"
	"os"
	"path/filepath"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"
)

// The kinds of adapter that are built in.
const (
	FileKind   = "file"
	TimedKind  = "timed"
	RESTKind   = "rest"
	IngestKind = "http"
)

// The defaults of a producer.
const (
	DefaultInterval = time.Second
	defaultRate     = 1000
)

// Adapter is a producer of events, or a consumer of detections. Its kind says which settings apply.
type Adapter struct {
	Name, Kind string
	Path       string
	Service
	Properties map[string]string // of a custom kind

	Records
	Interval, Delay time.Duration // between polls, and after each event
	Single          bool          // a response is one event
	Repeats         bool          // a record that a service gives again is a new event
	Listen          string
	Rate            int // requests a second

	Statements  []string // by the @type of their detections; empty is all
	ContentType string
}

func kindOf(item *yaml.Node) string {
	var head struct{ Kind string }
	_ = item.Decode(&head) // reading the fields says what is wrong with them
	return head.Kind
}

func (l *loader) producerFields(a *Adapter) fields {
	known := l.recordFields(&a.Records, JSON, CSV)
	interval := l.single(duration(&a.Interval, 10*time.Millisecond, 24*time.Hour))
	delay := l.single(duration(&a.Delay, 0, 24*time.Hour))
	switch a.Kind {
	case FileKind:
		return known.with(fields{"path": l.file(&a.Path), "interval": interval, "delay": delay})
	case TimedKind:
		return known.with(fields{"path": l.file(&a.Path), "interval": interval})
	case RESTKind:
		return known.with(l.serviceFields(&a.Service)).with(fields{
			"records": l.text(&a.Envelope.Records), "interval": interval, "delay": delay, "mode": l.either(&a.Single, "single", "batch"), "repeats": l.either(&a.Repeats, "keep", "skip"),
		})
	case IngestKind:
		return known.with(fields{
			"listen": l.single(checked(&a.Listen, checkAddress)), "rate": l.single(whole(&a.Rate, 1_000_000)),
			"records": l.text(&a.Envelope.Records), "token": l.secret(&a.Token), "tls": l.tls(&a.TLS),
		})
	}
	return known.with(fields{"interval": interval, "properties": l.mapping(&a.Properties, nil)})
}

func (l *loader) consumerFields(a *Adapter) fields {
	known := fields{"statements": l.list(&a.Statements, nil)}
	switch a.Kind {
	case FileKind:
		return known.with(fields{"path": l.writtenFile(&a.Path)})
	case RESTKind:
		return known.with(l.serviceFields(&a.Service)).with(fields{"content_type": l.single(checked(&a.ContentType, func(text string) error {
			_, _, err := mime.ParseMediaType(text)
			return err
		}))})
	}
	return known.with(fields{"properties": l.mapping(&a.Properties, nil)})
}

// dataVariable names the folder for the files that a site writes, where the configuration's own cannot be written.
const dataVariable = variablePrefix + "DATA_DIR"

func (l *loader) writtenFile(into *string) reader {
	return l.single(func(path string) error {
		*into = l.besideFile(path)
		dir := os.Getenv(dataVariable)
		if dir != "" && !filepath.IsAbs(path) {
			*into = filepath.Join(dir, path)
		}
		return nil
	})
}

func (l *loader) adapters(site *Site, into *[]Adapter, fieldsOf func(*Adapter) fields) reader {
	return l.items(func(item *yaml.Node) error {
		a := Adapter{Kind: kindOf(item), Interval: DefaultInterval, Rate: defaultRate}
		if item.Kind == yaml.MappingNode && a.Kind == "" {
			return l.errorf(item, "an adapter needs a kind")
		}
		known := fieldsOf(&a).with(fields{"name": l.single(checked(&a.Name, checkName)), "kind": l.text(&a.Kind)})
		return l.readChecked(item, known, func() error {
			if a.Name == "" || slices.ContainsFunc(slices.Concat(site.Producers, site.Consumers), func(other Adapter) bool { return other.Name == a.Name }) {
				return errors.New("an adapter needs a name that no other at its site has")
			}
			*into = append(*into, a)
			if err := a.check(known); err != nil {
				return fmt.Errorf("adapter %s: %w", a.Name, err)
			}
			return nil
		})
	})
}

func (a *Adapter) check(known fields) error {
	switch {
	case known["path"] != nil && a.Path == "":
		return errors.New("path is missing")
	case known["listen"] != nil && a.Listen == "":
		return errors.New("listen is missing")
	case known["listen"] != nil && a.TLS != nil && a.TLS.Cert == "":
		return errors.New("tls needs the server's cert and key")
	case a.Single && a.Envelope.Records != "":
		return errors.New("mode: single takes no records, since a response is then one record")
	case a.Kind == RESTKind:
		return errors.Join(a.Service.check(), a.Records.check())
	}
	return a.Records.check()
}
