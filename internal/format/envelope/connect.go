package envelope

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"insitu/internal/format/eventjson"
	"insitu/internal/format/logical"
)

// ErrNotConnects is the error for a record that is not in Kafka Connect's envelope.
var ErrNotConnects = errors.New(`the record is not just a "schema" and a "payload", as Kafka Connect's JSON converter writes it`)

const connectDecimal = "org.apache.kafka.connect.data.Decimal"

// A schema is as much of Kafka Connect's as says what its numbers and bytes stand for.
type schema struct {
	Name, Field   string
	Parameters    struct{ Scale json.RawMessage }
	Fields        []*schema
	Items, Values *schema

	count   logical.Count
	byField map[string]*schema
	isPlain bool // nothing in it is respelt
}

// Each record repeats its schema, which is longer than its payload. The cache starts again at this size.
const maxCachedBytes = 4 << 20

var cache struct {
	sync.Mutex
	schemas map[string]*schema
	bytes   int
}

func schemaOf(text []byte) (*schema, error) {
	cache.Lock()
	defer cache.Unlock()
	if known := cache.schemas[string(text)]; known != nil {
		return known, nil
	}
	const maxSchemaBytes = 1 << 20
	if len(text) > maxSchemaBytes {
		return nil, fmt.Errorf("the record's schema is over the limit of %d MiB", maxSchemaBytes>>20)
	}
	s := &schema{}
	if err := json.Unmarshal(text, s); err != nil {
		return nil, ErrNotConnects
	}
	s.prepare()
	if cache.schemas == nil || cache.bytes > maxCachedBytes {
		cache.schemas = map[string]*schema{}
		cache.bytes = 0
	}
	cache.schemas[string(text)] = s
	cache.bytes += len(text)
	return s, nil
}

func (s *schema) prepare() {
	s.count = logical.ConnectCounts[s.Name]
	s.isPlain = s.count.Meaning == 0 && s.Name != connectDecimal && s.Name != logical.VariableDecimal
	for _, part := range append([]*schema{s.Items, s.Values}, s.Fields...) {
		if part == nil {
			continue
		}
		part.prepare()
		if part.isPlain {
			continue
		}
		s.isPlain = false
		if s.byField == nil {
			s.byField = map[string]*schema{}
		}
		s.byField[part.Field] = part
	}
}

// payloadOf spells dates, times and decimals as they would come in Avro.
func payloadOf(wrapper []eventjson.Member) ([]byte, error) {
	s, err := schemaOf(eventjson.Lookup(wrapper, "schema"))
	if err != nil {
		return nil, err
	}
	return s.respell(nil, eventjson.Lookup(wrapper, "payload"))
}

// respell leaves a value that needs no change as it is, for the declared type to judge.
func (s *schema) respell(out, value []byte) ([]byte, error) {
	switch {
	case len(out) > eventjson.MaxRecordBytes:
		return out, eventjson.ErrTooLong
	case s == nil || s.isPlain:
	case value[0] == '{' && s.Name == logical.VariableDecimal:
		parts, _ := eventjson.Split(nil, value)
		return appendDecimal(out, eventjson.Lookup(parts, "value"), eventjson.Lookup(parts, "scale"))
	case value[0] == '"' && s.Name == connectDecimal:
		return appendDecimal(out, value, s.Parameters.Scale)
	case value[0] == '{':
		return s.respellObject(out, value)
	case value[0] == '[':
		return s.respellArray(out, value)
	case s.count.Meaning != 0 && !eventjson.IsNull(value):
		count, err := whole(value)
		return s.count.Append(out, count), err
	}
	return append(out, value...), nil
}

// whole refuses all else, since a time that is left in its own unit would be misread.
func whole(value []byte) (int64, error) {
	text, _ := eventjson.Text(value)
	number, err := strconv.ParseInt(eventjson.PlainNumber(text), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%.60q is not the whole number that its schema says", text)
	}
	return number, nil
}

func appendDecimal(out, digits, scale []byte) ([]byte, error) {
	text, isText := eventjson.Text(digits)
	unscaled, badDigits := base64.StdEncoding.DecodeString(text)
	places, badScale := whole(scale)
	if !isText || badDigits != nil || badScale != nil {
		return out, errors.New("a decimal lacks its digits in base64, or its scale")
	}
	return logical.AppendDecimal(out, unscaled, int(places))
}

func (s *schema) respellObject(out, object []byte) (_ []byte, err error) {
	members, _ := eventjson.Split(nil, object)
	out = append(out, '{')
	for i, m := range members {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(eventjson.AppendString(out, m.Key), ':')
		out, err = cmp.Or(s.Values, s.byField[m.Key]).respell(out, m.Value)
		if err != nil {
			return out, fmt.Errorf("field %.60q: %w", m.Key, err)
		}
	}
	return append(out, '}'), nil
}

func (s *schema) respellArray(out, array []byte) (_ []byte, err error) {
	out = append(out, '[')
	start := len(out)
	for item := range eventjson.Items(array) {
		if len(out) > start {
			out = append(out, ',')
		}
		if out, err = s.Items.respell(out, item); err != nil {
			return out, err
		}
	}
	return append(out, ']'), nil
}
