package intake

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"unicode/utf8"

	"insitu/internal/config"
	"insitu/internal/format/eventjson"
	"insitu/internal/format/logical"
	"insitu/topics/kafka"
)

var null = []byte("null")

// addedFields returns a record's key and headers. One that it lacks is null, so that the value cannot pass a field off as that.
func (c *Converter) addedFields(ctx context.Context, record *kafka.Record) (added []eventjson.Member, _ error) {
	if c.settings.KeyField != "" {
		key, err := c.key(ctx, record)
		if err != nil {
			return nil, fmt.Errorf("its key: %w", err)
		}
		added = append(added, eventjson.Member{Key: c.settings.KeyField, Value: key})
	}
	if c.settings.HeaderFields == nil {
		return added, nil
	}
	for _, field := range slices.Sorted(maps.Keys(c.settings.HeaderFields)) {
		m := eventjson.Member{Key: field, Value: null}
		if header := kafka.HeaderOf(record, c.settings.HeaderFields[field]); header != nil {
			m.Value = logical.AppendBytes(nil, header)
		}
		added = append(added, m)
	}
	return added, nil
}

func (c *Converter) key(ctx context.Context, record *kafka.Record) ([]byte, error) {
	key := record.Key
	switch {
	case key == nil:
		return null, nil
	case len(key) > eventjson.MaxRecordBytes:
		return nil, eventjson.ErrTooLong
	}
	switch c.settings.KeyFormat {
	case config.JSON:
		return checkedJSON(key)
	case config.IntegerKey:
		return integerKey(key)
	case config.RegistryKey:
		f, err := unframe(ctx, c.registry, key, record, keyIDHeader)
		if err != nil {
			return nil, err
		}
		v, err := f.read()
		if err != nil {
			return nil, err
		}
		return checkedJSON(v.json)
	}
	// Small integers, and the keys of a registry's serializers, are valid UTF-8 too, but begin with a zero.
	if !utf8.Valid(key) || bytes.HasPrefix(key, []byte{0}) {
		return nil, errors.New("it is no text: give key_format: integer or registry")
	}
	return eventjson.AppendString(nil, string(key)), nil
}

func checkedJSON(key []byte) ([]byte, error) {
	if !json.Valid(key) {
		return nil, errors.New("it is no JSON")
	}
	return bytes.TrimSpace(key), nil
}

// integerKey reads what Kafka's IntegerSerializer and LongSerializer write.
func integerKey(key []byte) ([]byte, error) {
	switch len(key) {
	case 4:
		return strconv.AppendInt(nil, int64(int32(binary.BigEndian.Uint32(key))), 10), nil
	case 8:
		return strconv.AppendInt(nil, int64(binary.BigEndian.Uint64(key)), 10), nil
	}
	return nil, fmt.Errorf("it has %d bytes, but an integer has 4 or 8", len(key))
}

// withFields puts the added fields in the place of any that have their names. It leaves a clock line as it is.
func withFields(object []byte, added []eventjson.Member) ([]byte, error) {
	if added == nil {
		return object, nil
	}
	members, err := eventjson.Split(nil, object)
	if err != nil || len(members) == 1 && members[0].Key == eventjson.TimeKey {
		return object, err
	}
	members = slices.DeleteFunc(members, func(own eventjson.Member) bool {
		return slices.ContainsFunc(added, func(m eventjson.Member) bool { return m.Key == own.Key })
	})
	return eventjson.AppendObject(nil, append(members, added...)), nil
}
