package infer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"insitu/internal/format/envelope"
)

// Table is one that is to follow a database's, by Debezium's changes.
type Table struct {
	Name       string
	PrimaryKey []string
}

var changeFields = []string{envelope.OpKey, envelope.DeletedKey, envelope.TimeKey, envelope.SourceKey, envelope.BeforeKey}

// EPLWithTable returns what EPL does, then the table, and the statements that apply each change to it.
func (t *Types) EPLWithTable(table Table) (string, error) {
	name, isName := spell(table.Name)
	switch {
	case len(t.Names()) != 1:
		return "", fmt.Errorf("--table takes the changes of one table, but these are of %s", strings.Join(t.Names(), ", "))
	case !slices.Contains(t.Fields(t.Names()[0]), envelope.DeletedKey):
		return "", errors.New("--table takes changes in Debezium's envelope: give --envelope debezium, or the input envelope: debezium")
	case !isName || table.Name == t.Names()[0]:
		return "", fmt.Errorf("the table cannot be named %q, which is no name or is that of its changes", table.Name)
	}
	w := t.write()
	columns := slices.DeleteFunc(w.columns[t.Names()[0]], func(c column) bool { return slices.Contains(changeFields, c.field) })
	for _, key := range table.PrimaryKey {
		if !slices.ContainsFunc(columns, func(c column) bool { return c.field == key }) {
			return "", fmt.Errorf("the changes have no column %q, which --primary-key names", key)
		}
	}
	changes, _ := spell(t.Names()[0])
	w.table(name, changes, columns, table.PrimaryKey)
	return w.out.String(), nil
}

func (w *writer) table(name, changes string, columns []column, primaryKey []string) {
	var declared, matches, updates, values []string
	for _, c := range columns {
		values = append(values, fmt.Sprintf("c.%s as %[1]s", c.name))
		if slices.Contains(primaryKey, c.field) {
			declared = append(declared, c.String()+" primary key")
			matches = append(matches, fmt.Sprintf("t.%s = c.%[1]s", c.name))
		} else {
			declared = append(declared, c.String())
			updates = append(updates, fmt.Sprintf("%s = c.%[1]s", c.name))
		}
	}
	fmt.Fprintf(&w.out, "create table %s (\n  %s\n);\n", name, strings.Join(declared, ",\n  "))
	fmt.Fprintf(&w.out, "on %s(%s != 't') as c merge %s as t where %s\n", changes, envelope.OpKey, name, strings.Join(matches, " and "))
	fmt.Fprintf(&w.out, "  when matched and c.%s then delete\n", envelope.DeletedKey)
	if updates != nil {
		fmt.Fprintf(&w.out, "  when matched then update set %s\n", strings.Join(updates, ", "))
	}
	fmt.Fprintf(&w.out, "  when not matched and not c.%s then insert select %s;\n", envelope.DeletedKey, strings.Join(values, ", "))
	fmt.Fprintf(&w.out, "on %s(%s = 't') delete from %s;\n", changes, envelope.OpKey, name)
}
