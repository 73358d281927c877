package eventjson

import "strconv"

// TypeNames returns all names under which a record may be read: its type's, and its aliases. A clock line has none.
func TypeNames(members []Member) ([]string, error) {
	var format Format
	found, err := format.Find(members)
	if err != nil {
		return nil, err
	}
	own, err := format.TypeName(&found)
	if own == "" || err != nil {
		return nil, err
	}
	names := []string{own}
	for _, m := range members {
		if m.Key != AliasesKey {
			continue
		}
		for item := range Items(m.Value) {
			alias, _ := Text(item)
			names = append(names, alias)
		}
	}
	return names, nil
}

// PlainNumber spells a whole number such as 12.0 or 1.2e1 with its digits alone, and leaves any other text as it is.
func PlainNumber(text string) string {
	if whole, isWhole := parseWhole(text); isWhole {
		return strconv.FormatInt(whole, 10)
	}
	return text
}
