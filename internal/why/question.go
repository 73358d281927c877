package why

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"insitu/internal/base/diag"
	"insitu/internal/base/ir"
	"insitu/internal/format/eventjson"
)

// A Question asks what a rule has done with the events that have some values, and From <= time < To.
type Question struct {
	Rule     string
	Where    Where
	From, To int64
	// Since is the time from which the rule has existed.
	Since int64
}

// Where is some values that an event must all have.
type Where []Condition

// A Condition is that a field has a value. The field may be a path with dots.
type Condition struct{ Field, Value string }

// ParseWhere reads conditions that are written FIELD=VALUE.
func ParseWhere(texts []string) (Where, error) {
	if len(texts) == 0 {
		return nil, errors.New("say which events you mean, as FIELD=VALUE")
	}
	var where Where
	for _, text := range texts {
		field, value, ok := strings.Cut(text, "=")
		if field = strings.TrimSpace(field); !ok || field == "" {
			return nil, fmt.Errorf("%q does not say which events you mean: write FIELD=VALUE", text)
		}
		where = append(where, Condition{field, value})
	}
	return where, nil
}

func (w Where) String() string {
	var parts []string
	for _, c := range w {
		parts = append(parts, c.Field+"="+c.Value)
	}
	return strings.Join(parts, " and ")
}

// Holds reports whether a JSON record has the values.
func (w Where) Holds(record []byte) bool {
	return !slices.ContainsFunc(w, func(c Condition) bool { return !c.mayHold(record) || !c.holds(record, c.Field) })
}

// Mentions reports whether a text that may be no JSON has the values.
func (w Where) Mentions(text []byte) bool {
	if _, err := eventjson.Split(nil, text); err == nil {
		return w.Holds(text)
	}
	return !slices.ContainsFunc(w, func(c Condition) bool { return !bytes.Contains(text, []byte(c.Value)) })
}

// mayHold spares most records the parsing.
func (c Condition) mayHold(record []byte) bool {
	whole, _, _ := strings.Cut(c.Value, ".") // 5.0 may be written 5
	return bytes.Contains(record, []byte(whole)) || bytes.IndexByte(record, '\\') >= 0
}

func (c Condition) holds(record []byte, path string) bool {
	members, _ := eventjson.Split(nil, record) // none if it is no object
	for _, m := range members {
		if inner, isInside := strings.CutPrefix(path, m.Key+"."); isInside && c.holds(m.Value, inner) {
			return true
		}
		if m.Key == path && c.isValue(m.Value) {
			return true
		}
	}
	return false
}

func (c Condition) isValue(value []byte) bool {
	text, isString := eventjson.Text(value)
	if text == c.Value || isString || !strings.Contains(text+c.Value, ".") {
		return text == c.Value
	}
	own, err := strconv.ParseFloat(text, 64)
	wanted, otherErr := strconv.ParseFloat(c.Value, 64)
	return err == nil && otherErr == nil && own == wanted
}

// Rules returns the statements that a name stands for. For a type that a Proton network publishes, those are its agents too.
func Rules(program *ir.Program, name string) ([]*ir.Statement, error) {
	statements := Publishers(program, name)
	var names []string
	for _, s := range program.Statements {
		names = append(names, s.Name, nameOf(s))
		if (s.Name == name || nameOf(s) == name) && !slices.Contains(statements, s) {
			statements = append(statements, s)
		}
	}
	isPublication := func(s *ir.Statement) bool { return s.Written == "" }
	if schema := program.Schema(name); schema != nil && (statements == nil || slices.ContainsFunc(statements, isPublication)) {
		writers := slices.DeleteFunc(slices.Clone(program.Writers[schema.ID]), func(s *ir.Statement) bool { return slices.Contains(statements, s) })
		statements = append(writers, statements...)
	}
	if len(statements) == 0 {
		return nil, fmt.Errorf("no rule is named %q%s", name, diag.Suggest(name, names))
	}
	return statements, nil
}
