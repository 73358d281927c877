package safezone

import (
	"slices"

	"insitu/internal/base/event"
)

// A distinctMeasure adds its terms to a window's sums once for each of its values that the window holds.
type distinctMeasure struct {
	place int
	terms []float64
}

// findDistinct notes the distinct measures that a bound depends on.
func (r *Rule) findDistinct() {
	for _, place := range r.Watch.Distinct {
		measures := slices.Repeat([]event.Value{event.Null}, len(r.Watch.Measures))
		measures[place] = event.Long(1)
		terms := r.appendTerms(nil, measures)
		if slices.ContainsFunc(terms, func(term float64) bool { return term != 0 }) {
			r.distinct = append(r.distinct, distinctMeasure{place, terms})
		}
	}
}

// A heldValue is a value of one of a rule's distinct measures, as a key.
type heldValue struct {
	measure int
	key     string
}

// keyOfValue tells values apart as the engine's distinct does. A null, which is not counted, has the empty key.
func keyOfValue(v event.Value) string {
	if v.IsNull() {
		return ""
	}
	return string(event.AppendKey(nil, v))
}

// changeValues adds an event's values to a window with the sign 1, or takes them away with -1.
func (r *Rule) changeValues(w *window, keys []string, sign int64) {
	for i, measure := range r.distinct {
		if keys[i] == "" {
			continue
		}
		if w.copies == nil {
			w.copies = map[heldValue]int64{}
		}
		value := heldValue{i, keys[i]}
		before := w.copies[value]
		after := before + sign
		w.copies[value] = after
		if after == 0 {
			delete(w.copies, value)
		}
		if before == 0 || after == 0 {
			w.add(measure.terms, sign)
		}
	}
}
