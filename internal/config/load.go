package config

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"github.com/spf13/viper"
	"go.yaml.in/yaml/v3"

	"insitu/internal/base/diag"
	"insitu/internal/base/site"
	"insitu/internal/base/site/part"
	"insitu/internal/format/yamltree"
)

// maxFileBytes is the size limit of a configuration file.
const maxFileBytes = 1 << 20

const variablePrefix = "INSITU_"

var inVariable = strings.NewReplacer(".", "_", "-", "_")

// A loader lets viper choose each value. It reads the file itself, as a YAML tree,
// since viper would forget the lines, the case of site names and the zeros of 007.
type loader struct {
	path   string
	flags  *pflag.FlagSet
	viper  *viper.Viper
	lines  map[string]int // of the file's keys
	values map[string]any // the file's single values, as they are written
	config *Config
}

// Load reads the file at path. Flags that are named as a key, and were given, override it.
func Load(path string, flags *pflag.FlagSet) (*Config, error) {
	text, err := read(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the configuration: %w", err)
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	l := &loader{path: path, flags: flags, viper: viper.New(), lines: map[string]int{}, values: map[string]any{}, config: Default()}
	for _, root := range document.Content {
		if err := l.readKeys(root); err != nil {
			return nil, err
		}
	}
	l.viper.SetEnvPrefix(strings.TrimSuffix(variablePrefix, "_"))
	l.viper.SetEnvKeyReplacer(inVariable)
	l.viper.AutomaticEnv()
	if err := l.viper.MergeConfigMap(l.values); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if err := l.readValues(); err != nil {
		return nil, err
	}
	return l.config, l.finish()
}

func read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", path, maxFileBytes>>20)
	}
	return text, err
}

func (l *loader) errorf(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", l.path, node.Line, fmt.Errorf(format, args...))
}

// each visits a mapping, whose keys must be among the known ones unless that is nil.
func (l *loader) each(node *yaml.Node, known []string, visit func(key, value *yaml.Node) error) error {
	entries, err := yamltree.Entries(node)
	if err != nil {
		return l.errorf(node, "%w", err)
	}
	lines := map[string]int{}
	for _, entry := range entries {
		key := entry.Key
		if first, twice := lines[key.Value]; twice {
			return l.errorf(key, "%s is already given on line %d", key.Value, first)
		}
		lines[key.Value] = key.Line
		if known != nil && !slices.Contains(known, key.Value) {
			return l.errorf(key, "unknown key %q%s", key.Value, diag.Suggest(key.Value, known))
		}
		if err := visit(key, entry.Value); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) readKeys(root *yaml.Node) error {
	return l.each(root, append(slices.Collect(maps.Keys(l.config.settings())), "sites", "outputs", "residency"), func(key, value *yaml.Node) error {
		l.lines[key.Value] = key.Line
		switch {
		case key.Value == "sites":
			return l.each(value, nil, l.readSite)
		case key.Value == "outputs":
			return l.items(l.readOutput)(key, value)
		case key.Value == "residency":
			return l.items(l.readResidency)(key, value)
		case value.Kind != yaml.ScalarNode:
			return l.errorf(key, "%s takes a single value", key.Value)
		case value.Tag != "!!null":
			l.values[key.Value] = value.Value
		}
		return nil
	})
}

func (l *loader) readSite(name, settings *yaml.Node) error {
	if err := site.CheckName(name.Value); err != nil {
		return l.errorf(name, "%w", err)
	}
	var site Site
	err := l.readChecked(settings, fields{
		"brokers": l.list(&site.Brokers, checkAddress), "types": l.list(&site.Types, nil),
		"split": l.single(whole(&site.Split, part.Max)), "replication": l.single(whole(&site.Replication, maxReplication)),
		"tls": l.tls(&site.TLS), "sasl": l.sasl(&site.SASL), "registry": l.service(&site.Registry),
		"inputs":    l.items(func(item *yaml.Node) error { return l.readInput(&site, item) }),
		"own_input": l.either(&site.OwnInput, "true", "false"),
		"producers": l.adapters(&site, &site.Producers, l.producerFields), "consumers": l.adapters(&site, &site.Consumers, l.consumerFields),
	}, func() error {
		for _, topic := range site.Inputs {
			if site.Settings[topic] == nil || site.Registry != nil {
				continue
			}
			if err := site.Settings[topic].checkRegistry(topic, name.Value); err != nil {
				return err
			}
		}
		return nil
	})
	l.config.Sites[name.Value], l.lines["sites."+name.Value] = site, name.Line
	return err
}

func (l *loader) readList(key, list *yaml.Node, check func(string) error) ([]string, error) {
	items := list.Content
	if list.Kind != yaml.SequenceNode {
		items = []*yaml.Node{list}
	}
	var texts []string
	for _, item := range items {
		if item = yamltree.Resolved(item); item.Kind != yaml.ScalarNode || item.Value == "" {
			return nil, l.errorf(item, "%s takes a list of names", key.Value)
		}
		if slices.Contains(texts, item.Value) {
			return nil, l.errorf(item, "%s has %q twice", key.Value, item.Value)
		}
		if texts = append(texts, item.Value); check == nil {
			continue
		}
		if err := check(item.Value); err != nil {
			return nil, l.errorf(item, "%s cannot have %q: %w", key.Value, item.Value, err)
		}
	}
	if texts == nil {
		return nil, l.errorf(key, "%s is empty", key.Value)
	}
	return texts, nil
}

func (l *loader) readValues() error {
	settings := l.config.settings()
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if flag := l.flag(key); flag != nil {
			if err := l.viper.BindPFlag(key, flag); err != nil {
				return err
			}
		}
		if !l.viper.IsSet(key) {
			continue
		}
		text := l.viper.GetString(key)
		place, inFile := l.place(key)
		if key == "network" && inFile && text != "" {
			text = l.besideFile(text)
		}
		if err := settings[key](text); err != nil {
			return fmt.Errorf("%s: %s cannot be %q: %w", place, key, text, err)
		}
	}
	if c := l.config; l.viper.IsSet("correct_within") && c.Correctable() < c.CorrectWithin {
		place, _ := l.place("correct_within")
		return fmt.Errorf("%s: correct_within can be at most a third of the retention, which is %s, since corrections read old events again", place, c.Retention)
	}
	return nil
}

// flag returns the flag that was given for a key, or nil.
func (l *loader) flag(key string) *pflag.Flag {
	if name := strings.ReplaceAll(key, "_", "-"); l.flags != nil && l.flags.Changed(name) {
		return l.flags.Lookup(name)
	}
	return nil
}

func variable(key string) string { return variablePrefix + strings.ToUpper(inVariable.Replace(key)) }

// place says where a key's value came from.
func (l *loader) place(key string) (place string, inFile bool) {
	if flag := l.flag(key); flag != nil {
		return "--" + flag.Name, false
	}
	if os.Getenv(variable(key)) != "" {
		return variable(key), false
	}
	return fmt.Sprintf("%s:%d", l.path, l.lines[key]), true
}

func (l *loader) finish() error {
	if l.config.Name == "" || len(l.config.Sites) == 0 {
		return fmt.Errorf("%s: a configuration needs a name and sites, such as\n  name: fraud\n  sites:\n    north: {brokers: [\"127.0.0.1:9092\"]}", l.path)
	}
	for _, name := range l.config.SiteNames() {
		site, key := l.config.Sites[name], "sites."+name+".brokers"
		if place, inFile := l.place(key); !inFile {
			site.Brokers = strings.Split(strings.ReplaceAll(l.viper.GetString(key), " ", ""), ",")
			if slices.ContainsFunc(site.Brokers, func(address string) bool { return checkAddress(address) != nil }) {
				return fmt.Errorf("%s: give HOST:PORT, or several with commas between", place)
			}
		}
		if l.config.Sites[name] = site; site.Brokers == nil {
			return fmt.Errorf("%s:%d: site %s needs brokers", l.path, l.lines["sites."+name], name)
		}
		for i := range site.Split {
			l.config.Sites[part.Name(name, i)] = site
		}
	}
	for _, output := range l.config.Outputs {
		if err := l.config.checkOutput(&output); err != nil {
			return fmt.Errorf("%s:%d: %w", l.path, l.lines["outputs"], err)
		}
	}
	if err := l.config.checkStays(); err != nil {
		return fmt.Errorf("%s:%d: %w", l.path, l.lines["residency"], err)
	}
	return nil
}
