package load

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"insitu/internal/base/diag"
	"insitu/internal/base/event"
	"insitu/internal/base/ir"
	"insitu/internal/engine"
	"insitu/internal/format/eventfile"
	"insitu/internal/format/eventjson"
)

// ignored are the fields of a detection that are no column, so that the output of one run can be loaded into another.
var ignored = []string{"", eventjson.TypeKey, eventjson.TimeKey, eventjson.IDKey}

// A checker finds the rows that the store would not hold as the file has them.
type checker struct {
	store   *ir.Store
	skip    []string
	decoder *eventjson.Decoder
	keys    []*uniqueKey
	room    int
	full    string // why there is no more room
	rows    int
	named   []bool // by slot: the file has the column

	event   *event.Event
	members []eventjson.Member
	text    []byte
}

// A uniqueKey is something in which no two rows may agree.
type uniqueKey struct {
	values func(*event.Event) []event.Value
	seen   map[string]eventfile.Place
	key    []byte
}

func newChecker(program *ir.Program, store *ir.Store, options Options) *checker {
	c := &checker{
		store: store, skip: options.Skip, decoder: eventjson.NewDecoder(program),
		named: make([]bool, len(store.Schema.Fields)), event: event.New(store.Schema),
		room: cmp.Or(options.StateLimit, ir.DefaultStateLimit), full: "the limit on state",
	}
	if !store.IsTable() {
		c.addWindows()
		return c
	}
	var key []*ir.Expr
	for _, slot := range store.Key {
		key = append(key, ir.FieldOf(ir.StreamRef(0, store.Schema), slot))
	}
	if key == nil {
		c.limit(1, "a table with no primary key")
	} else {
		c.addKey(key)
	}
	return c
}

func (c *checker) addWindows() {
	for _, w := range c.store.Windows.List {
		if w.Keys != nil {
			c.addKey(w.Keys)
		}
		if w.Size != nil {
			c.limit(int(w.Size.Value.Long()), "its data window")
		}
	}
}

func (c *checker) addKey(exprs []*ir.Expr) {
	c.keys = append(c.keys, &uniqueKey{values: engine.NewMeter(exprs), seen: map[string]eventfile.Place{}})
}

func (c *checker) limit(rows int, why string) {
	if rows < c.room {
		c.room = rows
		c.full = why
	}
}

// checkWindows refuses a named window of which the file does not tell what it would hold after a load.
func checkWindows(store *ir.Store) error {
	if store.IsTable() {
		return nil
	}
	plain := store.Windows.GroupBy == nil && !store.Windows.Union
	if plain && !slices.ContainsFunc(store.Windows.List, isUnfit) {
		return nil
	}
	return errors.New("the named window " + store.Name + " cannot be loaded, since it would hold back or drop rows as they enter: " +
		"declare it with #keepall, #unique or #time, or with a window of a constant size that has no batches")
}

func isUnfit(w *ir.Window) bool {
	needsMore := func(key *ir.Expr) bool { return !key.OfEventAlone(0) }
	switch {
	case w.Kind.Batch() || w.Timestamp != nil || w.Condition != nil || w.Kind == ir.WindowFirstTime:
		return true
	case w.Size != nil && w.Size.Op != ir.OpConst:
		return true
	}
	return slices.ContainsFunc(w.Keys, needsMore)
}

// check returns a row's JSON, which is valid until the next call.
func (c *checker) check(row *eventfile.Row) ([]byte, error) {
	err := c.takeColumns(row.Members)
	if err != nil {
		return nil, err
	}
	if row.IsHeader {
		return nil, c.checkKeyColumns("there is no column", func(slot int) bool { return c.named[slot] })
	}
	c.text = eventjson.AppendObject(c.text[:0], c.members)
	err = c.decoder.DecodeRow(c.text, c.event)
	if err != nil {
		return nil, err
	}
	err = c.checkKeyColumns("the row has no value for", func(slot int) bool { return !c.event.Fields[slot].IsNull() })
	if err != nil {
		return nil, err
	}
	for _, key := range c.keys {
		err = cmp.Or(err, key.add(c.event, row.Place))
	}
	c.rows++
	if err == nil && c.rows > c.room {
		err = fmt.Errorf("this is row %d, and %s lets %s hold only %d", c.rows, c.full, c.store.Name, c.room)
	}
	return c.text, err
}

// takeColumns keeps the members that have a value for the store.
func (c *checker) takeColumns(members []eventjson.Member) error {
	c.members = c.members[:0]
	for _, m := range members {
		slot, declared := c.store.Schema.Slot(m.Key)
		switch {
		case slices.Contains(c.skip, m.Key) || !declared && slices.Contains(ignored, m.Key):
			continue
		case !declared:
			return c.unknownColumn(m.Key)
		case c.isAggregate(slot):
			return fmt.Errorf("the column %s of %s is an aggregate, which only into table can set; leave it out with --skip-column %[1]q", m.Key, c.store.Name)
		}
		c.named[slot] = true
		if m.Value != nil {
			c.members = append(c.members, m)
		}
	}
	return nil
}

func (c *checker) unknownColumn(name string) error {
	names := c.store.Schema.FieldNames()
	advice := diag.Suggest(name, names)
	if advice == "" {
		advice = fmt.Sprintf("; its columns are %.300s. To leave this one out, give --skip-column %.60q", strings.Join(names, ", "), name)
	}
	return fmt.Errorf("%s has no column %.60q%s", c.store.Name, name, advice)
}

func (c *checker) isAggregate(slot int) bool {
	return slices.ContainsFunc(c.store.Aggregates, func(a ir.TableAggregate) bool { return a.Slot == slot })
}

func (c *checker) checkKeyColumns(lack string, has func(slot int) bool) error {
	for _, slot := range c.store.Key {
		if !has(slot) {
			return fmt.Errorf("%s %s, which is a primary key of %s", lack, c.store.Schema.Fields[slot].Name, c.store.Name)
		}
	}
	return nil
}

func (k *uniqueKey) add(row *event.Event, place eventfile.Place) error {
	values := k.values(row)
	k.key = k.key[:0]
	for _, value := range values {
		k.key = event.AppendKey(k.key, value)
	}
	first, taken := k.seen[string(k.key)]
	if !taken {
		k.seen[string(k.key)] = place
		return nil
	}
	var shown []string
	for _, value := range values {
		shown = append(shown, value.String())
	}
	return fmt.Errorf("the key %.100s is also that of %s", strings.Join(shown, ", "), first)
}

// notes returns what a user should know of a file that has been accepted.
func (c *checker) notes() (notes []string) {
	var missing []string
	for slot, field := range c.store.Schema.Fields {
		if !c.named[slot] && !c.isAggregate(slot) {
			missing = append(missing, field.Name)
		}
	}
	if missing != nil && c.rows > 0 {
		notes = append(notes, fmt.Sprintf("the file for %s has no %s, so that is null in every row", c.store.Name, strings.Join(missing, " and no ")))
	}
	if c.store.Expires() {
		notes = append(notes, fmt.Sprintf("%s has a time window, so the rows will expire, counting from the time of the load", c.store.Name))
	}
	return notes
}
