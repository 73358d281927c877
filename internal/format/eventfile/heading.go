package eventfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"insitu/internal/format/eventjson"
	"insitu/internal/format/spelling"
)

const (
	// maxLeadingLines is how far a header, or JSON Lines, are looked for under other text.
	maxLeadingLines = 50
	maxColumns      = 16_384 // as in a spreadsheet
	delimiters      = ",;\t|"
)

// heading is a line, read as the header of a table.
type heading struct {
	line
	layout
	columns []eventjson.Member // with no values
	invalid error
}

// headingOf tries each delimiter, and takes the one that gives a usable header or else the most columns.
func (p *parser) headingOf(l line) (best *heading) {
	for _, delimiter := range []byte(delimiters) {
		count := bytes.Count(l.text, []byte{delimiter})
		if count == 0 && best != nil {
			continue
		}
		spaced := count > 0 && delimiter != '\t' && count == bytes.Count(l.text, []byte{delimiter, ' '})
		h := &heading{line: l, layout: layout{delimiter, spaced}}
		switch {
		case l.tooLong:
			h.invalid = eventjson.ErrTooLong
		case count >= maxColumns:
			h.invalid = fmt.Errorf("it has more than the limit of %d columns", maxColumns)
		default:
			h.nameColumns(p.options)
		}
		if best == nil || cmp.Or(p.anchors(h)-p.anchors(best), len(h.columns)-len(best.columns)) > 0 {
			best = h
		}
	}
	return best
}

func (h *heading) nameColumns(options *Options) {
	names, err := h.newParser(bytes.NewReader(h.text)).Read()
	names, h.invalid = h.mend(h.text, names, err)
	if h.invalid != nil {
		return
	}
	for _, name := range names {
		h.columns = append(h.columns, eventjson.Member{Key: strings.TrimSpace(name)})
	}
	adoptNames(h.columns, options.TimeField, options.TypeField, eventjson.TimeKey, eventjson.TypeKey)
	adoptNames(h.columns, options.IDFields...)
}

// adoptNames gives each of the names to the one member that spells it another way, unless one spells it so.
func adoptNames(members []eventjson.Member, names ...string) {
	for _, name := range names {
		if name == "" || indexOf(members, name) >= 0 {
			continue
		}
		folded := spelling.Fold(name)
		alike := func(m eventjson.Member) bool { return spelling.Fold(m.Key) == folded }
		if i := slices.IndexFunc(members, alike); i >= 0 && !slices.ContainsFunc(members[i+1:], alike) {
			members[i].Key = name
		}
	}
}

func indexOf(members []eventjson.Member, key string) int {
	return slices.IndexFunc(members, func(m eventjson.Member) bool { return m.Key == key })
}

func (p *parser) timeColumn(h *heading) int {
	return max(indexOf(h.columns, eventjson.TimeKey), indexOf(h.columns, cmp.Or(p.options.TimeField, eventjson.ProtonTimeKey)))
}

func (p *parser) typeColumn(h *heading) int {
	return max(indexOf(h.columns, eventjson.TypeKey), indexOf(h.columns, cmp.Or(p.options.TypeField, eventjson.ProtonTypeKey)))
}

// anchors counts the columns by which a header is known: that of the time and that of the type, or those of a store.
func (p *parser) anchors(h *heading) int {
	if p.options.rowsOf != nil {
		return p.declaredColumns(h)
	}
	return min(1, p.timeColumn(h)+1) + min(1, p.typeColumn(h)+1)
}

// checkHeading says why a line cannot be the header.
func (p *parser) checkHeading(h *heading) error {
	if h.invalid != nil {
		return h.invalid
	}
	if !utf8.Valid(h.text) {
		return eventjson.ErrEncoding
	}
	has := map[string]bool{}
	for _, column := range h.columns {
		if has[column.Key] {
			return fmt.Errorf("two columns are named %.60q", column.Key)
		}
		has[column.Key] = column.Key != ""
	}
	options := p.options
	noTime := p.timeColumn(h) < 0 && options.SendingDelay == 0 && (!options.untimed || options.TimeField != "")
	noType := p.typeColumn(h) < 0 && options.Type == "" && p.fileType == ""
	var missing error
	switch {
	case noTime && noType:
		missing = fmt.Errorf("%w; and %w", options.NoTime(), options.NoType())
	case noTime:
		missing = options.NoTime()
	case noType:
		missing = options.NoType()
	default:
		return nil
	}
	return fmt.Errorf("%w (the columns are %s)", missing, listKeys(h.columns))
}

func listKeys(members []eventjson.Member) string {
	keys := make([]string, len(members))
	for i, m := range members {
		keys[i] = m.Key
	}
	return fmt.Sprintf("%.300q", strings.Join(keys, ", "))
}

func (h *heading) named() []eventjson.Member {
	return slices.DeleteFunc(slices.Clone(h.columns), func(m eventjson.Member) bool { return m.Key == "" })
}

// isDetail recognises a line above the table such as "Date,2024-01-31", or "Date" as a title, padded to the table's width.
func (p *parser) isDetail(h *heading) bool {
	named := h.named()
	return len(named) == 1 && len(h.columns) > 2 || len(named) == 2 && p.isValue(named[1])
}

// isValue reports whether a cell is a number or a date, and so no column's name.
func (p *parser) isValue(cell eventjson.Member) bool {
	_, isNumber := spelling.ReadNumber(cell.Key)
	_, err := p.options.Times.Date(cell.Key, nil)
	return isNumber || !errors.Is(err, spelling.ErrNoDate)
}

// findTable looks for a header, or for JSON Lines under a bad start. unreadable, if set, is what the first line looks like.
func (p *parser) findTable(lines *lineReader, unreadable error) (objects, error) {
	var seen []*heading
	unreadFrom := func(i int) {
		for _, h := range slices.Backward(seen[i:]) {
			lines.unread(h.line)
		}
	}
	for size := 0; len(seen) < maxLeadingLines && size <= 2*eventjson.MaxRecordBytes; {
		l, err := lines.nextFilled()
		if err != nil {
			break // the line reader repeats it
		}
		h := p.headingOf(l.clone())
		seen = append(seen, h)
		size += len(l.text)
		if bytes.HasPrefix(l.text, []byte("{")) && bytes.HasSuffix(l.text, []byte("}")) {
			unreadFrom(0)
			return jsonLines{lines}, nil
		}
		if unreadable == nil && p.checkHeading(h) == nil && (p.anchors(h) > 0 || p.live) && !p.isDetail(h) {
			return p.openTable(h, lines, seen[:len(seen)-1]), nil
		}
	}
	if unreadable != nil {
		return nil, unreadable
	}
	i := p.likeliestHeading(seen)
	if err := p.checkHeading(seen[i]); err != nil {
		return nil, fmt.Errorf("line %d, read as a CSV header: %w", seen[i].number, err)
	}
	unreadFrom(i + 1)
	return p.openTable(seen[i], lines, seen[:i]), nil
}

// likeliestHeading returns the first line that is as wide as most, and holds names. Failing that, it is the first.
func (p *parser) likeliestHeading(seen []*heading) int {
	widths := map[int]int{}
	usual := 0
	for _, h := range seen {
		width := len(h.columns)
		widths[width]++
		if cmp.Or(widths[width]-widths[usual], width-usual) > 0 {
			usual = width
		}
	}
	for i, h := range seen {
		if len(h.columns) == usual && 2*len(h.named()) > usual && !p.isDetail(h) {
			return i
		}
	}
	return 0
}
