package config

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"insitu/internal/format/yamltree"
)

// A reader stores the value of a key that lies below the top level.
type reader func(key, value *yaml.Node) error

// fields are the keys of a mapping.
type fields map[string]reader

func (f fields) with(more fields) fields {
	maps.Copy(f, more)
	return f
}

func (l *loader) readFields(node *yaml.Node, known fields) error {
	return l.each(node, slices.Sorted(maps.Keys(known)), func(key, value *yaml.Node) error { return known[key.Value](key, value) })
}

// readChecked is readFields for keys that depend on each other.
func (l *loader) readChecked(node *yaml.Node, known fields, check func() error) error {
	if err := l.readFields(node, known); err != nil {
		return err
	}
	if err := check(); err != nil {
		return l.errorf(node, "%w", err)
	}
	return nil
}

func (l *loader) single(set setter) reader {
	return func(key, value *yaml.Node) error {
		if value.Kind != yaml.ScalarNode || value.Value == "" {
			return l.errorf(key, "%s takes a single value", key.Value)
		}
		if err := set(value.Value); err != nil {
			return l.errorf(value, "%s cannot be %q: %w", key.Value, value.Value, err)
		}
		return nil
	}
}

func (l *loader) text(into *string) reader { return l.single(checked(into, nil)) }

func (l *loader) oneOf(into *string, choices ...string) reader {
	return l.single(checked(into, func(text string) error {
		if !slices.Contains(choices, text) {
			return fmt.Errorf("give %s", strings.Join(choices, " or "))
		}
		return nil
	}))
}

// either reads one of two words, of which the first stands for true.
func (l *loader) either(into *bool, yes, no string) reader {
	return func(key, value *yaml.Node) error {
		*into = value.Value == yes
		return l.oneOf(new(string), yes, no)(key, value)
	}
}

func (l *loader) besideFile(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(l.path), path)
}

func (l *loader) file(into *string) reader {
	return l.single(func(text string) error { *into = l.besideFile(text); return nil })
}

func (l *loader) list(into *[]string, check func(string) error) reader {
	return func(key, value *yaml.Node) (err error) {
		*into, err = l.readList(key, value, check)
		return err
	}
}

// mapping reads single values under names of the user's choice. The check may be nil.
func (l *loader) mapping(into *map[string]string, check func(name, value string) error) reader {
	return func(_, mapping *yaml.Node) error {
		*into = map[string]string{}
		return l.each(mapping, nil, func(key, value *yaml.Node) error {
			return l.single(func(text string) error {
				(*into)[key.Value] = text
				if check == nil {
					return nil
				}
				return check(key.Value, text)
			})(key, value)
		})
	}
}

// items visits a list. One item may stand without brackets.
func (l *loader) items(visit func(item *yaml.Node) error) reader {
	return func(key, list *yaml.Node) error {
		if list.Kind != yaml.SequenceNode {
			return visit(list)
		} else if len(list.Content) == 0 {
			return l.errorf(key, "%s is empty", key.Value)
		}
		for _, item := range list.Content {
			if err := visit(yamltree.Resolved(item)); err != nil {
				return err
			}
		}
		return nil
	}
}

// url does not repeat a value that it refuses, which may hold a password.
func (l *loader) url(into *string) reader {
	return func(key, value *yaml.Node) error {
		*into = value.Value
		if err := CheckURL(*into); err != nil {
			return l.errorf(value, "%s: %w", key.Value, err)
		}
		return nil
	}
}

// CheckURL says why a text is not the address of a service.
func CheckURL(text string) error {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" {
		return errors.New("give an address that begins with http:// or https://")
	} else if parsed.User != nil {
		return errors.New("an address cannot hold a user or a password")
	}
	return nil
}
